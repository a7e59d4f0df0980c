"""As plain text."""

from collections import Counter
from typing import TYPE_CHECKING

from axlewatch.core.text import printable, table
from axlewatch.core.units import counted
from axlewatch.pipeline.v2x.accusations import Misbehaviour
from axlewatch.pipeline.v2x.scanning import V2xResult

if TYPE_CHECKING:
    from axlewatch.pipeline.v2x.training import V2xTrainResult


def verdict(result: V2xResult) -> str:
    found = f"{counted(len(result.convicted), 'sender')} convicted" if result.misbehaviour else "No misbehaviour"
    others = len(result.misbehaviour) - len(result.convicted)
    blameless = f", and {counted(others, 'other incident')}" * bool(others)
    among = f" among {result.senders:,}" * bool(result.senders)
    heard = f"{counted(result.messages, 'message')} at {counted(result.receivers, 'receiver')}"
    return f"{found}{among}{blameless}; {result.flagged:,} of {heard} flagged. Signatures are not verified."


def scan_text(result: V2xResult) -> list[str]:
    several = len({each.file for each in result.misbehaviour}) > 1
    rows = [
        (
            *[printable(each.file)] * several,
            f"{each.detected_at:.3f}",
            each.verdict,
            each.kind,
            f"{each.messages:,}",
            printable(each.explanation),
        )
        for each in result.misbehaviour
    ]
    header = (*["FILE"] * several, "DETECTED", "VERDICT", "KIND", "FLAGGED", "WHAT")
    return [verdict(result), *(["", *table(header, rows)] if rows else ())]


def rounds_text(result: V2xResult) -> list[str]:
    outcomes = Counter(held.outcome for held in result.rounds).most_common()
    return [f"calibration: {', '.join(f'{count} {outcome}' for outcome, count in outcomes)}"] * bool(outcomes)


def line_of(found: Misbehaviour) -> str:
    return printable(f"{found.utc or f'{found.detected_at:.3f}'}  {found.verdict}  {found.kind}  {found.explanation}")


def train_text(result: V2xTrainResult) -> list[str]:
    size = f"{counted(result.messages, 'message')}, for {counted(len(result.losses), 'epoch')}"
    trained = f"Trained {result.model.name} on {size}."
    rows = [(kind, f"{share:.1%}") for kind, share in result.recall.items()]
    return [
        trained,
        f"On the senders that were held out, F1 is {result.f1:.3f}.",
        "",
        *table(("ATTACK TYPE", "FOUND"), rows),
    ]
