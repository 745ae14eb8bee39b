"""Checks and times configs on private copies of the arrays. This is what a worker runs."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from workbench.devices.array_comparison import Array
from workbench.devices.interfaces.compiler import Code
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.timer import Conditions, Restore
from workbench.errors import CompileError, DeviceError, KernelFaultError, WorkbenchError
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.config import Config, Meta
from workbench.model.launch.encoded_array import EncodedArray
from workbench.model.launch.signature import Signature
from workbench.model.results.sweep import Trial
from workbench.runtime.launch.geometry import SizeRequest
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.occupancy import modelled_arch, occupancy_as_built
from workbench.runtime.launch.specialization import require_signature
from workbench.runtime.memory.relocation import ArrayLocation, PortableLaunch
from workbench.runtime.work import as_work
from workbench.support.text import duration
from workbench.timing import sampling
from workbench.tuning.sweep import pruning_and_finals
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.guarded_buffers import GuardedBuffers, RegionContents
from workbench.tuning.verify.plan import Plan
from workbench.tuning.verify.random_inputs import Variation
from workbench.tuning.verify.unmovable_memory import Mirrors
from workbench.tuning.verify.verifier import Role, Verifier, WrongAnswerError
from workbench.tuning.worker import trial_metrics
from workbench.tuning.worker.loaded_config import LoadedConfig

# Seconds allowed for all that is not a trial's run, such as loading code or a hook's first call,
# in which a library may compile.
STEP_TIMEOUT, HOOK_TIMEOUT = 600.0, 30.0
_CONDITIONS_INTERVAL = 1.0


class Job(NamedTuple):
    """What a `TrialRunner` needs for a whole sweep.

    `contents` has the launch's regions, and then one for each other operand. The `unmoved` ones are
    used where they lie, since stored addresses lead there. Such a job cannot go to a worker.
    """

    portable: PortableLaunch
    signature: Signature
    contents: list[RegionContents]
    plan: Plan
    cache: str
    unmoved: dict[int, Buffer]


class CompiledConfig(NamedTuple):
    """A compiled config, with its functions of `meta` worked out."""

    config: Config
    request: SizeRequest
    code: Code
    encodings: Mapping[str, EncodedArray]


class Blame(Enum):
    """Whose fault a failed trial is."""

    CONFIG = auto()
    # It was killed from outside, or ran out of memory or disk.
    MACHINE = auto()
    # It disagrees with the baseline, and nothing says which is right.
    UNKNOWN = auto()


class TrialOutcome(NamedTuple):
    """`trial` has no config, since a hook cannot come back.

    `generation` is that of the baseline by which it was judged.
    """

    trial: Trial
    ineffective: dict[str, str]
    blame: Blame = Blame.CONFIG
    generation: int = 0


class StepStatus(NamedTuple):
    """Sent before each step: how long it may take, and which entry it is for.

    `known` has the fields of its `Trial` that are known before it runs. They are plain values,
    since a sweep sends thousands of these.
    """

    seconds: float
    entry: int
    known: Meta


class TrialError(Exception):
    """A trial failed. If `fatal`, this runner cannot be trusted again."""

    def __init__(
        self, status: str, reason: str, fatal: bool = False, blame: Blame = Blame.CONFIG
    ) -> None:
        super().__init__(status, reason, fatal, blame)
        self.status, self.reason, self.fatal, self.blame = status, reason, fatal, blame


def too_slow(timeout: float) -> str:
    return f"It ran for over {duration(timeout)}. If it needs that long, raise timeout=."


class TrialRunner:
    """Each public method is a request. They raise `TrialError` for what a config did.

    `set_baseline` comes before any other.
    """

    def __init__(self, device: Device, job: Job, report: Callable[[StepStatus], None]) -> None:
        self._device, self._report, self._thresholds = (
            device,
            report,
            pruning_and_finals.PruningThresholds.of(device.emulated),
        )
        self._portable, self._signature = job.portable, job.signature
        self._plan, self._cache, self._unmoved = job.plan, job.cache, job.unmoved
        self._buffers = GuardedBuffers(device, job.contents)
        self._used = [job.unmoved.get(n, each) for n, each in enumerate(self._buffers.regions)]
        self._status, self._timeout = StepStatus(STEP_TIMEOUT, 0, {}), STEP_TIMEOUT
        self._conditions: list[Conditions] = []
        self._next_reading = 0.0
        self._verifier: Verifier

    @property
    def regions(self) -> list[Buffer]:
        return self._buffers.regions

    def array_at(self, place: ArrayLocation) -> Any:
        return place.array(self._device, self._buffers.regions, as_given=True)

    def set_baseline(
        self, entry: CompiledConfig, timeout: float, role: Role
    ) -> tuple[list[str], float]:
        """Start anew from this config's answers. Return the outputs to poison, and its time."""
        vars(self).pop("_verifier", None)
        self._buffers.forget()
        with self._loaded(entry, timeout) as self._baseline:
            self._verifier = Verifier(self._buffers, self._plan, self._baseline, role)
        return self._verifier.to_poison, self._verifier.seconds

    def learn_poison(self, name: str, timeout: float) -> None:
        with self._running(self._baseline, timeout):
            self._verifier.learn_poison(name)

    def learn_second_launch(self, timeout: float) -> None:
        with self._running(self._baseline, timeout):
            self._verifier.learn_second_launch()

    def learn_varied(self, timeout: float) -> tuple[float, bool]:
        """Return the baseline's time on the varied data, and whether an input needed varying."""
        with self._running(self._baseline, timeout):
            return self._verifier.learn_varied(), self._verifier.has_weak_input

    def learn_zero_scalars(self, timeout: float) -> None:
        with self._running(self._baseline, timeout):
            self._verifier.learn_zero_scalars()

    def variation(self) -> Variation:
        return self._verifier.varied.variation

    def learn_reference(self, given: Mapping[str, Array] | None, timeout: float) -> bool:
        """Tell whether the baseline disagrees with it."""
        with self._running(self._baseline, timeout):
            self._verifier.learn_reference(given)
        return self._verifier.varied.unconfirmed is not None

    def blind_spot(self) -> BlindSpot | None:
        return self._verifier.blind_spot()

    def trial(
        self, entry: CompiledConfig, timeout: float, best: float | None, may_replace: bool
    ) -> TrialOutcome | None:
        """Check a config, and time it unless it loses clearly to `best`. With None, only check.

        Returns None for one that should replace the baseline.
        """
        self._read_conditions(always=False)
        with self._loaded(entry, timeout) as loaded:
            times, changed, better = self._verifier.check(loaded, may_replace)
            if better:
                return None
            trial = Trial(Config(), "ok", samples=(times[0],), **loaded.known)
            if best is not None:
                loaded.reset()
                trial = self._first_pass(loaded, times, changed, best)
        return TrialOutcome(trial, loaded.launch.state.ineffective())

    def finals(
        self, entries: Sequence[CompiledConfig], timeout: float, rivals: int
    ) -> list[list[float]]:
        """Check each entry again, and time them in turns. Only the first `rivals` compete."""
        finalists, times, changed = [], [], frozenset[str]()
        for number, entry in enumerate(entries):
            with self._loaded(entry, timeout, number) as loaded:
                checks, its_changes, _ = self._verifier.check(loaded, may_replace=False)
            finalists.append(loaded)
            times.append(checks[0])
            changed |= its_changes
        # Near rivals get samples of as many runs each, so that they are alike in every way.
        near = [min(times) if each < 2 * min(times) + 5e-6 else each for each in times]
        samplers = [
            self._sampler(loaded, changed, estimate, number)
            for number, (loaded, estimate) in enumerate(zip(finalists, near, strict=True))
        ]
        self._buffers.restore()
        self._read_conditions(always=True)
        with self._faults_explained():
            samples = pruning_and_finals.race(samplers, self._thresholds, rivals)
            for loaded in finalists:
                loaded.reset()
        self._read_conditions(always=True)
        return samples

    def metrics(
        self, entries: Sequence[CompiledConfig], timeout: float, names: Sequence[str]
    ) -> list[dict[str, float]]:
        """Measure entries that have passed, as `trial_metrics.measured` does."""
        operands, subjects, all_loaded = self._plan.operands, [], []
        writable = [name for name, each in operands.items() if each.writable]
        self._buffers.restore()
        # While counters are read, another process's fault ends this one's use of the GPU too.
        with self._faults_explained(Blame.MACHINE):
            for number, entry in enumerate(entries):
                self._set_timeout(STEP_TIMEOUT, entry=number, known={})
                all_loaded.append(loaded := self._load(entry))
                # A profiler makes a kernel many times slower, and each has run within its time.
                seconds = max(STEP_TIMEOUT, timeout)
                watch = partial(self._set_timeout, seconds, entry=number, known=loaded.known)
                restores = self._restores(loaded, operands if loaded.hooked else writable)
                subjects.append(trial_metrics.Subject(as_work(loaded.launch), restores, watch))
            try:
                return trial_metrics.measured(self._device, subjects, names, self._cache)
            finally:
                for loaded in all_loaded:
                    loaded.reset()

    def metric_names(self, names: Sequence[str]) -> list[str]:
        return trial_metrics.full_names(self._device, names)

    def warnings(self) -> list[str]:
        return [*sampling.condition_warnings(self._conditions), *self._verifier.notes()]

    def _read_conditions(self, always: bool) -> None:
        if always or time.monotonic() > self._next_reading:
            self._conditions.append(self._device.timer.conditions())
            self._next_reading = time.monotonic() + _CONDITIONS_INTERVAL

    def _set_timeout(self, seconds: float, **changes: Any) -> None:
        self._status = self._status._replace(seconds=seconds, **changes)
        self._report(self._status)

    @contextmanager
    def _faults_explained(self, blame: Blame = Blame.CONFIG) -> Iterator[None]:
        try:
            yield
        except KernelFaultError as error:
            cause = error.short_cause or str(error)
            raise TrialError("crashed", cause, self._is_dead(), blame) from error

    def _is_dead(self) -> bool:
        try:
            self._device.synchronize()
        except KernelFaultError:
            return True
        return False

    @contextmanager
    def _loaded(
        self, entry: CompiledConfig, timeout: float, number: int = 0
    ) -> Iterator[LoadedConfig]:
        self._set_timeout(STEP_TIMEOUT, entry=number, known={})
        with self._faults_explained():
            loaded = self._load(entry)
        with self._running(loaded, timeout):
            yield loaded

    @contextmanager
    def _running(self, loaded: LoadedConfig, timeout: float) -> Iterator[None]:
        self._timeout = timeout
        self._set_timeout(STEP_TIMEOUT, known=loaded.known)
        with self._faults_explained():
            try:
                yield
            except WrongAnswerError as error:
                blame = Blame.UNKNOWN if error.disputed else Blame.CONFIG
                raise TrialError("wrong", error.reason, blame=blame) from error
            except DeviceError as error:
                if isinstance(error, KernelFaultError):
                    raise
                raise TrialError("invalid", str(error), blame=Blame.MACHINE) from error
            finally:
                loaded.reset()
                if not self._buffers.intact():
                    raise TrialError("wrong", "It wrote far outside its arrays.", fatal=True)

    def _load(self, entry: CompiledConfig) -> LoadedConfig:
        device, (config, request, code, encodings) = self._device, entry
        portable = self._portable.with_encodings(encodings)
        try:
            build = portable.kernel.build(device, config, portable.adjoint, code)
            require_signature(portable.kernel, config, build.signature, self._signature)
            if config.pre_hook:
                config = config.replace(pre_hook=partial(_call_hook, config.pre_hook))
            elif build.uses:
                build.uses.require()
            # Importing PyTorch takes seconds, and only a hook would see the difference.
            has_hook = config.pre_hook is not None
            launch = portable.launch_on(
                device, self._used, build, config, request, as_given=has_hook
            )
        except KernelFaultError:
            raise
        except WorkbenchError as error:
            status = "compile_error" if isinstance(error, CompileError) else "invalid"
            raise TrialError(status, str(error)) from error
        function, arch = build.function, modelled_arch(launch.state)
        known = {
            "grid": launch.bounds.grid,
            "block": launch.bounds.block,
            "registers": function.registers,
            "spills": function.spills,
            "shared_mem": function.static_shared_mem + launch.shared_mem,
            "occupancy": occupancy_as_built(launch.state, arch).fraction if arch else None,
        }
        mirrors = Mirrors(self._buffers, self._plan, function.variables, self._unmoved)
        return LoadedConfig(launch, mirrors, known, self._run)

    def _run(self, launch: Launch) -> float:
        hook, run = sampling.steps(as_work(launch))
        if launch.config.pre_hook:
            self._set_timeout(max(self._timeout, HOOK_TIMEOUT))
            hook()
        self._set_timeout(self._timeout)
        seconds = self._device.timer.once(run)[0]
        self._set_timeout(STEP_TIMEOUT)
        if seconds > self._timeout:
            raise TrialError("timeout", too_slow(self._timeout))
        return seconds

    def _restores(self, loaded: LoadedConfig, names: Collection[str]) -> list[Restore]:
        """Return what puts back these operands, and the config's variables."""
        operands, saved = self._plan.operands.items(), self._buffers.saved
        places = (each.place for name, each in operands if name in names and not each.variable)
        pairs = (Restore(each.within(self._used), each.within(saved)) for each in places)
        distinct = {(pair.live.address, pair.live.nbytes): pair for pair in pairs}
        return [*distinct.values(), *loaded.mirrors.restores]

    def _sampler(
        self, loaded: LoadedConfig, changed: frozenset[str], estimate: float, number: int = 0
    ) -> Callable[[], float]:
        hooked = loaded.hooked
        restores = self._restores(loaded, self._plan.operands if hooked else changed)
        take = sampling.sampler(as_work(loaded.launch), restores, estimate, self._cache)
        hook_time = HOOK_TIMEOUT if hooked else 0

        def watched() -> float:
            self._set_timeout(self._timeout + hook_time, entry=number, known=loaded.known)
            return take()

        return watched

    def _first_pass(
        self, loaded: LoadedConfig, checks: list[float], changed: frozenset[str], best: float
    ) -> Trial:
        samples: list[float] = []
        # A check's run finds its data in the cache, so it says nothing of a cold one. Its time
        # also has the copies of any textures.
        is_alike = self._cache == "hot" and not loaded.launch.state.call.copies_arrays
        known = checks if is_alike else []
        if not (known and self._thresholds.lost(known, best)):
            take = self._sampler(loaded, changed, checks[0])
            self._buffers.restore()
            while len(samples) < pruning_and_finals.FIRST_SAMPLES:
                samples.append(take())
                if self._thresholds.lost(known + samples, best):
                    break
            self._set_timeout(STEP_TIMEOUT)
        trial = Trial(Config(), "ok", samples=tuple(samples or checks[:1]), **loaded.known)
        if len(samples) == pruning_and_finals.FIRST_SAMPLES:
            return trial
        reason = f"It took {trial.time / max(best, 1e-9):.2f} times as long as the best so far."
        return replace(trial, status="pruned", reason=reason)


def _call_hook(hook: Callable[[Meta], object], meta: Meta) -> None:
    try:
        hook(meta)
    except KernelFaultError:
        raise
    except Exception as error:
        cause = "".join(traceback.format_exception_only(error)).strip()
        blame = Blame.MACHINE if isinstance(error, OSError | MemoryError) else Blame.CONFIG
        raise TrialError("crashed", f"Its pre_hook raised {cause}", blame=blame) from error
