import threading
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import axlewatch
from axlewatch.cli.console import Seed, announce_compiling, exit_with, notices, progress_bar, results, set_on_signals
from axlewatch.cli.ledger import KeyFile
from axlewatch.cli.shared import Command, roles_in, with_options
from axlewatch.core.errors import InputError

v2x = typer.Typer(help="Judge V2X beacons and their senders.", no_args_is_help=True, rich_markup_mode=None)

Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Logs, folders or archives.")]
Model = Annotated[Path | None, typer.Option("--model", "-m", metavar="MODEL", help="From `v2x train`; optional.")]
Pool = Annotated[bool, typer.Option("--pool", help="Combine the receivers, as a roadside operator would.")]
Ledger = Annotated[Path | None, typer.Option(metavar="FILE", help="Keep each sender's standing in this ledger.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="To listen on.")]
Port = Annotated[int, typer.Option(metavar="N", help="To listen on; 0 takes a free one.")]
Layout = Annotated[Literal["table", "jsonl"], typer.Option("--format", help="How to print misbehaviour.")]


def _columns(
    columns: Annotated[
        str, typer.Option(metavar="ROLE=COLUMN,...", help="Of a table: time=t,sender=id,lat=B,lon=L.")
    ] = "",
    time_unit: Annotated[str, typer.Option(metavar="s|ms|us|ns", help="Of a table's times.")] = "s",
    speed_unit: Annotated[str, typer.Option(metavar="m/s|km/h|mph", help="Of a table's speeds.")] = "m/s",
) -> Any:
    return axlewatch.Columns(roles_in(columns), time_unit, speed_unit)


def _trust(
    preset: Annotated[Literal["default", "published"], typer.Option(help="The trust layer's rules.")] = "default",
    conviction_hours: Annotated[float, typer.Option(metavar="N", help="For how long a conviction stands.")] = 24,
    calibrate: Annotated[
        str | None, typer.Option(metavar="fisher|ollama|URL", help="Retune the weights; by default nothing does.")
    ] = None,
    llm_model: Annotated[str, typer.Option(metavar="NAME", help="The model that the server is to use.")] = "llama3:8b",
    ledger_key: KeyFile = None,
) -> Any:
    return axlewatch.Trust(preset, conviction_hours, calibrate, llm_model, ledger_key)


def _convicts(command: Command) -> Command:
    return with_options("trust", _trust, command)


def _reads_tables(command: Command) -> Command:
    return with_options("columns", _columns, command)


@v2x.command()
@_convicts
@_reads_tables
def scan(
    paths: Paths,
    columns: Any,
    trust: Any,
    model: Model = None,
    ledger: Ledger = None,
    pool: Pool = False,
    layout: Layout = "table",
    messages: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write every message's score and flag here.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report with a map here.")] = None,
    etsi_reports: Annotated[Path | None, typer.Option(metavar="JSONL", help="Write misbehaviour reports here.")] = None,
) -> None:
    """Convict senders that misbehave. Signatures are not verified."""
    from axlewatch.outputs.jsonl import json_lines
    from axlewatch.outputs.v2x.text import rounds_text, scan_text, verdict

    announce_compiling()
    with progress_bar():
        files = {"messages": messages, "report": report, "etsi_reports": etsi_reports, "ledger": ledger}
        result = axlewatch.v2x_scan(paths, model, pool=pool, trust=trust, columns=columns, **files)
    notices([*result.notices, *rounds_text(result)])
    if layout == "jsonl":
        print(json_lines(result.misbehaviour), end="")
        notices([verdict(result)])
    else:
        results(scan_text(result))
    exit_with(len(result.misbehaviour), ())


@v2x.command()
@_convicts
def watch(
    trust: Any,
    model: Model = None,
    ledger: Ledger = None,
    host: Host = "127.0.0.1",
    port: Port = 8751,
    pool: Pool = False,
    position: Annotated[tuple[float, float] | None, typer.Option(metavar="LAT LON", help="The receiver's.")] = None,
    layout: Annotated[
        Literal["table", "jsonl", "etsi"], typer.Option("--format", help="How to print misbehaviour.")
    ] = "table",
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after so long.")] = None,
) -> None:
    """Judge beacons that arrive over UDP, one to a datagram."""
    set_on_signals(stop := threading.Event())
    from axlewatch.outputs.jsonl import json_lines
    from axlewatch.outputs.v2x.etsi_reports import report_line
    from axlewatch.outputs.v2x.text import line_of, verdict

    def show(found: Any) -> None:
        line = report_line(found) if layout == "etsi" else json_lines([found]) if layout == "jsonl" else line_of(found)
        print(line.rstrip("\n"), flush=True)

    announce_compiling()
    callbacks: dict[str, Any] = {"on_misbehaviour": show, "on_notice": lambda line: notices([line]), "stop": stop}
    result = axlewatch.v2x_watch(
        model,
        host=host,
        port=port,
        pool=pool,
        position=position,
        duration=duration,
        ledger=ledger,
        trust=trust,
        **callbacks,
    )
    notices([*result.notices, verdict(result)])
    exit_with(len(result.misbehaviour), ())


@v2x.command()
@_reads_tables
def train(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    columns: Any,
    detector: Annotated[str, typer.Option(metavar="NAME", help="mtnn or gtt-rgf.")] = "mtnn",
    pool: Pool = False,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="At most so many.")] = None,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or another of PyTorch's.")] = "auto",
) -> None:
    """Train a network on runs with ground truth."""
    from axlewatch.outputs.v2x.text import train_text

    announce_compiling()
    with progress_bar():
        result = axlewatch.v2x_train(
            paths, output, detector=detector, pool=pool, epochs=epochs, seed=seed, device=device, columns=columns
        )
    notices(result.notices)
    results(train_text(result))


@v2x.command()
def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the run.")],
    scenario: Annotated[Path | None, typer.Option(metavar="SUMOCFG", help="Or a folder or tar with one.")] = None,
    begin: Annotated[int, typer.Option(metavar="SECONDS", help="When in the scenario to start recording.")] = 300,
    seconds: Annotated[int, typer.Option(metavar="N", help="How long to record.")] = 100,
    attacks: Annotated[str, typer.Option(metavar="N,...", help="Types from 1 to 19; by default all.")] = "",
    share: Annotated[float, typer.Option(metavar="X", help="Of the vehicles that attack.")] = 0.2,
    receivers: Annotated[int, typer.Option(metavar="N", help="How many vehicles keep a log.")] = 30,
    seed: Seed = 0,
) -> None:
    """Simulate traffic, radio and attackers, in the layout of VeReMi Extension."""
    if not all(kind.strip().isdecimal() for kind in attacks.split(",") if attacks):
        raise InputError(f"--attacks takes numbers such as 2,9,16; not {attacks}")
    kinds = [int(kind) for kind in attacks.split(",")] if attacks else range(1, 20)
    with progress_bar():
        run = axlewatch.v2x_simulate(
            output,
            scenario=scenario,
            begin=begin,
            seconds=seconds,
            attacks=kinds,
            share=share,
            receivers=receivers,
            seed=seed,
        )
    heard = f"{run.receivers:,} receivers logged {run.received:,} receptions of {run.sent:,} beacons"
    results([f"Simulated {run.vehicles:,} vehicles, of which {run.attackers:,} attack; {heard}."])
