"""`wb.autotune`: a kernel that tunes itself once for each key."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, replace
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from workbench.devices.arrays import describe
from workbench.devices.interfaces.device import Device
from workbench.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    CaptureError,
    CompileError,
    InvalidLaunchError,
    UnknownNameError,
    WorkbenchError,
    warn,
)
from workbench.formats.sweep.records import config_record
from workbench.languages.definition import Autotuning
from workbench.languages.variables import Variables
from workbench.model import live_objects
from workbench.model.launch.config import Config, Hook, Meta, as_config
from workbench.model.launch.signature import Signature
from workbench.model.results.sweep import RIGHT, Sweep
from workbench.runtime import listeners
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch import calls, parameters
from workbench.runtime.launch.binder import bind_all
from workbench.runtime.launch.cache import LaunchCache
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.launchable import Launchable, Prepared
from workbench.runtime.launch.state import LaunchState
from workbench.support.fork_safety import new_lock
from workbench.support.text import brief, count, suggestion
from workbench.tuning.autotune import winner_cache
from workbench.tuning.autotune.config_pruning import ConfigPruning
from workbench.tuning.autotune.deferred_choice import Hold
from workbench.tuning.options import TuneOptions, names
from workbench.tuning.search.config_source import listed, refuse_arguments
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.driver import Result, run
from workbench.tuning.worker.supervisor import BadStartError

Key = tuple[Any, ...]
_SIZES = ("dim", "grid", "block_dim", "shared_mem")


def autotune(
    configs: Space | Iterable[Config],
    key: Iterable[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    *,
    scratch: Iterable[str] | None = None,
    pre_hook: Hook | None = None,
    cache: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    budget: int | None = None,
    timeout: float | None = None,
    isolate: bool = True,
) -> Callable[[Kernel], Autotuned]:
    """Return a function that wraps a kernel, which then tunes itself once for each key.

    The key is the arguments named in `key`, each array's dtype, and the device. Trials run on
    copies, so every array is restored, whatever `restore_value` names. The copies of those in
    `reset_to_zero` start as zeros. `pre_hook` is called with `meta` before every launch. With
    `cache`, winners are kept on disk. The other keywords are `wb.tune`'s.

    A call raises `VerificationError` if configs disagree and the kernel has no `reference`. While
    its data cannot tell right from wrong, it decides nothing, and cannot be recorded.

        tuned = wb.autotune(wb.Space(num_warps=[2, 4, 8]), key=["n"])(saxpy)
        tuned[lambda meta: -(-n // (32 * meta["num_warps"]))](2.0, x, y, n)
    """
    if not isinstance(cache, bool):
        raise ArgumentTypeError(
            f"wb.autotune's cache is True or False, for keeping winners on disk, but got "
            f"{brief(cache)}. To choose the state of the L2 cache, use wb.tune(cache=...)."
        )
    hook = Config(pre_hook=pre_hook).pre_hook
    zeroed, restored = (
        names("reset_to_zero", reset_to_zero),
        names("restore_value", restore_value),
    )
    options = TuneOptions(
        rtol=rtol,
        atol=atol,
        budget=budget,
        timeout=timeout,
        seed=0,
        isolate=isolate,
        progress=False,
        zeroed=zeroed,
        scratch=names("scratch", scratch),
    )
    return partial(
        Autotuned,
        configs=listed(configs, Config(), "Give fewer values, or search with wb.tune(budget=)."),
        key=names("key", key),
        shortlist=ConfigPruning(prune_configs_by),
        restored=restored,
        hook=hook,
        cache=cache,
        options=options,
    )


class Autotuned(Launchable):
    """Launch it as a kernel, with `tuned[grid](...)` or `wb.launch`. It holds no arrays."""

    def __init__(
        self,
        kernel: Kernel,
        *,
        configs: list[Config],
        key: tuple[str, ...],
        shortlist: ConfigPruning,
        restored: tuple[str, ...],
        hook: Hook | None,
        cache: bool,
        options: TuneOptions,
        declared: Autotuning | None = None,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise ArgumentTypeError(
                f"wb.autotune wraps a kernel from wb.kernel, but got {brief(kernel)}."
            )
        self.kernel, self._configs, self._key_names = kernel, configs, key
        self._shortlist, self._restored, self._hook = shortlist, restored, hook
        self._cache, self._options = cache, options
        # If these are a kernel's own configs, a call may also bring another.
        self._declared = declared
        self._tuned_names = {name for config in configs for name in config.settings()}
        self._overrides = [config for config in configs if config.ir_override]
        self._sweeps: dict[Key, Sweep] = {}
        self._holds: dict[Key, Hold] = {}
        self._lock = new_lock()
        self.definition, self.launch_cache = kernel.definition, LaunchCache(key)
        self.definition.variable_set.observers[self.launch_cache] = LaunchCache.forget

    @property
    def configs(self) -> tuple[Config, ...]:
        return tuple(self._configs)

    @property
    def sweeps(self) -> Mapping[Key, Sweep]:
        """By key: the values that `key` names, each array's dtype, the device, and all else."""
        return MappingProxyType(self._sweeps)

    @property
    def best_config(self) -> Config | None:
        """The config of the latest call."""
        return self.launch_cache.latest

    @property
    def variables(self) -> Variables:
        """Those of its kernel."""
        return self.kernel.variables

    def __repr__(self) -> str:
        configs, keys = count(len(self._configs), "config"), count(len(self._sweeps), "key")
        return f"<Autotuned {self.kernel.name}: {configs}, tuned for {keys}>"

    def _launch_slowly(
        self, grid: Any, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Launch | None:
        # Keywords cannot be told from arguments until one of the configs has compiled.
        if self.definition.argument_names is None:
            settings = {k: v for k, v in keywords.items() if k not in calls.OPTIONS}
            base = as_config(keywords.get("config"))
            plain = {k: v for k, v in settings.items() if isinstance(v, int | float | str)}
            self._signature(calls.device_for(keywords.get("device")), base.replace(**plain))
        return super()._launch_slowly(grid, args, keywords)

    def _signature(self, device: Device, base: Config) -> Signature:
        errors = []
        for config in () if self.definition.known_signature else self._configs:
            try:
                return self.definition.build(device, _over(base, config), False).signature
            except CompileError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return self.kernel.signature

    def prepare(self, call: dict[str, Any], kept: bool) -> Prepared:
        state, decided = self._choose(call, kept)
        # An override's file may be edited at any time.
        return Prepared(state, decided and not self._overrides)

    def _choose(self, call: dict[str, Any], kept: bool) -> tuple[LaunchState, bool]:
        """Return the call's launch, and whether calls like it will get the same config."""
        base, device = as_config(call.pop("config", None)), calls.device_for(call.get("device"))
        given, name = parameters.joined(call["inputs"], call.pop("outputs", ())), self.kernel.name
        call["inputs"], base = self.definition.complete_arguments(given, base)
        if clash := sorted(base.settings().keys() & self._tuned_names):
            if self._declared:
                return self._recorded(call, base).state, True
            raise ArgumentValueError(
                f"Kernel '{name}' tunes '{clash[0]}' itself, so a call cannot set it."
            )
        arguments, dtypes = self._arguments(call["inputs"], device, base)
        if self._tuned_names & arguments.keys():
            refuse_arguments(name, arguments, self._configs)
        if self._declared and len(self._configs) == 1:
            self.launch_cache.latest = only = _over(base, self._configs[0])
            return self._recorded(call, only).state, True
        if self._declared:
            arguments |= self._declared.implied(arguments | base.settings())
        key = self._key(arguments, dtypes, base, device, call)
        if key not in self._sweeps and not listeners.captures:
            with self._lock:
                self._decide(call, arguments, base, device, key)
        if (sweep := self._sweeps.get(key)) and sweep.best:
            config = sweep.best.config
        elif key in self._holds:
            config = self._holds[key].config
        else:
            raise CaptureError(
                f"Kernel '{name}' has not been tuned for the key {key}, and cannot be during "
                "a capture. Call it once before the capture."
            )
        made = self._recorded(call, config)
        if sweep is None and (kept or listeners.captures) and made.bounds.blocks:
            raise self._holds[key].refusal(made, "before it is recorded or captured")
        self.launch_cache.latest = config
        return made.state, sweep is not None

    def _decide(
        self, call: dict[str, Any], arguments: Meta, base: Config, device: Device, key: Key
    ) -> None:
        """Give the key a sweep or else a hold, unless it has a sweep, or a hold that goes on."""
        hold = self._holds.get(key)
        if key in self._sweeps or (hold and not hold.is_over(self._recorded(call, hold.config))):
            return
        sweep, blind_spot, _ = self._sweep(call, arguments, base, device, key)
        if blind_spot is None:
            self._sweeps[key] = live_objects.note(sweep)
            self._holds.pop(key, None)
            return
        first = next(trial.config for trial in sweep.trials if trial.status in RIGHT)
        self._holds.setdefault(key, Hold()).renew(self._recorded(call, first), blind_spot)

    def _arguments(self, values: list[Any], device: Device, base: Config) -> tuple[Meta, list[Any]]:
        """Return the arguments by name, and each array's dtype."""
        kernel = self.definition
        if not kernel.specializes:
            signature = self._signature(device, base)
        else:
            kernel = kernel.variant(dict(zip(kernel.argument_names or (), values, strict=False)))
            signature = kernel.signature
        pairs = parameters.in_order(kernel.name, signature, values, adjoint=False)
        bound = bind_all(kernel, device, pairs)
        dtypes = [r.buffer.dtype for each in bound for r in each.references if r.buffer]
        return {each.parameter.name: each.value for each in bound}, dtypes

    def _recorded(self, call: dict[str, Any], config: Config) -> Launch:
        return Launch(calls.launch_state(self.definition, **call, config=config))

    def _key(
        self, arguments: Meta, dtypes: list[Any], base: Config, device: Device, call: dict[str, Any]
    ) -> Key:
        known = base.settings() | parameters.members(arguments)
        self._require_known("key", self._key_names, known)
        options = {n: call.get(n) for n in ("block_dim", "cluster_dim", "max_blocks", "adjoint")}
        extras = {n: v for n, v in options.items() if not callable(v) and np.any(v)}
        extras |= base.settings()
        return (
            *(_plain(known[name]) for name in self._key_names),
            *map(str, dtypes),
            device.name,
            *((n, _plain(v)) for n, v in sorted(extras.items()) if n not in self._key_names),
            *(config_record(config).get("ir_override_sha256") for config in self._overrides),
            *self._digests(self.definition.variable_set.start),
        )

    def _digests(self, variables: Mapping[str, Any]) -> list[tuple[str, str]]:
        """A winner was checked and timed with some values of the variables, and not with others."""
        return [
            (name, hashlib.sha256(repr(values).encode()).hexdigest()[:16])
            for name, values in sorted(variables.items())
            if name not in self._options.scratch
        ]

    def _require_known(self, what: str, given: Iterable[str], known: Iterable[str]) -> None:
        for name in given:
            if name not in known:
                raise UnknownNameError(
                    f"{what} names {name!r}, which this call of '{self.kernel.name}' does not have."
                    f"{suggestion(name, known)} It can name: {', '.join(known) or 'nothing'}."
                )

    def _sweep(
        self, call: dict[str, Any], arguments: Meta, base: Config, device: Device, key: Key
    ) -> Result:
        chosen = self._shortlist.of(self._configs, arguments, base.settings())
        configs = [self._hooked(_over(base, config)) for config in chosen]
        make = partial(self._tune, call, configs)
        if self._cache:
            sizes = tuple(s if callable(s) else repr(s) for s in map(call.get, _SIZES))
            variables = tuple(self._digests(self.definition.variable_set.portable(device)))
            facts = (self._key_names, key, sizes, variables, self._restored, astuple(self._options))
            result = winner_cache.remembered(self.definition, device, configs, facts, make)
        else:
            result = make()
        sweep = result.sweep
        if wrong := [trial for trial in sweep.trials if trial.status == "wrong"]:
            warn(
                f"Kernel '{self.kernel.name}': {len(wrong)} of {len(sweep.trials)} configs do not "
                f"agree with the {sweep.checked_against}. For {wrong[0].config}: {wrong[0].reason}"
            )
        return result

    def _hooked(self, config: Config) -> Config:
        if self._hook and config.pre_hook:
            return config.replace(pre_hook=partial(_in_turn, self._hook, config.pre_hook))
        return config.replace(pre_hook=self._hook) if self._hook else config

    def _tune(self, call: dict[str, Any], configs: list[Config]) -> Result:
        """With no reference, the others are compared with the first config that runs."""
        first: WorkbenchError | None = None
        for config in configs:
            try:
                start = self._recorded(call, config)
                arrays = [reference.label for reference in start.state.call.references]
                self._require_known("reset_to_zero", self._options.zeroed, arrays)
                self._require_known("restore_value", self._restored, arrays)
                result = run(start, configs, self._options, autotuning=True)
            except (CompileError, InvalidLaunchError, BadStartError) as error:
                first = first or error
                continue
            sweep = result.sweep
            if sweep.ended_early:
                raise KeyboardInterrupt
            if sweep.best is None:
                failed = sweep.trials[0]
                raise InvalidLaunchError(
                    f"No config of '{self.kernel.name}' gave a right answer. "
                    f"{failed.config} is {failed.status}: {failed.reason}"
                )
            return result._replace(sweep=replace(sweep, launch=None))
        assert first
        raise first


def _tuner_of(kernel: Kernel) -> Autotuned:
    """Return the tuner of a kernel that came with its own configs."""
    declared = kernel.definition.autotuning
    assert declared
    wrap: Callable[..., Autotuned] = autotune(*declared[:-1])
    return wrap(kernel, declared=declared)


Kernel.make_tuner = _tuner_of


def _over(base: Config, config: Config) -> Config:
    return base.replace(**config.settings())


def _in_turn(first: Hook, second: Hook, meta: Meta) -> None:
    first(meta)
    second(meta)


def _plain(value: Any) -> Any:
    """Return what stands for a value in a key. For an array, that is its shape."""
    if isinstance(value, Mapping):
        return tuple(map(_plain, value.values()))
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if buffer := describe(value, "A key"):
        return buffer.shape
    # NaN is not equal to itself, so would be a new key every time.
    return "nan" if value != value else value
