"""`wb.save`."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.formats import launch_file, sweep_file
from workbench.formats.paths import accessing, regular_path
from workbench.model.sweep import Sweep
from workbench.model.text import brief
from workbench.runtime.graph import Graph
from workbench.runtime.launch import Launch


def save(obj: Launch | Graph | Sweep, path: str | os.PathLike[str]) -> None:
    """Write a launch, a graph or a sweep to one file, which `wb.load` reads on any device.

    A launch's file has its kernel's source and headers, its config, and what its arrays hold now.
    A file that is there is replaced, unless this fails. Raises `ArgumentValueError`, with the name,
    for whatever a file cannot hold, and `FileAccessError`.

        wb.save(cmd, "saxpy.wbl")
    """
    if not isinstance(obj, Launch | Graph | Sweep):
        raise ArgumentTypeError(
            f"wb.save takes a Launch, a Graph or a Sweep, and then a path, but got {brief(obj)}."
        )
    if isinstance(obj, Sweep) and obj.checked_against == "unknown":
        raise ArgumentValueError(
            "This sweep is another tuner's, and our format has no place for all that it holds. "
            "Keep its own file, or write sweep.to_frame()."
        )
    named = regular_path(path)
    # A link stays a link, to the new contents.
    target = Path(os.path.realpath(named))
    unfinished = target.with_name(f".workbench-{secrets.token_hex(6)}.tmp")
    with accessing("write", named):
        if sweep_file.is_resumable(target):
            raise ArgumentValueError(
                f"wb.tune(..., save=) wrote '{named}', and can resume from it. wb.save does not "
                "replace such a file. Choose another name, or delete it."
            )
        file = unfinished.open("xb")
        try:
            if target.exists():
                shutil.copymode(target, unfinished)
            with file:
                if isinstance(obj, Sweep):
                    file.write(sweep_file.dumps(obj))
                else:
                    launch_file.write(obj, file)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
