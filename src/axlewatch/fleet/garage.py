"""A car's own examples, and the model that it makes of the fleet's weights. Its threshold is always its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.storage import save_model
from axlewatch.core.errors import InputError
from axlewatch.fleet.courses import CAN_CLASSES, V2X_CLASSES, recipe_for
from axlewatch.fleet.learner import Labelled
from axlewatch.fleet.wire import Course
from axlewatch.nets.fitting import Material
from axlewatch.pipeline.training.trainer import finished
from axlewatch.pipeline.v2x.training import finished as finished_v2x
from axlewatch.pipeline.v2x.training import held_out, require_enough, samples_of
from axlewatch.v2x.injection import with_liars
from axlewatch.v2x.messages import Log
from axlewatch.v2x.model import MTNN

_LEAST_F1 = 0.3  # on the car's own injected attacks; below it, the fleet's network is no use here


class Garage(Protocol):
    def examples(self, course: Course) -> Labelled: ...

    def install(self, course: Course, network: Any) -> float:
        """Write the model, and return its F1 on the car's held-out examples."""


def _require_useful(f1: float) -> float:
    if f1 < _LEAST_F1:
        raise InputError(f"the fleet's network reaches an F1 of only {f1:.2f} here, so the model was left as it was")
    return f1


@dataclass(frozen=True)
class CanGarage:
    model: Baseline
    material: Callable[[bool], Material]  # given whether the network's windows go by time
    output: Path

    def examples(self, course: Course) -> Labelled:
        if course.detector == MTNN:
            raise InputError("this fleet trains on V2X logs; join it without a car's model")
        recipe = recipe_for(course)
        return recipe.examples(self.material(recipe.is_timed).training)

    def install(self, course: Course, network: Any) -> float:
        recipe = recipe_for(course)
        result = finished(self.model, replace(self.material(recipe.is_timed), classes=CAN_CLASSES), recipe, network)
        _require_useful(result.f1)
        save_model(result.model, self.output)
        return result.f1


@dataclass
class V2xGarage:
    logs: Sequence[Log]
    output: Path
    seed: int

    def examples(self, course: Course) -> Labelled:
        if course.detector != MTNN:
            raise InputError("this fleet trains on CAN logs; join it with the car's model (-m)")
        labelled = with_liars(self.logs, np.random.default_rng(self.seed))
        samples = samples_of(labelled, course.pooled, self.seed).as_two_classes()
        training, self._validation = samples[~(later := held_out(samples))], samples[later]
        require_enough(training, self._validation)
        return training

    def install(self, course: Course, network: Any) -> float:
        result = finished_v2x(network, self._validation, V2X_CLASSES, course.pooled)
        _require_useful(result.f1)
        result.model.save(self.output)
        return result.f1
