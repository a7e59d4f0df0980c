"""Follow each sender, and run the checks on each message as it arrives. Any batching gives the same result."""

from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array, Record, Table, helper, kernel, scattered
from axlewatch.v2x import checks
from axlewatch.v2x.checks import (
    CHECKS,
    appearance,
    frozen,
    limits,
    motion,
    overlap,
    radio,
    rate,
    reach,
    replay,
    stale,
    sybil,
)
from axlewatch.v2x.checks.check import RECENT, SAME_BEACON, STEP, norm, wander
from axlewatch.v2x.features import FEATURES, FIELDS, describe
from axlewatch.v2x.messages import OUT_OF_RANGE
from axlewatch.v2x.neighbourhood import NEIGHBOUR, OWN, RECEIVER, TRAIL, TRAIL_CELLS, VOTERS, look_around, poll, tread

# Senders share a fixed table, so a flood of pseudonyms cannot grow memory. The least heard make room.
TRACKS, _WAYS = 1 << 15, 8
_FORGOTTEN, _LONGEST_STEP, _FADING, _MOST_DISTRUST = 120.0, 10.0, 0.6, 2.0
_FIELDS = " ".join(["time sent x y vx vy born pace distrust inherited", FIELDS, *(c.fields for c in CHECKS)]).split()
_WHOLE = ("sender", "scope", "count", "mark", "receiver")
_TRACK = np.dtype(
    [*((name, "i8") for name in _WHOLE), *((name, "f8") for name in _FIELDS), ("last", "f4", len(CHECKS) + 1)]
)
_NEW_TRACK = np.zeros(1, _TRACK)
for _name in ("sent", "x", "y", "vx", "vy", "pace", "at_x", "at_y", "gain"):
    _NEW_TRACK[_name] = np.nan
_RELATIVE_SPEED, _CHECKS, _STEP_FIELDS = FEATURES.index("relative speed"), len(CHECKS), STEP.itemsize // 8


@dataclass(frozen=True)
class Judged:
    """A row for each message."""

    strength: Array  # of all the evidence against its sender; 1 is proof
    strengths: Array  # of each check
    steps: Table
    slots: Array  # its sender's place in the table
    is_first: Array  # of its sender
    features: Array  # empty unless asked for


@helper
def _find(message: Record, scope: int, tracks: Table, new: Table) -> int:
    first = scattered(message.sender * 1_000_003 + scope) % (len(tracks) // _WAYS) * _WAYS
    weakest, least = first, np.inf
    for slot in range(first, first + _WAYS):
        track = tracks[slot]
        idle = abs(message.time - track.time)
        if track.count and track.sender == message.sender and track.scope == scope and idle < _FORGOTTEN:
            return slot
        claim = min(track.count, 8) / (1 + idle)
        if claim < least:
            weakest, least = slot, claim
    tracks[weakest] = new[0]
    tracks[weakest].sender, tracks[weakest].scope, tracks[weakest].born = message.sender, scope, message.time
    tracks[weakest].mark = -1
    return int(weakest)


@helper
def _check_claims(message: Record, track: Record, receiver: Record, step: Record, seen: Table, out: Array) -> None:
    out[checks.REPLAY] = replay.inspect(message, step, track.scope, seen)
    out[checks.RATE] = rate.inspect(message, track, receiver, step)
    out[checks.FROZEN] = frozen.inspect(message, track, step)
    out[checks.MOTION] = motion.inspect(message, track, step)
    out[checks.LIMITS] = limits.inspect(message, track, step)
    out[checks.SYBIL] = sybil.inspect(track, step)
    out[checks.OVERLAP] = overlap.inspect(message, track, step)
    out[checks.APPEARANCE] = appearance.inspect(message, track, receiver, step)


@kernel
def _judge(
    messages: Table,
    pooled: bool,
    tracks: Table,
    new: Table,
    receivers: Table,
    recent: Table,
    voters: Array,
    votes: Array,
    seen: Table,
    trails: Table,
    strength: Array,
    strengths: Array,
    steps: Table,
    slots: Array,
    is_first: Array,
    rows: Array,
) -> None:
    for at in range(len(messages)):
        message, step, out = messages[at], steps[at], strengths[at]
        scope = 0 if pooled else message.receiver
        receiver, slot = receivers[scope], _find(message, scope, tracks, new)
        track, slots[at] = tracks[slot], slot
        is_first[at] = track.count == 0
        if is_first[at] and not np.isnan(message.x):
            receiver.since = message.time if receiver.senders == 0 else receiver.since
            voters[scope, receiver.senders % VOTERS] = slot
            receiver.senders += 1
        elapsed = message.sent - track.sent
        step.speed, step.sigma = norm(message.vx, message.vy), wander(message)
        step.distance = norm(message.x - message.own_x, message.y - message.own_y)
        step.moved = norm(message.x - track.x, message.y - track.y)
        # Heard twice, overtaken by a later one, or without a position: its claims have been judged, or say nothing new.
        again = (elapsed == 0 and not step.moved > 0) or -_LONGEST_STEP < elapsed < 0
        again |= 0 < elapsed < SAME_BEACON and step.moved == 0 and message.receiver != track.receiver
        unplaced = np.isnan(message.x + message.y) and not message.flags & OUT_OF_RANGE
        again |= unplaced
        step.elapsed = max(elapsed, 1e-3) if 0 <= elapsed < _FORGOTTEN and not again else np.nan
        if again:
            for check in range(_CHECKS):
                out[check] = track.last[check]
        else:
            look_around(message, slot, tracks, receiver, recent[scope], step)
            _check_claims(message, track, receiver, step, seen, out)
        out[checks.STALE] = 0.0 if unplaced else stale.inspect(message, track, receiver)
        out[checks.REACH] = reach.inspect(step)
        out[checks.RADIO] = radio.inspect(message, track, receiver, step)
        total = 0.0
        for check in range(_CHECKS):
            track.last[check], total = out[check], total + min(out[check], 1e3) ** 2
        held = track.distrust * (1.0 if again else _FADING)
        strength[at] = max(np.sqrt(total), held)
        track.distrust = min(strength[at], _MOST_DISTRUST)
        if len(rows):
            tread(message.own_x, message.own_y, OWN, scope, trails)
            describe(
                message, track, step, again, tread(message.x, message.y, message.sender, scope, trails), out, rows[at]
            )
            rows[at, _RELATIVE_SPEED] = min(step.speed - receiver.speed, 60) / 15 if step.speed >= 0 else 0.0
        interval, track.time = max(step.elapsed, message.time - track.time), message.time  # a stamp may be backdated
        if not again:
            track.pace = interval if not track.pace <= interval else track.pace * 1.02
            track.receiver = message.receiver
            track.sent = message.sent
            track.x = message.x
            track.y = message.y
            track.vx = message.vx
            track.vy = message.vy
            track.count += 1
            if receiver.heard - receiver.polled > min(receiver.senders, VOTERS) or receiver.senders < 6:
                receiver.polled = receiver.heard
                poll(receiver, voters[scope], tracks, votes)


class Tracker:
    def __init__(self, receivers: int = 1, pooled: bool = False, most_senders: int = TRACKS) -> None:
        """Receivers judge apart, unless they are `pooled`."""
        self._pooled, scopes = pooled, 1 if pooled else receivers
        self.size = min(TRACKS, max(_WAYS, 1 << (4 * most_senders).bit_length()))
        around = np.zeros(scopes, RECEIVER)
        around["envelope"] = around["pace"] = around["delay"] = np.nan
        memories = np.zeros(min(replay.MEMORY, 32 * self.size), replay.SEEN), np.zeros(TRAIL_CELLS, TRAIL)
        polls = np.zeros((scopes, VOTERS), np.int64), np.zeros(VOTERS)
        self._state = (
            np.zeros(self.size, _TRACK),
            _NEW_TRACK,
            around,
            np.zeros((scopes, RECENT), NEIGHBOUR),
            *polls,
            *memories,
        )

    def judge(self, messages: Table, describing: bool = False) -> Judged:
        count = len(messages)
        judged = Judged(
            np.empty(count, np.float32),
            np.empty((count, _CHECKS), np.float32),
            np.full(count * _STEP_FIELDS, np.nan).view(STEP),
            np.empty(count, np.int64),
            np.empty(count, np.bool_),
            np.empty((count * describing, len(FEATURES)), np.float32),
        )
        _judge(np.ascontiguousarray(messages), self._pooled, *self._state, *vars(judged).values())
        return judged
