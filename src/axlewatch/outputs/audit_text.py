"""Audits and updates as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from axlewatch.assurance.blind_spots import NOT_ENOUGH_DATA, UNPROTECTED
from axlewatch.core.text import printable, table
from axlewatch.core.units import SECOND, counted, spoken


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
