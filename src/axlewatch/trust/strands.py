"""Tell a sender that lies from one whose name is being used by another.

An identity's beacons are sorted into strands, each a track that one vehicle could have driven. A liar's false beacons
take the place of its true ones. An impostor's come on top of the owner's, or make a second track beside it.
"""

import numpy as np

from axlewatch.core.compiled import Record, Table, helper
from axlewatch.v2x.checks.check import norm
from axlewatch.v2x.messages import CAM

STRANDS, NO_STRAND = 16, -1
STRAND = np.dtype(
    [
        *((name, "f8") for name in ("time", "sent", "x", "y")),
        *((name, "f4") for name in ("vx", "vy", "gap")),
        *((name, "i4") for name in ("count", "clashes")),
    ]
)
FIELDS = "strand pace usual_pace irregular_at clashes surplus has_driven away_at"
_LONGEST_LINK, _SLOWEST_PACE, _UNKNOWN_SPEED = 5.0, 1.0, 50.0
_ESTABLISHED, _CLASHES, _SURPLUS = 3, 2, 3.0
# Seconds for an owner to make itself heard: at least, once its track was left, and after a beacon out of turn.
_PATIENCE = 3.0, 6.0, 10.0


@helper
def fits(earlier: Record, message: Record, sigma: float) -> bool:
    elapsed, change = message.sent - earlier.sent, norm(message.vx - earlier.vx, message.vy - earlier.vy)
    dx, dy, span = message.x - earlier.x, message.y - earlier.y, abs(elapsed)
    if np.isnan(change):
        return bool(norm(dx, dy) < 4 * sigma + _UNKNOWN_SPEED * span)
    miss = norm(dx - elapsed * (message.vx + earlier.vx) / 2, dy - elapsed * (message.vy + earlier.vy) / 2)
    return bool(miss < 4 * sigma + span * (1 + change / 3 + 0.7 * span) and change < 4 + 15 * span)


@helper
def is_echo(message: Record, identity: Record, strands: Table, sigma: float) -> bool:
    """Heard twice, or overtaken by the next one."""
    strand = strands[int(identity.strand)]
    return bool(identity.strand >= 0 and 0 <= strand.sent - message.sent < 2 and fits(strand, message, sigma))


@helper
def count_surplus(identity: Record, gap: float) -> None:
    """More beacons than one sender would send."""
    identity.surplus = min(max(identity.surplus + (1.0 if gap < 0.6 * identity.usual_pace else -0.2), 0.0), 30.0)


@helper
def _continued(message: Record, latest: int, strands: Table, sigma: float) -> int:
    found = NO_STRAND
    for offset in range(STRANDS):
        place = (max(latest, 0) + offset) % STRANDS
        strand = strands[place]
        longest = min(_LONGEST_LINK, message.time - strand.time + 1)  # a stamp cannot run ahead of the arrivals
        if strand.count and 0 < message.sent - strand.sent <= longest and fits(strand, message, sigma):
            found = place if found < 0 or strand.count > strands[found].count else found
            if place == latest and strand.count >= _ESTABLISHED:
                break
    return found


@helper
def _weakest(strands: Table, now: float) -> int:
    weakest, least = 0, np.inf
    for place in range(STRANDS):
        idle = now - strands[place].time
        claim = (min(strands[place].count, _ESTABLISHED) - idle / _LONGEST_LINK / 2) * (idle <= _LONGEST_LINK)
        if claim < least:
            weakest, least = place, claim
    return weakest


@helper
def _is_off_schedule(gap: float, pace: float) -> bool:
    beats = gap / pace
    return bool(beats < 0.75 or (beats < 5 and abs(beats - round(beats)) > 0.25))


@helper
def follow(
    message: Record, gap: float, sigma: float, credible: bool, identity: Record, strands: Table
) -> tuple[bool, bool]:
    """Whether the beacon left an established track, and whether it clears the earlier signs of an impostor."""
    latest, cleared = int(identity.strand), False
    found = _continued(message, latest, strands, sigma) if credible else NO_STRAND
    if found >= 0:
        # A CAM's rate follows the vehicle's motion, so any gap of up to a second may be the owner's own.
        arrived, stamped = message.time - strands[found].time, message.sent - strands[found].sent
        since = arrived if arrived > stamped / 2 else stamped  # a stamp may be a little false, and a log may bunch up
        own = _SLOWEST_PACE if message.flags & CAM else max(since, identity.usual_pace)
        cleared = identity.clashes > 0 and own < 0.75 * identity.pace
        identity.pace = min(identity.pace, own)
        for place in range(STRANDS * cleared):  # what seemed to come between two beacons came in place of one
            identity.clashes = strands[place].clashes = 0
    before = strands[latest].count if latest >= 0 and message.time - strands[latest].time < _LONGEST_LINK / 2 else 0
    after = strands[found].count if found >= 0 else 0
    if found != latest or found < 0:
        identity.irregular_at = message.time if _is_off_schedule(gap, identity.pace) else identity.irregular_at
        both_drive = (
            min(before, after) >= _ESTABLISHED and max(strands[found].gap, strands[latest].gap) < 1.1 * _SLOWEST_PACE
        )
        if after and (identity.irregular_at >= strands[found].time or both_drive):
            strands[found].clashes += 1
            identity.clashes = max(identity.clashes, strands[found].clashes)
    identity.has_driven = identity.has_driven or after >= _ESTABLISHED
    identity.away_at = message.time if identity.has_driven and after < _ESTABLISHED else identity.away_at
    if after >= _ESTABLISHED and identity.surplus >= _SURPLUS:
        identity.clashes = _CLASHES
    identity.strand = found if found >= 0 or not credible else _weakest(strands, message.time)
    if credible:
        strand = strands[int(identity.strand)]
        strand.gap = message.sent - strand.sent
        strand.time, strand.sent, strand.x, strand.y = message.time, message.sent, message.x, message.y
        strand.vx, strand.vy, strand.count, strand.clashes = (
            message.vx,
            message.vy,
            after + 1,
            strand.clashes * (after > 0),
        )
    return found != latest and before >= _ESTABLISHED and after < before, cleared


@helper
def begin(identity: Record, strands: Table) -> None:
    identity.strand, identity.pace, identity.usual_pace = NO_STRAND, _SLOWEST_PACE, 0.1
    identity.irregular_at = identity.away_at = -np.inf
    for place in range(STRANDS):
        strands[place].count, strands[place].time = 0, -1e18


@helper
def is_contested(identity: Record) -> bool:
    return bool(identity.clashes >= _CLASHES)


@helper
def patience_with(identity: Record, now: float) -> float:
    return _PATIENCE[2 if now - identity.irregular_at < _PATIENCE[0] else int(now - identity.away_at < _PATIENCE[0])]
