"""Misbehaviour reports in the shape of ETSI TS 103 759, as JSON. They are neither signed nor encoded in ASN.1."""

import json

from axlewatch.core.units import is_calendar
from axlewatch.pipeline.v2x.accusations import Misbehaviour
from axlewatch.v2x.formats.cam import EPOCH

_VERSION, _CAM, _BSM = 3, 36, 32


def report_line(found: Misbehaviour) -> str:
    messages = found.evidence["messages"]
    seen_from = {name.removeprefix("own_"): value for name, value in messages[-1].items() if name.startswith("own_")}
    if "latitude" in seen_from:
        seen_from = {name: round(degrees * 1e7) for name, degrees in seen_from.items()}
    content = {
        "verdict": found.verdict,
        "observations": [{"check": name, "messages": count} for name, count in found.evidence["checks"].items()],
        "v2xPduEvidence": [{"sender": found.ids[0], "v2xPdus": messages, "subjectPduIndex": len(messages) - 1}],
    }
    report = {
        "version": _VERSION,
        "generationTime": round(1e6 * (found.detected_at - EPOCH * is_calendar(found.detected_at))),
        "observationLocation": seen_from or None,
        "report": {"aid": _CAM if messages[-1]["standard"] == "CAM" else _BSM, "content": content},
    }
    return json.dumps(report) + "\n"
