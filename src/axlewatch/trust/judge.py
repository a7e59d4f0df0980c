"""From scored beacons to each vehicle's standing: the signal, the gate, the payoffs, and handover between zones."""

import numpy as np

from axlewatch.core.compiled import Array, Record, Table, helper, kernel, scattered
from axlewatch.trust import payoffs
from axlewatch.trust.ensemble import (
    ALLOWANCE,
    CIRCUMSTANCE,
    ENOUGH,
    PROOF,
    SCORES,
    TELLING,
    WARNING,
    accumulated,
    ensemble_score,
)
from axlewatch.trust.game import ban_threshold, banning_pays, suspicion_of
from axlewatch.trust.rules import FIRST_WEIGHTS, Rules

SAFE, WARN, BAN = range(3)
VERDICTS = ("trusted", "suspected", "convicted", "impersonated")
TRUSTED, SUSPECTED, CONVICTED, IMPERSONATED = range(len(VERDICTS))
RECORD = ("beacons", "safe_wins", "warnings", "convictions", "balance", "charged", "probation", "alpha", "beta")
STANDING = np.dtype(
    [
        *((name, "f8") for name in (*RECORD, "time", "until", "since", "strikes", "wary", "suspicion")),
        ("evidence", "f8", SCORES),
        *(
            (name, "i8") for name in ("sender", "zone", "verdict", "told", "bans")
        ),  # bans: a bit for each of the last four
    ]
)
NEWCOMER = np.zeros(1, STANDING)
NEWCOMER["alpha"], NEWCOMER["beta"] = 2, 1
# `announces` is the verdict that this beacon brought about, or that its sender came with.
RULING = np.dtype([("suspicion", "f4"), ("paid", "f4"), ("signal", "i1"), ("announces", "i1")], align=True)
_ZONE = np.dtype([("distrust", "f8"), ("vehicles", "f8")])  # a sum, and a count
_FEWEST_BEACONS, _FEWEST_STRIKES, _MOST_EVIDENCE, _SHARPEST = 15, 4, 3 * ENOUGH, 1.25


@helper
def _forget_evidence(standing: Record) -> None:
    standing.strikes, standing.bans = 0.0, 0
    for score in range(SCORES):
        standing.evidence[score] = 0.0


@helper
def _admit(seen: Record, known: Table, handover: float, standings: Table, latest: Array, zones: Table) -> None:
    """`known` holds the standing that a stranger starts with."""
    standing = standings[seen.slot]
    if standing.alpha:
        zones[standing.zone].distrust -= payoffs.distrust_of(standing)
        zones[standing.zone].vehicles -= 1
    place = latest[scattered(seen.sender) % len(latest)]
    if handover and standings[place].sender == seen.sender and standings[place].beacons:
        standings[seen.slot] = standings[place]
        for score in range(SCORES):
            standing.evidence[score] *= handover
        standing.strikes *= handover
    else:
        standings[seen.slot] = known[0]
    standing.sender, standing.zone, standing.since = seen.sender, seen.zone, seen.time
    zones[seen.zone].distrust += payoffs.distrust_of(standing)
    zones[seen.zone].vehicles += 1


@helper
def _signal(seen: Record, score: float, rules: Record) -> int:
    loudest = 0.0
    for detector in range(CIRCUMSTANCE if rules.hardened else 0):
        loudest = max(loudest, seen.scores[detector])
    if score >= rules.threshold or loudest >= 2 * rules.threshold:
        return BAN
    return WARN if max(score, loudest) >= WARNING else SAFE


@helper
def _accumulate(seen: Record, standing: Record, rules: Record) -> float:
    """Calibration can sharpen a detector a little, and never blunt one. Just after evidence, none is forgotten."""
    most, allowance = 0.0, ALLOWANCE * (standing.wary <= 0)
    standing.wary -= seen.share
    for index in range(SCORES):
        score = seen.scores[index] * (seen.scores[index] >= TELLING)
        score *= min(max(rules.weights[index] / FIRST_WEIGHTS[index], 1.0), _SHARPEST) if index < PROOF else 1.0
        evidence = accumulated(standing.evidence[index], score, seen.share, ALLOWANCE if score else allowance)
        standing.wary = payoffs.PROBATION if score and index < CIRCUMSTANCE else standing.wary
        standing.evidence[index] = min(evidence, _MOST_EVIDENCE)
        most = max(most, standing.evidence[index]) if index < CIRCUMSTANCE else most
    return most


@helper
def _gate_opens(seen: Record, standing: Record, signal: int, zone: Record, rules: Record) -> bool:
    suspicion = standing.suspicion
    if rules.hardened:  # each vehicle by its own record, so that a gang cannot lower the bar for its neighbours
        distrust = payoffs.distrust_of(standing) * rules.gate
        lasting = standing.strikes >= _FEWEST_STRIKES and seen.time - standing.since >= seen.patience
        return bool(
            signal != SAFE and lasting and suspicion > ban_threshold(rules.ban_reward, rules.miss_cost, distrust)
        )
    if not rules.gate:
        return signal == BAN
    repeated = standing.bans & standing.bans - 1 != 0 and standing.beacons >= _FEWEST_BEACONS
    pays = banning_pays(suspicion, rules.ban_reward, rules.false_ban_cost, rules.trust_reward, rules.miss_cost)
    threshold = ban_threshold(rules.ban_reward, rules.miss_cost, zone.distrust / zone.vehicles)
    return bool(repeated and pays and suspicion > threshold)


@helper
def _next_verdict(seen: Record, standing: Record, guilty: bool, rules: Record) -> int:
    shielded = seen.contested or standing.verdict == IMPERSONATED
    if guilty or standing.verdict == CONVICTED:
        return IMPERSONATED if shielded else CONVICTED
    surrounded = rules.hardened and standing.evidence[CIRCUMSTANCE] > ENOUGH and seen.scores[CIRCUMSTANCE] > 0
    return SUSPECTED if surrounded and standing.verdict == TRUSTED else int(standing.verdict)


@helper
def _rule(seen: Record, standing: Record, zone: Record, rules: Record, out: Record) -> None:
    score = ensemble_score(seen.scores, rules.weights, standing.safe_wins)
    signal = out.signal = _signal(seen, score, rules)
    evidence = _accumulate(seen, standing, rules)
    if evidence == 0 or not standing.strikes:
        standing.since, standing.strikes = seen.time, 0.0
    standing.beacons, standing.strikes = standing.beacons + 1, standing.strikes + (signal != SAFE)
    standing.bans = (standing.bans << 1 | (signal == BAN)) & 15
    standing.suspicion = suspicion_of(evidence, rules.ban_reward, rules.miss_cost) if rules.hardened else score
    guilty = _gate_opens(seen, standing, signal, zone, rules)
    verdict = _next_verdict(seen, standing, guilty, rules)
    if guilty and verdict == IMPERSONATED and not standing.told:  # also of a name that the ledger already protects
        standing.told, out.announces = True, verdict
    if verdict != standing.verdict:
        if verdict == IMPERSONATED:
            standing.convictions -= standing.verdict == CONVICTED
            payoffs.refund(standing)
        elif verdict == CONVICTED:
            payoffs.punish(standing, rules.clawback > 0)
        standing.verdict, standing.until, out.announces = verdict, seen.time + rules.conviction_seconds, verdict
    if verdict != CONVICTED and signal == SAFE:
        out.paid = payoffs.reward(standing, score, seen.share)
    elif verdict < CONVICTED:
        payoffs.warn(standing, max(score, WARNING), signal == BAN, seen.share, rules.clawback > 0)


@kernel
def _judge(
    observations: Table,
    known: Table,
    known_at: Array,
    all_rules: Table,
    standings: Table,
    latest: Array,
    zones: Table,
    rulings: Table,
) -> None:
    rules = all_rules[0]
    for at in range(len(observations)):
        seen, out = observations[at], rulings[at]
        standing, zone = standings[seen.slot], zones[seen.zone]
        if seen.first:
            _admit(seen, known[known_at[at] :], rules.handover, standings, latest, zones)
        lapsed = standing.verdict != TRUSTED and seen.time > standing.until
        if lapsed or (seen.cleared and standing.verdict != CONVICTED):
            standing.verdict = TRUSTED
            _forget_evidence(standing)
        out.announces = CONVICTED if seen.first and standing.verdict == CONVICTED else TRUSTED
        if seen.share:
            before = payoffs.distrust_of(standing)
            _rule(seen, standing, zone, rules, out)
            zone.distrust += payoffs.distrust_of(standing) - before
        standing.time, out.suspicion = seen.time, standing.suspicion
        latest[scattered(seen.sender) % len(latest)] = seen.slot


class Judge:
    def __init__(self, slots: int, zones: int) -> None:
        self.standings: Table = np.zeros(slots, STANDING)
        self._latest, self._zones = np.zeros(16 * slots, np.int32), np.zeros(zones, _ZONE)

    def judge(self, observations: Table, rules: Rules, known: dict[int, Table] | None = None) -> Table:
        """`known` gives, by row, the standing with which that row's sender arrives."""
        known_at, rulings = np.zeros(len(observations), np.int64), np.zeros(len(observations), RULING)
        if known:
            known_at[list(known)] = np.arange(1, len(known) + 1)
        arrivals = np.concatenate([NEWCOMER, *known.values()]) if known else NEWCOMER
        _judge(observations, arrivals, known_at, rules.table, self.standings, self._latest, self._zones, rulings)
        return rulings
