"""A bit moves that never moved in the baseline: a first brake press, a new gear. Always a novelty."""

import numpy as np

from axlewatch.can.checks.check import Check
from axlewatch.can.traffic import FAULTY, NO_DATA
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Family, Reason, note


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, resting: Array, moved: Array) -> int:
    count, words = 0, payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or frame.marks & (NO_DATA | FAULTY):
            continue
        found = 0
        for index in range(words.shape[1] if frame.length > 8 else 1):
            new = (words[at, index] ^ resting[frame.slot, index]) & ~moved[frame.slot, index]
            moved[frame.slot, index] |= new
            found |= new
        if found and not streams[frame.slot].dialogue:
            count = note(out, count, at, frame, 0, 0.0, 0)
    return count


_NOVELTY = "changed bits that never moved in the baseline"
CHECK = Check(
    "new bits",
    "payload bits that move for the first time",
    (Reason("new-bits", "new-values", Family.NOVELTY, lambda facts: f"{facts.name} {_NOVELTY}", novelty=_NOVELTY),),
    _inspect,
    lambda baseline: (baseline.streams["resting"].copy(), baseline.streams["moved"].copy()),
)
