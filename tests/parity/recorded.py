"""Cases that run on any device, and what a real GPU made of them.

To record again, on a machine with a GPU: python tests/parity/recorded.py [folder]
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

import workbench as wb

HERE = Path(__file__).parent
SUITES = sorted(path.stem for path in HERE.glob("*_cases.py"))


class Case(NamedTuple):
    """`run(xp)` launches on the default device, and returns a dict of arrays.

    Integers must be equal. Floats may differ by `ulps` steps of their type, or else by
    `atol + rtol * abs(recorded)`. NaN equals NaN.
    """

    name: str
    run: Callable
    rtol: float = 0
    atol: float = 0
    ulps: int = 0

    def outputs(self, device):
        return {name: wb.to_numpy(array) for name, array in self.run(device.xp).items()}

    def differing(self, got, right):
        if right.dtype.kind != "f":
            return got != right
        if self.ulps:
            # Infinity is the step after the greatest number.
            top = np.nextafter(np.finfo(right.dtype).max, 0, dtype=right.dtype)
            got, right = got.clip(-top, top), right.clip(-top, top)
        with np.errstate(all="ignore"):
            room = np.fmax(self.ulps * np.spacing(abs(right)), self.atol + self.rtol * abs(right))
            near = np.isfinite(right) & (abs(got.astype(float) - right) <= room)
        return ~(near | (got == right) | (np.isnan(got) & np.isnan(right)))


def cases(suite):
    return import_module(suite).CASES


@cache
def recording(suite):
    with np.load(HERE / "gpu_outputs" / f"{suite}.npz") as file:
        return dict(file)


def record(folder):
    device = wb.set_device("cuda")
    folder.mkdir(exist_ok=True)
    for suite in SUITES:
        arrays = {"made on": np.array(f"{device.description}, {device.executor.versions()}")}
        for case in cases(suite):
            arrays |= {f"{case.name}/{name}": x for name, x in case.outputs(device).items()}
        np.savez_compressed(folder / f"{suite}.npz", **arrays)


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else HERE / "gpu_outputs")
