"""An audit as plain data, which is its JSON and the source of its page; and audits and updates as text."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from axlewatch.assurance.auditing import Findings
from axlewatch.assurance.blind_spots import NOT_ENOUGH_DATA, UNPROTECTED
from axlewatch.can.context import ROADS
from axlewatch.can.kinds import KINDS, REPLAY
from axlewatch.can.witness import KIND_OF_FAMILY
from axlewatch.core.events import utc_text
from axlewatch.core.text import printable, table
from axlewatch.core.units import SECOND, counted, spoken
from axlewatch.outputs.siem.common import own_version
from axlewatch.pipeline.learning import Capture
from axlewatch.pipeline.scanner import Car
from axlewatch.threats.graph import ThreatGraph
from axlewatch.threats.ranking import EVERYWHERE, Threat


def audit_record(
    found: Findings, car: Car, captures: Sequence[Capture], seed: int, detector: str | None
) -> dict[str, Any]:
    """A part that there was too little traffic for is the text "not enough data"."""
    graph, network = found.threats.graph, car.baseline.network
    ranking = {road: list(map(_threat, found.threats.ranking.get(road, ()))) for road in (EVERYWHERE, *ROADS)}
    return {
        "vehicle": car.vehicle,
        "model": car.digest,
        "detector": detector or "checks" + (f" and {network.name}" if network else ""),
        "axlewatch": own_version(),
        "written": utc_text(time.time()),
        "seed": seed,
        "logs": [
            {"name": PurePath(each.name).name, "frames": len(each.frames), "sha256": _digest(each)} for each in captures
        ],
        "seconds": found.seconds,
        "attacks": found.labels,
        "graph": _graph(graph) if graph else NOT_ENOUGH_DATA,
        "ranking": {
            road: own or NOT_ENOUGH_DATA
            for road, own in ranking.items()
            if own or road == EVERYWHERE or (car.baseline.context and road != "unknown")
        },
        "calibration": asdict(found.appraisal) if found.appraisal else NOT_ENOUGH_DATA,
        "drift": [
            asdict(each) | {"log": PurePath(each.log).name, "distances": each.distances or NOT_ENOUGH_DATA}
            for each in found.drift
        ],
        "signals": list(map(asdict, found.signals)),
        "v2x": list(map(asdict, found.v2x)),
    }


def _digest(capture: Capture) -> str:
    """Of the frames as they were read, so it is the same for any format that keeps them."""
    digest = hashlib.sha256()
    for column in (capture.frames.time, capture.frames.id, capture.frames.payload):
        digest.update(column.data)
    return digest.hexdigest()


def _threat(threat: Threat) -> dict[str, Any]:
    kind = KINDS.get(KIND_OF_FAMILY.get(threat.family, threat.family))
    return asdict(threat) | {"r155": [*(kind.threats if kind else ()), *[REPLAY] * (threat.family == "replay")]}


def _graph(graph: ThreatGraph) -> dict[str, Any]:
    nodes = [{"name": node.name, "kind": node.kind, "centrality": rank} for node, rank in graph.centrality().items()]
    return {"nodes": nodes, "edges": [edge.described() for edge in graph.edges], "density": graph.density}


def tally(signals: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    kinds = [
        each["summary"] if not each["caught"] else "partly protected" if each["unseen_with"] else "protected"
        for each in signals
    ]
    return {kind: kinds.count(kind) for kind in ("protected", "partly protected", UNPROTECTED, NOT_ENOUGH_DATA)}


def audit_text(record: Mapping[str, Any]) -> list[str]:
    counts = ", ".join(f"{count} {kind}" for kind, count in tally(record["signals"]).items() if count)
    size = f"{spoken(record['seconds'] * SECOND)} of attack-free traffic"
    signals = f"Of {counted(len(record['signals']), 'moving signal')}: {counts or 'none'}."
    lines = [f"Audited {printable(record['vehicle'])} on {size}. {signals}"]
    lines += ["", f"Threats, from {record['attacks']} attacks"]
    for road, threats in record["ranking"].items():
        order = (
            threats
            if isinstance(threats, str)
            else ", ".join(f"{each['family']} {each['priority']:.2f}" for each in threats)
        )
        lines.append(f"  {road:9} {order}")
    if isinstance(judged := record["calibration"], str):
        lines += ["", f"Calibration: {judged}"]
    else:
        caught = ", ".join(f"{family} {share:.0%}" for family, share in judged["robustness_by_family"].items())
        lines += ["", f"Of {counted(judged['attacks'], 'injected attack')}, these raised an incident: {caught}."]
        errors = f"{judged['ece']:.3f}, and {judged['balanced_ece']:.3f} with balanced classes"
        lines.append(f"Window F1 {judged['f1']:.3f}; calibration error {errors}.")
    lines += [
        "",
        *(printable(f"Drift of {each['log']}, {each['bus']}: {drift_text(each)}") for each in record["drift"]),
    ]
    rows = [(each["id"], each["signal"], each["summary"]) for each in record["signals"] if each["caught"]]
    rows += [
        ("V2X", f"{each['claim']}, {each['begins']}, {counted(each['senders'], 'sender')}", each["summary"])
        for each in record["v2x"]
    ]
    hint = "--report and --format json list the unprotected signals too."
    return [*lines, "", *(table(("ID", "SIGNAL", "SMALLEST MANIPULATION THAT IS CAUGHT"), rows) if rows else ()), hint]


def drift_text(drift: Mapping[str, Any]) -> str:
    if drift["notice"] or isinstance(drift["distances"], str):
        return str(drift["notice"] or f"no ID has changed; {NOT_ENOUGH_DATA} for a distance")
    return f"none; the largest distance is {max(drift['distances']):.2f}, and the limit {drift['limit']:.2f}"


def update_text(accepted: bool, reason: str, ids: Sequence[str], gates: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        (gate["name"], f"{gate['before']:.3g}", f"{gate['after']:.3g}", "yes" if gate["holds"] else "no")
        for gate in gates
    ]
    verdict = printable(f"Accepted: {reason}." if accepted else f"Refused, and nothing was written: {reason}.")
    changed = [f"New, or on a new cycle: {' '.join(ids)}"] * bool(ids)
    return [verdict, *changed, *(["", *table(("ON HELD-OUT TRAFFIC", "OLD", "NEW", "HOLDS"), rows)] if rows else ())]
