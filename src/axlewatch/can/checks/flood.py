"""An ID without a learned cycle takes over the bus. On cyclic IDs the surplus check tells flood from sender."""

from axlewatch.can.checks.check import Check, integers, per_second, per_slot, unfamiliar
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.traffic import FIRST, NO_DATA, SEGMENT, UNSETTLED
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import MILLISECOND, spoken

FLOOD_GAP = 3 * MILLISECOND
_FRAMES_TO_PROVE = 8
_PAUSE = 1000 * MILLISECOND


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
        gap = frame.now - state.time
        hurried, detail = state.number > 0 and gap < FLOOD_GAP, min(gap, FLOOD_GAP) << 8 | frame.length
        if hurried and state.reported_at != state.number:  # only now is the frame before known to start a burst
            count = note(out, count, at, frame, 0, 0.0, detail)
            out[count - 1].frame, out[count - 1].time = state.number - 1, state.time
        if hurried or (state.reported_at and frame.now - state.hurried_at < _PAUSE):
            weight = 1 / _FRAMES_TO_PROVE if hurried and not frame.marks & UNSETTLED else 0.0
            count = note(out, count, at, frame, 0, weight, detail)
            state.reported_at = frame.number + 1
        state.time, state.number = frame.now, frame.number + 1
        state.hurried_at = frame.now if hurried else state.hurried_at
    return count


def _explain(facts: Facts) -> str:
    own = facts.own
    rate = (
        f"{per_second(own):,.0f} a second"
        if per_second(own) > 300
        else f"in bursts, {spoken(own.value >> 8)} from frame to frame"
    )
    sent = f"sent {own.count:,} frames in {spoken(own.last - own.first)} ({rate})"
    return f"{unfamiliar(facts)} and {sent}"


CHECK = Check(
    "flood",
    "an unknown or event-driven ID that takes over the bus",
    (Reason("flood", "flood", Family.INJECTION, _explain, memory=50 * MILLISECOND, patient=True, engulfs=True),),
    _inspect,
    lambda baseline: (per_slot(baseline, integers("time number reported_at hurried_at")),),
)
