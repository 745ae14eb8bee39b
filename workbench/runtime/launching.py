"""`wb.launch` and `kernel[grid](...)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

from workbench.devices.base import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError
from workbench.kernels.kernel import Kernel
from workbench.kernels.registry import registry
from workbench.model.config import Config, Meta, as_config
from workbench.model.text import brief
from workbench.runtime import parameters, watchers
from workbench.runtime.binder import bind
from workbench.runtime.geometry import Request, Sized, Sizes
from workbench.runtime.launch import Launch

_OPTIONS = (
    "block_dim",
    "shared_mem",
    "max_blocks",
    "cluster_dim",
    "config",
    "device",
    "stream",
    "record_cmd",
)


@overload
def launch(
    kernel: Kernel | str, *args: Any, record_cmd: Literal[True], **options: Any
) -> Launch: ...
@overload
def launch(kernel: Kernel | str, *args: Any, **options: Any) -> Launch | None: ...
def launch(  # type: ignore[misc]
    kernel: Kernel | str,
    dim: Sized | None = None,
    inputs: Sequence[Any] = (),
    outputs: Sequence[Any] = (),
    adj_inputs: Sequence[Any] = (),
    adj_outputs: Sequence[Any] = (),
    *,
    grid: Sized | None = None,
    block_dim: Sized | None = None,
    shared_mem: int | Callable[[Meta], int] = 0,
    max_blocks: int = 0,
    cluster_dim: Sizes | None = None,
    config: Config | None = None,
    adjoint: bool = False,
    device: str | Device | None = None,
    stream: Any = None,
    record_cmd: bool = False,
) -> Launch | None:
    """Run a kernel or, with `record_cmd`, return it as a `Launch` without running it.

    The arguments are `inputs`, then `outputs`. Give one of `dim` (work items) and `grid` (blocks).
    Those two, `block_dim` and `shared_mem` (bytes) may be functions of `meta`, a dict of the named
    arguments and `config.all_kwargs()`. Raises a `WorkbenchError` that names whatever is wrong.

        cmd = wb.launch(saxpy, dim=n, inputs=[2.0, x, y, n], record_cmd=True)
    """
    chosen, target = _as_kernel(kernel), _as_device(device)
    settings = as_config(config)
    queue = None if stream is None else target._as_stream(stream)
    values = parameters.as_list("inputs", inputs) + parameters.as_list("outputs", outputs)
    adjoints = parameters.as_list("adj_inputs", adj_inputs)
    adjoints += parameters.as_list("adj_outputs", adj_outputs)

    build = chosen._build(target, settings, bool(adjoint))
    pairs = parameters.in_order(chosen.name, build.signature, values, adjoint=False)
    if adjoint or adjoints:
        pairs += parameters.in_order(chosen.name, build.signature, adjoints, adjoint=True)
    arguments = [bind(chosen.name, target, *pair) for pair in pairs]
    request = Request(dim, grid, block_dim, shared_mem, max_blocks, cluster_dim)
    made = Launch(chosen, target, build, settings, request, arguments, bool(adjoint), queue)
    made._warn_of(made._ineffective())
    if record_cmd:
        return made
    made.launch(queue)
    return None


def launch_grid(kernel: Kernel, grid: Sized, /, *args: Any, **keywords: Any) -> Launch | None:
    """Sort the keywords of `kernel[grid](...)` into arguments, options and settings."""
    if isinstance(grid, tuple) and any(isinstance(axis, tuple | list) for axis in grid):
        raise ArgumentTypeError(
            "The brackets take only the grid. Write kernel[grid](..., block_dim=block)."
        )
    values, signature = list(args), kernel._known_signature
    # Source that still awaits its macros has no parameter names yet, so takes them in order.
    for position, parameter in enumerate(signature or ()):
        name = parameter.name
        if position >= len(args):
            if name not in keywords:
                raise ArgumentTypeError(
                    f"Kernel '{kernel.name}'{signature} lacks argument '{name}'."
                )
            values.append(keywords.pop(name))
        elif name in keywords and name not in _OPTIONS:
            raise ArgumentTypeError(f"Kernel '{kernel.name}' got argument '{name}' twice.")
    options = {name: keywords.pop(name) for name in _OPTIONS if name in keywords}
    if keywords:
        options["config"] = as_config(options.get("config")).replace(**keywords)
    made: Launch | None = launch(kernel, inputs=values, grid=grid, **options)
    return made


def _as_kernel(kernel: Any) -> Kernel:
    if isinstance(kernel, str):
        return registry[kernel]
    if not isinstance(kernel, Kernel):
        raise ArgumentTypeError(
            f"wb.launch needs a kernel from wb.kernel, or its name, but got {brief(kernel)}."
        )
    return kernel


def _as_device(device: str | Device | None) -> Device:
    capture = watchers.own_capture() if device is None else None
    return capture.device if capture else get_device(device)
