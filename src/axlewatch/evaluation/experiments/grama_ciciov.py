"""GraMa in its published configuration, on CICIoV2024 and with its author's split."""

from dataclasses import replace

import numpy as np

from axlewatch.can.formats.options import Reading
from axlewatch.core.statistics import macro_f1
from axlewatch.evaluation.benchmark import load_recordings
from axlewatch.evaluation.experiments import Setup
from axlewatch.nets.examples import Runs
from axlewatch.nets.features import feature_rows
from axlewatch.nets.fitting import Material, Recipe, logits_of, trained
from axlewatch.nets.training import Schedule

PUBLISHED = Recipe("grama", "published")
_FEWEST_RUNS, _RATE = 40, 0.002  # in so short a training, the rarest class is otherwise learned only by luck
_BLOCK, _RUN, _TEST_EVERY, _MOST_BENIGN, _SEQUENCE_STRIDE = 1000, 960, 5, 400_000, 2


def ciciov_material(setup: Setup) -> tuple[Material, Runs]:
    """What to train on, and the test runs: every fifth block of a thousand rows."""
    recordings = load_recordings(setup.files("can/ciciov2024/*"), [], Reading(id_base=10, byte_base=10))
    recordings.sort(key=lambda recording: (recording.attack.any(), recording.name))
    captures = [recording.frames[:_MOST_BENIGN].checked() for recording in recordings]
    tested = [np.arange(len(frames)) // _BLOCK % _TEST_EVERY == _TEST_EVERY - 1 for frames in captures]
    vocabulary = np.unique(np.concatenate([frames.keys[~test] for frames, test in zip(captures, tested, strict=True)]))
    training, testing = [], []
    for number, (frames, test) in enumerate(zip(captures, tested, strict=True)):
        rows = feature_rows(frames, frames.bus, 0, vocabulary.astype(np.int64))
        starts = np.arange(0, len(frames) - _RUN, _BLOCK)
        runs = Runs.at(rows, np.full(len(frames), number), starts, _RUN)
        training.append(runs[~test[starts]])
        testing.append(runs[test[starts]])
    runs, names = Runs.join(training), tuple(recording.name for recording in recordings)
    return Material(runs, runs[:0], runs[:0], names, vocabulary), Runs.join(testing)


def published_result(setup: Setup) -> dict[str, float]:
    material, testing = ciciov_material(setup)
    kinds = material.training.labels[:, 0]
    members = (np.flatnonzero(kinds == kind) for kind in np.unique(kinds))
    repeated = material.training[np.concatenate([np.resize(own, max(len(own), _FEWEST_RUNS)) for own in members])]
    network, _ = trained(PUBLISHED, replace(material, training=repeated), Schedule(4, rate=_RATE, seed=setup.seed))
    examples = PUBLISHED.examples(testing)
    answers = logits_of(network, examples).argmax(axis=1), examples.classes
    said, truth = (each.reshape(len(testing), -1)[:, ::_SEQUENCE_STRIDE].ravel() for each in answers)
    return {
        "parameters": network.published_parameters(),
        "macro_f1": macro_f1(said, truth),
        "test_sequences": len(truth),
    }
