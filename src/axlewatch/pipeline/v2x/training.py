"""Train a network on labelled V2X logs."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from axlewatch.core.calibration import Calibration, attack_score
from axlewatch.core.compiled import Array
from axlewatch.core.drift import Reference
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import frame_scores
from axlewatch.nets.architectures.distiller import CONTEXTS
from axlewatch.nets.architectures.gtt_rgf_v2x import V2xGttRgf
from axlewatch.nets.architectures.mtnn import Mtnn
from axlewatch.nets.catalogue import GTT_RGF
from axlewatch.nets.distilling import distil
from axlewatch.nets.export import to_onnx
from axlewatch.nets.training import Schedule, checkpoint_for, fit, seeded
from axlewatch.pipeline.training.survey import survey
from axlewatch.pipeline.v2x.scenes import family_name, v2x_scenes
from axlewatch.pipeline.v2x.screen import BATCH
from axlewatch.pipeline.v2x.sessions import sessions
from axlewatch.threats.ranking import EVERYWHERE, Threat, priorities_of
from axlewatch.v2x.messages import Log
from axlewatch.v2x.model import MTNN, V2xModel
from axlewatch.v2x.plane import Plane
from axlewatch.v2x.sequences import STEPS, Sequences
from axlewatch.v2x.tracker import Tracker

SCHEDULE = Schedule(epochs=5, batch=256, rate=0.006)
MOST_SAMPLES = 150_000
FALSE_RATE = 0.0003  # of the held-out honest messages; new senders pass the threshold several times as often
_HELD_OUT_EVERY, _FEWEST, _FINEST = 4, 200, 0.25


@dataclass(frozen=True)
class Samples:
    sequences: Array
    classes: Array
    senders: Array  # a number for each sender; runs that share their traffic share these too

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: Array) -> Samples:
        return Samples(self.sequences[chosen], self.classes[chosen], self.senders[chosen])

    def batch(self, chosen: Array, random: np.random.Generator | None = None) -> Sequence[Array]:
        return self.classes[chosen], self.sequences[chosen]

    def as_two_classes(self) -> Samples:
        return Samples(self.sequences, (self.classes > 0).astype(np.int64), self.senders)

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Samples:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class V2xTrainResult:
    """The figures are for the senders that were held out."""

    model: V2xModel
    messages: int
    losses: list[float]
    f1: float
    recall: dict[int, float]  # by type of attack
    notices: list[str]


def samples_of(
    logs: Iterable[tuple[Log, Array]], pooled: bool, seed: int = 0, most: int = MOST_SAMPLES, neighbours: bool = False
) -> Samples:
    """Every message is judged, and about `most` are kept."""
    together, random, parts = list(sessions(logs, pooled)), np.random.default_rng(seed), []
    share = most / max(1, sum(len(labels) for _, labels in together))
    for log, labels in together:
        Plane().project(messages := log.messages.copy())
        tracker = Tracker(len(log.receivers), pooled, len(messages))
        sequences = Sequences(tracker.size, neighbours * (1 if pooled else len(log.receivers)))
        for start in range(0, len(messages), BATCH):
            batch, classes = messages[start : start + BATCH], labels[start : start + BATCH]
            wanted = (classes >= 0) & (random.random(len(batch)) < share)
            parts.append(
                Samples(
                    sequences.of(batch, tracker.judge(batch, True), wanted), classes[wanted], batch["sender"][wanted]
                )
            )
    if not parts:
        raise InputError("there is no message to train on")
    return Samples.join(parts)


def held_out(samples: Samples) -> Array:
    senders, places = np.unique(samples.senders, return_inverse=True)
    return np.array([zlib.crc32(sender.tobytes()) % _HELD_OUT_EVERY == 0 for sender in senders])[places]


def require_enough(training: Samples, validation: Samples) -> None:
    if (
        min(np.count_nonzero(part.classes == 0) for part in (training, validation)) < _FEWEST
        or not training.classes.any()
    ):
        raise InputError(
            f"too little data to train on and to set a threshold with: {len(training) + len(validation):,} messages"
        )


def train_on(logs: Sequence[tuple[Log, Array]], detector: str, pooled: bool, schedule: Schedule) -> V2xTrainResult:
    samples = samples_of(logs, pooled, schedule.seed, neighbours=detector != MTNN)
    if detector == MTNN:
        return train_network(samples, pooled, schedule)
    return train_network(samples, pooled, schedule, survey(v2x_scenes(logs), schedule.seed).ranking.get(EVERYWHERE, []))


def train_network(
    samples: Samples, pooled: bool, schedule: Schedule = SCHEDULE, threats: Sequence[Threat] | None = None
) -> V2xTrainResult:
    """MTNN; or GTT-RGF, given the ranking of the `threats`."""
    kinds, classes = np.unique(samples.classes, return_inverse=True)
    if len(kinds) < 2 or kinds[0] != 0:
        raise InputError(
            "there is only one class to learn: the logs need honest messages, and attacks with ground truth"
        )
    later, samples = held_out(samples), Samples(samples.sequences, classes, samples.senders)
    training, validation = samples[~later], samples[later]
    require_enough(training, validation)
    weights = torch.tensor(np.bincount(classes) ** -0.25, dtype=torch.float32)
    network: Any = seeded(schedule.seed, lambda: Mtnn(weights) if threats is None else V2xGttRgf(weights))
    with checkpoint_for(type(network).__name__, schedule, training.sequences, training.classes) as checkpoint:
        notices = ["went on from where an earlier run was interrupted"] * checkpoint.is_file()
        if threats is None:
            losses = fit(network, training, validation, schedule, checkpoint)
        else:
            priorities = np.tile(priorities_of(threats, list(map(family_name, kinds))), (CONTEXTS, 1))
            losses = distil(network, training, validation, priorities, schedule, checkpoint)
    result = finished(network, validation, tuple(kinds.tolist()), pooled)
    return replace(result, messages=len(training), losses=losses, notices=notices)


def finished(network: Mtnn | V2xGttRgf, validation: Samples, kinds: tuple[int, ...], pooled: bool) -> V2xTrainResult:
    """Calibrate a trained network on senders that it has not seen."""
    with torch.no_grad():
        scores = attack_score(
            torch.cat([network(part) for part in torch.split(torch.from_numpy(validation.sequences), BATCH)]).numpy()
        )
    attack = validation.classes > 0
    calibration = Calibration.fit(scores, attack, scores[~attack], FALSE_RATE)
    flagged = scores > calibration.threshold
    name, method = (MTNN, network.forward) if isinstance(network, Mtnn) else (GTT_RGF, network.testimony)
    graph = to_onnx(network, method, [torch.from_numpy(validation.sequences[:2])], (1,))
    recall = {
        kinds[each]: float(flagged[validation.classes == each].mean()) for each in np.unique(validation.classes[attack])
    }
    model = V2xModel(
        graph, kinds, calibration, pooled, name, Reference.fit(validation.sequences[~attack, STEPS - 1], _FINEST)
    )
    return V2xTrainResult(model, 0, [], frame_scores(flagged, attack).f1, recall, [])
