"""Each message with the ones before it from the same sender, as a network reads them."""

import numpy as np

from axlewatch.core.compiled import Array, Table, helper, kernel
from axlewatch.v2x.checks.check import norm
from axlewatch.v2x.features import FEATURES, PRESENT
from axlewatch.v2x.tracker import Judged

STEPS, NEIGHBOURS = 10, 3
_HEARD, _FRESH, _NEAR = 64, 1.15, 100.0  # messages; seconds; metres
_BEACON = np.dtype([*((name, "f8") for name in ("time", "x", "y")), ("slot", "i8"), ("sender", "i8")])
NEIGHBOUR = np.dtype([("slot", "i8"), ("sender", "i8"), ("metres", "f8")])


@helper
def _look_around(message: Table, slot: int, heard: Table, nearest: Table) -> None:
    """The nearest other senders of the last second, into `nearest`, whose metres start at infinity."""
    for back in range(_HEARD):
        other = heard[back]
        metres, place = norm(other.x - message.x, other.y - message.y), NEIGHBOURS - 1
        if other.slot == slot or not (abs(message.time - other.time) < _FRESH and metres < _NEAR):
            continue
        for earlier in range(NEIGHBOURS):  # a sender has only one place
            place = earlier if nearest[earlier].metres < np.inf and nearest[earlier].slot == other.slot else place
        if metres < nearest[place].metres:
            while place and nearest[place - 1].metres > metres:
                nearest[place], place = nearest[place - 1], place - 1
            nearest[place].slot, nearest[place].sender, nearest[place].metres = other.slot, other.sender, metres


@kernel
def _gather(
    messages: Table,
    features: Array,
    slots: Array,
    is_first: Array,
    wanted: Array,
    past: Array,
    counts: Array,
    heard: Table,
    turns: Array,
    nearest: Table,
    out: Array,
) -> None:
    written = 0
    for at in range(len(features)):
        slot, message = slots[at], messages[at]
        count = counts[slot] = 1 if is_first[at] else counts[slot] + 1
        for column in range(features.shape[1]):
            past[slot, count % STEPS, column] = features[at, column]
        for back in range(min(count, STEPS) * wanted[at]):
            for column in range(features.shape[1]):
                out[written, STEPS - 1 - back, column] = past[slot, (count - back) % STEPS, column]
        if len(heard):
            scope = message.receiver % len(heard)
            if wanted[at]:
                _look_around(message, slot, heard[scope], nearest[written])
            for place in range(NEIGHBOURS * wanted[at]):
                other = nearest[written, place]
                for column in range(features.shape[1] * (other.metres < np.inf)):
                    out[written, STEPS + place, column] = past[other.slot, counts[other.slot] % STEPS, column]
                out[written, STEPS + place, PRESENT] = max(0.0, 1 - other.metres / _NEAR)
            own, turns[scope] = heard[scope, turns[scope] % _HEARD], turns[scope] + 1
            own.time, own.x, own.y, own.slot, own.sender = message.time, message.x, message.y, slot, message.sender
        written += wanted[at]


class Sequences:
    def __init__(self, slots: int, scopes: int = 0) -> None:
        """With `scopes`, receivers that judge apart, the nearest senders' last messages follow each sequence."""
        self._past = np.zeros((slots, STEPS, len(FEATURES)), np.float32)
        self._counts = np.zeros(slots, np.int64)
        self._heard, self._turns = np.zeros((scopes, _HEARD), _BEACON), np.zeros(scopes, np.int64)
        self._heard["time"] = np.nan
        self.nearest: Table = np.zeros((0, NEIGHBOURS), NEIGHBOUR)  # of the latest sequences

    def of(self, messages: Table, judged: Judged, wanted: Array | None = None) -> Array:
        """[message, step, feature], the newest step last, and zeros before a sender's first."""
        wanted = np.ones(len(judged.slots), np.bool_) if wanted is None else wanted
        count, neighbours = np.count_nonzero(wanted), NEIGHBOURS * bool(len(self._heard))
        out = np.zeros((count, STEPS + neighbours, len(FEATURES)), np.float32)
        self.nearest = np.zeros((count, neighbours), NEIGHBOUR)
        self.nearest["metres"] = np.inf
        state = self._past, self._counts, self._heard, self._turns, self.nearest
        _gather(np.ascontiguousarray(messages), judged.features, judged.slots, judged.is_first, wanted, *state, out)
        return out
