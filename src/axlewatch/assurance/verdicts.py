"""A model's verdict on each window of a capture: its network's, or else its checks'."""

from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import USUAL_TEMPERATURE, Detector, log_odds
from axlewatch.can.evidence import PROOF_SCORE
from axlewatch.can.frames import Frames
from axlewatch.core.calibration import Calibration
from axlewatch.core.compiled import Array
from axlewatch.core.windows import Windowing
from axlewatch.nets.catalogue import STRIDE
from axlewatch.nets.inference import Opinions
from axlewatch.nets.witness import NetworkWitness
from axlewatch.pipeline.learning import on_its_buses


@dataclass(frozen=True)
class WindowVerdicts:
    frames: Frames
    buses: Array
    starts: Array  # a window holds its bus's frames from this number up to its end
    ends: Array
    scores: Array  # log-odds before calibration
    flagged: Array
    probability: Array
    family: Array  # a class of the network's, never the benign

    def hold(self, attack: Array) -> Array:
        held = np.zeros(len(self.buses), np.bool_)
        for bus in np.unique(self.buses):
            before = np.append(0, np.cumsum(attack & (self.frames.bus == bus)))
            held |= (self.buses == bus) & (before[self.ends] > before[self.starts])
        return held


def window_verdicts(model: Baseline, frames: Frames) -> WindowVerdicts:
    return network_verdicts(model, frames) if model.network else checks_verdicts(model, frames)


def network_verdicts(model: Baseline, frames: Frames) -> WindowVerdicts:
    assert model.network
    calibration, frames, none = model.network.calibration, on_its_buses(frames, model), np.zeros(0, np.int64)
    parts = [(none, none, none, np.zeros(0), none > 0, np.zeros(0), none)]

    def observe(bus: int, starts: Array, ends: Array, opinions: Opinions) -> None:
        scores, family = opinions.scores, 1 + opinions.logits[:, 1:].argmax(axis=1)
        said = calibration.flags(scores, opinions.loads), calibration.probability(scores), family
        parts.append((np.full(len(starts), bus), starts, ends, scores, *said))

    Detector(model, witness=NetworkWitness(model.network, observe)).feed(frames)
    return WindowVerdicts(frames, *map(np.concatenate, zip(*parts, strict=True)))


def checks_verdicts(model: Baseline, frames: Frames, windowing: Windowing | None = None) -> WindowVerdicts:
    """A window is flagged if one of its frames was proof when it arrived. By default it lasts as GTT-RGF's does."""
    frames, parts = on_its_buses(frames, model), []
    scores = Detector(replace(model, network=None)).feed(frames).scores
    for bus in np.unique(frames.bus):
        own = np.flatnonzero(frames.bus == bus)
        if windowing:
            firsts = windowing.stride * np.arange(windowing.context - 1, windowing.count(len(own)))
            ends = firsts + windowing.width
        else:
            strides = (np.maximum.accumulate(frames.time[own]) - frames.time[own[0]]) // STRIDE
            ends = np.flatnonzero(np.diff(strides)) + 1
            firsts = strides.searchsorted(strides[ends - 1] - 1)
        highest = np.maximum.reduceat(np.append(scores[own], 0), np.stack([firsts, ends], axis=1).ravel())[::2]
        parts.append((np.full(len(ends), bus), own[firsts], own[ends - 1] + 1, highest))
    buses, starts, ends, highest = map(np.concatenate, zip(*parts, strict=True))
    probability = Calibration(model.temperature or USUAL_TEMPERATURE).probability(odds := log_odds(highest))
    return WindowVerdicts(frames, buses, starts, ends, odds, highest >= PROOF_SCORE, probability, np.ones_like(ends))
