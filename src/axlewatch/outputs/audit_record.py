"""An audit as plain data: its JSON, and the source of its page and its text."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from axlewatch.assurance.auditing import Findings
from axlewatch.assurance.blind_spots import NOT_ENOUGH_DATA
from axlewatch.can.context import ROADS
from axlewatch.can.kinds import KINDS, REPLAY
from axlewatch.can.witness import KIND_OF_FAMILY
from axlewatch.core.events import utc_text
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
    own = "checks" + (f" and {network.name}" if network else "")
    return {
        "vehicle": car.vehicle,
        "model": car.digest,
        "detector": own + f"; for the blind spots, {detector}" * bool(detector),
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
