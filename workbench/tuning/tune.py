"""`wb.tune`: tries each config of a launch, checks its answer, and times it."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from numbers import Real
from typing import Any

from workbench.devices import captures
from workbench.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    CompileError,
    KernelFaultError,
    WorkbenchError,
    warn,
)
from workbench.formats.sweep_file import SweepFile
from workbench.model.config import Config, as_config
from workbench.model.sweep import Sweep, Trial, varied
from workbench.model.text import brief, count, suggestion
from workbench.runtime import watchers
from workbench.runtime.launch import Launch
from workbench.runtime.snapshot import Snapshot, buffers_of, preserved
from workbench.runtime.timer import sample
from workbench.tuning.answers import Answers
from workbench.tuning.space import Space

MAX_CONFIGS = 100_000
MAX_COMBINATIONS = 5_000_000


@captures.outside_captures("wb.tune")
@watchers.unrecorded()
def tune(
    cmd: Launch,
    configs: Space | Iterable[Config],
    *,
    expected: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    save: str | os.PathLike[str] | None = None,
) -> Sweep:
    """Try each config from the same data. `cmd` and its arrays stay as they are.

    Outputs are checked against `expected` (right outputs by name), else the kernel's `reference`,
    else what `cmd` itself gives. `save` appends each trial to a file, from which the same call
    resumes. An interrupt returns the trials so far.

    Trials run in this process, so on a GPU a config that faults ends the sweep with a
    `KernelFaultError`. Trying the space on the CPU device first finds such configs.

        sweep = wb.tune(cmd, wb.Space(num_warps=[1, 2, 4, 8]))
        cmd.set_config(sweep.best.config)
    """
    if not isinstance(cmd, Launch):
        raise ArgumentTypeError(
            f"wb.tune needs a Launch, but got {brief(cmd)}. "
            "Record one with wb.launch(..., record_cmd=True)."
        )
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
            raise ArgumentValueError(
                f"{name} must be a number from 0 up, but got {brief(tolerance)}."
            )
    start, device = cmd._copy(Launch), cmd.device
    listed = _listed(start, configs)
    buffers = buffers_of(start, "wb.tune")
    _refuse_pointless(start, listed)

    trials: list[Trial] = []
    notes: dict[str, None] = {}
    with ExitStack() as stack:
        snapshot = stack.enter_context(preserved(device, buffers))
        answers = Answers(start, snapshot, expected, rtol, atol)
        if not answers.covers_anything:
            notes["The kernel has no array that it may write, so no answer was checked."] = None
        file = None
        if save is not None:
            file = SweepFile(save, _header(start, answers.source, rtol, atol))
            stack.callback(file.close)
        try:
            for config, launch in stack.enter_context(closing(_prepared(start, listed))):
                trial = file.resume(config, _shape(launch)) if file else None
                if file and trial and not _verdict_holds(trial, launch, answers):
                    raise file.other_sweep(f"{config} was {trial.status}, and no longer is")
                if trial is None:
                    trial = _try(config, launch, answers, snapshot, notes)
                    if file:
                        file.append(trial)
                trials.append(trial)
        except KeyboardInterrupt:
            stopped = f"Interrupted after {len(trials):,} of {count(len(listed), 'config')}."
            notes[stopped] = None
            warn(stopped)
    return Sweep(
        trials=tuple(trials),
        kernel_name=start.kernel.name,
        device_name=device.description,
        emulated=device.emulated,
        method=device._timing_method,
        checked_against=answers.source,
        warnings=tuple(notes),
        launch=start,
    )


def _listed(start: Launch, configs: Any) -> list[Config]:
    if isinstance(configs, Space):
        if configs._unfiltered_size > MAX_COMBINATIONS:
            raise ArgumentValueError(
                f"The space has {configs._unfiltered_size:,} combinations, but a sweep can walk "
                f"at most {MAX_COMBINATIONS:,}. Give fewer values."
            )
        made = (start.config.replace(**row) for row in configs._rows())
    elif isinstance(configs, Iterable) and not isinstance(configs, str | Mapping):
        made = (as_config(config) for config in configs)
    else:
        raise ArgumentTypeError(
            f"configs must be a wb.Space or a list of wb.Config, but got {brief(configs)}."
        )
    listed = list(islice(made, MAX_CONFIGS + 1))
    if len(listed) > MAX_CONFIGS:
        raise ArgumentValueError(f"A sweep takes at most {MAX_CONFIGS:,} configs.")
    if not listed:
        cause = (
            "`where` rejects every config" if isinstance(configs, Space) else "The list is empty"
        )
        raise ArgumentValueError(f"{cause}, so there is nothing to try.")
    return listed


def _configured(start: Launch, config: Config) -> Launch | Exception:
    launch = start._copy(Launch)
    try:
        launch._configure(config)
    # A function of meta may divide by a setting that is zero.
    except (WorkbenchError, ArithmeticError) as error:
        if isinstance(error, KernelFaultError):
            raise
        return error
    return launch


def _refuse_pointless(start: Launch, configs: list[Config]) -> None:
    """Refuse a sweep over a setting that has no effect, judging by a few configs that have it."""
    for name in varied(configs):
        having = [config for config in configs if name in config.settings()]
        reason = None
        for config in {*having[:2], *having[-2:]}:
            if isinstance(launch := _configured(start, config), Launch):
                reason = launch._ineffective().get(name)
                if reason is None:
                    break
        if reason:
            close = suggestion(name, {*start._build.consumed, "num_warps", "num_ctas"} - {name})
            raise ArgumentValueError(
                f"The sweep varies '{name}', which has no effect on kernel "
                f"'{start.kernel.name}': {reason}.{close}"
            )


def _prepared(
    start: Launch, configs: list[Config]
) -> Generator[tuple[Config, Launch | Exception], None, None]:
    """Compile a batch on all cores, then hand it out, so that compiling never disturbs timing."""
    workers = os.cpu_count() or 1
    pool = ThreadPoolExecutor(workers)
    try:
        for first in range(0, len(configs), 4 * workers):
            batch = configs[first : first + 4 * workers]
            builds = [
                pool.submit(start.kernel._build, start.device, c, start.adjoint) for c in batch
            ]
            errors = [build.exception() for build in builds]
            for config, error in zip(batch, errors, strict=True):
                yield (
                    config,
                    error if isinstance(error, CompileError) else _configured(start, config),
                )
    finally:
        pool.shutdown(cancel_futures=True)


def _shape(launch: Launch | Exception) -> tuple[Any, Any]:
    return (launch.bounds.grid, launch.bounds.block) if isinstance(launch, Launch) else (None, None)


def _verdict_holds(trial: Trial, launch: Launch | Exception, answers: Answers) -> bool:
    """Check a saved trial's answer again, since the data or the right outputs may have changed."""
    if trial.status not in ("ok", "wrong") or not isinstance(launch, Launch):
        return True
    with preserved(launch.device, launch._build.function.state):
        return (answers.check(launch) is None) == (trial.status == "ok")


def _try(
    config: Config,
    launch: Launch | Exception,
    answers: Answers,
    snapshot: Snapshot,
    notes: dict[str, None],
) -> Trial:
    if isinstance(launch, Exception):
        status = "compile_error" if isinstance(launch, CompileError) else "invalid"
        return Trial(config, status, str(launch))
    for name, reason in launch._ineffective().items():
        notes[f"{name} has no effect in some trials: {reason}."] = None
    status, samples = "ok", tuple[float, ...]()
    try:
        # Each config has its own copy of any __device__ variables.
        with preserved(launch.device, launch._build.function.state) as variables:
            if fault := answers.check(launch):
                status = "wrong"
            else:
                timing = sample(launch, [snapshot, variables])
                samples = timing.samples
                notes.update(dict.fromkeys(() if timing.emulated else timing.warnings))
    except KernelFaultError as error:
        # A GPU cannot go on after a fault, and raises again here.
        launch.device.synchronize()
        status, fault = "crashed", str(error)
    function, occupancy = launch._build.function, launch.occupancy
    return Trial(
        config,
        status,
        fault or "",
        samples,
        *_shape(launch),
        registers=function.registers,
        shared_mem=function.static_shared_mem + launch.shared_mem,
        occupancy=occupancy.fraction if occupancy else None,
    )


def _header(start: Launch, checked: str, rtol: float | None, atol: float | None) -> dict[str, Any]:
    """Say what was tuned. A file is resumed only if all of this is the same."""
    packet, references = bytearray(start._packet), start._call.references
    for reference in references:
        packet[reference.offset : reference.offset + 8] = bytes(8)
    return {
        "kernel": start.kernel.name,
        "source": start.kernel._fingerprint(),
        "adjoint": start.adjoint,
        "device": start.device.description,
        "emulated": start.device.emulated,
        "method": start.device._timing_method,
        "arrays": {reference.label: str(reference.buffer) for reference in references},
        "scalars": packet.hex(),
        "checked_against": checked,
        "tolerances": [None if each is None else float(each) for each in (rtol, atol)],
    }
