"""Runs a lesson's measurement on the reader's GPU or, with none, gives a real GPU's result."""

from __future__ import annotations

import ast
import datetime
import inspect
import os
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError
from workbench.formats import measurement_file
from workbench.formats.measurement_file import Measurement
from workbench.model import live_objects
from workbench.model.results.sweep import Sweep
from workbench.support.text import brief

RECORD = "WORKBENCH_RECORD_MEASUREMENTS"


def _code_of(function: Callable[[], Any]) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError:
        return ""


def _code_differs(code: str, other: str) -> bool:
    """Comments and layout do not count."""
    try:
        return bool(code and other) and ast.dump(ast.parse(code)) != ast.dump(ast.parse(other))
    except (SyntaxError, ValueError, RecursionError):
        return True


class Measurements:
    """A folder of results from a GPU, each under the name of the function that made it.

    With WORKBENCH_RECORD_MEASUREMENTS=1 in the environment, each run on a GPU is saved there.

        on_a_gpu = Measurements("measurements").run
        table = on_a_gpu(bandwidth_by_stride)
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()

    def run(self, function: Callable[[], Any], *, recorded: bool = False) -> Any:
        """Return the function's DataFrame or `Sweep`, and print where it was measured.

        With no GPU, or with `recorded`, the function is not called, and the result is the saved
        one. A DataFrame has the GPU's name in `attrs["device"]`. Raises `DeviceError` if there is
        neither a GPU nor a saved result of this code.
        """
        name = getattr(function, "__name__", "")
        if not (inspect.isfunction(function) and name.isidentifier()):
            raise ArgumentTypeError(f"This needs a function from a def, but got {brief(function)}.")
        path, device, code = self._folder / f"{name}.json", get_device(), _code_of(function)
        if recorded or device.emulated:
            if not path.exists():
                raise DeviceError(
                    f"'{name}' needs a GPU, and '{self._folder}' has no result of it. "
                    f"To record one, run it on a GPU with {RECORD}=1."
                )
            found = measurement_file.load(path)
            if _code_differs(code, found.code):
                raise DeviceError(
                    f"'{name}' has been changed since its result was recorded. Run it on a GPU, or "
                    f"undo the change. wb.load({str(path)!r}) gives the result of the old code."
                )
            print(f"Recorded on {found.device} on {found.date}, and not measured here.")
        else:
            today = datetime.date.today().isoformat()
            found = Measurement(device.description, today, code, _checked(name, function()))
            print(f"Measured on {found.device}.")
            if os.environ.get(RECORD) == "1":
                measurement_file.save(found, path)
        if isinstance(found.result, Sweep):
            return live_objects.note(found.result)
        found.result.attrs["device"] = found.device
        return found.result


def _checked(name: str, result: Any) -> Any:
    import pandas as pd

    if not isinstance(result, Sweep | pd.DataFrame):
        raise ArgumentTypeError(
            f"'{name}' must return a DataFrame or a Sweep, but gave {brief(result)}."
        )
    return result
