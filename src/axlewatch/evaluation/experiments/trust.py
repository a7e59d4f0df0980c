"""`evaluate trust`: the published preset and the default side by side, in the zone scenario and on recorded logs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from axlewatch.core.statistics import clopper_pearson, paired_test
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.experiments.trust_logs import on_recorded_logs
from axlewatch.trust.game import ban_threshold, deterred_temptation
from axlewatch.trust.rules import PRESETS, Rules
from axlewatch.trust.zones.best_response import honesty_premium, lone_lies_flagged, rehearsed
from axlewatch.trust.zones.profiles import PROFILES, Profile
from axlewatch.trust.zones.road import Road
from axlewatch.trust.zones.run import Outcome, run_zones

SEEDS = 20
_ROADS = {f"{count} a zone": Road(count) for count in (6, 30, 50, 100, 500)} | {"motorway, 2 zones": Road(100, 2, 1.6)}
_PAIRS = (("A", "C", "premium"), ("A", "C", "detection"), ("A", "D", "detection"), ("B-CTRL", "B", "detection"))
_PUBLISHED_RATE = 0.863
Tally = dict[str, float]


def run(setup: Setup) -> dict[str, Any]:
    # The attackers rehearse on a drive that is none of those that count.
    seeds, rehearsal = (
        range(setup.seed * (SEEDS + 1), (setup.seed + 1) * (SEEDS + 1) - 1),
        (setup.seed + 1) * (SEEDS + 1) - 1,
    )
    flags = {name: lone_lies_flagged(rules, rehearsal) for name, rules in PRESETS.items()}
    rates = {name: flagged / lies for name, (flagged, lies) in flags.items()}
    jobs: list[tuple[Any, ...]] = [(_premiums, rules, rehearsal, seeds) for rules in PRESETS.values()]
    jobs += [(on_recorded_logs, setup), *((_one_seed, seed, rates, setup.quick) for seed in seeds)]
    results = on_all_cores(jobs, "simulating")
    premiums, (recorded, *by_seed) = dict(zip(PRESETS, results, strict=False)), results[len(PRESETS) :]
    tallies: dict[tuple[str, str, str], list[Tally]] = defaultdict(list)
    for key, tally in (item for own in by_seed for item in own.items()):
        tallies[key].append(tally)
    tables = {part: _table(tallies, part) for part in ("profiles", "zones", *["arms"] * (not setup.quick))}
    figures: dict[str, Any] = {"seeds": SEEDS}
    for preset, prefix in (("default", ""), ("published", "published_")):
        rows = [row for part in ("profiles", "zones") for row in tables[part] if row["preset"] == preset]
        attacking = [
            row["detection_rate"] for row in tables["profiles"] if row["preset"] == preset and row["attackers"]
        ]
        # Runs of one seed and road share their honest vehicles, so only one of them counts those.
        honest = sum(row["honest"] for row in tables["zones"] if row["preset"] == preset)
        banned = sum(row["false_bans"] for row in rows)
        own = {"worst_detection_rate": min(attacking), "false_bans": banned, "honest_vehicles": honest}
        own |= {"false_ban_bound": clopper_pearson(min(banned, honest), honest)[1]}
        own |= {"honesty_premium": float(np.mean(premiums[preset])), "least_honesty_premium": min(premiums[preset])}
        figures |= {prefix + name: value for name, value in own.items()}
    more = {} if setup.quick else {"paired": list(_paired(tallies)), **_sweeps(flags)}
    return (
        figures
        | {"note": "The zones are simulated, and the cloud is the deterministic calibrator."}
        | tables
        | {"recorded": recorded}
        | more
    )


def _premiums(rules: Rules, rehearsal: int, seeds: range) -> list[float]:
    rehearsals = rehearsed(rules, rehearsal)
    return [honesty_premium(rehearsals, rules, seed) for seed in seeds]


def _one_seed(seed: int, rates: dict[str, float], quick: bool) -> dict[tuple[str, str, str], Tally]:
    tallies, profiles = {}, list(PROFILES.values())
    runs: list[tuple[str, str, Road, dict[int, Profile], dict[str, Any]]] = []
    runs += [("profiles", name, Road(), _half(profile), {}) for name, profile in PROFILES.items()]
    headline = _half(PROFILES["composite"]) | dict.fromkeys(
        range(1, 2 * math.ceil(Road().vehicles / 4), 2), PROFILES["zone exit"]
    )
    arms: dict[str, tuple[dict[int, Profile], dict[str, Any]]] = {
        "A": (headline, {}),
        "B": (_half(PROFILES["stealthy"]), {"gate": False}),
        "B-CTRL": (_half(PROFILES["stealthy"]), {}),
        "C": (headline, {"clawback": False}),
        "D": (headline, {"cloud": False}),
    }
    runs += [("arms", name, Road(), *arm) for name, arm in arms.items() if not quick]
    for name, road in _ROADS.items():
        mixed = {vehicle: profiles[(seed + vehicle // 3) % len(profiles)] for vehicle in range(1, road.vehicles, 3)}
        runs.append(("zones", name, road, mixed, {}))
    for part, name, road, attackers, changes in runs:
        for preset, rules in PRESETS.items():
            changed = replace(rules, **{key: value for key, value in changes.items() if key != "cloud"})
            outcome = run_zones(road, attackers, changed, seed, changes.get("cloud", True), rates[preset])
            tallies[part, name, preset] = _tally(outcome, np.isin(np.arange(road.vehicles), list(attackers)))
    return tallies


def _half(profile: Profile) -> dict[int, Profile]:
    return dict.fromkeys(range(0, Road().vehicles, 2), profile)


def _tally(outcome: Outcome, malicious: Any) -> Tally:
    lied, convicted, payoffs = outcome.vehicles["lied"] > 0, outcome.vehicles["convicted"] > 0, outcome.payoffs()
    masks = {
        "attackers": lied,
        "convicted": lied & convicted,
        "honest": ~malicious,
        "false_bans": ~malicious & convicted,
    }
    masks["false_incidents"] = ~malicious & ~convicted & (outcome.vehicles["accused"] > 0)
    counts: Tally = {name: int(mask.sum()) for name, mask in masks.items()}
    premium = float(payoffs[~malicious].mean() - payoffs[malicious].mean())
    return counts | {"premium": premium, "detection": counts["convicted"] / max(counts["attackers"], 1)}


def _table(tallies: dict[tuple[str, str, str], list[Tally]], wanted: str) -> list[dict[str, Any]]:
    """Bounds are Clopper and Pearson's, by vehicle, one-sided at 95%."""
    rows = []
    for (part, name, preset), own in tallies.items():
        if part == wanted:
            total = {key: sum(tally[key] for tally in own) for key in own[0]}
            convicted, attackers, banned, honest = (
                int(total[key]) for key in ("convicted", "attackers", "false_bans", "honest")
            )
            row = {"name": name, "preset": preset, "attackers": attackers}
            row |= (
                {"detection_rate": convicted / attackers, "at_least": clopper_pearson(convicted, attackers)[0]}
                if attackers
                else {}
            )
            row |= {"honest": honest, "false_bans": banned, "at_most": clopper_pearson(banned, honest)[1]}
            rows.append(row | {"false_incidents": total["false_incidents"], "premium": total["premium"] / len(own)})
    return rows


def _paired(tallies: dict[tuple[str, str, str], list[Tally]]) -> Iterator[dict[str, Any]]:
    for preset in PRESETS:
        for one, other, figure in _PAIRS:
            pairs = zip(tallies["arms", one, preset], tallies["arms", other, preset], strict=True)
            test = paired_test([first[figure] - second[figure] for first, second in pairs])
            yield {"preset": preset, "arms": f"{one} less {other}", "figure": figure, **test}


def _sweeps(flags: dict[str, tuple[int, int]]) -> dict[str, list[dict[str, Any]]]:
    """T* at the paper's rate for each vehicle, and at the lower bound of each preset's measured rate for each lie."""
    rates = {"paper": _PUBLISHED_RATE} | {name: clopper_pearson(*counts)[0] for name, counts in flags.items()}
    return {
        "deterred_temptation": [
            {
                "rate_of": name,
                "rate": rate,
                **{f"C_f {cost}": deterred_temptation(rate, cost) for cost in (0.1, 0.25, 0.5, 1, 2)},
            }
            for name, rate in rates.items()
        ],
        "nash_threshold": [
            {"R_b": reward, **{f"C_c {cost}": ban_threshold(reward, cost) for cost in (0.5, 1, 1.5, 2)}}
            for reward in (0.5, 1, 1.5, 2, 3)
        ],
    }
