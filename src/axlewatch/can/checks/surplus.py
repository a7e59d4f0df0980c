"""More frames of a learned ID than its sender's cycle allows.

Three questions, in order:

1. Is there a surplus? Frames can be late but never early, so each stream keeps the earliest time its next frame is
   due. A frame well before that means one too many among the last three.
2. Which one? The one whose removal leaves the most likely sequence, in timing and in payload continuity.
3. Is it hostile? A sender that reports an event carries on from the new payload. When it carries on from the old one,
   on its old cycle, the surplus frame came from someone else.
"""

import math
from typing import Any

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_second, per_stream
from axlewatch.can.traffic import CROWDED, FAULTY, FIRST, NO_DATA, RESUMED, UNSETTLED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND, counted, spoken

STRICT_PERIOD = 60 * MILLISECOND  # faster cycles carry control data and seldom add frames for events
_FRANTIC_GAP = 4 * MILLISECOND
_STALL = 100 * MILLISECOND  # the least backlog that a stream may catch up on
_MAX_EVENT_REPEATS, _MAX_STRICT_REPEATS = 250, 4

# Surprise, in nats
_CONTRADICTION, _CERTAIN_CONTRADICTION = 6.0, 16.0
_WILD, _UNRELATED, _FAULT, _NEW_BYTE, _MISTAKEN = 30.0, 45.0, 25.0, 4.0, 30.0

_CONTRADICTED, _REPEATED, _HURRIED = range(3)
_NEWEST, _HELD, _OLDER = range(3)

_STATE = [
    # The settled frame (0), and the two after it that a surplus can still unseat (1, 2).
    *integers("time0 time1 time2 word0 word1 word2 number1 number2 faulty1 faulty2"),
    *integers("grid lag last last_word"),  # grid: the earliest that frame 0 could have come; lag: usual lateness
    *integers("suspect suspect_time suspect_word suspect_after suspect_gap"),  # a surplus frame awaiting question 3
    *integers("foe foe_until crowded_until event_until event_repeats asked_until streak"),
    ("doubt", "f8"),
]


@helper
def _step(costs: Array, before: int, after: int) -> float:
    total = 0
    for byte in range(8):
        total += costs[byte, (after >> 8 * byte) - (before >> 8 * byte) & 0xFF]
    return total / 4


@helper
def _off_beat(state: Record, stream: Record, time: int, cycle: int) -> float:
    deviation = (time - state.grid - cycle * stream.period - state.lag) / max(stream.jitter, 1)
    return 2.5 * math.log1p(deviation * deviation / 4)


@helper
def _on_beat(state: Record, stream: Record, time: int, cycle: int) -> bool:
    deviation = abs(time - state.grid - cycle * stream.period - state.lag)
    return bool(stream.cyclic and deviation < 4 * stream.jitter + MILLISECOND)


@helper
def _unfamiliar(stream: Record, word: int) -> float:
    new = (word ^ stream.resting[0]) & ~stream.moved[0] if stream.length <= 8 else 0
    cost = 0.0
    for byte in range(8):
        cost += _NEW_BYTE if new >> 8 * byte & 0xFF else 0.0
    return cost


@helper
def _as_forgery(state: Record, costs: Array, now: int, word: int, before: int, faulty: int) -> float:
    """The surprise that an attacker sent this: small for a copy of the frame before, or for more of the same."""
    if now < state.foe_until:
        cost = 0.0 if word == state.foe else min(_step(costs, state.foe, word), _UNRELATED)
    else:
        cost = 0.0 if word == before else min(_step(costs, before, word), 4.0)
    return cost - _FAULT * faulty


@helper
def _choose(state: Record, stream: Record, costs: Array, frame: Record) -> int:
    now, word, faulty = frame.now, frame.word, (frame.marks & FAULTY) != 0
    keep_older = _off_beat(state, stream, state.time1, 1) + _step(costs, state.word0, state.word1)
    keep_newest = _off_beat(state, stream, now, 2) + min(state.streak, 8)  # an echo attack always comes second
    newest = keep_older + _off_beat(state, stream, state.time2, 2) + _step(costs, state.word1, state.word2)
    newest += _as_forgery(state, costs, now, word, state.word2, faulty)
    held = keep_older + keep_newest + _step(costs, state.word1, word)
    held += _as_forgery(state, costs, now, state.word2, state.word1, state.faulty2)
    older = _off_beat(state, stream, state.time2, 1) + _step(costs, state.word0, state.word2) + keep_newest
    older += _step(costs, state.word2, word) + _as_forgery(state, costs, now, state.word1, state.word0, state.faulty1)
    if newest <= held and newest <= older:
        return _NEWEST
    return _HELD if held <= older else _OLDER


@helper
def _suspect(state: Record, number: int, time: int, word: int, after: int, gap: int) -> None:
    state.suspect, state.suspect_time, state.suspect_word = number + 1, time, word
    state.suspect_after, state.suspect_gap = after, gap


@helper
def _judge(
    state: Record,
    stream: Record,
    costs: Array,
    successor: int,
    on_beat: bool,
    at: int,
    frame: Record,
    out: Table,
    n: int,
) -> int:
    """Report the suspect, given the sender's next payload."""
    word, before = state.suspect_word, state.suspect_after
    strict = stream.cyclic and stream.period <= STRICT_PERIOD
    contradiction = _step(costs, word, successor) - _step(costs, before, successor)
    frantic = 0.1 if state.suspect_gap < _FRANTIC_GAP and not strict and not frame.marks & UNSETTLED else 0.0
    if word != successor and contradiction >= _CONTRADICTION:
        reason = _CONTRADICTED
        if on_beat:
            weight = min(max(contradiction / _CERTAIN_CONTRADICTION, 0.4), 1.0 if strict else 0.55)
        else:
            weight = 0.25 if strict else 0.02 if stream.cyclic else 0.1
        if on_beat or frame.now < state.foe_until:
            state.foe, state.foe_until = word, frame.now + 4 * stream.period
    elif word != before:
        reason, weight = _HURRIED, 0.02 if strict else 0.0
    elif state.suspect_time < state.event_until and state.event_repeats > 0:
        reason, weight = _HURRIED, 0.0
        state.event_repeats -= 1
        state.event_until = state.suspect_time + stream.period
    else:
        reason, weight = _REPEATED, 0.25 if strict else 0.06
    n = note(out, n, at, frame, reason, max(weight, frantic), 0)
    out[n - 1].frame, out[n - 1].time = state.suspect - 1, state.suspect_time
    state.suspect = 0
    return n


@helper
def _hold(state: Record, frame: Record) -> None:
    state.time2, state.word2, state.number2 = frame.now, frame.word, frame.number
    state.faulty2 = (frame.marks & FAULTY) != 0


@helper
def _promote(state: Record) -> None:
    state.time1, state.word1, state.number1, state.faulty1 = state.time2, state.word2, state.number2, state.faulty2


@helper
def _restart(state: Record, stream: Record, frame: Record) -> None:
    """Loggers open with a burst of buffered frames, so a stream starts with some backlog to its credit."""
    _hold(state, frame)
    _promote(state)
    state.time0, state.word0, state.last, state.last_word = frame.now, frame.word, frame.now, frame.word
    state.grid = frame.now - 3 * stream.period - max(stream.period, _STALL)
    state.time1 = state.time0 = frame.now - _STALL
    state.foe_until = state.crowded_until = state.event_until = state.asked_until = LONG_AGO


@helper
def _accept(state: Record, stream: Record, frame: Record) -> None:
    period, now = stream.period, frame.now
    late = now - state.grid - 3 * period
    if late > period // 2:
        gap, gap_before = now - state.time2, state.time2 - state.time1
        if 4 * abs(gap - period) < period and 4 * abs(gap_before - period) < period:
            state.grid += late - state.lag  # steady again, so the missing frames were lost, not held up
        elif not frame.marks & (RESUMED | UNSETTLED):
            if now < state.foe_until or period >= _STALL:
                state.grid += (late + stream.margin) // period * period
            elif gap > max(8 * period, _STALL):
                state.grid += gap - max(8 * period, _STALL)
    # The envelope drops to any earlier frame at once, and rises slowly, which follows a slow clock.
    late = state.time1 - state.grid - period
    if late > -period // 2:
        state.grid += min(late, late // 8, period // 32)
        if late < period // 2:
            state.lag += (max(late, 0) - state.lag) // 8
    state.grid += period
    state.time0, state.word0 = state.time1, state.word1
    _promote(state)
    _hold(state, frame)


@helper
def _second_thoughts(state: Record, stream: Record, frame: Record) -> bool:
    """Whether the sender taken for genuine has proved worse than its foe, as when it fills a cycle twice."""
    if frame.word == state.word2:
        state.doubt += 8.0 if frame.word != state.foe else 0.0
    else:
        held = _off_beat(state, stream, state.time2, 2) + _unfamiliar(stream, state.word2) + _FAULT * state.faulty2
        rival = _off_beat(state, stream, frame.now, 2) + _unfamiliar(stream, frame.word)
        state.doubt = max(0.0, state.doubt + held - rival - _FAULT * ((frame.marks & FAULTY) != 0) - 1)
    return bool(state.doubt > _MISTAKEN)


@helper
def _contest(
    state: Record, stream: Record, costs: Array, gap: int, at: int, frame: Record, out: Table, count: int
) -> int:
    now, word = frame.now, frame.word
    state.crowded_until = now + 3 * stream.period
    if now >= state.foe_until:
        state.doubt, state.streak = 0.0, 0
    loser = _choose(state, stream, costs, frame) if stream.cyclic else _NEWEST
    if stream.cyclic and loser == _NEWEST and now < state.foe_until and _second_thoughts(state, stream, frame):
        genuine, state.foe = state.foe if word == state.word2 else word, state.word2
        state.word0 = state.word1 = genuine
        state.doubt, state.streak = 0.0, 0
        loser = _HELD if word == genuine else _NEWEST
        state.word2 = state.word2 if loser == _HELD else genuine
    if state.suspect:  # a run of surplus frames: none of them has the sender's word against it yet
        answer = word if loser != _NEWEST or not stream.cyclic else state.suspect_word
        count = _judge(state, stream, costs, answer, False, at, frame, out, count)
    if loser == _NEWEST:
        _suspect(state, frame.number, now, word, state.word2 if stream.cyclic else state.last_word, gap)
        frame.score = 0.6 if now < state.foe_until else 0.3
        state.streak = state.streak + 1 if 2 * (now - state.time2) < stream.period else 0
        return count
    state.streak = 0
    if loser == _HELD:
        _suspect(state, state.number2, state.time2, state.word2, state.word1, gap)
        successor, on_beat = word, _on_beat(state, stream, now, 2)
    else:
        _suspect(state, state.number1, state.time1, state.word1, state.word0, gap)
        successor, on_beat = state.word2, _on_beat(state, stream, state.time2, 1)
        _promote(state)
    _hold(state, frame)
    return _judge(state, stream, costs, successor, on_beat, at, frame, out, count)


@helper
def _stands_in(state: Record, costs: Array, frame: Record) -> bool:
    """In mid-attack, a forged frame can be on time because the genuine one was lost or is late."""
    if frame.now >= min(state.foe_until, state.crowded_until):
        return False
    return _as_forgery(state, costs, frame.now, frame.word, 0, 0) + _WILD < _step(costs, state.word2, frame.word)


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table, step_costs: Array) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or streams[frame.slot].period == 0:
            continue
        stream, state, costs = streams[frame.slot], states[frame.slot], step_costs[frame.slot]
        now, period = frame.now, stream.period
        if frame.marks & FIRST:
            _restart(state, stream, frame)
            continue
        if frame.marks & NO_DATA:
            state.asked_until = now + min(period, _STALL)
            continue
        gap = now - state.last
        if stream.cyclic:
            early = now < state.grid + 3 * period - stream.margin
            if not early and 2 * gap < period and not frame.marks & (RESUMED | UNSETTLED):
                early = _step(costs, state.word2, frame.word) > _WILD  # a backlog would be continuous
        else:
            early = 2 * gap < period and not frame.marks & UNSETTLED
        if early and now < state.asked_until:  # the answer to a remote frame
            state.asked_until = LONG_AGO
            frame.marks |= CROWDED
            continue
        if frame.word != state.last_word and (early or not _on_beat(state, stream, now, 3)):
            state.event_until = now + period
            state.event_repeats = (
                _MAX_STRICT_REPEATS if stream.cyclic and period <= STRICT_PERIOD else _MAX_EVENT_REPEATS
            )
        if early:
            count = _contest(state, stream, costs, gap, at, frame, out, count)
        elif _stands_in(state, costs, frame):
            count = note(out, count, at, frame, _CONTRADICTED, 0.0, 0)
            if 2 * gap < period:
                state.crowded_until = state.foe_until = now + 3 * period
        else:
            if state.suspect:
                on_beat = _on_beat(state, stream, now, 3)
                count = _judge(state, stream, costs, frame.word, on_beat, at, frame, out, count)
            _accept(state, stream, frame)
        state.last, state.last_word = now, frame.word
        if now < state.crowded_until:
            frame.marks |= CROWDED
    return count


@kernel
def _finish(last_frames: Table, streams: Table, out: Table, states: Table, step_costs: Array) -> int:
    count = 0
    for slot in range(len(streams)):
        stream, state, costs = streams[slot], states[slot], step_costs[slot]
        if state.suspect:
            wild = _step(costs, state.suspect_after, state.suspect_word) > _WILD
            count = note(out, count, stream.bus, last_frames[stream.bus], _CONTRADICTED if wild else _HURRIED, 0.0, 0)
            finding = out[count - 1]
            finding.frame, finding.time = state.suspect - 1, state.suspect_time
            finding.subject, finding.key = slot, stream.key
    return count


def _start(baseline: Baseline) -> tuple[Any, ...]:
    return per_stream(baseline, _STATE), baseline.step_costs


def _rate(facts: Facts) -> str:
    learned: Any = facts.learned
    usual, surplus, span = SECOND / learned["period"], facts.blamed, facts.blamed.last - facts.blamed.first
    if not learned["cyclic"]:
        shortest = spoken(learned["period"])
        return (
            f"{facts.name} sent {counted(surplus.count, 'frame')} in {spoken(span)}; learned gaps of {shortest} or more"
        )
    if surplus.count >= 10 and per_second(surplus) >= usual / 4:
        rate = usual + per_second(surplus)
        return f"{facts.name} arrived {rate:.0f} times a second for {spoken(span)}; learned {usual:.3g}"
    within = f" in {spoken(span)}" if span else ""
    return f"{facts.name} had {counted(surplus.count, 'frame')}{within} beyond its {spoken(learned['period'])} cycle"


CHECK = Check(
    "surplus",
    "more frames than the sender's cycle allows",
    (
        Reason(
            "contradicted-surplus",
            "fabrication",
            Family.INJECTION,
            lambda facts: f"{_rate(facts)}, and the regular sender contradicted the extra frames",
            joins=True,
        ),
        Reason("repeated-surplus", "fabrication", Family.INJECTION, _rate, joins=True),
        Reason("hurried", "fabrication", Family.INJECTION, _rate, novelty="sent between cycles, as on an event"),
    ),
    _inspect,
    _start,
    _finish,
)
