"""Tells the user's own Python code from that of libraries."""

from __future__ import annotations

import inspect
import sys
import sysconfig
from pathlib import PurePath
from types import FrameType

_OURS = __name__.partition(".")[0]
_TYPED_IN = "<ipython-input", "<stdin", "<string", "<python-input"
# Whether each file is the user's. It is asked for at every launch, so it has to be quick.
_known: dict[str, bool] = {}


def is_installed(file: str) -> bool:
    """Tell whether a file is part of Python, or of a package that was installed in it."""
    path = PurePath(file)
    in_a_package = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_a_package or path.is_relative_to(sysconfig.get_path("stdlib"))


def is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file.startswith("<"):
        return file.startswith(_TYPED_IN) and frame.f_globals.get("__name__") == "__main__"
    # A library's generated code, such as torch.compile's, lies elsewhere but has its name.
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    home = getattr(sys.modules.get(package), "__file__", None) if package != "__main__" else None
    return package != _OURS and not is_installed(file) and not (home and is_installed(home))


def users_line(main_thread: int) -> tuple[str, int] | None:
    """Return the file and line of the user's innermost frame.

    A thread with none of the user's code, such as autograd's, is taken to work for `main_thread`.
    """
    own = _innermost(inspect.currentframe())
    return own or _innermost(sys._current_frames().get(main_thread))  # noqa: SLF001


def _innermost(frame: FrameType | None) -> tuple[str, int] | None:
    while frame:
        file = frame.f_code.co_filename
        if (users := _known.get(file)) is None:
            users = is_users(frame)
            if not file.startswith("<"):
                _known[file] = users
        if users:
            return file, frame.f_lineno
        frame = frame.f_back
    return None
