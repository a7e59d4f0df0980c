"""A learned ID arrives with a length it never had."""

from axlewatch.can.checks.check import Check
from axlewatch.can.frames import CODE_OF_LENGTH, LENGTH_OF_CODE
from axlewatch.can.traffic import FAULTY, NO_DATA
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import counted

_WELL_KNOWN_FRAMES = 20
_WRONG, _NEW = range(2)


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or frame.marks & NO_DATA:
            continue
        stream = streams[frame.slot]
        if frame.length == stream.length or stream.dialogue or stream.lengths >> CODE_OF_LENGTH[frame.length] & 1:
            continue
        if stream.frames >= _WELL_KNOWN_FRAMES and stream.lengths == 1 << CODE_OF_LENGTH[stream.length]:
            frame.marks |= FAULTY
            count = note(out, count, at, frame, _WRONG, 1.0 if stream.cyclic else 0.4, frame.length)
        else:
            count = note(out, count, at, frame, _NEW, 0.0, frame.length)
    return count


def _explain(facts: Facts) -> str:
    codes = 0 if facts.learned is None else int(facts.learned["lengths"])
    learned = " or ".join(str(length) for code, length in enumerate(LENGTH_OF_CODE) if codes >> code & 1)
    return f"{facts.name} had length {facts.own.value} in {counted(facts.own.count, 'frame')}; learned {learned}"


CHECK = Check(
    "length",
    "a learned ID with a length it never had",
    (
        Reason("wrong-length", "wrong-length", Family.INJECTION, _explain, joins=True),
        Reason("new-length", "new-length", Family.NOVELTY, _explain, novelty="came with a new length"),
    ),
    _inspect,
)
