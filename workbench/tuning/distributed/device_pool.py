"""A supervisor and a thread for each device of a spread sweep, which take work from one queue."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from workbench.model.launch.config import Config
from workbench.model.results.sweep import Trial
from workbench.runtime.memory.relocation import Regions
from workbench.support import interrupts
from workbench.support.text import count
from workbench.tuning.distributed.device_selection import Deserted, DeviceSelection, Slot
from workbench.tuning.distributed.hosts import Lost
from workbench.tuning.verify.reference_config import Baselines
from workbench.tuning.worker.supervisor import Supervisor
from workbench.tuning.worker.trial_runner import Blame, CompiledConfig, Job, TrialOutcome

# Work is given up once this many workers were lost while they did it.
MOST_LOSSES = 3
_MOST_NAMED = 8


@dataclass(eq=False)
class _Work:
    """`give_up` gives its result when it cannot be done. It may be for `only` one slot."""

    do: Callable[[Supervisor], Any]
    give_up: Callable[[], Any]
    only: Slot | None = None
    done_by: Slot | None = None
    losses: int = 0
    future: Future[Any] = field(default_factory=Future)


class DevicePool:
    """It does a `Supervisor`'s job on many devices. Each piece of work has exactly one result."""

    def __init__(
        self, roster: DeviceSelection, timeout: float | None, baselines: Baselines
    ) -> None:
        self._roster, self._timeout, self._baselines = roster, timeout, baselines
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._queue: list[_Work] = []
        self._doing: dict[Slot, _Work] = {}
        self._threads: list[threading.Thread] = []
        self._given: tuple[Job, Regions, CompiledConfig] | None = None
        self._took_part: dict[Slot, None] = {}
        self._finals_on: Slot | None = None
        # Slots lost while they set up since any work was done, and the most slots at one time.
        self._false_starts = self._widest = 0
        self._error: BaseException | None = None
        roster.watch(self._enlist)

    @property
    def width(self) -> int:
        return len(self._roster.slots())

    def begin(self, job: Job, regions: Regions, start: CompiledConfig) -> Trial:
        with self._changed:
            self._given = job, regions, start
            self._changed.notify_all()
        return self.trial(start, best=None).trial

    def submit(
        self, entry: CompiledConfig, best: Callable[[], float | None]
    ) -> Future[TrialOutcome]:
        """`best` is asked when the trial starts."""
        reason = f"{MOST_LOSSES} workers in turn were lost while they ran it."
        failed = TrialOutcome(Trial(Config(), "crashed", reason), {}, Blame.MACHINE)
        return self._put(_Work(lambda each: each.trial(entry, best()), lambda: failed))

    def trial(self, entry: CompiledConfig, best: float | None = math.inf) -> TrialOutcome:
        self.wait([future := self.submit(entry, lambda: best)])
        return future.result()

    def finals(self, entries: Sequence[CompiledConfig], rivals: int) -> list[list[float]]:
        """They run on one device. If that is lost, they start again on another."""

        def give_up() -> None:
            raise Deserted(f"{MOST_LOSSES} workers in turn were lost during the finals.")

        work = _Work(lambda each: each.finals(entries, rivals), give_up)
        self.wait([self._put(work)])
        samples: list[list[float]] = work.future.result()
        self._finals_on = work.done_by
        return samples

    def warnings(self) -> list[str]:
        """Return how the sweep was spread, and what each device's bench has to say."""
        slots, found = list(self._took_part), list[str]()
        asked = {slot: self._put(_Work(Supervisor.warnings, list, only=slot)) for slot in slots}
        for slot, future in asked.items():
            while slot.usable and not wait([future], interrupts.POLL).done:
                interrupts.check()
            found += future.result() if future.done() else []
        names = [*map(str, slots[:_MOST_NAMED]), *["and others"] * (len(slots) > _MOST_NAMED)]
        spread = f"Trials ran on {count(len(slots), 'device')} ({', '.join(names)})."
        finals = f" The finals ran on {self._finals_on}." if self._finals_on else ""
        return [spread + finals, *found]

    def wait(self, futures: Collection[Future[Any]]) -> None:
        """Return when any is done."""
        while True:
            interrupts.check()
            if wait(futures, interrupts.POLL, FIRST_COMPLETED).done:
                return
            # What kept every device from starting would have stopped a single worker too.
            if not self.width and self._error and not self._took_part:
                raise self._error
            self._roster.check()

    def close(self) -> None:
        self._roster.end("The sweep has ended.")
        with self._changed:
            self._stop.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _put(self, work: _Work) -> Future[Any]:
        with self._changed:
            self._queue.append(work)
            self._changed.notify_all()
        return work.future

    def _enlist(self, slot: Slot) -> None:
        self._widest = max(self._widest, self.width)
        thread = threading.Thread(None, self._serve, "workbench-slot", [slot], daemon=True)
        thread.start()
        self._threads.append(thread)

    # The rest runs in the slots' threads.

    def _serve(self, slot: Slot) -> None:
        connect = partial(slot.site.connect, slot.facts.name)
        try:
            with (
                interrupts.stopped_by(self._stop),
                closing(Supervisor(connect, self._timeout, self._baselines)) as supervisor,
            ):
                supervisor.assign(*self._await(slot, lambda: self._given))
                while slot.usable:
                    supervisor.prepare()
                    self._do(slot, supervisor, self._await(slot, partial(self._take, slot)))
        except Lost:
            self._false_starts += 1
            if self._false_starts > MOST_LOSSES * self._widest:
                self._roster.end(
                    "Workers were lost again and again before they could run a trial. They may "
                    "lack the memory for the inputs."
                )
        except BaseException as error:
            if not self._stop.is_set():
                self._roster.note(f"Left out {slot}, which could not start. {error}")
                self._error, slot.dismissed = error, True
        finally:
            with self._changed:
                if work := self._doing.pop(slot, None):
                    self._queue.insert(0, work)
                self._changed.notify_all()

    def _await(self, slot: Slot, find: Callable[[], Any]) -> Any:
        with self._changed:
            while slot.usable:
                interrupts.check()
                if found := find():
                    return found
                self._changed.wait(10 * interrupts.POLL)
        raise Lost

    def _take(self, slot: Slot) -> _Work | None:
        """Work that was lost goes again one piece at a time, so that only the culprit is blamed."""
        retrying = any(work.losses for work in self._doing.values())
        for work in self._queue:
            if work.only in (None, slot) and not (retrying and work.losses):
                self._queue.remove(work)
                self._doing[slot] = work
                return work
        return None

    def _do(self, slot: Slot, supervisor: Supervisor, work: _Work) -> None:
        """Work that is left in `_doing` goes back into the queue when the thread ends."""
        supervisor.prepare()
        if work.losses:
            # A worker that had gone already does not count against it.
            slot.site.ping()
        try:
            try:
                result = work.do(supervisor)
            except Lost:
                work.losses += 1
                if work.losses < MOST_LOSSES:
                    return
                result = work.give_up()
            else:
                self._took_part[slot], work.done_by = None, slot
        except BaseException as error:
            work.future.set_exception(error)
        else:
            work.future.set_result(result)
        with self._changed:
            self._false_starts = 0
            del self._doing[slot]
            self._changed.notify_all()
        interrupts.check()
