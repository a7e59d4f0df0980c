"""Remember a stream's latest frames, for checks that can only tell afterwards that they were forged."""

from axlewatch.can.checks.check import RECENT, integers
from axlewatch.core.compiled import Record, Table, helper
from axlewatch.core.evidence import note

RECENT_FIELDS = [*integers("count blamed"), ("numbers", "i8", RECENT), ("times", "i8", RECENT)]


@helper
def remember(state: Record, frame: Record) -> None:
    state.numbers[state.count % RECENT], state.times[state.count % RECENT] = frame.number, frame.now
    state.count += 1


@helper
def note_recent(state: Record, back: int, reason: int, proven: bool, at: int, frame: Record, out: Table, n: int) -> int:
    """Report the last `back` frames, each only once. Returns the new count of findings."""
    for past in range(max(state.blamed, state.count - min(back, RECENT)), state.count):
        n = note(out, n, at, frame, reason, 1.0 if proven and past == state.count - 1 else 0.0, 0)
        out[n - 1].frame, out[n - 1].time = state.numbers[past % RECENT], state.times[past % RECENT]
    state.blamed = state.count
    return n
