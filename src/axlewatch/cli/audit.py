import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import axlewatch
from axlewatch.cli.console import Model, Seed, notices, results
from axlewatch.cli.reading import reads_logs
from axlewatch.cli.sending import Vehicle


@reads_logs
def audit(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Drives that the model has not learned.")],
    model: Model,
    reading: Any,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write the report here.")] = None,
    layout: Annotated[Literal["table", "json"], typer.Option("--format", help="How to print it.")] = "table",
    intervals: Annotated[Path | None, typer.Option(metavar="CSV", help="When the logs hold attacks.")] = None,
    v2x: Annotated[list[Path] | None, typer.Option(metavar="PATH", help="V2X logs to include; repeatable.")] = None,
    v2x_model: Annotated[Path | None, typer.Option(metavar="MODEL", help="The network that judges those.")] = None,
    harden: Annotated[Path | None, typer.Option(metavar="MODEL", help="Write a stricter model here.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="Search this detector's blind spots.")] = None,
    vehicle: Vehicle = None,
    seed: Seed = 0,
) -> None:
    """Rank threats, and find what a model would miss."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "layout"}
    from axlewatch.outputs.audit_text import audit_text

    options["v2x"] = v2x or ()
    result = axlewatch.audit(**options)
    notices(result.notices)
    results([json.dumps(result.record)] if layout == "json" else audit_text(result.record))
