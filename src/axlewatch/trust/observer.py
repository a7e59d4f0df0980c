"""Score each beacon. No weight or threshold has a say yet, so these rows can be replayed under other rules."""

import numpy as np

from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.trust import clocks, ensemble, strands, window
from axlewatch.trust.clocks import FIRST_JITTER, WITNESS, WITNESSES
from axlewatch.trust.ensemble import CIRCUMSTANCE, FREEZE, HEADING, HISTORY, PROOF, SCORES, SPEED, TELLING, TIMESTAMP
from axlewatch.trust.rules import DETECTORS
from axlewatch.trust.strands import STRAND, STRANDS
from axlewatch.trust.window import SAMPLE, SAMPLES
from axlewatch.v2x.checks import APPEARANCE, CHECKS, MOTION, OVERLAP, RADIO, RATE, REACH, REPLAY, STALE, SYBIL
from axlewatch.v2x.checks.check import REPEATED_FIX, SAME_BEACON, norm
from axlewatch.v2x.checks.limits import is_impossible
from axlewatch.v2x.messages import OUT_OF_RANGE
from axlewatch.v2x.tracker import Judged

REASONS = (*(check.name for check in CHECKS), "network", *DETECTORS)
NETWORK, FIRST_DETECTOR = len(CHECKS), len(CHECKS) + 1
# Others can bring these about, by surrounding a vehicle, outvoting its clock or repeating it. They never convict.
CIRCUMSTANTIAL = (STALE, RATE, SYBIL, OVERLAP, APPEARANCE)
FEATURES = ("timestamp", "freeze", "speed", "heading")
OBSERVATION = np.dtype(
    [
        ("time", "f8"),
        *((name, "i8") for name in ("sender", "slot", "zone")),
        ("scores", "f4", SCORES),
        ("features", "f4", len(FEATURES)),
        ("share", "f4"),  # how much of a beacon it counts for; 0 if it says nothing new
        ("patience", "f4"),  # seconds for which evidence must have come before it convicts
        ("reason", "i2"),
        *((name, "?") for name in ("first", "contested", "cleared")),
    ],
    align=True,
)
_OWN = "time sent x y vx vy fixed_at counted_at receiver delay own_lateness"
_IDENTITY = np.dtype(
    [*((name, "f8") for name in f"{_OWN} {strands.FIELDS} {window.FIELDS}".split()), ("strengths", "f4", len(CHECKS))]
)
_SAME_VELOCITY = 4.0  # m/s
_BEACON = 0.5  # seconds: ten beacons a second are not ten witnesses
_BLARING = 4.5  # dB beyond the envelope; a good antenna may explain less
_HORIZON = 3000.0  # metres; a mast over flat land does hear beyond the usual range
_GHOSTS = 4  # others in step; fewer do meet by chance on a wide road
_PROVEN, _LIKELY, _DOUBTFUL = 0.8, 0.4, 0.2


@helper
def _is_old_news(message: Record, identity: Record, own_strands: Table, sigma: float, late: bool) -> bool:
    gap, same_place = message.time - identity.time, message.x == identity.x and message.y == identity.y
    same_place &= not norm(message.vx - identity.vx, message.vy - identity.vy) > _SAME_VELOCITY
    if message.receiver != identity.receiver and -SAME_BEACON < identity.sent - message.sent < 2:  # pooled receivers
        return bool(same_place or message.sent < identity.sent)
    if message.sent != identity.sent:
        strands.count_surplus(identity, gap)
    repeats_fix = same_place and gap < REPEATED_FIX and message.time - identity.fixed_at < 0.95
    return not late and (repeats_fix or strands.is_echo(message, identity, own_strands, sigma))


@helper
def _score_window(
    message: Record, sigma: float, jitter: float, hardened: bool, identity: Record, samples: Table, out: Record
) -> None:
    window.remember(message, out.features[0], hardened, identity, samples)
    if hardened:
        excess, progress = window.against_own_track(identity, samples, sigma)
    else:
        excess, progress = window.against_fixed_limits(identity, samples)
    mean_lateness, mean_excess = window.recent_means(identity, samples)
    # On a straight road a good sensor's heading is steady too.
    variance = window.heading_variance(identity, samples) if excess > 0 or not hardened else np.nan
    out.scores[SPEED], out.scores[TIMESTAMP] = ensemble.speed_score(excess), ensemble.timestamp_score(out.features[0])
    out.scores[HEADING], out.scores[FREEZE] = ensemble.heading_score(variance), ensemble.freeze_score(progress)
    out.scores[HISTORY] = ensemble.history_score(mean_lateness, mean_excess, progress)
    if hardened and clocks.is_lapse(mean_lateness, 0.0, jitter):  # enough to cost credits, and never to convict
        out.scores[HISTORY] = max(out.scores[HISTORY], _DOUBTFUL)
    out.features[1] = 1 - progress if 0 <= progress < 1 else 0.0
    out.features[2], out.features[3] = min(excess, 100.0) if excess > 0 else 0.0, out.scores[HEADING] > 0


@helper
def _score_checks(
    strengths: Array, step: Record, judged: bool, suspected: bool, left: bool, identity: Record, out: Record
) -> None:
    """A check remembers, so one bad fix flags several beacons. Only those that add to its strength count here."""
    blaring, unheard_of = abs(step.surplus) >= _BLARING, step.distance > _HORIZON
    surrounded = max(strengths[SYBIL], strengths[OVERLAP], strengths[STALE], strengths[RATE]) >= 0.5
    if left or (suspected and not surrounded):
        out.scores[PROOF], out.reason = (_PROVEN, MOTION) if left else (_LIKELY, NETWORK)
    for check in range(len(strengths) - 1, -1, -1):
        if strengths[check] >= 1 and check in CIRCUMSTANTIAL:
            if check != SYBIL or step.crowd >= _GHOSTS:
                out.scores[CIRCUMSTANCE], out.reason = _PROVEN, check if out.reason < 0 else out.reason
        elif (check == RADIO and not blaring) or (check == REACH and not unheard_of):
            pass
        elif judged and strengths[check] >= max(1, identity.strengths[check]):
            out.scores[PROOF], out.reason = _PROVEN, check
        identity.strengths[check] = strengths[check]


@helper
def _name_detector(out: Record, hardened: bool) -> None:
    best = 0
    for detector in range(PROOF):
        best = detector if out.scores[detector] > out.scores[best] else best
    if not hardened or (out.scores[best] >= TELLING and out.scores[PROOF] < _PROVEN):
        out.reason = FIRST_DETECTOR + best


@kernel
def _observe(
    messages: Table,
    steps: Table,
    strengths: Array,
    suspected: Array,
    hardened: bool,
    blank: Table,
    identities: Table,
    all_strands: Table,
    samples: Table,
    witnesses: Table,
    jitters: Array,
    observations: Table,
) -> None:
    for at in range(len(messages)):
        message, step, out = messages[at], steps[at], observations[at]
        identity, own_strands, receiver = identities[out.slot], all_strands[out.slot], message.receiver
        if out.first:
            identities[out.slot] = blank[0]
            strands.begin(identity, own_strands)
        out.reason, out.contested = -1, strands.is_contested(identity)
        if np.isnan(message.x + message.y) and not message.flags & OUT_OF_RANGE:
            continue
        delay, gap = message.time - message.sent, np.inf if out.first else message.time - identity.time
        identity.usual_pace = step.pace if step.pace > 0 else identity.usual_pace
        lateness = clocks.lateness_of(message, out.slot, identity.usual_pace, witnesses[receiver])
        lapse = not out.first and clocks.is_lapse(lateness, identity.own_lateness, jitters[receiver])
        late = lapse or lateness > ensemble.LATE
        impossible = is_impossible(message, step)
        if not (out.first or impossible) and _is_old_news(message, identity, own_strands, step.sigma, late):
            identity.time = message.time if receiver == identity.receiver else identity.time
            continue
        if not out.first and receiver == identity.receiver:
            jitters[receiver] = clocks.tracked_jitter(jitters[receiver], delay - identity.delay)
        moved = out.first or message.x != identity.x or message.y != identity.y
        judged = out.first or step.elapsed == step.elapsed  # otherwise the checks repeat what they last said
        false = impossible or (judged and strengths[at, REPLAY] >= 1)
        frozen = not moved and step.speed > window.STANDING
        left, out.cleared = strands.follow(
            message, gap, step.sigma, not (late or false or frozen), identity, own_strands
        )
        if hardened and not out.first:
            window.reckon(message, identity, not strands.fits(identity, message, step.sigma))
        out.features[0] = min(lateness if hardened else delay, 100.0)
        _score_window(message, step.sigma, jitters[receiver], hardened, identity, samples[out.slot], out)
        out.scores[TIMESTAMP] = max(out.scores[TIMESTAMP], _LIKELY * lapse * hardened)
        _score_checks(strengths[at], step, judged, suspected[at], left and (frozen or not late), identity, out)
        _name_detector(out, hardened)
        since = max(message.time - identity.counted_at, 0.0) if not out.first else _BEACON
        out.share = min(max(since / _BEACON, 0.01), 1.0) if hardened and since < 0.9 * _BEACON else 1.0
        out.contested, out.patience = strands.is_contested(identity), strands.patience_with(identity, message.time)
        identity.own_lateness = lateness if out.first else min(lateness, identity.own_lateness + min(gap, 1.0) / 20)
        identity.time = identity.counted_at = message.time
        identity.sent, identity.x, identity.y = message.sent, message.x, message.y
        identity.vx, identity.vy, identity.receiver, identity.delay = message.vx, message.vy, receiver, delay
        identity.fixed_at = message.time if moved else identity.fixed_at


class Observer:
    def __init__(self, slots: int, receivers: int, pooled: bool, hardened: bool) -> None:
        self._pooled, self._hardened = pooled, hardened
        witnesses = np.zeros((receivers, WITNESSES), WITNESS)
        witnesses["slot"], witnesses["time"] = -1, -np.inf
        self._state = (
            np.zeros(1, _IDENTITY),
            np.zeros(slots, _IDENTITY),
            np.zeros((slots, STRANDS), STRAND),
            np.zeros((slots, SAMPLES), SAMPLE),
            witnesses,
            np.full(receivers, FIRST_JITTER),
        )

    def observe(self, messages: Table, judged: Judged, suspected: Array) -> Table:
        """`suspected` marks the messages that a network has flagged."""
        rows = np.zeros(len(messages), OBSERVATION)
        rows["time"], rows["sender"], rows["slot"] = messages["time"], messages["sender"], judged.slots
        rows["zone"], rows["first"] = 0 if self._pooled else messages["receiver"], judged.is_first
        _observe(messages, judged.steps, judged.strengths, suspected, self._hardened, *self._state, rows)
        return rows
