"""Logs and captures unchanged Triton calls."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from workbench.devices.arrays import describe
from workbench.devices.selection import get_device
from workbench.errors import CaptureError, InvalidLaunchError, WorkbenchError, warn
from workbench.interop.triton import launch_hooks
from workbench.interop.versions import untested
from workbench.languages.build_cache import BuildCache
from workbench.languages.foreign_launches import ForeignCall, Listener
from workbench.languages.triton.argument_specs import specs_of_code
from workbench.languages.triton.compiling import TritonBinary
from workbench.languages.triton.definition import TritonDefinition, adopt
from workbench.languages.triton.descriptors import is_descriptor
from workbench.model.launch.config import Config, Meta, as_config
from workbench.support.context_variables import set_to
from workbench.support.user_functions import frozen

Method = Callable[..., Any]


class _Outer(NamedTuple):
    """The outermost decorator of the call under way, and the function inside it."""

    source: Any
    function: Any
    timing: bool = False


_outer: ContextVar[_Outer | None] = ContextVar("outer", default=None)
# Kernels that nobody registered, so that what one block has tuned is known in the next.
_seen = BuildCache()


def _inside(outer: _Outer) -> AbstractContextManager[None]:
    return set_to(_outer, outer)


def watched(listener: Listener) -> AbstractContextManager[None]:
    if reason := untested("triton"):
        return _only_counted(listener, reason)
    calls = _TritonCalls(listener)
    return launch_hooks.installed(calls.run, calls.time_config, calls.make_runner)


@contextmanager
def _only_counted(listener: Listener, reason: str) -> Iterator[None]:
    """An untested version is not refused, since PyTorch imports Triton for itself."""

    def report(run: Method, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "__name__", "A Triton kernel")
        # On a GPU, the driver captures it.
        if listener.capturing_on() == "cpu":
            raise CaptureError(f"'{name}' would run now, and be missing from the graph. {reason}")
        listener.miss(name, reason)
        return run(function, *args, **kwargs)

    with launch_hooks.installed_in_any_version(report) as found:
        if not found:
            warn(f"Triton's launches are not logged. {reason}")
        yield


class _TritonCalls:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def _kernel(self, source: Any) -> TritonDefinition:
        """A kernel that has been registered keeps its name, its reference and its sweeps."""
        for each in self._listener.registered():
            if isinstance(each, TritonDefinition) and each.declared.source is source:
                return each
        return _seen.get(id(source), partial(adopt, source))

    def run(
        self,
        run: Method,
        source: Any,
        /,
        *args: Any,
        grid: Any = None,
        warmup: bool = False,
        **named: Any,
    ) -> Any:
        from workbench.interop.triton.jit import layers_of

        def original(**changes: Any) -> Any:
            return run(source, *args, **{"grid": grid, "warmup": warmup} | changes, **named)

        listener, outer, function = self._listener, _outer.get(), layers_of(source)[-1]
        device, stream = _current_stream()
        capturing = listener.is_capturing(device, stream)
        if warmup or (outer and outer.timing) or not (capturing or listener.is_recording()):
            return original()
        if outer is None or outer.function is not function:
            # What a hook launches is part of the hooked launch.
            if outer and not capturing:
                return original()
            outer = _Outer(source, function)
            if place := _device_if_unsupported((*args, *named.values())):
                return self._run_for_triton(outer, place, grid, args, named, original)
        if source is not function:
            with _inside(outer):
                return original()
        compiled = original(warmup=capturing)
        call = (outer.source, compiled, grid, args, named, stream)
        if not self._log_or_capture(*call, capturing=capturing) and capturing:
            original()
        return compiled

    def time_config(self, time: Method, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._listener.is_capturing(*_current_stream()):
            raise CaptureError(
                f"Triton has not tuned '{tuner.base_fn.__name__}' for these arguments, and cannot "
                "time configs during a capture. Call it once before the capture."
            )
        with _inside(_Outer(tuner, None, timing=True)):
            return time(tuner, *args, **kwargs)

    def make_runner(self, make: Method, compiled: Any, grid: Any) -> Method:
        """`kernel.warmup(...)` gives a compiled kernel, which can be launched by itself."""
        run, listener = make(compiled, grid), self._listener

        def logged(*args: Any, stream: int | None = None) -> None:
            device, queue = _current_stream(stream)
            call = (getattr(compiled.src, "fn", None), compiled, grid, args, None, queue)
            capturing = listener.is_capturing(device, queue)
            if not (capturing and self._log_or_capture(*call, capturing=True)):
                run(*args, stream=stream)
                if not capturing and listener.is_recording():
                    self._log_or_capture(*call, capturing=False)

        return logged

    def _run_for_triton(
        self, outer: _Outer, device: str, grid: Any, args: Any, named: Meta, original: Method
    ) -> Any:
        """Run a call that Triton cannot: one on the CPU device, or with CuPy's arrays."""
        from workbench.languages.triton import interpreter

        try:
            kernel, keywords = self._kernel(outer.source), dict(named)
            values, constexprs = kernel.take_arguments(args, keywords)
            config = Config().replace(**constexprs | keywords)
            call = ForeignCall(kernel, device, values, config, {"grid": _frozen_grid(grid)})
            launch = self._listener.prepare(call)
        except WorkbenchError as error:
            # With TRITON_INTERPRET set, a kernel may hold any Python, which will not compile.
            if hasattr(outer.function, "params") or self._listener.is_capturing(device, None):
                raise
            self._listener.miss(outer.function.__name__, str(error))
            with _inside(outer._replace(timing=True)):
                return original()
        if tuner := kernel.declared.tuner:
            settings = launch.config.settings().items()
            picked = (c for c in tuner.configs if as_config(c).settings().items() <= settings)
            tuner.best_config = next(picked, None)
        # Triton's own interpreter checks nothing, and what runs there must run here.
        with interpreter.unchecked(not hasattr(outer.function, "params")):
            return self._listener.run(launch)

    def _log_or_capture(
        self,
        source: Any,
        compiled: Any,
        grid: Any,
        args: Sequence[Any],
        named: Meta | None,
        stream: Any,
        capturing: bool,
    ) -> bool:
        """Log a launch that has run, or capture one that has not. False if we cannot hold it."""
        listener, device = self._listener, _current_stream()[0]
        if not capturing and _in_another_capture():
            return False
        name = getattr(compiled, "name", None) or getattr(source, "__name__", "A Triton kernel")
        if compiled is None:
            listener.miss(name, "It ran in Triton's interpreter, on copies of a GPU's arrays.")
            return False
        try:
            kernel = self._kernel(source)
            values, config = _call_of(kernel, compiled, args, named, hooked=not capturing)
            variant = kernel.variant_for_specs(
                specs_of_code(compiled.src, kernel.declared.arguments)
            )
            code = variant.builds.get(
                compiled.hash, lambda: variant.code_of(TritonBinary.of(compiled))
            )
            sizes = {"grid": _frozen_grid(grid)}
            launch = listener.prepare(
                ForeignCall(variant, device, values, config, sizes, stream, code=code)
            )
        except WorkbenchError as error:
            if not capturing:
                listener.miss(name, str(error))
            return False
        (listener.run if capturing else listener.note)(launch)
        return True


def _call_of(
    kernel: TritonDefinition, compiled: Any, args: Sequence[Any], named: Meta | None, hooked: bool
) -> tuple[list[Any], Config]:
    """With no `named`, the call is of a compiled kernel, which knows its own options."""
    declared, keywords = kernel.declared, dict(named or {})
    values, settings = kernel.take_arguments(args, keywords)
    if named is None:
        metadata = compiled.metadata
        keywords = {
            n: getattr(metadata, n) for n in ("num_warps", "num_stages", "num_ctas", "maxnreg")
        }
        keywords |= {"enable_fp_fusion": False} if not metadata.enable_fp_fusion else {}
        keywords |= {"launch_cooperative_grid": True} if metadata.launch_cooperative_grid else {}
    settings = {n: v for n, v in (keywords | settings).items() if n not in declared.heuristics}
    if declared.tuner and hooked:
        settings["pre_hook"] = declared.tuner.best_config.pre_hook
    # As `as_config` has it, so that the config equals the autotuner's own.
    usual = {"num_stages": 3, "num_ctas": 1} if declared.tuner else {}
    return values, Config().replace(
        **{n: v for n, v in settings.items() if usual.get(n) != v or v is None}
    )


def _frozen_grid(grid: Any) -> Any:
    """Keep a grid function's variables as they are, and refuse a change inside their objects."""
    if not callable(grid):
        return grid
    function, first = frozen(grid), dict[str, Any]()

    def checked(meta: Meta) -> Any:
        if not first:
            # Any other way to copy it would count as reading each name.
            first.update(meta=dict(dict.items(meta)), grid=function(meta))
            return first["grid"]
        if (now := function(first["meta"])) != first["grid"]:
            raise InvalidLaunchError(
                f"The grid function gave {first['grid']} at the call, and now gives {now} for the "
                "same arguments, so something that it reads has changed. Give the launch one that "
                "reads only meta, with set_grid."
            )
        return function(meta)

    return checked


def _torch_with_gpu() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def _current_stream(stream: int | None = None) -> tuple[str, Any]:
    """Return the device and the stream that Triton takes from PyTorch. None is the default one."""
    if (torch := _torch_with_gpu()) is None:
        return "cpu", None
    queue = torch.cuda.ExternalStream(stream) if stream else torch.cuda.current_stream()
    return f"cuda:{queue.device_index}", queue if queue.cuda_stream else None


def _in_another_capture() -> bool:
    torch = _torch_with_gpu()
    return bool(torch and torch.cuda.is_current_stream_capturing())


def _device_if_unsupported(values: Sequence[Any]) -> str | None:
    """Return the device of a call that Triton could not make by itself, and else None."""
    arrays = [each for value in values for each in _flat(value) if hasattr(each, "__dlpack__")]
    for array in arrays:
        if not hasattr(array, "data_ptr") and (buffer := describe(array, "An argument")):
            return buffer.device
    on_host = all(getattr(array, "is_cpu", False) for array in arrays)
    return "cpu" if on_host and get_device().emulated else None


def _flat(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in _flat(item)]
    return [value.base if is_descriptor(value) else value]
