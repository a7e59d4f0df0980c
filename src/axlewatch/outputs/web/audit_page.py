"""`audit --report`: one HTML file, drawn from the audit's record alone."""

from collections.abc import Mapping
from typing import Any

from axlewatch.outputs.audit_text import drift_text, tally
from axlewatch.outputs.web.pages import templates
from axlewatch.outputs.web.rings import ring_of

_DRAWN_NODES, _DRAWN_EDGES = 44, 140


def audit_html(record: Mapping[str, Any]) -> str:
    ring = None
    if not isinstance(graph := record["graph"], str):
        central = sorted(graph["nodes"], key=lambda node: -node["centrality"])[:_DRAWN_NODES]
        nodes = [
            (node["name"], node["kind"], node["centrality"])
            for node in sorted(central, key=lambda node: (node["kind"], node["name"]))
        ]
        ring = ring_of(nodes, [(edge["source"], edge["target"], edge["bits"]) for edge in graph["edges"]], _DRAWN_EDGES)
    page = templates().get_template("audit.html")
    return page.render(audit=record, ring=ring, tally=tally(record["signals"]), drift_text=drift_text)
