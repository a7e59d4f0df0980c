"""Put cases and novelties into words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks import CHECK_REASONS, REASONS
from axlewatch.can.checks.check import per_second
from axlewatch.can.checks.masquerade import signal_name
from axlewatch.can.checks.new_ids import TOGETHER
from axlewatch.can.frames import ERROR_KEY, EXTENDED, EXTENDED_KEY, id_text
from axlewatch.can.kinds import KINDS, REPLAY
from axlewatch.can.load import seconds_on_bus
from axlewatch.can.traffic import Traffic
from axlewatch.can.witness import FAMILIES, unpacked
from axlewatch.core.compiled import Array
from axlewatch.core.evidence import Facts, Family
from axlewatch.core.grouping import MAX_IDS, Case
from axlewatch.core.incident import Incident, Novelty, stable_id
from axlewatch.core.units import SECOND, counted, to_seconds
from axlewatch.core.weighing import Scales

_FLOOD_RATE = 1000  # frames a second
_IDS_OF_A_SWEEP, _ATTENDED_IDS, _EXPLAINING_EDGES = 8, 3, 6
_SIDE_EFFECTS = 0.5  # seconds around a flood or fuzzing run in which nothing is news
# Where several kinds explain as many frames, the more telling one names the incident.
_TELLING = (
    "bus-off",
    "request-flood",
    "j1939-command",
    "flood",
    "fuzzing",
    "fabrication",
    "wrong-length",
    "checksum",
    "counter",
)
_GRAVEST = ("bus-off", "diagnostic-programming", "diagnostic-scan", "diagnostic-security-access")


def incident_of(case: Case, baseline: Baseline, bus_names: Sequence[str]) -> Incident:
    proofs = [reason for reason in case.totals if reason < len(CHECK_REASONS)]
    causes = [reason for reason in proofs if REASONS[reason].family != Family.SILENCE] or proofs or list(case.totals)
    lead = _leading_reason(case, causes)
    own = case.tallies[lead]
    blamed = own | case.blamed
    silent = {key for reason in proofs if reason not in causes for key in case.tallies[reason]}
    key = min(own, key=lambda key: (-own[key].count, own[key].first, key))
    facts = Facts(
        id_text(key), len(own), own[key], case.totals[lead], blamed[key], baseline.stream(case.bus, key), baseline
    )
    kind, explanation = REASONS[lead].kind, REASONS[lead].explain(facts)
    if kind == "fabrication" and facts.blamed.count >= 100 and per_second(facts.blamed) >= _FLOOD_RATE:
        kind = "flood"
    keys = sorted(blamed, key=lambda key: (-blamed[key].count, blamed[key].first, key))
    if len(keys) > 1:
        explanation += f"; {counted(case.frames, 'frame')} on " if case.frames else "; "
        explanation += f"{'over ' if len(keys) >= MAX_IDS else ''}{min(len(keys), MAX_IDS):,} IDs in all"
    if silent:
        explanation += f"; {counted(len(silent), 'ID')} then fell silent"
    evidence: dict[str, Any] = {
        "reasons": {REASONS[reason].name: case.totals[reason].count for reason in sorted(case.totals)},
        "first_frames": [{"number": n, "time": to_seconds(time), "id": id_text(key)} for n, time, key in case.sample],
        "silent_ids": [id_text(key) for key in sorted(silent)],
    }
    evidence["reason"] = REASONS[lead].name
    if baseline.network and len(proofs) < len(case.totals):
        evidence["network"] = _testimony(case, baseline) | {"alone": not proofs}
    if REASONS[lead].of_signal:
        evidence["signal"] = {"number": facts.own.value, "name": signal_name(facts)}
    if REASONS[lead].has_partner:
        evidence["partner"] = {"number": facts.own.partner, "name": signal_name(facts, facts.own.partner)}
    if baseline.bitrate and kind in ("flood", "request-flood"):
        flags = np.array([EXTENDED if key & EXTENDED_KEY else 0])
        length = np.array([_flood_length(kind, facts)])
        load = min(1.0, per_second(facts.blamed) * float(seconds_on_bus(flags, length, baseline.bitrate)[0]))
        evidence["bus_load"], explanation = round(load, 3), f"{explanation}; it took {load:.0%} of the bus"
    if not REASONS[lead].engulfs and kind != "flood":
        keys += [key for key in sorted(silent) if key not in blamed]
    return Incident(
        start=to_seconds(min(case.totals[reason].first for reason in causes)),
        end=to_seconds(max(case.totals[reason].last for reason in causes)),
        detected_at=to_seconds(case.detected_at),
        bus=_bus_name(case.bus, bus_names),
        ids=tuple(id_text(key) for key in keys[:MAX_IDS] if key != ERROR_KEY),
        kind=kind,
        explanation=explanation,
        frames=case.frames,
        evidence=evidence,
        context=case.context,
        severity=KINDS[kind].severity,
        threats=KINDS[kind].threats + (REPLAY,) * REASONS[lead].replays,
        probability=round(case.probability, 4),
        id=stable_id(case.bus, case.detected_at, case.opening),
    )


def _testimony(case: Case, baseline: Baseline) -> dict[str, Any]:
    network = baseline.network
    assert network
    windows = {reason: tally.count for reason, tally in sorted(case.totals.items()) if reason >= len(CHECK_REASONS)}
    attention: Counter[int] = Counter()
    for reason in windows:
        attention.update({key: tally.count for key, tally in sorted(case.tallies[reason].items())})
    lead, keys = max(windows, key=windows.__getitem__), [key for key, _ in attention.most_common(_ATTENDED_IDS)]
    testimony: dict[str, Any] = {
        "name": network.name,
        "family": FAMILIES[lead - len(CHECK_REASONS)],
        "ids": list(map(id_text, keys)),
    }
    testimony |= {"windows": sum(windows.values()), "calibration_error": network.calibration.error}
    if reliabilities := case.totals[lead].value:
        owners = {case.bus << 32 | key for key in keys}
        streams = (baseline.stream(case.bus, key) for key in keys)
        ecus = {baseline.sender_name(int(each["sender"])) for each in streams if each is not None}
        own = [edge for edge in network.edges if {edge.source.owner, edge.target.owner} & owners]
        near = [edge for edge in network.edges if {edge.source.name, edge.target.name} & ecus]
        edges = [edge.described() for edge in dict.fromkeys(own + near)]
        testimony |= {"reliabilities": unpacked(reliabilities), "graph": edges[:_EXPLAINING_EDGES]}
    return testimony


def _leading_reason(case: Case, causes: Sequence[int]) -> int:
    def count(reason: int) -> int:
        return case.totals[reason].count if REASONS[reason].name != "id-swarm" else 0

    def rank(reason: int) -> tuple[int, ...]:
        kind = REASONS[reason].kind
        sweeps = kind == "fuzzing" and len(case.tallies[reason]) >= _IDS_OF_A_SWEEP and count(reason) >= most / 10
        grave = len(_GRAVEST) - _GRAVEST.index(kind) if kind in _GRAVEST and not engulfed else 0
        telling = len(_TELLING) - _TELLING.index(kind) if kind in _TELLING else 0
        contradicts = REASONS[reason].name == "contradicted-surplus"
        major = count(reason) >= most / (20 if contradicts else 4)
        return sweeps, grave, major, telling, contradicts, count(reason), -reason

    most, engulfed = max(map(count, causes)), any(REASONS[reason].engulfs for reason in causes)
    return max(causes, key=rank)


def _flood_length(kind: str, facts: Facts) -> int:
    if facts.learned is not None:
        return int(facts.learned["length"])
    return 3 if kind == "request-flood" else facts.own.value & 0xFF


def _bus_name(bus: int, names: Sequence[str]) -> str:
    return names[bus] if bus < len(names) else f"bus {bus}"


def novelties_of(
    scales: Scales, traffic: Traffic, usual: Array, sweeps: Sequence[tuple[float, float]], bus_names: Sequence[str]
) -> list[Novelty]:
    """Findings that never became proof and that the baseline never had, one novelty for those that began together."""
    novelties, spans = [], np.array(sweeps).reshape(-1, 2)
    first_stranger = traffic.first_stranger
    owners = np.concatenate([traffic.slots["owner"][:first_stranger], scales.subjects["owner"][first_stranger:]])
    for column, reason in enumerate(REASONS):
        tracks = scales.tracks[:, column]
        listed = (tracks["count"] > 0) & (owners >= 0) & ~scales.subjects["blamed"] & bool(reason.novelty)
        if reason.name == "hurried":
            listed[:first_stranger] &= usual[:-1, column] == 0
        subjects = np.flatnonzero(listed)
        began = tracks["first"][subjects, None] / SECOND
        subjects = subjects[
            ~((began >= spans[:, 0] - _SIDE_EFFECTS) & (began <= spans[:, 1] + _SIDE_EFFECTS)).any(axis=1)
        ]
        subjects = subjects[np.lexsort((owners[subjects], tracks["first"][subjects], owners[subjects] >> 32))]
        apart = (np.diff(tracks["first"][subjects]) > TOGETHER) | (np.diff(owners[subjects] >> 32) != 0)
        for group in np.split(subjects, np.flatnonzero(apart) + 1) if len(subjects) else ():
            ids = tuple(id_text(owner & 0xFFFFFFFF) for owner in np.sort(owners[group]).tolist())
            novelties.append(
                Novelty(
                    start=to_seconds(tracks["first"][group].min()),
                    end=to_seconds(tracks["last"][group].max()),
                    bus=_bus_name(int(owners[group[0]]) >> 32, bus_names),
                    ids=ids,
                    kind=reason.kind if reason.family == Family.NOVELTY else reason.name,
                    explanation=f"{ids[0] if len(ids) == 1 else f'{len(ids)} IDs'} {reason.novelty}",
                )
            )
    return sorted(novelties, key=lambda novelty: novelty.start)
