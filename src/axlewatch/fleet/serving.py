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
            learner, progress = learner_for(course), self.state / "progress.axle"
            federation = Federation(
                course, learner.first_weights, Tier(defence_named(self.defence, learner, lambda: trusted_set(course)))
            )
            if progress.exists():
                restore_progress(federation, progress)
                self.on_notice(f"going on after round {federation.round}")
            self._listen(stack, cars)
            while federation.round < course.rounds and self._await_cars(
                self.min_cars if not self.reports else 1, self.is_stopped
            ):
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
            if not self._await_cars(self.min_cars, self.is_stopped):
                return False
            centre, tiers = stack.enter_context(closing(connect())), dict[Course, Tier]()
            while (data := centre.next_task(self.is_stopped)) is not None:
                task, weights = task_in(data)
                if task.is_final:
                    self._hand_out(data)
                    centre.confirm()
                    return True
                if (course := task.course) not in tiers:
                    tiers = {
                        course: Tier(
                            defence_named(self.defence, learner_for(course), lambda: trusted_set(course), False)
                        )
                    }
                names = chosen(self._link.online(), self.per_round, (course.seed, task.round))
                update, report = tiers[course].relay(task, weights, names, self._ask)
                self._record(report)
                centre.reply(update)
                self.on_round(report)
            return False

    def _open(self, stack: ExitStack) -> dict[str, bytes]:
        if len(cars := enrolled(self.keys)) < self.min_cars:
            raise InputError(f"{self.keys}: has keys for {len(cars)}, and --min-cars is {self.min_cars}")
        self._ledger = stack.enter_context(closing(Ledger(made_folder(self.state) / "ledger.jsonl")))
        return cars

    def _listen(self, stack: ExitStack, cars: dict[str, bytes]) -> None:
        self._link = stack.enter_context(
            closing(Link(self.host, self.port, self.keys / SERVER, cars, _LONGEST_REQUEST))
        )
        for notice in (
            *self._ledger.notices,
            f"listening on {self.host} port {self._link.port}; waiting for {self.min_cars} cars",
        ):
            self.on_notice(notice)

    def _await_cars(self, count: int, is_over: Callable[[], bool]) -> bool:
        while len(self._link.online()) < count and not is_over():
            time.sleep(0.1)
        return not is_over()

    def _ask(self, names: Sequence[str], data: bytes) -> dict[str, bytes]:
        is_late = until(self.round_seconds)
        return self._link.ask(names, data, lambda: is_late() or self.is_stopped())

    def _hand_out(self, final: bytes) -> None:
        """If the training was over at the start, this is for those that missed its end."""
        if self.reports or self._await_cars(self.min_cars, self.is_stopped):
            self.on_notice(f"{len(self._ask(self._link.online(), final))} cars have taken the trained network")

    def _record(self, report: Report) -> None:
        hidden, note = self._ledger.key.hidden, {"round": report.round}
        events = [
            Event("rejection", hidden(name), 0.0, note | {"reason": why}) for name, why in report.rejected.items()
        ]
        counts = {"asked": len(report.asked), "rejected": len(report.rejected), "bytes": report.bytes_in}
        self._ledger.append([*events, Event("round", "", report.moved, note | counts)])
        self.reports.append(report)
