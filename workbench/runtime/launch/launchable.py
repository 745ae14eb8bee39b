"""`kernel[grid](...)`, for a kernel and for anything that stands in for one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from workbench.errors import ArgumentTypeError
from workbench.languages.definition import Definition
from workbench.model import live_objects
from workbench.runtime.launch.cache import LaunchCache
from workbench.runtime.launch.call_arguments import sorted_call
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.listeners import active


class Prepared(NamedTuple):
    """If `repeatable`, calls like this one get the same config, and may take the fast path."""

    state: LaunchState
    repeatable: bool


class Launchable(ABC):
    """What `wb.launch` takes."""

    definition: Definition
    launch_cache: LaunchCache

    @abstractmethod
    def prepare(self, call: dict[str, Any], kept: bool) -> Prepared:
        """Bind a call, given as `wb.launch`'s keywords. If `kept`, it may run on other data."""

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """`kernel[grid](*args, **named)` launches `grid` blocks, or a function of meta's.

        A keyword is a parameter, else an option of `wb.launch`, else a `Config` setting.
        """

        def launch(*args: Any, **keywords: Any) -> Launch | None:
            cache = self.launch_cache
            for attempt in () if active else cache.in_brackets:
                if config := attempt(grid, args, keywords):
                    cache.latest = config
                    return None
            return self._launch_slowly(grid, args, keywords)

        return launch

    def _launch_slowly(
        self, grid: Any, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Launch | None:
        values, options = sorted_call(self.definition, grid, args, dict(keywords))
        kept = options.pop("record_cmd", False)
        state, repeatable = self.prepare({"inputs": values, "grid": grid, **options}, kept)
        if kept:
            return recorded(state)
        Launch(state).launch(state.stream)
        if repeatable:
            self.launch_cache.learn("brackets", state, grid, args, keywords)
        return None

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ArgumentTypeError(
            f"Kernel '{self.definition.name}' needs a grid. "
            "Write kernel[blocks](...), or wb.launch(kernel, dim=n, inputs=[...])."
        )

    # Without this, Python would iterate for ever through __getitem__.
    __iter__ = None


def recorded(state: LaunchState) -> Launch:
    """Return the launch that `record_cmd` asks for, once its device has accepted it."""
    state.device.executor.bind(state.call, state.stream)
    return live_objects.note(Launch(state))
