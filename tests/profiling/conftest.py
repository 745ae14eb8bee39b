from profiling.recorded_profiler import recorded
from widgets.panel_user import use

__all__ = ["recorded", "use"]
