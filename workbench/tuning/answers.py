"""Decides what a right answer is, and whether a trial gave it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    KernelFaultError,
    UnknownNameError,
)
from workbench.model.buffer import Buffer
from workbench.model.text import brief, suggestion
from workbench.runtime.launch import Launch
from workbench.runtime.snapshot import Snapshot
from workbench.runtime.timer import steps
from workbench.runtime.transfers import to_numpy

Array = np.ndarray[Any, Any]

# By the size in bytes of a real number. Reordered sums differ by many roundings.
_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-9}


def _is_bfloat(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "V" and dtype.itemsize == 2 and not dtype.names


def _numbers(array: Array) -> Array:
    if _is_bfloat(array.dtype):
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array


def mismatches(got: Array, right: Array, rtol: float | None, atol: float | None) -> Array:
    """Mark the wrong elements. Tolerances follow the dtype, and the size of the right answer."""
    if got.dtype.names:
        fields = (mismatches(got[n], right[n], rtol, atol) for n in got.dtype.names)
        return np.asarray(np.any([bad.reshape(len(got), -1).any(axis=1) for bad in fields], axis=0))
    bfloat = _is_bfloat(got.dtype)
    if got.dtype.kind not in "fc" and not bfloat:
        if rtol is None and atol is None:
            return np.asarray(got != right)
        default = 0.0
    else:
        default = 4e-2 if bfloat else _RTOL.get(np.finfo(got.dtype).dtype.itemsize, 1e-9)
    got, right = _numbers(got), _numbers(right)
    wide = np.result_type(got, right, np.float32)
    got, right = got.astype(wide, copy=False), right.astype(wide, copy=False)
    if atol is None:
        # The median, so that a few huge elements cannot excuse errors in all the others.
        sizes = np.abs(right[np.isfinite(right) & (right != 0)])
        atol = default * float(np.median(sizes)) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        close = np.isclose(got, right, default if rtol is None else rtol, atol, equal_nan=True)
    return np.asarray(~close)


class Answers:
    """Made inside `preserved`, since it runs the starting config on the launch's own arrays.

    An output often holds the right answer already, from an earlier run. So the elements that the
    starting config overwrites whatever they held are poisoned before each check.
    """

    def __init__(
        self,
        start: Launch,
        snapshot: Snapshot,
        expected: Mapping[str, Any] | None,
        rtol: float | None,
        atol: float | None,
    ) -> None:
        self._device, self._snapshot, self._tolerances = start.device, snapshot, (rtol, atol)
        references = [each for each in start._call.references if each.buffer and each.buffer.nbytes]
        self._arrays = {each.label: each.buffer for each in references if each.buffer}
        self._outputs = [each.label for each in references if each.writable]

        self.source = "expected"
        if expected is None and start.kernel.reference:
            self.source, expected = "reference", start.kernel.reference(self._copied_meta(start))
        self._right = {} if expected is None else self._checked(start, expected)
        self._poisoned: dict[str, Array] = {}
        initial = self._read(self._outputs)
        try:
            baseline = self._run(start, self._outputs)
        except KernelFaultError as error:
            raise KernelFaultError(
                f"A sweep first runs the launch's own {start.config}, which faulted. {error}"
            ) from None
        if expected is None:
            self.source, self._right = "starting config", baseline
        for name in self._outputs:
            if name in self._right:
                self._find_poison(start, name, initial[name], baseline)

    @property
    def covers_anything(self) -> bool:
        return bool(self._right)

    def check(self, trial: Launch) -> str | None:
        """Run a trial once. Return what is wrong with its outputs, if anything."""
        for name, got in self._run(trial, list(self._right)).items():
            right = self._right[name]
            bad = np.flatnonzero(mismatches(got, right, *self._tolerances))
            if bad.size:
                first, shape = bad[0], self._arrays[name].shape
                place = ", ".join(str(int(i)) for i in np.unravel_index(first, shape))
                poison = self._poisoned.get(name)
                untouched = poison is not None and got[first].tobytes() == poison[first].tobytes()
                found = "was not written" if untouched else f"is {_numbers(got)[first]!s}"
                return (
                    f"{bad.size:,} of {got.size:,} elements of '{name}' are wrong: "
                    f"{name}[{place}] {found}, but should be {_numbers(right)[first]!s}."
                )
        return None

    def _copied_meta(self, start: Launch) -> dict[str, Any]:
        meta = start._meta()

        def copied(label: str, value: Any) -> Any:
            if buffer := self._arrays.get(label):
                return self._device._bytes(buffer).copy().view(buffer.dtype).reshape(buffer.shape)
            if isinstance(value, Mapping):
                return {key: copied(f"{label}.{key}", item) for key, item in value.items()}
            if isinstance(value, tuple):
                return tuple(copied(f"{label}[{i}]", item) for i, item in enumerate(value))
            return value

        return {name: copied(name, value) for name, value in meta.items()}

    def _checked(self, start: Launch, expected: Any) -> dict[str, Array]:
        what = "expected" if self.source == "expected" else "The reference's result"
        if not isinstance(expected, Mapping) or not expected:
            raise ArgumentTypeError(
                f"{what} must be a dict of right outputs by name, but got {brief(expected)}."
            )
        right = {}
        for name, value in expected.items():
            if name not in self._arrays:
                raise UnknownNameError(
                    f"{what} names {name!r}, which is no array of kernel '{start.kernel.name}'."
                    f"{suggestion(name, self._arrays)} It has: {', '.join(self._arrays)}."
                )
            array, buffer = to_numpy(value), self._arrays[name]
            if array.size * buffer.dtype.itemsize != buffer.nbytes:
                raise ArgumentValueError(
                    f"{what} has shape {array.shape} for '{name}', which has {buffer.shape}."
                )
            if array.dtype.kind in "OUS" and array.dtype != buffer.dtype:
                raise ArgumentTypeError(f"{what} has {array.dtype} for '{name}', not numbers.")
            right[name] = array.reshape(-1)
        return right

    def _read(self, names: list[str]) -> dict[str, Array]:
        return {name: self._device._download(self._arrays[name]).reshape(-1) for name in names}

    def _run(self, launch: Launch, names: list[str]) -> dict[str, Array]:
        self._snapshot.restore()
        for name, data in self._poisoned.items():
            self._device._bytes(self._arrays[name])[:] = self._device.xp.asarray(
                data.view(np.uint8)
            )
        hook, run = steps(launch)
        hook()
        run()
        return self._read(names)

    def _find_poison(
        self, start: Launch, name: str, initial: Array, baseline: dict[str, Array]
    ) -> None:
        poison = _poison_for(self._arrays[name], baseline[name])
        if poison is None:
            return

        def differences(data: Array) -> dict[str, Array]:
            self._poisoned[name] = data
            got = self._run(start, self._outputs)
            return {n: mismatches(got[n], baseline[n], None, None) for n in self._outputs}

        # Poison it all to see what is overwritten, then confirm that poisoning only that is safe.
        try:
            overwritten = ~differences(poison)[name]
            partial = initial.copy()
            partial[overwritten] = poison[overwritten]
            safe = overwritten.any() and not any(b.any() for b in differences(partial).values())
        except KernelFaultError:
            # The kernel reads this array, and checks it. A device that cannot go on raises again.
            self._device.synchronize()
            safe = False
        if not safe:
            del self._poisoned[name]


def _poison_for(buffer: Buffer, right: Array) -> Array | None:
    """Return values unlike the right ones. Integers may be indices, so they get only 0 or 1."""
    if buffer.dtype.kind in "fc" or _is_bfloat(buffer.dtype):
        poison = np.full(right.nbytes, 0xFF, np.uint8).view(right.dtype)
        poison[np.isnan(_numbers(right))] = np.zeros(1, right.dtype)
        return poison
    if buffer.dtype.kind in "biu":
        return np.asarray(right == 0).astype(right.dtype)
    return None
