"""What a device must provide. Nothing above `devices` asks which one it has."""
