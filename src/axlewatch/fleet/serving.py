"""A real server: the centre, or a region between its cars and the centre."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from axlewatch.core.errors import InputError
from axlewatch.core.files import made_folder
from axlewatch.core.ledger.entries import Event
from axlewatch.core.ledger.writing import Ledger
from axlewatch.core.stopping import until
from axlewatch.core.units import counted
from axlewatch.fleet.courses import learner_for
from axlewatch.fleet.defences import defence_named
from axlewatch.fleet.flower.link import Link
from axlewatch.fleet.flower.node import Uplink
from axlewatch.fleet.keys import SERVER, enrolled
from axlewatch.fleet.progress import restore_progress, save_progress
from axlewatch.fleet.rounds import Federation, Report, Tier, chosen
from axlewatch.fleet.trusted_sets import trusted_set
from axlewatch.fleet.wire import Course, Task, packed, task_in

_LONGEST_REQUEST = 4 << 20  # bytes: several times the largest network


@dataclass
class Server:
    keys: Path
    state: Path
    host: str
    port: int
    defence: str
    per_round: int
    min_cars: int
    round_seconds: float
    is_stopped: Callable[[], bool]
    on_notice: Callable[[str], object]
    on_round: Callable[[Report], object]
    reports: list[Report] = field(default_factory=list)

    def as_centre(self, course: Course) -> bool:
        """Whether the training came to its end."""
        with ExitStack() as stack:
            cars = self._open(stack)
            progress = self.state / "progress.axle"
            federation = Federation(course, learner_for(course).first_weights, self._tier(course, is_centre=True))
            if progress.exists():
                restore_progress(federation, progress)
                self.on_notice(f"going on after round {federation.round}")
            self._listen(stack, cars)
            while federation.round < course.rounds and self._await_cars(1 if self.reports else self.min_cars):
                report = federation.step(self._link.online(), self.per_round, self._ask)
                if not self.is_stopped():  # a round that was cut short is held again
                    self._record(report)
                    save_progress(federation, progress)
                    self.on_round(report)
            if self.is_stopped():
                return False
            self._hand_out(packed(Task(course=course, round=federation.round, is_final=True), federation.weights))
            return True

    def as_region(self, connect: Callable[[], Uplink]) -> bool:
        with ExitStack() as stack:
            self._listen(stack, self._open(stack))
            if not self._await_cars(self.min_cars):
                return False
            centre, tiers = stack.enter_context(closing(connect())), dict[Course, Tier]()
            while (data := centre.next_task(self.is_stopped)) is not None:
                task, weights = task_in(data)
                if task.is_final:
                    self._hand_out(data)
                    centre.confirm()
                    return True
                if (course := task.course) not in tiers:
                    tiers = {course: self._tier(course, is_centre=False)}
                names = chosen(self._link.online(), self.per_round, (course.seed, task.round))
                update, report = tiers[course].relay(task, weights, names, self._ask)
                self._record(report)
                centre.reply(update)
                self.on_round(report)
            return False

    def _tier(self, course: Course, is_centre: bool) -> Tier:
        return Tier(defence_named(self.defence, learner_for(course), lambda: trusted_set(course), is_centre))

    def _open(self, stack: ExitStack) -> dict[str, bytes]:
        if len(cars := enrolled(self.keys)) < self.min_cars:
            raise InputError(f"{self.keys}: has keys for {len(cars)}, and --min-cars is {self.min_cars}")
        self._ledger = stack.enter_context(closing(Ledger(made_folder(self.state) / "ledger.jsonl")))
        return cars

    def _listen(self, stack: ExitStack, cars: dict[str, bytes]) -> None:
        self._link = Link(self.host, self.port, self.keys / SERVER, cars, _LONGEST_REQUEST)
        stack.callback(self._link.close)
        for notice in self._ledger.notices:
            self.on_notice(notice)
        self.on_notice(f"listening on {self.host} port {self._link.port}; waiting for {counted(self.min_cars, 'car')}")

    def _await_cars(self, count: int) -> bool:
        while len(self._link.online()) < count and not self.is_stopped():
            time.sleep(0.1)
        return not self.is_stopped()

    def _ask(self, names: Sequence[str], data: bytes) -> dict[str, bytes]:
        is_late = until(self.round_seconds)
        return self._link.ask(names, data, lambda: is_late() or self.is_stopped())

    def _hand_out(self, final: bytes) -> None:
        """If the training was over at the start, this is for those that missed its end."""
        if self.reports or self._await_cars(self.min_cars):
            self.on_notice(f"the trained network went to {counted(len(self._ask(self._link.online(), final)), 'car')}")

    def _record(self, report: Report) -> None:
        hidden, note = self._ledger.key.hidden, {"round": report.round}
        events = [
            Event("rejection", hidden(name), 0.0, note | {"reason": why}) for name, why in report.rejected.items()
        ]
        counts = {"asked": len(report.asked), "rejected": len(report.rejected), "bytes": report.bytes_in}
        self._ledger.append([*events, Event("round", "", report.moved, note | counts)])
        self.reports.append(report)
