"""Feed an audit back into the checks: hold a signal to stricter bounds if other drives show that it keeps them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector
from axlewatch.can.frames import Frames
from axlewatch.can.signals.field import Kind
from axlewatch.can.signals.tables import HARDENED, ON_TRIAL
from axlewatch.core.compiled import Array

_FEWEST_CHANGES, _LEAST_RANGE = 500, 0.25  # that the drives must show of it; the range as a share of the learned
_SHARED = 0.2  # of its noisy stretches


def hardened(model: Baseline, signals: Sequence[int], captures: Sequence[Frames]) -> Baseline:
    """Those of the `signals` that the attack-free `captures` exercise, and that raise nothing on a stricter trial."""
    rows, captures = model.signals.rows, [frames for frames in captures if not _was_learned(model, frames)]
    chosen = np.zeros(len(rows), np.bool_)
    chosen[[number for number in signals if captures and _is_exercised(model, number, captures)]] = True
    while chosen.any():
        trial = _with_strictness(replace(model, network=None), chosen, ON_TRIAL)
        strained = np.zeros(len(model.streams), np.bool_)
        for frames in captures:
            (detector := Detector(trial, measuring=True)).feed(frames)
            peaks = detector.peaks()
            strained |= np.maximum(peaks["jump"], peaks["left-partners"])[: len(strained)] >= 0.5
        if not (failed := chosen & strained[rows["stream"]]).any():
            break
        chosen &= ~failed
    return _with_strictness(model, chosen, HARDENED)


def _was_learned(model: Baseline, frames: Frames) -> bool:
    """Traffic that the bounds were fitted to cannot show that they hold."""
    forgetful = replace(model, network=None, fingerprints=model.fingerprints[:0])
    (detector := Detector(forgetful, measuring=True)).feed(frames)
    return bool(np.isin(own := detector.fingerprints(), model.fingerprints).sum() > _SHARED * len(own))


def _with_strictness(model: Baseline, chosen: Array, strictness: int) -> Baseline:
    rows = model.signals.rows.copy()
    rows["strictness"][chosen] = strictness
    return replace(model, signals=replace(model.signals, rows=rows))


def _is_exercised(model: Baseline, number: int, captures: Sequence[Frames]) -> bool:
    row, field = model.signals.rows[number], model.signals.signal(number).field
    if row["kind"] != Kind.PHYSICAL or row["changes"] < _FEWEST_CHANGES or not row["two_way"]:
        return False
    stream = model.streams[row["stream"]]
    owns = (
        (each.keys == stream["key"]) & (each.bus == stream["bus"]) & (each.length == stream["length"])
        for each in captures
    )
    values = np.concatenate([field.read(each.payload[own]) for each, own in zip(captures, owns, strict=True)])
    moves = np.count_nonzero(np.diff(values))
    return bool(moves >= _FEWEST_CHANGES and np.ptp(values) >= _LEAST_RANGE * (row["high"] - row["low"]))
