"""An ID without a learned cycle takes over the bus. On cyclic IDs the surplus check tells flood from sender."""

from axlewatch.can.checks.check import Check, integers, per_second, per_slot
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.traffic import FIRST, NO_DATA, SEGMENT, UNSETTLED
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import MILLISECOND, spoken

FLOOD_GAP = 3 * MILLISECOND
_FRAMES_TO_PROVE = 8


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        cyclic = frame.slot < len(streams) and streams[frame.slot].cyclic
        if (cyclic and not frame.marks & NO_DATA) or frame.marks & SEGMENT or frame.key == ERROR_KEY:
            continue
        state = states[frame.slot]
        if frame.marks & FIRST:
            state.number = state.reported_at = 0
        hurried = state.number > 0 and frame.now - state.time < FLOOD_GAP and not frame.marks & UNSETTLED
        if hurried and state.reported_at != state.number:  # only now is the frame before known to start a burst
            count = note(out, count, at, frame, 0, 0.0, 0)
            out[count - 1].frame, out[count - 1].time = state.number - 1, state.time
        if hurried or (state.reported_at and frame.now - state.hurried_at < 20 * FLOOD_GAP):
            count = note(out, count, at, frame, 0, hurried / _FRAMES_TO_PROVE, frame.length)
            state.reported_at = frame.number + 1
        state.time, state.number = frame.now, frame.number + 1
        state.hurried_at = frame.now if hurried else state.hurried_at
    return count


def _explain(facts: Facts) -> str:
    own = facts.own
    usual = "is not in the baseline" if facts.learned is None else "was rare in the baseline"
    sent = f"sent {own.count:,} frames in {spoken(own.last - own.first)} ({per_second(own):,.0f} a second)"
    return f"{facts.name} {usual} and {sent}"


CHECK = Check(
    "flood",
    "an unknown or event-driven ID that takes over the bus",
    (Reason("flood", "flood", Family.INJECTION, _explain, memory=50 * MILLISECOND, engulfs=True),),
    _inspect,
    lambda baseline: (per_slot(baseline, integers("time number reported_at hurried_at")),),
)
