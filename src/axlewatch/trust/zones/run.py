"""One run: tick by tick the attackers choose, the checks and the inspector judge, and the attackers see the result."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.advice import by_separability
from axlewatch.trust.inspector import Inspector
from axlewatch.trust.judge import CONVICTED, SAFE, STANDING
from axlewatch.trust.retuning import Retuner
from axlewatch.trust.rules import Rules
from axlewatch.trust.zones.profiles import MIND, Profile
from axlewatch.trust.zones.road import Road, traffic_on
from axlewatch.v2x.tracker import Tracker

CLOUD_DELAY, TEMPTATIONS, _MISJUDGEMENT = 2.5, (0.5, 2.5), 0.08
# For each vehicle. `lied` and `flagged` count the false beacons that were heard. The rest is about those that passed.
_OUTCOME = np.dtype([(name, "f8") for name in ("lied", "flagged", "passed", "earned", "convicted", "accused")])


@dataclass(frozen=True)
class Outcome:
    vehicles: Table
    standings: Table
    temptations: Array

    def payoffs(self, temptations: Array | float | None = None) -> Array:
        """A lie that passes gains its temptation in proportion to its size, in place of that beacon's honest reward."""
        gained = self.vehicles["passed"] * (self.temptations if temptations is None else temptations)
        return np.asarray(
            self.standings["balance"] + gained - self.vehicles["earned"] * (self.standings["charged"] == 0)
        )


def temptations_of(road: Road, seed: int) -> Array:
    return np.random.default_rng([seed, 1]).uniform(*TEMPTATIONS, road.vehicles)


def run_zones(
    road: Road, attackers: Mapping[int, Profile], rules: Rules, seed: int, cloud: bool = True, flag_rate: float = 0.5
) -> Outcome:
    """`flag_rate` is how often a lone lie is flagged, which rational attackers know roughly."""
    traffic, random = traffic_on(road, seed), np.random.default_rng([seed, 2])
    retuner = Retuner(rules, by_separability if cloud else None, CLOUD_DELAY)
    tracker = Tracker(road.zones, False, 4 * road.vehicles * road.zones)
    inspector = Inspector(retuner, tracker.size, road.zones, False)
    minds, outcome, standings = (np.zeros(road.vehicles, dtype) for dtype in (MIND, _OUTCOME, STANDING))
    minds["vehicle"], minds["temptation"] = np.arange(road.vehicles), temptations_of(road, seed)
    profiles, places = list(dict.fromkeys(attackers.values())), np.full((road.vehicles, 2), np.nan)
    kinds = np.array([profiles.index(attackers[each]) if each in attackers else -1 for each in range(road.vehicles)])
    for start, end in zip(traffic.ticks, traffic.ticks[1:], strict=False):
        messages, heard = traffic.messages[start:end].copy(), traffic.heard[start:end].copy()
        senders, sizes = messages["sender"].copy(), np.zeros(end - start)
        own = minds[senders]
        own["time"], own["to_exit"] = messages["sent"], traffic.to_exit[start:end]
        for name in ("suspicion", "safe_wins", "balance"):
            own[name] = standings[name][senders]
        own["suspicion"] += random.normal(0, _MISJUDGEMENT, len(own))
        own["flag_rate"] = (flag_rate + random.normal(0, _MISJUDGEMENT, len(own))).clip(0, 1)
        for kind in set(kinds[senders].tolist()) - {-1}:
            rows, profile = np.flatnonzero(kinds[senders] == kind), profiles[kind]
            sizes[rows] = profile.plan(thinking := own[rows], rules)
            profile.forge(forged := messages[rows], sizes[rows], places[senders[rows]], random)
            own[rows], messages[rows] = thinking, forged
            heard[rows] &= random.random(len(rows)) >= profile.withholds
        own["beacons"] += 1
        minds[senders], places[senders] = own, np.stack([messages["x"], messages["y"]], axis=1)
        order = np.flatnonzero(heard)[np.argsort(messages["time"][heard], kind="stable")]
        messages, senders, sizes = messages[order], senders[order], sizes[order]
        judged = tracker.judge(messages)
        rulings = inspector.inspect(messages, judged)[1]
        retuner.collect(traffic.messages["time"][start])
        standings[senders] = inspector.judge.standings[judged.slots]
        _tally(outcome, senders, sizes, rulings, standings["verdict"][senders])
    return Outcome(outcome, standings, minds["temptation"])


def _tally(outcome: Table, senders: Array, sizes: Array, rulings: Table, verdicts: Array) -> None:
    passed = (sizes > 0) & (rulings["signal"] == SAFE) & (verdicts != CONVICTED)
    outcome["lied"][senders] += sizes > 0
    outcome["flagged"][senders] += (sizes > 0) & (rulings["signal"] != SAFE)
    outcome["passed"][senders] += sizes * passed
    outcome["earned"][senders] += rulings["paid"] * passed
    outcome["convicted"][senders] += rulings["announces"] == CONVICTED
    outcome["accused"][senders] += rulings["announces"] > 0
