"""A real car in a fleet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from axlewatch.core.errors import InputError
from axlewatch.fleet.car import Car
from axlewatch.fleet.courses import learner_for
from axlewatch.fleet.flower.node import Uplink
from axlewatch.fleet.garage import Garage
from axlewatch.fleet.privacy import Privacy
from axlewatch.fleet.wire import Course, task_in


@dataclass(frozen=True)
class JoinResult:
    updates: int  # that it sent
    f1: float | None  # on its own held-out examples; None if it was stopped before it got a model
    epsilon: float | None  # at a delta of 1e-5; None without noise


def take_part(
    server: Uplink,
    garage: Garage,
    name: str,
    privacy: Privacy,
    is_over: Callable[[], bool],
    on_notice: Callable[[str], object],
) -> JoinResult:
    course: Course | None = None
    updates, f1, unpredictable = 0, None, np.random.default_rng()  # noise from the server's seed would hide nothing
    while f1 is None and (data := server.next_task(is_over)) is not None:
        task, weights = task_in(data)
        if task.course != course:
            course, learner = task.course, learner_for(task.course)
            car = Car(name, garage.examples(course), privacy)
        if weights.shape != learner.first_weights.shape:
            raise InputError("the server's network is not the one that this Axlewatch has under that name")
        if task.is_final:
            f1 = garage.install(task.course, learner.load(weights))
            server.confirm()
        else:
            on_notice(f"training for round {task.round + 1} of {task.course.rounds}")
            server.reply(car.reply(task, car.train(learner, task, weights), unpredictable))
            updates += 1
    return JoinResult(updates, f1, privacy.epsilon(updates))
