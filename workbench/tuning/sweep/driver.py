"""Puts together the parts that run a sweep, and takes them down again however it ends."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.inventory import DeviceInfo
from workbench.errors import (
    ArgumentValueError,
    CompileError,
    DeviceError,
    VerificationError,
)
from workbench.formats.sweep.journal import Journal
from workbench.model import live_objects
from workbench.model.launch.config import Config, as_config, varied
from workbench.model.results.sweep import Sweep, Trial
from workbench.model.results.timing import NO_CACHE
from workbench.runtime import listeners
from workbench.runtime.launch.launch import Launch
from workbench.runtime.memory.reachable import Reached
from workbench.runtime.memory.relocation import Regions
from workbench.runtime.memory.snapshot import (
    buffers_of,
    handles_of,
    preserved,
    reached_through_pointers,
)
from workbench.runtime.work import as_work
from workbench.support.text import count
from workbench.tuning.autotune.declared_configs import as_declared
from workbench.tuning.distributed.device_pool import DevicePool
from workbench.tuning.distributed.device_selection import Deserted, DeviceSelection
from workbench.tuning.distributed.hosts import ThisMachine, device_names
from workbench.tuning.distributed.remote_compiler import RemoteCompiler
from workbench.tuning.distributed.scheduler import SpreadSweeper
from workbench.tuning.options import TuneOptions
from workbench.tuning.search.config_source import listed, supply_of
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.compile_pipeline import CompilePipeline
from workbench.tuning.sweep.file_header import data_checksum, header_of, launch_record, method_of
from workbench.tuning.sweep.inconclusive import Doubts
from workbench.tuning.sweep.progress import progress_bar
from workbench.tuning.sweep.racing import Pace
from workbench.tuning.sweep.scheduler import Sweeper
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.channels import Channel, InProcess, Worker
from workbench.tuning.worker.job import job_of, reference_on
from workbench.tuning.worker.supervisor import Benches, Supervisor
from workbench.tuning.worker.trial_runner import Job

# The CPU device ignores these, and so cannot tell whether a GPU would.
_GPU_SETTINGS = ("maxnreg", "ir_override")


class Recipe(NamedTuple):
    """How a sweep was asked for, so that a panel can run it again or apply one of its configs."""

    origin: weakref.ref[Launch]
    configs: Space | list[Config]
    options: TuneOptions


recipes: weakref.WeakKeyDictionary[Sweep, Recipe] = weakref.WeakKeyDictionary()

Watcher = Callable[[Callable[[], Sweep], int], object]


class Result(NamedTuple):
    """`blind_spot` says why the data could not tell right from wrong, if it could not.

    A sweep is not `final` if a config failed through no fault of its own.
    """

    sweep: Sweep
    blind_spot: BlindSpot | None
    final: bool


@listeners.unrecorded()
def run(
    cmd: Launch,
    configs: Any,
    options: TuneOptions,
    watcher: Watcher | None = None,
    autotuning: bool = False,
) -> Result:
    """Run a sweep. If it ends early, its last warning says why.

    `watcher` is given the number of trials to come, and before that a function that any thread
    may call for the sweep so far.

    When `autotuning`, the configs are taken as given, the starting config is trusted no more than
    any other, and data that cannot tell right from wrong is the caller's to deal with.
    """
    if isinstance(configs, Iterator):
        configs = listed(configs, cmd.config)
    start, device, ending = Launch(cmd.state), cmd.device, ""
    configs, zeroed, remarks = (configs, (), []) if autotuning else as_declared(start, configs)
    options = replace(options, zeroed=options.zeroed or zeroed)
    with ExitStack() as stack:
        roster = _roster(stack, device, options)
        # Once a worker has its copies, nothing more here touches the device.
        guard = stack.enter_context(ExitStack())
        guard.enter_context(capture_rules.outside_captures("wb.tune"))
        buffers, reached = buffers_of(as_work(start), "wb.tune"), _reached(start)
        if options.isolate:
            _require_copyable(start, reached)
        emulated = roster.facts.emulated if roster else device.emulated
        if emulated and options.cache not in ("hot", None):
            remarks.append(NO_CACHE)
        for_a_gpu = _GPU_SETTINGS if device.emulated and not emulated else ()
        supply = supply_of(start, configs, options.budget, options.seed, for_a_gpu)
        journal = None
        if options.save is not None:
            journal = Journal(options.save, partial(launch_record, start), options.timeout)
            stack.callback(journal.close)
        baselines = Baselines(partial(reference_on, start))
        benches: Benches
        if roster:
            benches = crew = stack.enter_context(
                closing(DevicePool(roster, options.timeout, baselines))
            )
        else:
            connect: Callable[[], Channel] = partial(Worker, device.name)
            if not options.isolate:
                # Hooks run on the user's own arrays.
                stack.enter_context(preserved(device, buffers))
                connect = partial(InProcess, device, start.state.values)
            benches = stack.enter_context(closing(Supervisor(connect, options.timeout, baselines)))
        pipeline = stack.enter_context(
            closing(CompilePipeline(start, RemoteCompiler(roster) if roster else None))
        )
        pipeline.submit([start.config])
        sweeper = (
            SpreadSweeper(supply, pipeline, crew, baselines, journal)
            if roster
            else Sweeper(supply, pipeline, benches, baselines, journal)
        )
        sweeper.notes.update(dict.fromkeys(remarks))

        job, regions, checked = job_of(start, reached, options, emulated, trusted=not autotuning)
        facts = roster.facts if roster else DeviceInfo.of(device)
        if options.isolate:
            guard.close()
        if journal:
            journal.begin(header_of(start, facts, job, checked), data_checksum(job))
        if not job.plan.outputs:
            sweeper.notes["The kernel has no output, so no answer was checked."] = None
        # With one config there is no choice to get wrong.
        must_tell = supply.total > 1 and not autotuning
        so_far = partial(_sweep, start, sweeper, checked, method_of(facts, job), facts)
        if watcher:
            watcher(so_far, supply.total)
        bar = progress_bar(start.kernel.name, supply.total, emulated, options.progress)
        doubts = Doubts(start.kernel.name, sweeper, baselines, must_tell)
        try:
            with bar as advance:
                sweeper.start = _begin(start, pipeline, benches, job, regions)
                if refusal := doubts.weak_data():
                    raise VerificationError(refusal)
                sweeper.run(options.prune, advance)
            if refusal := doubts.act():
                raise VerificationError(refusal)
            sweeper.finals(Pace.of(emulated))
        except KeyboardInterrupt:
            ending = "Interrupted"
        except Deserted as error:
            if roster and not sweeper.trials:
                raise DeviceError(" ".join([str(error), *roster.notes])) from None
            ending = f"{error} The sweep ended"
        if ending:
            doubts.act()
        sweeper.notes.update(dict.fromkeys(roster.notes if roster else ()))
    for setting in varied([trial.config for trial in sweeper.trials]):
        if emulated and (reason := start.state.build.untimed.get(setting)):
            sweeper.notes[f"{setting} has no effect on these times: {reason}."] = None
    if ending:
        done = len(sweeper.trials)
        sweeper.notes[f"{ending} after {done:,} of {count(supply.total, 'config')}."] = None
    sweep = live_objects.note(replace(so_far(), ended_early=bool(ending)))
    kept = configs if isinstance(configs, Space) else list(map(as_config, configs))
    recipes[sweep] = Recipe(weakref.ref(cmd), kept, replace(options, save=None))
    blind_spot = baselines.current.blind_spot if baselines.current and supply.total > 1 else None
    return Result(sweep, blind_spot, final=not sweeper.blame)


def _roster(stack: ExitStack, own: Device, options: TuneOptions) -> DeviceSelection | None:
    """Find the devices of a sweep that is spread."""
    roster = DeviceSelection()
    if options.executor is not None:
        from workbench.tuning.distributed.cluster import following

        stack.enter_context(following(options.executor, roster))
    elif options.devices is not None:
        roster.offer(stack.enter_context(closing(ThisMachine(device_names(options.devices), own))))
    else:
        return None
    roster.choose(own)
    return roster


def _reached(start: Launch) -> list[Reached]:
    """Return the memory behind stored addresses that a trial could change."""
    found = [each for each in reached_through_pointers(start.state) if not each.buffer.readonly]
    for label, buffer in found:
        if buffer.owner is None:
            raise ArgumentValueError(
                f"'{label}' of '{start.kernel.name}' holds an address in no known array, so what "
                "is written there cannot be checked. Keep it in a CuPy array or a PyTorch tensor."
            )
    return found


def _require_copyable(start: Launch, reached: list[Reached]) -> None:
    advice = "Pass isolate=False to tune in this process."
    for label, handle in handles_of(start.state).items():
        raise ArgumentValueError(
            f"Argument '{label}' of '{start.kernel.name}' is the id of a "
            f"{type(handle.owner).__name__}, which cannot be copied to the worker. {advice}"
        )
    for label, _ in reached:
        raise ArgumentValueError(
            f"'{label}' of '{start.kernel.name}' holds addresses of other arrays, which mean "
            f"nothing in the worker. {advice}"
        )


def _sweep(start: Launch, sweeper: Sweeper, checked: str, method: str, facts: DeviceInfo) -> Sweep:
    return Sweep(
        trials=tuple(sweeper.trials),
        kernel_name=start.kernel.name,
        for_triton=start.state.definition.takes_triton_configs,
        device_name=facts.description,
        emulated=facts.emulated,
        method=method,
        checked_against=checked,
        warnings=tuple(sweeper.notes),
        launch=start,
        start=sweeper.start,
        source=start.kernel.source,
        versions=facts.versions,
    )


def _begin(
    start: Launch, pipeline: CompilePipeline, benches: Benches, job: Job, regions: Regions
) -> Trial:
    prepared = pipeline.prepared(start.config)
    if isinstance(prepared, Trial):
        raise CompileError(f"The launch's own {start.config} no longer builds. {prepared.reason}")
    trial = benches.begin(job, regions, prepared.entry)
    return replace(trial, config=start.config, compile_time=prepared.compile_time)
