"""A small fleet on the car's traffic, and one round of it under every attack and defence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array
from axlewatch.core.statistics import frame_scores
from axlewatch.fleet.car import Car
from axlewatch.fleet.courses import CAN_CLASSES, course_for, learner_for, recipe_for
from axlewatch.fleet.defences import DEFENCES, defence_named
from axlewatch.fleet.defences.averages import fedavg
from axlewatch.fleet.defences.defence import Defence, Updates
from axlewatch.fleet.learner import Learner
from axlewatch.fleet.poisoning import ATTACKS, poisoned, probes, relabelling
from axlewatch.fleet.rounds import Federation, Tier
from axlewatch.fleet.scenario import Scenario, dealt
from axlewatch.fleet.simulation import SimulatedCars
from axlewatch.fleet.trusted_sets import simulated_runs
from axlewatch.fleet.wire import Task
from axlewatch.nets.examples import Examples, Runs
from axlewatch.pipeline.training.material import material_of
from axlewatch.pipeline.training.rows import Lens

_CARS, _PER_ROUND, _MOST_HACKED, _ROUNDS, _STEPS = 10, 5, 6, 12, 4
_SKEWS, _USUAL_SKEW, _POISONED_ROUND = (0.05, 0.2, 0.5, 2.0, 20.0), 0.5, 5
_DRILLS, _PIECE, _TESTED = 100, 200, 160
_MASQUERADE = CAN_CLASSES.index("masquerade")


def _in_pieces(runs: Runs) -> Runs:
    """Short runs are quicker to try. Masquerades mostly leave no evidence, and would only blur the picture."""
    pieces = Runs(runs.rows.reshape(-1, _PIECE, runs.rows.shape[2]), runs.labels.reshape(-1, _PIECE))
    return pieces[pieces.labels.max(axis=1) != _MASQUERADE]


@dataclass
class _Test:
    learner: Learner
    examples: Examples

    @cached_property
    def _batches(self) -> Any:
        return self.learner.prepared(self.examples)

    def __call__(self, weights: Array) -> float:
        logits, classes = self.learner.answers(weights, self._batches)
        return round(frame_scores(logits.argmax(axis=1) > 0, classes > 0).f1, 3)


def fleet_figures(model: Baseline, drive: Frames) -> dict[str, Any]:
    material = material_of(Lens(replace(model, network=None)), [drive], [], _DRILLS, 0)
    learner = learner_for(course_for("cnn", _ROUNDS, _STEPS, 0).model_copy(update={"batch": 8}))
    examples, held_out = recipe_for(learner.course).examples, _in_pieces(material.validation)
    test, skews = _Test(learner, examples(held_out[:: len(held_out) // _TESTED + 1])), []
    for skew in _SKEWS:
        parts = dealt(_in_pieces(material.training), Scenario(_CARS, skew=skew), np.random.default_rng(0))
        cars = {str(number): Car(str(number), examples(part)) for number, part in enumerate(parts)}
        federation, rounds = Federation(learner.course, learner.first_weights, Tier(fedavg)), []
        for _ in range(_ROUNDS):
            if (skew, federation.round) == (_USUAL_SKEW, _POISONED_ROUND):
                moment = _Round(learner, list(cars.values()), federation.weights, test)
            asked = federation.step(list(cars), _PER_ROUND, SimulatedCars(learner, cars, federation.centre)).asked
            rounds.append({"asked": list(map(int, asked)), "f1": test(federation.weights)})
        mixes = [np.bincount(part.labels.max(axis=1), minlength=_MASQUERADE).tolist() for part in parts]
        skews.append({"alpha": skew, "cars": mixes, "rounds": rounds})
    trusted = examples(_in_pieces(simulated_runs(1)))
    defences = {name: defence_named(name, learner, lambda: trusted) for name in DEFENCES if name != "pca"}
    outcomes = {attack: dict(moment.under(attack, defences)) for attack in ATTACKS}
    return {"classes": CAN_CLASSES[:_MASQUERADE], "skews": skews, "before": test(moment.weights), "outcomes": outcomes}


@dataclass
class _Round:
    learner: Learner
    cars: Sequence[Car]
    weights: Array
    test: _Test

    def _trained(self, attack: str) -> Array:
        task, relabel = (
            Task(course=self.learner.course, round=_POISONED_ROUND),
            relabelling(attack, self.learner.classes),
        )
        return np.array([car.train(self.learner, task, self.weights, relabel) for car in self.cars])

    def _updates(self, sent: Array) -> Updates:
        names, samples = [car.name for car in self.cars], np.array([car.samples for car in self.cars])
        return Updates(names, sent, samples, self.weights, (0, _POISONED_ROUND))

    def under(self, attack: str, defences: dict[str, Defence]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        honest, own = self._trained(""), self._trained(attack)
        masks = [np.arange(_CARS) < count for count in range(_MOST_HACKED + 1)]
        for name, defence in defences.items():
            yield name, [self._outcome(attack, defence, np.where(each[:, None], own, honest), each) for each in masks]

    def _outcome(self, attack: str, defence: Defence, deltas: Array, hacked: Array) -> dict[str, Any]:
        tried = list[bool]()

        def admits(sent: Array) -> bool:
            tried.append(not hacked[list(defence(self._updates(sent), {}).rejected)].any())
            return tried[-1]

        sent = poisoned(attack, deltas, hacked, admits, np.zeros(1, np.float32)) if hacked.any() else deltas
        decision = defence(self._updates(sent), {})
        step = decision.combine() if len(decision.rejected) < _CARS else 0 * sent[0]
        place, answers = partial(_place, _plane(deltas if tried else sent, hacked)), iter(tried)
        boosts = probes(lambda boost: next(answers)) if tried else []  # the same answers lead to the same boosts
        return {
            "updates": list(map(place, sent)),
            "rejected": [decision.rejected.get(number) for number in range(_CARS)],
            "step": place(step),
            "f1": self.test(self.weights + step),
            "probes": [{"boost": boost, "admitted": admitted} for boost, admitted in boosts],
        }


def _plane(deltas: Array, hacked: Array) -> Array:
    """Along the honest cars' mean, in units of its length, and across it where the attackers lie."""
    along = deltas[~hacked].mean(axis=0)
    rest = deltas - np.outer(deltas @ along / (along @ along), along)
    across = rest[hacked].mean(axis=0) if hacked.any() else rest[0]
    return np.stack([along / (along @ along), across / max(np.linalg.norm(across) * np.linalg.norm(along), 1e-12)])


def _place(plane: Array, delta: Array) -> list[float]:
    return [round(each, 3) for each in (plane @ delta).tolist()]
