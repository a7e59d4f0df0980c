"""The options of every command that reads logs."""

import functools
from typing import Annotated, Any

import typer

from axlewatch.cli.console import announce_compiling, progress_bar
from axlewatch.cli.shared import Command, roles_in, with_options
from axlewatch.core.errors import InputError

_TIME = "On the capture's clock, or with a plus sign after its first frame."


def _reading(
    bus: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this bus; may be repeated.")] = None,
    only_ids: Annotated[str, typer.Option(metavar="HEX,...", help="Only these IDs, such as 1A0,700-7FF.")] = "",
    since: Annotated[str | None, typer.Option("--from", metavar="SECONDS", help=_TIME)] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="SECONDS", help=_TIME)] = None,
    columns: Annotated[
        str, typer.Option(metavar="ROLE=COLUMN,...", help="Of a table, by name or number: time=Zeit,id=2,data=B1..B8.")
    ] = "",
    time_unit: Annotated[str | None, typer.Option(metavar="s|ms|us|ns", help="Of a table's times.")] = None,
    id_base: Annotated[int | None, typer.Option(metavar="16|10", help="Of a table's IDs.")] = None,
    byte_base: Annotated[int | None, typer.Option(metavar="16|10", help="Of a table's byte columns.")] = None,
) -> Any:
    from axlewatch.can.formats.options import Reading

    ids = [_id_range(text) for text in only_ids.split(",") if text]
    return Reading(bus or (), ids, since, until, roles_in(columns), time_unit, id_base, byte_base)


def _id_range(text: str) -> range:
    try:
        ends = [int(end, 16) for end in text.split("-", 1)]
    except ValueError:
        raise InputError(f"--only-ids takes hex numbers and ranges such as 1A0,700-7FF; not {text}") from None
    return range(min(ends), max(ends) + 1)


def takes_reading(command: Command) -> Command:
    return with_options("reading", _reading, command)


def reads_logs(command: Command) -> Command:
    """Give a command these options, and show its progress."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        announce_compiling()
        with progress_bar():
            command(**options)

    return takes_reading(run)
