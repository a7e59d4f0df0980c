"""The default. It needs no honest majority, because it tries each update on a small set that the server made itself."""

import hashlib
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.spatial import KDTree
from scipy.special import log_softmax

from axlewatch.core.calibration import attack_score
from axlewatch.core.compiled import Array
from axlewatch.fleet.defences.defence import Decision, Memory, Updates
from axlewatch.fleet.learner import Labelled, Learner, drawn

_BATCHES = 4  # of the trusted set that one round is judged on
_USUAL_NORM = 0.6  # of the furthest that Adam can go in a round
_FORGIVEN, _ENOUGH, _MOST = 0.1, 0.8, 3.0  # of harm, in nats
_WORST_LOSS, _TOLERATED = 6.0, 0.3
_SKETCH, _COPY, _IDLE, _REMEMBERED = 64, 0.1, 0.05, 1000


@dataclass(frozen=True)
class Trusted:
    learner: Learner
    examples: Labelled
    repairs: bool = True  # only the centre trains on its set
    _losses: dict[bytes, float] = field(default_factory=dict)  # a simulated attacker asks about a round many times

    def __call__(self, updates: Updates, memory: Memory) -> Decision:
        learner, weights, number = self.learner, updates.weights, updates.seed[1]
        random = np.random.default_rng(updates.seed)
        trial = learner.prepared(drawn(self.examples, _BATCHES * learner.course.batch, random))

        def loss_after(delta: Array, by_family: bool = False) -> float:
            key = hashlib.sha256(ascii((updates.seed, by_family)).encode() + (weights + delta).tobytes()).digest()
            if key not in self._losses:
                if len(self._losses) > _REMEMBERED:
                    self._losses.clear()
                self._losses[key] = _loss(*learner.answers(weights + delta, trial), by_family)
            return self._losses[key]

        # Not the median norm, which a hacked majority would set.
        bound = _USUAL_NORM * learner.rate(number) * learner.course.steps * np.sqrt(len(weights))
        deltas, before = updates.clipped(bound), loss_after(np.zeros_like(weights))
        norms = np.linalg.norm(deltas, axis=1)
        copies = _have_twins(deltas, norms, _IDLE * bound)
        harms = np.array(
            [0.0 if copy else loss_after(delta) - before for delta, copy in zip(deltas, copies, strict=True)]
        )
        # The set is not the cars' traffic, so what even the best third do to it is not held against anyone.
        harms -= max(0.0, np.quantile(harms[~copies], 1 / 3)) if (~copies).sum() >= 3 else 0.0
        rejected = dict.fromkeys(np.flatnonzero(copies).tolist(), "copy of another")
        for place, name in enumerate(updates.names):
            harm = _ENOUGH / 2 if copies[place] else max(harms[place], -_FORGIVEN) - _FORGIVEN
            memory[name] = float(np.clip(memory.get(name, 0.0) + harm, 0, _MOST))
            if memory[name] > _ENOUGH:
                rejected.setdefault(place, "harmful")

        def combine() -> Array:
            kept = ~np.isin(np.arange(len(deltas)), list(rejected))
            # A car with nothing to learn must not water down one that has.
            step = np.asarray(deltas[kept].sum(axis=0) / max(norms[kept].sum() / max(norms[kept].max(), 1e-12), 1.0))
            if not self.repairs or loss_after(step, True) <= (standing := loss_after(0 * step, True)):
                return step
            step += learner.update(weights + step, self.examples, number, 0)
            return step if loss_after(step, True) <= standing + _TOLERATED else np.zeros_like(step)  # rolled back

        return Decision(combine, rejected)


def _loss(logits: Array, classes: Array, by_family: bool) -> float:
    """Each class counts alike. A car that has never seen a family may blur it, so cars answer only for alarms."""
    if not by_family:
        logits, classes = np.stack([np.zeros(len(logits)), attack_score(logits)], axis=1), np.minimum(classes, 1)
    losses = -log_softmax(np.nan_to_num(logits), axis=1)[np.arange(len(classes)), classes].clip(min=-_WORST_LOSS)
    return float(np.mean([losses[classes == each].mean() for each in np.unique(classes)]))


@cache
def _projection(size: int) -> Array:
    return np.random.default_rng(0).standard_normal((size, _SKETCH), np.float32) / np.float32(np.sqrt(_SKETCH))


def _have_twins(deltas: Array, norms: Array, least: float) -> Array:
    """Cars with their own data never point the same way. Updates that hardly move are left alone."""
    moving, twins = norms > least, np.zeros(len(deltas), np.bool_)
    if moving.sum() > 1:
        sketches = (deltas @ _projection(deltas.shape[1]))[moving] / norms[moving, None]
        twins[moving] = KDTree(sketches).query(sketches, 2, distance_upper_bound=_COPY)[0][:, 1] < _COPY
    return twins
