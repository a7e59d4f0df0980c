"""More frames of a learned ID than its sender's cycle allows.

`cycle` says that there is a surplus and `culprit` says which frame it is. This file asks whether it is hostile.
A sender that reports an event carries on from the new payload, and one that changes its rate keeps an even pace.
When the sender carries on from the old payload, on its old beat, the surplus frame came from someone else.
"""

from typing import Any

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_second, per_stream
from axlewatch.can.culprit import (
    CULPRIT_FIELDS,
    HELD,
    NEWEST,
    WILD,
    change_sides,
    choose_culprit,
    has_followed_the_foe,
    is_clearly_forged,
    is_clearly_genuine,
    step_cost,
)
from axlewatch.can.cycle import (
    CYCLE_FIELDS,
    STALL,
    advance,
    begin,
    distance_from_beat,
    hold,
    is_early,
    is_on_beat,
    is_within_jitter,
    promote,
)
from axlewatch.can.traffic import CROWDED, FIRST, NO_DATA, RESUMED, UNSETTLED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import HINT, NO_FRAME, Facts, Family, Reason, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND, counted, spoken

_STRICT_PERIOD = 60 * MILLISECOND  # faster cycles carry control data and seldom add frames for events
_FRANTIC_GAP = 4 * MILLISECOND
_A_FRAME_APART = 1.5  # cycles
_MAX_EVENT_REPEATS, _MAX_STRICT_REPEATS = 250, 4
_EVEN, _MAX_EVEN = 3, 12  # gaps in a row that are alike
_ECHOES_OF_A_FORGER, _TWINS_OF_A_TIMER = 2, 3
_CONTRADICTION, _CERTAIN_CONTRADICTION = 6.0, 16.0  # nats

_PROVISIONAL = 0.3  # the score of a surplus frame that the sender has yet to answer

_CONTRADICTED, _REPEATED, _HURRIED = range(3)

_STATE = integers(
    f"{CYCLE_FIELDS} {CULPRIT_FIELDS} last last_word last_gap even in_step echoes "
    "suspect suspect_time suspect_word suspect_after suspect_gap "  # a surplus frame that awaits the sender's next
    "judged_time twins crowded_until event_until event_repeats asked_until"
)


@helper
def _is_strict(stream: Record) -> bool:
    return bool(stream.cyclic and stream.period <= _STRICT_PERIOD)


@helper
def _suspect(state: Record, number: int, time: int, word: int, after: int, gap: int) -> None:
    state.suspect, state.suspect_time, state.suspect_word = number + 1, time, word
    state.suspect_after, state.suspect_gap = after, gap


@helper
def _weigh_contradiction(state: Record, stream: Record, contradiction: float, on_beat: bool) -> float:
    strict = _is_strict(stream)
    if state.even >= _EVEN and state.in_step and contradiction < WILD:
        return 0.15  # one sender at a faster rate does this now and then through noise alone
    if on_beat:
        return min(max(contradiction / _CERTAIN_CONTRADICTION, 0.4), 1.0 if strict else 0.55)
    if strict or contradiction >= WILD:
        return 0.4 if strict and contradiction >= WILD else 0.25
    return 0.0 if stream.cyclic else 0.1  # a blinker toggles between cycles


@helper
def _weigh_repeat(state: Record, stream: Record) -> float:
    if state.suspect_time < state.event_until and state.event_repeats > 0:
        state.event_repeats -= 1
        state.event_until = state.suspect_time + stream.period
        return 0.0
    # At an even pace that does not divide the cycle, nobody is keeping the old beat: the sender has changed rate.
    cycles = stream.period / max(state.last_gap, 1)
    if state.even >= _EVEN and cycles < 2.8 and abs(cycles - 2) > 0.25:
        return 0.0
    return 0.25 if _is_strict(stream) else 0.06


@helper
def _stood_in_for_one(state: Record, stream: Record, now: int) -> bool:
    """Without the suspect, a frame would be missing. On a busy bus, one that need not queue for once seems early."""
    return bool(
        stream.cyclic and state.time2 < state.suspect_time and now - state.time2 > _A_FRAME_APART * stream.period
    )


@helper
def _judge(
    state: Record, stream: Record, costs: Array, answer: int, on_beat: bool, at: int, frame: Record, out: Table, n: int
) -> int:
    """Report the suspect, given the sender's next payload."""
    word, before = state.suspect_word, state.suspect_after
    contradiction = step_cost(costs, word, answer) - step_cost(costs, before, answer)
    if contradiction < _CONTRADICTION and _stood_in_for_one(state, stream, frame.now):
        state.suspect = 0
        return n
    if word != answer and contradiction >= _CONTRADICTION:
        reason, weight = _CONTRADICTED, _weigh_contradiction(state, stream, contradiction, on_beat)
        if weight >= 0.4 or frame.now < state.foe_until:
            state.foe, state.foe_until = word, frame.now + 4 * stream.period
    elif word == before:
        reason, weight = _REPEATED, _weigh_repeat(state, stream)
    else:
        reason, weight = _HURRIED, 0.02 if _is_strict(stream) and state.even < _EVEN else 0.0
        if on_beat and state.even >= _EVEN:  # the sender agrees with the extra frames, which clears them
            n = note(out, n, at, frame, _CONTRADICTED, -0.5, 0)
            out[n - 1].frame = NO_FRAME
    if weight == 0:
        reason, weight = _HURRIED, HINT if _is_strict(stream) and state.even < _EVEN else 0.0
    if state.suspect_gap < _FRANTIC_GAP and not _is_strict(stream) and not frame.marks & UNSETTLED:
        weight = max(weight, 0.1)
    # Events come when they please. An extra frame at the same point of every cycle is a second timer.
    spacing, state.judged_time = state.suspect_time - state.judged_time, state.suspect_time
    twin = on_beat and state.even < _EVEN and is_within_jitter(abs(spacing - stream.period), stream)
    state.twins = state.twins + 1 if twin and (contradiction >= 1 or word == before) else 0
    if state.twins >= _TWINS_OF_A_TIMER:
        reason, weight = _REPEATED if reason == _HURRIED else reason, max(weight, 0.25 if _is_strict(stream) else 0.55)
    n = note(out, n, at, frame, reason, weight, 0)
    out[n - 1].frame, out[n - 1].time = state.suspect - 1, state.suspect_time
    out[n - 1].reach += 2 * stream.period
    state.suspect = 0
    return n


@helper
def _contest(
    state: Record, stream: Record, costs: Array, gap: int, at: int, frame: Record, out: Table, count: int
) -> int:
    now, word = frame.now, frame.word
    state.crowded_until = now + 3 * stream.period
    if now >= state.foe_until:
        state.doubt = state.streak = 0
    culprit = choose_culprit(state, stream, costs, frame) if stream.cyclic else NEWEST
    if culprit == NEWEST and stream.cyclic and word != state.word2:
        # Whoever sends the same payload several times in one cycle is not the regular sender.
        echoed = _is_strict(stream) and state.echoes >= _ECHOES_OF_A_FORGER
        if (echoed and step_cost(costs, state.word2, word) > WILD) or (
            now < state.foe_until and has_followed_the_foe(state, stream, frame)
        ):
            change_sides(state, word)
            culprit = HELD
    state.echoes = state.echoes + 1 if word == state.word2 else 0
    if state.suspect:  # in a run of surplus frames, the sender has not answered yet
        answer = word if culprit != NEWEST or not stream.cyclic else state.suspect_word
        count = _judge(state, stream, costs, answer, False, at, frame, out, count)
    if culprit == NEWEST:
        _suspect(state, frame.number, now, word, state.word2 if stream.cyclic else state.last_word, gap)
        frame.score = 0.6 if now < state.foe_until else _PROVISIONAL
        state.streak = state.streak + 1 if 2 * (now - state.time2) < stream.period else 0
        return count
    state.streak = 0
    if culprit == HELD:
        _suspect(state, state.number2, state.time2, state.word2, state.word1, gap)
        answer, on_beat = word, is_on_beat(state, stream, now, 2)
    else:
        _suspect(state, state.number1, state.time1, state.word1, state.word0, gap)
        answer, on_beat = state.word2, is_on_beat(state, stream, state.time2, 1)
        promote(state)
    hold(state, frame)
    return _judge(state, stream, costs, answer, on_beat, at, frame, out, count)


@helper
def _is_surplus(state: Record, stream: Record, costs: Array, frame: Record, gap: int) -> bool:
    close = 2 * gap < stream.period and not frame.marks & (RESUMED | UNSETTLED)
    if not stream.cyclic:
        return bool(close)
    if is_early(state, stream, frame.now):
        return not (frame.now < state.foe_until and is_clearly_genuine(state, costs, frame.word))
    # Late frames may bunch up, but a backlog is continuous.
    return bool(close and step_cost(costs, state.word2, frame.word) > WILD)


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table, step_costs: Array) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or streams[frame.slot].margin >= streams[frame.slot].period:
            continue
        stream, state, costs = streams[frame.slot], states[frame.slot], step_costs[frame.slot]
        now, period = frame.now, stream.period
        if frame.marks & NO_DATA:
            state.asked_until = now + min(period, STALL)
            continue
        if frame.marks & FIRST or state.last == LONG_AGO:
            begin(state, stream, frame)
            state.last, state.last_word = now, frame.word
            continue
        gap = now - state.last
        surplus = _is_surplus(state, stream, costs, frame, gap)
        if surplus and now < state.asked_until:  # the answer to a remote frame
            state.asked_until = LONG_AGO
            frame.marks |= CROWDED
            continue
        state.in_step = 6 * abs(gap - state.last_gap) < gap and 8 * gap < 7 * period
        state.even, state.last_gap = min(state.even + 1, _MAX_EVEN) if state.in_step else max(state.even - 4, 0), gap
        if frame.word != state.last_word and (surplus or not is_on_beat(state, stream, now, 3)):
            state.event_until = now + period
            state.event_repeats = _MAX_STRICT_REPEATS if _is_strict(stream) else _MAX_EVENT_REPEATS
        if now < min(state.foe_until, state.crowded_until) and is_clearly_forged(state, costs, frame.word):
            # Even on time: the genuine frame may be late or lost.
            answered = state.last == state.time2 and is_on_beat(state, stream, state.time2, 2)
            weight = 0.3 if answered else 0.1 if _is_strict(stream) else 0.02
            count = note(out, count, at, frame, _CONTRADICTED, weight, 0)
            out[count - 1].reach += 2 * period
            state.foe = frame.word
        elif surplus:
            count = _contest(state, stream, costs, gap, at, frame, out, count)
        else:
            if state.suspect:
                on_beat = is_on_beat(state, stream, now, 3)
                count = _judge(state, stream, costs, frame.word, on_beat, at, frame, out, count)
            if stream.cyclic:  # too little to act on, but it ranks the frame for those who set their own threshold
                surprise = distance_from_beat(state, stream, now, 3) / max(stream.jitter, 1)
                surprise += step_cost(costs, state.word2, frame.word) if frame.word != state.word2 else 0.0
                frame.score = _PROVISIONAL * surprise / (surprise + WILD)
            if now >= state.crowded_until:
                state.moved |= state.word0 ^ stream.resting[0]
            advance(state, stream, frame, now < state.foe_until)
            state.echoes = state.echoes if frame.word == state.word1 and 2 * gap < period else 0
        if now < state.foe_until and 5 * gap < 3 * period and state.foe in (frame.word, state.last_word):
            state.crowded_until = state.foe_until = now + 4 * period if frame.word != state.last_word else now + period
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
            wild = step_cost(costs, state.suspect_after, state.suspect_word) > WILD
            reason, weight = (_CONTRADICTED, 0.02) if wild else (_HURRIED, 0.0)
            count = note(out, count, stream.bus, last_frames[stream.bus], reason, weight, 0)
            finding = out[count - 1]
            finding.frame, finding.time = state.suspect - 1, state.suspect_time
            finding.subject, finding.key = slot, stream.key
    return count


def _start(baseline: Baseline) -> tuple[Any, ...]:
    states = per_stream(baseline, _STATE)
    states["last"] = LONG_AGO
    return states, baseline.step_costs


def _rate(facts: Facts) -> str:
    learned: Any = facts.learned
    usual, surplus, span = SECOND / learned["period"], facts.blamed, facts.blamed.last - facts.blamed.first
    frames, period = counted(surplus.count, "frame"), spoken(learned["period"])
    if not learned["cyclic"]:
        return f"{facts.name} sent {frames} in {spoken(span)}; learned gaps of {period} or more"
    if surplus.count >= 10 and per_second(surplus) >= usual / 4:
        rate = usual + per_second(surplus)
        return f"{facts.name} arrived {rate:.0f} times a second for {spoken(span)}; learned {usual:.3g}"
    return f"{facts.name} had {frames}{f' in {spoken(span)}' if span else ''} beyond its {period} cycle"


def _contradicted(facts: Facts) -> str:
    return f"{_rate(facts)}, and the regular sender contradicted the extra frames"


CHECK = Check(
    "surplus",
    "more frames than the sender's cycle allows",
    (
        Reason("contradicted-surplus", "fabrication", Family.INJECTION, _contradicted, joins=True),
        Reason("repeated-surplus", "fabrication", Family.INJECTION, _rate, joins=True, replays=True),
        Reason("hurried", "fabrication", Family.INJECTION, _rate, joins=True, novelty="sent between its cycles"),
    ),
    _inspect,
    _start,
    _finish,
)
