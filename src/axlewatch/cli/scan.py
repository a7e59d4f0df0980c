from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Bitrate, exit_with, notices, results
from axlewatch.cli.reading import reads_logs
from axlewatch.cli.sending import Layout, RulesFile, Vehicle, VehicleFile, sends_events


@reads_logs
@sends_events
def scan(
    sending: Any,
    reading: Any,
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="LOG", help="Captures, folders or archives; each log on its own.")
    ] = None,
    model: Annotated[Path | None, typer.Option("--model", "-m", metavar="MODEL", help="The car's model.")] = None,
    learn_first: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Without a model: learn from the start of each capture.")
    ] = None,
    layout: Layout = "table",
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report here.")] = None,
    frames: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write a score and a flag for every frame here.")
    ] = None,
    novelties: Annotated[Path | None, typer.Option(metavar="JSONL", help="Write all novelties here.")] = None,
    bitrate: Bitrate = None,
    vehicle: Vehicle = None,
    vehicle_file: VehicleFile = None,
    rules: RulesFile = None,
    manifest: Annotated[Path | None, typer.Option(metavar="CSV", help="A table of logs and their models.")] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Processes; by default one for each core.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Skip the logs that this has results of.")
    ] = None,
) -> None:
    """Find and explain attacks in captures."""
    from axlewatch.outputs.jsonl import json_lines
    from axlewatch.outputs.text import novelties_text, scan_text, verdict

    result = axlewatch.scan(
        logs or (),
        model,
        learn_first=learn_first,
        frames=frames,
        novelties=novelties,
        report=report,
        bitrate=bitrate,
        vehicle=vehicle,
        vehicle_file=vehicle_file,
        rules=rules,
        manifest=manifest,
        workers=workers,
        ray=ray,
        journal=journal,
        sending=sending,
        reading=reading,
    )
    notices(result.notices)
    several = len(result.files) + len(result.failures) > 1
    if layout == "table":
        results(scan_text(result, several))
    else:
        from axlewatch.outputs.siem.formats import encoder

        lines = (f"{line}\n" for line in map(encoder(layout), result.events))
        print(json_lines(result.incidents) if layout == "jsonl" else "".join(lines), end="")
        notices([*(novelties_text(result.novelties, several) if result.novelties else ()), verdict(result)])
    exit_with(len(result.incidents), result.failures)
