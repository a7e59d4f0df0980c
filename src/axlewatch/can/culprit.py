"""Timing shows that a stream has one frame too many. Decide which, from how likely the rest is without it.

All costs are surprises in nats. While an attack lasts, `foe` is the latest forged payload.
"""

from axlewatch.can.cycle import off_beat
from axlewatch.can.traffic import FAULTY
from axlewatch.core.compiled import Array, Record, helper

NEWEST, HELD, OLDER = range(3)
WILD = 30.0  # no sender's payload changes like this from one frame to the next
_UNRELATED, _FAULT, _NEW_BYTE, _EDIT, _CLEARLY = 45.0, 25.0, 4.0, 2.5, 20.0
_MAX_STREAK = 8

CULPRIT_FIELDS = "foe foe_until streak doubt moved"  # moved: bits that the sender has moved in this scan


@helper
def step_cost(costs: Array, before: int, after: int) -> float:
    total = 0
    for byte in range(8):
        total += costs[byte, (after >> 8 * byte) - (before >> 8 * byte) & 0xFF]
    return total / 4


@helper
def _bytes_touched(bits: int) -> int:
    count = 0
    for byte in range(8):
        count += bits >> 8 * byte & 0xFF != 0
    return count


@helper
def _as_foe(state: Record, costs: Array, word: int) -> float:
    return 0.0 if word == state.foe else min(step_cost(costs, state.foe, word), _UNRELATED)


@helper
def _as_forgery(state: Record, stream: Record, costs: Array, now: int, word: int, before: int, faulty: int) -> float:
    """Attackers send more of the same, or edit a copy of the frame before."""
    if now < state.foe_until:
        return _as_foe(state, costs, word) - _FAULT * faulty
    edits = (word ^ before) & (stream.content[0] if stream.length <= 8 and stream.content[0] else -1)
    return _EDIT * _bytes_touched(edits) - _FAULT * faulty


@helper
def is_clearly_forged(state: Record, costs: Array, word: int) -> bool:
    as_foe = _as_foe(state, costs, word)
    if as_foe >= _UNRELATED and step_cost(costs, state.word1, state.word2) > WILD:
        return False  # one of the two frames held is forged itself, so being unlike them means nothing
    return as_foe + _CLEARLY < min(step_cost(costs, state.word2, word), step_cost(costs, state.word1, word))


@helper
def is_clearly_genuine(state: Record, costs: Array, word: int) -> bool:
    """And so are the two frames before it, so that none of the three can be surplus."""
    steps = max(step_cost(costs, state.word2, word), step_cost(costs, state.word1, state.word2))
    return steps + _CLEARLY < _as_foe(state, costs, word)


@helper
def choose_culprit(state: Record, stream: Record, costs: Array, frame: Record) -> int:
    now, word, faulty = frame.now, frame.word, (frame.marks & FAULTY) != 0
    keep_older = off_beat(state, stream, state.time1, 1) + step_cost(costs, state.word0, state.word1)
    keep_newest = off_beat(state, stream, now, 2) + min(state.streak, _MAX_STREAK)  # an echo always comes second
    newest = keep_older + off_beat(state, stream, state.time2, 2) + step_cost(costs, state.word1, state.word2)
    newest += _as_forgery(state, stream, costs, now, word, state.word2, faulty)
    held = keep_older + keep_newest + step_cost(costs, state.word1, word)
    held += _as_forgery(state, stream, costs, now, state.word2, state.word1, state.faulty2)
    older = off_beat(state, stream, state.time2, 1) + step_cost(costs, state.word0, state.word2) + keep_newest
    older += step_cost(costs, state.word2, word)
    older += _as_forgery(state, stream, costs, now, state.word1, state.word0, state.faulty1)
    if newest <= held and newest <= older:
        return NEWEST
    return HELD if held <= older else OLDER


@helper
def _oddity(state: Record, stream: Record, time: int, word: int, faulty: int) -> float:
    """The surprise of a frame on its own, which does not depend on having followed the right sender so far."""
    new = (word ^ stream.resting[0]) & ~(stream.moved[0] | state.moved) if stream.length <= 8 else 0
    return off_beat(state, stream, time, 2) + _FAULT * faulty + _NEW_BYTE * _bytes_touched(new)


@helper
def has_followed_the_foe(state: Record, stream: Record, frame: Record) -> bool:
    """Continuity keeps to whichever sender it began with. Notice when that one keeps looking worse than its rival."""
    held = _oddity(state, stream, state.time2, state.word2, state.faulty2)
    rival = _oddity(state, stream, frame.now, frame.word, (frame.marks & FAULTY) != 0)
    state.doubt = max(0, state.doubt + round(held - rival) - 1)
    return bool(state.doubt > 2 * WILD)


@helper
def change_sides(state: Record, genuine: int) -> None:
    state.foe, state.word0, state.word1 = state.word2, genuine, genuine
    state.doubt = state.streak = 0
