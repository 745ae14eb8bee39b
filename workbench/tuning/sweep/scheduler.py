"""The course of one sweep: each trial in turn, and then the finals."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from workbench.formats.sweep.journal import Journal
from workbench.model.launch.config import Config
from workbench.model.results.sweep import RIGHT, Trial, as_finalist
from workbench.tuning.search.config_source import ConfigSource
from workbench.tuning.sweep.compile_pipeline import CompilePipeline, PreparedConfig
from workbench.tuning.sweep.racing import Pace
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.supervisor import Benches, Failure
from workbench.tuning.worker.trial_runner import Blame, CompiledConfig, TrialOutcome

_SPOT_CHECKS = 3


class Turn(NamedTuple):
    """A config's turn. Its supply may have been `told` its time. It `replaces` a saved trial."""

    config: Config
    told: bool
    replaces: int | None = None


class Sweeper:
    """Compiling begins when this is made. `trials`, `start` and `notes` are always up to date.

    `blame` has, by its place, each failed trial that may not be its config's fault.
    """

    def __init__(
        self,
        supply: ConfigSource,
        pipeline: CompilePipeline,
        supervisor: Benches,
        baselines: Baselines,
        journal: Journal | None,
    ) -> None:
        self._supply, self._pipeline, self._supervisor = supply, pipeline, supervisor
        self._baselines, self._journal = baselines, journal
        self.blame: dict[int, Blame] = {}
        # By the baseline's generation, the places of the trials that a later one may overturn.
        self._judged: dict[int, list[int]] = defaultdict(list)
        self.trials: list[Trial] = []
        self.start: Trial | None = None
        self.notes: dict[str, None] = {}
        # Each trial's number in the file.
        self._numbers: list[int] = []
        self._best = math.inf
        self._waiting: deque[Config] = deque()
        self._resumed = deque(supply.resume(journal.unclaimed(supply.hooks)) if journal else ())
        self._ask()

    def _ask(self) -> None:
        fresh = self._supply.take(self._pipeline.window - len(self._waiting))
        self._waiting += fresh
        journal = self._journal
        self._pipeline.submit([c for c in fresh if not (journal and journal.settles(c))])

    def run(self, prune: bool, advance: Callable[[Trial], None]) -> None:
        self._prune, self._advance = prune, advance
        overturned, journal = self._spot_check(), self._journal
        if journal and journal.has_other_data:
            self.notes[journal.start_anew()] = None
            self._pipeline.submit([*self._resumed, *self._waiting])
        while self._more():
            told = bool(self._resumed)
            turn = Turn((self._resumed or self._waiting).popleft(), told)
            settled = journal and journal.settles(turn.config)
            claimed = journal.claim(turn.config) if journal else None
            if not (claimed and settled):
                self._try(turn._replace(replaces=claimed[0] if claimed else None))
                continue
            self._add(
                claimed[0], TrialOutcome(claimed[1], {}, generation=self._baselines.generation)
            )
            if turn.config in overturned:
                self._overturn(len(self.trials) - 1, overturned[turn.config])
            self._finish(turn)

    def _more(self) -> bool:
        """Tell whether there is a config whose turn it is."""
        return bool(self._resumed or self._waiting)

    def _to_beat(self) -> float:
        return self._best if self._prune else math.inf

    def _finish(self, turn: Turn) -> None:
        self._advance(self.trials[-1])
        if not turn.told:
            self._supply.tell(turn.config, self.trials[-1].time)
            self._ask()

    def _add(self, number: int, outcome: TrialOutcome) -> None:
        self._numbers.append(number)
        self.trials.append(outcome.trial)
        self._note(len(self.trials) - 1, outcome)

    def _note(self, place: int, outcome: TrialOutcome) -> None:
        self.blame.pop(place, None)
        if outcome.blame is not Blame.CONFIG:
            self.blame[place] = outcome.blame
        if outcome.trial.status in RIGHT:
            self._best = min(self._best, self.trials[place].time)
        if outcome.trial.status in RIGHT or outcome.blame is Blame.UNKNOWN:
            self._judged[outcome.generation].append(place)

    def _record(self, turn: Turn, outcome: TrialOutcome) -> None:
        number, trial = 0, outcome.trial
        if self._journal:
            retry = outcome.blame is not Blame.CONFIG
            number, trial = self._journal.append(trial, turn.replaces, retry)
        self._add(number, outcome._replace(trial=trial))

    def _try(self, turn: Turn) -> None:
        self._record(turn, self._outcome(turn.config, self._to_beat()))
        self._check_again()
        self._finish(turn)

    def _check_again(self) -> None:
        """Judge the trials anew that an earlier baseline judged."""
        while old := [each for each in self._judged if each < self._baselines.generation]:
            for place in self._judged.pop(old[0]):
                was_right = self.trials[place].status in RIGHT
                again = self._outcome(self.trials[place].config, None if was_right else math.inf)
                if was_right and again.trial.status in RIGHT:
                    self._note(place, again)
                else:
                    self._overturn(place, again)

    def _outcome(self, config: Config, best: float | None) -> TrialOutcome:
        prepared = self._pipeline.prepared(config)
        if isinstance(prepared, Trial):
            return TrialOutcome(prepared, {})
        return self._completed(config, prepared, self._supervisor.trial(prepared.entry, best))

    def _completed(
        self, config: Config, prepared: PreparedConfig, outcome: TrialOutcome
    ) -> TrialOutcome:
        for name, reason in outcome.ineffective.items():
            if name not in prepared.read:
                self.notes[f"{name} has no effect in some trials: {reason}."] = None
        trial = replace(outcome.trial, config=config, compile_time=prepared.compile_time)
        return outcome._replace(trial=trial)

    def _overturn(self, place: int, outcome: TrialOutcome) -> None:
        was, now = self.trials[place], outcome.trial
        self.trials[place] = replace(was, status=now.status, reason=now.reason, samples=now.samples)
        self._note(place, outcome)
        if self._journal:
            self._journal.append(self.trials[place], self._numbers[place], place in self.blame)
        if was.time <= self._best:
            self._best = min((t.time for t in self.trials if t.status in RIGHT), default=math.inf)

    def withdraw(self, doubt: str) -> None:
        """Let no trial count as right, here or in the file. A resumed sweep tries them again."""
        self.notes[doubt] = None
        reason = "It may be right, but this data cannot show that, so no config wins."
        for place, trial in enumerate(self.trials):
            if trial.status in RIGHT:
                failed = replace(trial, status="wrong", reason=reason, samples=())
                self._overturn(place, TrialOutcome(failed, {}, Blame.UNKNOWN))

    def _spot_check(self) -> dict[Config, TrialOutcome]:
        """Check the fastest saved trials again, and return those that now fail.

        If several all fail, the right answer has changed, and the file is of another sweep.
        """
        if self._journal is None:
            return {}
        found = map(self._journal.peek, [*self._resumed, *self._waiting])
        right = sorted((t for t in found if t and t.status in RIGHT), key=lambda trial: trial.time)
        again = {trial.config: self._outcome(trial.config, None) for trial in right[:_SPOT_CHECKS]}
        failed = {config: each for config, each in again.items() if each.trial.status not in RIGHT}
        if again and len(failed) == len(again):
            first = right[0]
            raise self._journal.other_sweep(f"{first.config} was {first.status}, and no longer is")
        return failed

    def finals(self, pace: Pace) -> None:
        """Time the leaders and the starting config in turns, unless the file has that already."""
        assert self.start
        journal = (
            self._journal if self._journal and self._journal.size == len(self.trials) else None
        )
        if journal and (saved := journal.finals(self.start.config)):
            samples = {
                p: saved.samples[n] for p, n in enumerate(self._numbers) if n in saved.samples
            }
            self._adopt(samples)
            self.start = replace(saved.start, config=self.start.config)
            self.notes.update(dict.fromkeys(saved.warnings))
            return
        while (raced := self._race(pace.contenders(self.trials))) is None:
            pass
        self._adopt(raced)
        self.notes.update(dict.fromkeys(self._supervisor.warnings()))
        if journal:
            journal.conclude(
                {self._numbers[p]: s for p, s in raced.items()}, self.start, self.notes
            )

    def _adopt(self, samples: dict[int, tuple[float, ...]]) -> None:
        for place, each in samples.items():
            self.trials[place] = as_finalist(self.trials[place], each)

    def _race(self, places: Sequence[int]) -> dict[int, tuple[float, ...]] | None:
        """Return None if one of them failed this time, which is then no longer a contender."""
        assert self.start
        if not places:
            return {}
        configs = [self.trials[place].config for place in places]
        if self.start.status in RIGHT and self.start.config not in configs:
            configs.append(self.start.config)
        try:
            entries = [self._entry(number, config) for number, config in enumerate(configs)]
            samples = [tuple(each) for each in self._supervisor.finals(entries, len(places))]
        except Failure as failure:
            failed = replace(failure.trial, reason=f"In the finals: {failure.trial.reason}")
            if failure.number < len(places):
                self._overturn(places[failure.number], TrialOutcome(failed, {}, failure.blame))
            if configs[failure.number] == self.start.config:
                self.start = replace(failed, config=self.start.config)
            return None
        if self.start.status in RIGHT:
            self.start = as_finalist(self.start, samples[configs.index(self.start.config)])
        return dict(zip(places, samples, strict=False))

    def _entry(self, number: int, config: Config) -> CompiledConfig:
        prepared = self._pipeline.prepared(config)
        if not isinstance(prepared, PreparedConfig):
            raise Failure(number, prepared, fatal=False)
        return prepared.entry
