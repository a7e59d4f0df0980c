"""The one round: choose cars, check what they send, defend, and move the weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.fleet.defences.defence import Defence, Memory, Updates
from axlewatch.fleet.wire import MOST_SAMPLES, Course, Receipt, RefusedError, Task, packed, update_in

type Ask = Callable[[Sequence[str], bytes], Mapping[str, bytes]]  # sends them a task, and gives their replies
NO_ANSWER = "no answer"
_ABSURD_TIMES = 1000  # the median count of the round


@dataclass(frozen=True)
class Report:
    round: int
    asked: tuple[str, ...]
    rejected: dict[str, str]  # with the reason
    bytes_in: int
    moved: float  # the norm of the step that was taken


@dataclass
class Tier:
    """The centre, or a region."""

    defence: Defence
    memory: Memory = field(default_factory=dict)

    def gather(self, task: Task, weights: Array, names: Sequence[str], ask: Ask) -> tuple[Array, int, Report]:
        """The combined change, and the samples behind it."""
        replies, usable, rejected = ask(names, packed(task, weights)), {}, dict[str, str]()
        for name in names:
            try:
                if name not in replies:
                    raise RefusedError(NO_ANSWER)
                usable[name] = update_in(replies[name], task, len(weights))
            except RefusedError as error:
                rejected[name] = str(error)
        usual = np.median([samples for _, samples in usable.values()] or [0])
        rejected |= {
            name: "absurd sample count" for name, (_, count) in usable.items() if count > _ABSURD_TIMES * usual
        }
        delta, samples = np.zeros_like(weights), 0
        if senders := [name for name in usable if name not in rejected]:
            deltas, counts = (np.array(column) for column in zip(*map(usable.get, senders), strict=True))
            decision = self.defence(
                Updates(senders, deltas, counts, weights, (task.course.seed, task.round)), self.memory
            )
            rejected |= {senders[place]: reason for place, reason in decision.rejected.items()}
            if samples := int(np.delete(counts, list(decision.rejected)).sum()):
                delta = decision.combine().astype(np.float32)
        size = sum(map(len, replies.values()))
        return delta, samples, Report(task.round, tuple(names), rejected, size, float(np.linalg.norm(delta)))

    def relay(self, task: Task, weights: Array, names: Sequence[str], ask: Ask) -> tuple[bytes, Report]:
        """As a region: answer the centre's task with one update for all its cars."""
        delta, samples, report = self.gather(task, weights, names, ask)
        return packed(Receipt(round=task.round, samples=min(samples, MOST_SAMPLES)), delta) * bool(samples), report


@dataclass
class Federation:
    course: Course
    weights: Array
    centre: Tier
    round: int = 0

    def step(self, available: Sequence[str], per_round: int, ask: Ask) -> Report:
        names = chosen(available, per_round, (self.course.seed, self.round))
        delta, _, report = self.centre.gather(Task(course=self.course, round=self.round), self.weights, names, ask)
        self.weights, self.round = self.weights + delta, self.round + 1
        return report


def chosen(available: Sequence[str], count: int, seed: Sequence[int]) -> list[str]:
    names = sorted(available)
    return [names[place] for place in sorted(np.random.default_rng(seed).permutation(len(names))[:count])]
