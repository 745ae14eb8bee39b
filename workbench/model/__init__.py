"""Plain values. Nothing here touches a device."""
