"""Split captures by time into what a network is trained, stopped and calibrated on.

Evidence against a baseline that has learned the very same frames is cleaner than any later drive's will be. So each
part of an attack-free capture is judged by a baseline of the other parts, which also lacks a few IDs.
"""

from collections.abc import Sequence

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.witness import BENIGN, FAMILIES, LABELLED
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.progress import tracked
from axlewatch.nets.examples import RUN, Runs
from axlewatch.nets.fitting import Material
from axlewatch.pipeline.learning import Capture, learn_captures
from axlewatch.pipeline.training.attacks import MENU, Menu, pieces_of
from axlewatch.pipeline.training.drills import drill, quiet_rows
from axlewatch.pipeline.training.rows import Lens, vocabulary_of

CUTS = (0.4, 0.8)
_HIDDEN_IDS = 0.08
_FEWEST_RUNS, _MOST_CLEAN_RUNS, _MOST_LABELLED_RUNS = 2, 400, 2000
_HELD_OUT_EVERY, _BLOCK = 5, 2  # of a labelled log, every fifth block of so many runs


def material_of(
    lens: Lens,
    clean: Sequence[Frames],
    labelled: Sequence[tuple[Frames, Array]],
    drills: int,
    seed: int,
    menu: Menu = MENU,
) -> Material:
    """The captures' buses are numbered as in the lens's model."""
    random, vocabulary = np.random.default_rng(seed), vocabulary_of(lens.model)
    sets = [_from_labels(frames, attack, lens, random) for frames, attack in labelled]
    sets += [_from_drills(clean, lens, menu, drills, random)] if clean else []
    training, validation, held_out = (Runs.join(parts) for parts in zip(*sets, strict=True))
    frames = sum(map(len, clean)) + sum(len(attack) for _, attack in labelled)
    if training.labels.all() and len(training):
        raise InputError("every frame is labelled as an attack; add an attack-free log, so that there are two classes")
    if min(len(training), len(validation), len(held_out)) < _FEWEST_RUNS:
        raise InputError(_too_little(frames))
    if not training.labels.any():
        raise InputError("there is only one class to learn: no attack is labelled, and none could be injected")
    classes = (BENIGN, *(name for name in FAMILIES if name != LABELLED or labelled))
    return Material(
        training, validation, held_out[random.permutation(len(held_out))[:_MOST_CLEAN_RUNS]], classes, vocabulary
    )


def _from_drills(
    captures: Sequence[Frames], lens: Lens, menu: Menu, drills: int, random: np.random.Generator
) -> tuple[Runs, Runs, Runs]:
    if not all(frames.timed for frames in captures):
        raise InputError("attacks cannot be injected into a log without timestamps; train on labelled logs instead")
    cuts = [[0, *(int(share * len(frames)) for share in CUTS), len(frames)] for frames in captures]
    first, second, last = (
        [frames[own[part] : own[part + 1]] for frames, own in zip(captures, cuts, strict=True)] for part in range(3)
    )
    if not list(pieces_of(first)) or not list(pieces_of(last, RUN)):
        raise InputError(_too_little(sum(map(len, captures))))
    hidden = random.permutation(lens.model.streams["key"])[: round(_HIDDEN_IDS * len(lens.model.streams))]
    folds = (
        (first, _learned(second, hidden), drills // 2),
        (second, _learned(first, hidden[:0]), drills // 2),
        (
            last,
            _learned([frames[: own[2]] for frames, own in zip(captures, cuts, strict=True)], hidden[:0]),
            drills // 5,
        ),
    )
    drilled, quiet = [], []
    for parts, judge, count in folds:
        pieces = list(pieces_of(parts, RUN))
        sizes = np.array([len(piece) for piece in pieces])
        chosen = tracked("injecting attacks", random.choice(len(pieces), count, p=sizes / sizes.sum()).tolist())
        drilled.append(
            Runs.join([drill(pieces[number], judge, lens, menu, random, parts is not last) for number in chosen])
        )
        limit = _MOST_CLEAN_RUNS if parts is last else count // 2
        quiet.append(Runs.join([_spread(piece, judge, lens, limit * len(piece) // sizes.sum()) for piece in pieces]))
    return Runs.join([*drilled[:2], *quiet[:2]]), drilled[2], quiet[2]


def _from_labels(frames: Frames, attack: Array, lens: Lens, random: np.random.Generator) -> tuple[Runs, Runs, Runs]:
    parts, held_out = [], []
    for bus in np.unique(frames.bus):
        own = frames.bus == bus
        rows, labels = lens.rows(frames[own], lens.model, attack[own] * (1 + FAMILIES.index(LABELLED)))
        numbers = np.sort(random.permutation(len(rows) // lens.run)[:_MOST_LABELLED_RUNS])
        parts.append(lens.runs(rows, labels, numbers * lens.run))
        held_out.append(numbers // _BLOCK % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2)
    runs, later = Runs.join(parts), np.concatenate(held_out)
    return runs[~later], runs[later], runs[later & ~runs.labels.any(axis=1)]


def _learned(parts: Sequence[Frames], hidden: Array) -> Baseline:
    captures = [Capture("a part of the training logs", frames[~np.isin(frames.keys, hidden)]) for frames in parts]
    return learn_captures([each for each in captures if len(each.frames)], keep_all=True, same_buses=True).model


def _spread(piece: Frames, judge: Baseline, lens: Lens, most: int) -> Runs:
    rows, labels = quiet_rows(piece, judge, lens)
    starts = np.unique(np.linspace(0, len(rows) // lens.run - 1, max(most, 1)).astype(np.int64)) * lens.run
    return lens.runs(rows, labels, starts)


def _too_little(frames: int) -> str:
    needed = f"at least {10 * RUN:,} attack-free frames in one piece are needed, and ten minutes are better"
    return f"too little data to train on and to set a threshold with: {frames:,} frames; {needed}"
