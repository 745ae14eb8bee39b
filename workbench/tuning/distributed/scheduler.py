"""The course of a sweep that has several trials in flight."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from workbench.formats.sweep.journal import Journal
from workbench.model.results.sweep import Trial
from workbench.tuning.distributed.device_pool import DevicePool
from workbench.tuning.search.config_source import ConfigSource
from workbench.tuning.sweep.compile_pipeline import CompilePipeline, PreparedConfig
from workbench.tuning.sweep.scheduler import Sweeper, Turn
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.trial_runner import TrialOutcome


class SpreadSweeper(Sweeper):
    """Trials are listed and saved as they end, and only by the thread that calls `run`."""

    def __init__(
        self,
        supply: ConfigSource,
        pipeline: CompilePipeline,
        crew: DevicePool,
        baselines: Baselines,
        journal: Journal | None,
    ) -> None:
        super().__init__(supply, pipeline, crew, baselines, journal)
        self._crew = crew
        self._flying: dict[Future[TrialOutcome], tuple[Turn, PreparedConfig]] = {}

    def run(self, prune: bool, advance: Callable[[Trial], None]) -> None:
        try:
            super().run(prune, advance)
        finally:
            self._keep_finished()

    def _more(self) -> bool:
        while True:
            for future in [each for each in self._flying if each.done()]:
                self._land(future)
            queue = self._resumed or self._waiting
            if not self._flying:
                return bool(queue)
            awaited: list[Future[Any]] = [*self._flying]
            # One more for each device than it runs, so that none waits for this thread.
            if queue and len(self._flying) < 2 * self._crew.width:
                saved = self._journal and self._journal.settles(queue[0])
                if saved or not (compiling := self._pipeline.compiling(queue[0])):
                    return True
                awaited.append(compiling)
            self._crew.wait(awaited)

    def _try(self, turn: Turn) -> None:
        prepared = self._pipeline.prepared(turn.config)
        if isinstance(prepared, Trial):
            self._record(turn, TrialOutcome(prepared, {}))
            self._finish(turn)
        else:
            self._flying[self._crew.submit(prepared.entry, self._to_beat)] = turn, prepared

    def _land(self, future: Future[TrialOutcome]) -> None:
        (turn, prepared), outcome = self._flying.pop(future), future.result()
        self._record(turn, self._completed(turn.config, prepared, outcome))
        self._check_again()
        self._finish(turn)

    def _keep_finished(self) -> None:
        """After an interrupt or an error, add the trials that need no more checks."""
        for future, (turn, prepared) in self._flying.items():
            done = future.done() and not future.exception()
            if done and future.result().generation == self._baselines.generation:
                self._record(turn, self._completed(turn.config, prepared, future.result()))
        self._flying.clear()
