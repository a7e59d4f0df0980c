"""The one streaming path from beacons to verdicts, for files and for UDP."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from axlewatch.core.calibration import attack_score
from axlewatch.core.compiled import Array, Table
from axlewatch.core.drift import Monitor
from axlewatch.core.errors import InputError
from axlewatch.core.network import VIEWS
from axlewatch.v2x.checks import RADIO
from axlewatch.v2x.features import FEATURES
from axlewatch.v2x.model import V2xModel
from axlewatch.v2x.plane import Plane
from axlewatch.v2x.sequences import NEIGHBOURS, STEPS, Sequences
from axlewatch.v2x.tracker import TRACKS, Judged, Tracker

if TYPE_CHECKING:
    from axlewatch.nets.runtime import Graph

BATCH = 4096


@dataclass(frozen=True)
class Opinion:
    """GTT-RGF's, with a row for each message."""

    model: V2xModel
    logits: Array
    reliabilities: Array
    nearest: Table


@dataclass(frozen=True)
class Verdicts:
    messages: Table  # in metres
    judged: Judged
    scores: Array  # 0 to 1; from 0.5 a message is flagged
    suspected: Array | None = None  # by the network
    opinion: Opinion | None = None

    @property
    def flagged(self) -> Array:
        return self.scores >= 0.5


class Screen:
    def __init__(
        self,
        model: V2xModel | None,
        pooled: bool,
        receivers: int = 1,
        most_senders: int = TRACKS,
        after: Screen | None = None,
    ) -> None:
        """Drift is measured on from `after`, since one passing receiver hears too little to show it."""
        if model and model.pooled != pooled:
            raise InputError(
                f"this model was trained {'with' if model.pooled else 'without'} --pool, and must be used so"
            )
        self.plane, self._model, self._tracker = Plane(), model, Tracker(receivers, pooled, most_senders)
        self.pooled, self.receivers, self.slots = pooled, receivers, self._tracker.size
        fresh = Monitor(model.reference) if model and model.reference else None
        self._monitor: Monitor | None = after._monitor if after else fresh
        if model:
            scopes = model.has_neighbours * (1 if pooled else receivers)
            self._graph, self._sequences = _graph_of(model), Sequences(self._tracker.size, scopes)

    @property
    def drift(self) -> str | None:
        """A notice, once the messages that pass have long been unlike those that the model was trained on."""
        if not self._monitor or self._monitor.triggered_by is None:
            return None
        return "the traffic has drifted from what the model was trained on; train it again with logs from here"

    def feed(self, messages: Table) -> Verdicts:
        self.plane.project(messages := messages.copy())
        judged = self._tracker.judge(messages, describing=self._model is not None)
        if not self._model or not len(messages):
            return Verdicts(messages, judged, judged.strength / (1 + judged.strength))
        calibration = self._model.calibration
        logits, *views = self._graph([self._sequences.of(messages, judged)])
        scores = calibration.probability(attack_score(logits) - calibration.threshold)
        # A network knows only the attacks that it was shown, so it cannot overrule what physics proves.
        proof = judged.strengths[:, :RADIO].max(axis=1)
        overruled = np.fmax(scores, proof / (1 + proof) * (proof >= 1)).astype(np.float32)
        if self._monitor:
            self._monitor.push(judged.features[overruled < 0.5])
        opinion = Opinion(self._model, logits, views[0], self._sequences.nearest) if views else None
        return Verdicts(messages, judged, overruled, scores >= 0.5, opinion)


@lru_cache(maxsize=2)
def _graph_of(model: V2xModel) -> Graph:
    from axlewatch.nets.runtime import Graph

    graph = Graph(model.graph)
    blank = np.zeros((2, STEPS + NEIGHBOURS * model.has_neighbours, len(FEATURES)), np.float32)
    wanted = [(2, len(model.classes)), *[(2, len(VIEWS))] * model.has_neighbours]
    if list(map(np.shape, graph([blank]))) != wanted or len(model.classes) < 2:
        raise InputError("the model's network gives answers of the wrong shape")
    return graph
