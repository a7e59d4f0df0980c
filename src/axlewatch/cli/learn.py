from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Bitrate, DbcEncoding, DbcFile, notices, results
from axlewatch.cli.reading import reads_logs


@reads_logs
def learn(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Attack-free captures of one car.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    reading: Any,
    extend: Annotated[Path | None, typer.Option(metavar="MODEL", help="Add the captures to this model.")] = None,
    dbc: DbcFile = None,
    encoding: DbcEncoding = "utf-8-sig",
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=SIGNAL", help="Which signal gives speed, braking or steering; may be repeated."),
    ] = None,
    bitrate: Bitrate = None,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Also learn stretches that break the laws of the bus.")
    ] = False,
    vehicle_file: Annotated[Path | None, typer.Option(metavar="TOML", help="Write a draft of its ECUs here.")] = None,
) -> None:
    """Learn a car from attack-free captures."""
    from axlewatch.outputs.text import learn_text

    roles = dict(text.partition("=")[::2] for text in context or ())
    result = axlewatch.learn(
        logs,
        output,
        extend=extend,
        dbc=dbc,
        encoding=encoding,
        context=roles,
        bitrate=bitrate,
        keep_all=keep_all,
        vehicle_file=vehicle_file,
        reading=reading,
    )
    notices(result.notices)
    results(learn_text(result))
