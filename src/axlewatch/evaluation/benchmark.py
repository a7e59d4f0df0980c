"""`evaluate detectors`: load data sets, make their trials, and score each detector on them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.formats.reader import LogReader, selected
from axlewatch.can.formats.selection import Selector
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError
from axlewatch.core.packing import files_in
from axlewatch.core.progress import report
from axlewatch.evaluation.ciciov import CAVEAT, ciciov_trials, is_ciciov
from axlewatch.evaluation.detectors import Judge, Trainer
from axlewatch.evaluation.labels import SIDECAR, read_labels, stem_of
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.scoring import Figures, Scorecard
from axlewatch.evaluation.trials import Trial, attack_trials, clean_trials, injected_trials

_NOT_LOGS = (".json", ".md", ".dbc", ".pdf", ".png", SIDECAR)


@dataclass
class Evaluation:
    rows: list[Figures] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def logs_in(dataset: Path) -> list[Path]:
    if not dataset.exists():
        raise InputError(f"{dataset}: no such file or folder")
    return [path for path in files_in(dataset) if not path.name.endswith(_NOT_LOGS)]


def load_recordings(
    paths: Sequence[Path], notices: list[str], reading: Reading = EVERYTHING, published: bool = True
) -> list[Recording]:
    """Among several files, one that is no log or has no labels is skipped with a notice."""
    recordings, stems = [], [stem_of(path) for path in paths]
    for path, stem in zip(paths, stems, strict=True):
        reader = LogReader(path, replace(reading, buses=(), ids=(), start=None, end=None))  # labels go by the row
        try:
            frames = Frames.join(list(reader))
            if (labels := read_labels(path, frames, reader.is_text, published)) is None:
                raise InputError(f"{path}: an attack capture without frame labels")
            if (selector := Selector(reading)).is_active:
                labels = labels[selector.wanted(frames)]
                [frames] = selected([frames], reading, str(path), notices)
        except InputError as error:
            if len(paths) == 1:
                raise
            notices.append(f"skipped {error}")
            continue
        notices += reader.notices
        recordings.append(Recording(stem if stems.count(stem) == 1 else f"{path.parent.name}/{stem}", frames, labels))
    return recordings


def trials_of(
    paths: Sequence[Path], given: Sequence[Recording], episodes: int, seed: int, notices: list[str], reading: Reading
) -> Iterator[Trial]:
    if paths and all(map(is_ciciov, paths)):
        notices.append(CAVEAT)
        return ciciov_trials(load_recordings(paths, [], replace(reading, id_base=10, byte_base=10)))
    recordings = load_recordings(paths, notices, reading)
    clean = [recording for recording in recordings if episodes and not recording.attack.any()]
    injected = (injected_trials(recording, episodes, seed) for recording in clean)
    return chain(attack_trials(recordings, given), clean_trials(recordings, given), *injected)


def score_trials(dataset: str, trials: Iterable[Trial], trainers: Mapping[str, Trainer]) -> list[Figures]:
    cards: dict[tuple[str, str, str], Scorecard] = defaultdict(Scorecard)
    trained_on: list[str] = []
    judges: dict[str, Judge] = {}
    for number, trial in enumerate(trials):
        report(f"{dataset}: {trial.name}", number, None)
        try:
            if (names := [recording.name for recording in trial.baseline]) != trained_on:
                captures = [recording.frames for recording in trial.baseline]
                trained_on, judges = names, {name: train(captures) for name, train in trainers.items()}
            for name, judge in judges.items():
                cards[trial.name, trial.data, name].add(trial, judge(trial.test.frames))
        except InputError as error:
            raise InputError(f"{dataset}, {trial.test.name}: {error}") from error
    if not cards:
        raise InputError(f"{dataset}: holds no CAN log")
    return [card.figures(detector, dataset, attack, data) for (attack, data, detector), card in cards.items()]
