from widgets.panel_user import use

__all__ = ["use"]
