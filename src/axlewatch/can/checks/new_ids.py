"""One ID that the baseline lacks, or nearly so. It is a novelty unless it carries random payloads,
or comes alone and stays.
"""

from typing import Any

from axlewatch.can.baseline import RARE_FRAMES, Baseline
from axlewatch.can.checks.check import Check, integers, opaque_buses, per_bus, per_slot, unfamiliar
from axlewatch.can.checks.masquerade import SETTLING
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.traffic import AFTER_GAP, DIALOGUE, FIRST, NO_DATA
from axlewatch.core.compiled import Array, Record, Table, count_bits, helper, kernel
from axlewatch.core.evidence import HINT, Facts, Family, Reason, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND, counted, spoken

TOGETHER = 1500 * MILLISECOND
_START = 2 * SECOND
_PAUSE, _ABSENCE = 2 * SECOND, 5 * SECOND
_STAYS_STEADY, _FRAMES_STEADY = 2 * SECOND, 10
_STAYS_ERRATIC, _FRAMES_ERRATIC = 5 * SECOND, 30
_MORE_OFTEN = 5
_NEW, _LONE, _RANDOM, _FREQUENT = range(4)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    buses = per_bus(integers("now started woke_at waker has_opaque"))
    learned_for = max(baseline.seconds, 1.0) * SECOND
    buses["woke_at"] = LONG_AGO
    buses["has_opaque"] = opaque_buses(baseline)
    return (
        per_slot(baseline, integers("last gap word appeared since run total steady alone random")),
        buses,
        learned_for,
    )


@helper
def _wakes(slot: int, frame: Record, bus: Record, states: Table) -> None:
    states[slot].alone = frame.now - bus.woke_at > TOGETHER or bus.waker == slot
    if not states[slot].alone:
        states[bus.waker].alone = False
    bus.woke_at, bus.waker = frame.now, slot


@helper
def _is_scrambled(before: int, after: int, length: int) -> bool:
    width, unchanged = min(length, 8), 0
    for byte in range(width):
        unchanged += (before ^ after) >> 8 * byte & 0xFF == 0
    return width >= 4 and unchanged <= width // 8 and count_bits(before ^ after) >= 3 * width


@kernel
def _inspect(
    frames: Table, payload: Array, streams: Table, out: Table, states: Table, buses: Table, learned_for: float
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        now, bus, state = frame.now, buses[frame.bus], states[frame.slot]
        if frame.marks & AFTER_GAP and now - bus.now > SECOND:
            bus.started = now
        bus.now, gap = now, now - (bus.started if frame.marks & FIRST else state.last)
        state.last = now
        known = frame.slot < len(streams)
        if known and (streams[frame.slot].cyclic or streams[frame.slot].frames >= RARE_FRAMES):
            if gap > _START and streams[frame.slot].cyclic and gap > 3 * streams[frame.slot].period:
                _wakes(frame.slot, frame, bus, states)
            continue
        if frame.marks & FIRST:
            state.alone = state.random = state.run = 0
        if frame.marks & DIALOGUE or frame.key == ERROR_KEY:
            continue
        if frame.marks & FIRST and not known:
            count = note(out, count, at, frame, _NEW, 0.0, 0)
        if state.run == 0 or gap > _ABSENCE:
            state.appeared = now - bus.started
            _wakes(frame.slot, frame, bus, states)
        if state.run == 0 or gap > _PAUSE:
            state.since, state.run, state.steady = now, 0, 0
        state.run, state.total = state.run + 1, state.total + 1
        on_cycle = 3 * abs(gap - state.gap) < gap
        state.steady += on_cycle
        stayed, steady = now - state.since, 10 * state.steady >= 7 * (state.run - 2)
        lone = state.alone and state.appeared > max(_START, 3 * stayed // state.run)
        if lone:
            if steady:
                persists = stayed >= _STAYS_STEADY and state.run >= _FRAMES_STEADY
            else:
                persists = stayed >= _STAYS_ERRATIC and state.run >= _FRAMES_ERRATIC
            count = note(out, count, at, frame, _LONE, 1.0 if persists else 0.0, 0)
        if known or frame.marks & NO_DATA:
            if known and state.total > 2 + _MORE_OFTEN * streams[frame.slot].frames * now / learned_for:
                count = note(out, count, at, frame, _FREQUENT, HINT, 0)
        elif frame.marks & FIRST:
            count = note(out, count, at, frame, _RANDOM, 0.0, 0)
        elif _is_scrambled(state.word, frame.word, frame.length):
            # An encrypted message keeps a cycle and wakes with its ECU.
            weight = 0.3 if lone or not (on_cycle or (steady and state.run > 3)) else 0.0 if bus.has_opaque else 0.05
            # An immobiliser trades random challenges whenever the key turns.
            count = note(out, count, at, frame, _RANDOM, weight if now - frame.upheaval > SETTLING else 0.0, 0)
            state.random = 8
        elif state.random:
            count = note(out, count, at, frame, _RANDOM, -0.4, 0)
            state.random -= 1
        state.word, state.gap = frame.word, gap
    return count


def _sent(facts: Facts) -> str:
    return f"{counted(facts.blamed.count, 'frame')} in {spoken(facts.blamed.last - facts.blamed.first)}"


CHECK = Check(
    "new IDs",
    "an unknown ID with random payloads, or one that appears alone in mid-drive and stays",
    (
        Reason("new-id", "new-ids", Family.NOVELTY, _sent, novelty="appeared for the first time"),
        Reason(
            "lone-id",
            "unknown-id",
            Family.INJECTION,
            lambda facts: f"{unfamiliar(facts)}, appeared alone in mid-drive and sent {_sent(facts)}",
            patient=True,
        ),
        Reason(
            "random-payloads",
            "fuzzing",
            Family.INJECTION,
            lambda facts: f"{facts.name} is not in the baseline and sent random payloads: {_sent(facts)}",
            memory=10 * SECOND,
            patient=True,
        ),
        Reason(
            "rare-id",
            "fabrication",
            Family.INJECTION,
            lambda facts: f"{unfamiliar(facts)} and sent {_sent(facts)}",
            joins=True,
        ),
    ),
    _inspect,
    _start,
)
