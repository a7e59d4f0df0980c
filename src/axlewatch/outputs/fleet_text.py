"""A fleet's rounds and results as plain text."""

from typing import TYPE_CHECKING, Any

from axlewatch.core.text import printable
from axlewatch.core.units import counted

if TYPE_CHECKING:
    from axlewatch.fleet.joining import JoinResult
    from axlewatch.fleet.rounds import Report

_NAMED = 6


def round_line(report: Report) -> str:
    left_out = [f"{name} ({reason})" for name, reason in report.rejected.items()]
    used = (
        f"round {report.round + 1}: {len(report.asked) - len(left_out)} of {counted(len(report.asked), 'update')} used"
    )
    named = "; not " + ", ".join(left_out[:_NAMED]) + ", ..." * (len(left_out) > _NAMED)
    return printable(used + named * bool(left_out) + "; the network stays as it was" * (not report.moved))


def joined_text(result: JoinResult) -> list[str]:
    ending = "Stopped; no model was written."
    if result.f1 is not None:
        ending = f"Wrote the model. On attacks injected into this car's held-out traffic, F1 is {result.f1:.3f}."
    return [f"Sent {counted(result.updates, 'update')}. {ending}", *_privacy(result.epsilon)]


def simulated_text(result: Any) -> list[str]:
    rejected = f"{result.honest_rejected:.0%} of the honest updates and {result.hacked_rejected:.0%} of the hacked ones"
    score = f"Macro-F1 on held-out traffic ({result.data}): {result.macro_f1:.3f}. Rejected: {rejected}."
    return [*map(round_line, result.rounds), "", score, *_privacy(result.epsilon)]


def _privacy(epsilon: float | None) -> list[str]:
    return [] if epsilon is None else [f"Privacy: epsilon {epsilon:.3g} at a delta of 1e-5."]
