"""What a receiver knows of all the senders around it."""

import numpy as np

from axlewatch.core.compiled import Array, Record, Table, helper, scattered
from axlewatch.v2x.checks import REPLAY
from axlewatch.v2x.checks.check import RECENT, norm
from axlewatch.v2x.checks.radio import envelope_over

VOTERS = 32  # the latest senders, each with one vote however much it sends
RECEIVER = np.dtype(
    [
        *((name, "f8") for name in ("since", "envelope", "pace", "delay", "speed")),
        ("heard", "i8"),
        ("senders", "i8"),
        ("polled", "i8"),
    ]
)
NEIGHBOUR = np.dtype([*((name, "f8") for name in ("time", "x", "y", "vx", "vy", "born")), ("slot", "i8")])
TRAIL = np.dtype([("cell", "i8"), ("sender", "i8")])
TRAIL_CELLS, OWN = 1 << 15, -1
_CELL, _FRESH, _TOGETHER, _SAME_PLACE = 12.0, 1.15, 2.5, 3.0
_HEADWAY, _IN_STEP, _ONE_RADIO, _QUORUM = 0.5, 1.0, 2.0, 3


@helper
def look_around(message: Record, slot: int, tracks: Table, receiver: Record, recent: Table, step: Record) -> None:
    """Find the nearest older vehicle and the crowd in step. A newcomer that carries on a track is its new pseudonym."""
    track, mark = tracks[slot], receiver.heard
    step.nearest, step.crowd, reach = np.inf, 0.0, 4 + _HEADWAY * step.speed
    for back in range(1, min(receiver.heard, RECENT) + 1):
        other = recent[(receiver.heard - back) % RECENT]
        age = message.time - other.time
        if age > _FRESH:
            break
        dx, dy = other.x + other.vx * age - message.x, other.y + other.vy * age - message.y
        if not abs(dx) + abs(dy) < 2 * reach or other.slot == slot or tracks[other.slot].mark == mark:
            continue
        tracks[other.slot].mark, apart = mark, norm(dx, dy)
        in_step = norm(other.vx - message.vx, other.vy - message.vy) < _IN_STEP + 2 * age
        # Ghosts share one radio, and the vehicle that they surround has its own.
        heard = tracks[other.slot]
        one_radio = not (track.heard and heard.heard) or abs(track.strength - heard.strength) < _ONE_RADIO
        original = heard.last[REPLAY] < 1
        step.crowd += apart < reach and in_step and one_radio and original and abs(other.born - track.born) < _TOGETHER
        if other.born <= track.born:
            step.nearest = min(step.nearest, apart)
        if track.count == 0 and in_step and apart < _SAME_PLACE and age > 0.8 * tracks[other.slot].pace:
            track.inherited, track.loud = 1.0, tracks[other.slot].loud
    own = recent[receiver.heard % RECENT]
    own.time, own.x, own.y, own.vx, own.vy = message.time, message.x, message.y, message.vx, message.vy
    own.born, own.slot = track.born, slot
    receiver.heard += 1
    receiver.speed += 0.02 * (min(step.speed, 60.0) - receiver.speed) if step.speed >= 0 else 0.0


@helper
def poll(receiver: Record, voters: Array, tracks: Table, votes: Array) -> None:
    """What is usual here, by ranks, which a minority cannot move far."""
    for topic in range(3):
        count = 0
        for place in range(min(receiver.senders, VOTERS)):
            track = tracks[voters[place]]
            vote = track.strength if topic == 0 else track.pace if topic == 1 else track.delay
            if vote != vote or (topic == 0 and (track.heard == 0 or track.distrust >= 1)):
                continue
            at, count = count, count + 1
            while at and votes[at - 1] > vote:
                votes[at], at = votes[at - 1], at - 1
            votes[at] = vote
        if count >= _QUORUM:
            if topic == 0:
                receiver.envelope = envelope_over(votes[2 * (count - 1) // 3], count)
            elif topic == 1:
                receiver.pace = votes[(count - 1) // 2]
            else:
                receiver.delay = votes[count // 2]


@helper
def tread(x: float, y: float, who: int, scope: int, trails: Table) -> int:
    """Who had been at this spot before: 0 for nobody else, 1 for another sender, 2 for a receiver itself."""
    if not abs(x) + abs(y) < 1e9:
        return 0
    cell = (int(x // _CELL) * 1_000_003 + int(y // _CELL)) * 4099 + scope + 1
    trail = trails[scattered(cell) % TRAIL_CELLS]
    before = 0 if trail.cell != cell or trail.sender == who else 2 if trail.sender == OWN else 1
    if trail.cell != cell or who == OWN:
        trail.cell, trail.sender = cell, who
    return before
