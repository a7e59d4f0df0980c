import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import axlewatch
from axlewatch.cli.console import exit_with, notices, results

ledger = typer.Typer(help="Read, check and amend a ledger.", no_args_is_help=True, rich_markup_mode=None)

File = Annotated[Path, typer.Argument(metavar="FILE", help="The ledger.")]
KeyFile = Annotated[Path | None, typer.Option("--ledger-key", metavar="FILE", help="Its key, if not beside it.")]


@ledger.command()
def show(
    file: File,
    sender: Annotated[str | None, typer.Option(metavar="NAME", help="Only the entries about this one.")] = None,
    key: KeyFile = None,
    layout: Annotated[Literal["table", "jsonl"], typer.Option("--format", help="How to print entries.")] = "table",
) -> None:
    """Print the entries."""
    from axlewatch.outputs.ledger_text import HEADER, entry_line

    for number, entry in enumerate(axlewatch.ledger_show(file, sender=sender, key=key)):
        if layout == "table" and not number:
            print(HEADER)
        print(json.dumps(entry._asdict()) if layout == "jsonl" else entry_line(entry))


@ledger.command()
def verify(
    file: File,
    checkpoint: Annotated[Path | None, typer.Option(metavar="FILE", help="A kept copy of its .head file.")] = None,
) -> None:
    """Check that nothing was edited, removed or moved. Exits with 1 if something was."""
    from axlewatch.core.text import printable

    result = axlewatch.ledger_verify(file, checkpoint=checkpoint)
    results([printable(result.fault or f"Intact: {result.entries:,} lines, signed with the key {result.public_key}.")])
    notices(() if result.fault else result.notices)
    exit_with(bool(result.fault), ())


@ledger.command()
def reverse(
    file: File,
    sender: Annotated[str, typer.Argument(metavar="SENDER", help="Its name, or its keyed hash.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Goes into the ledger as it is.")] = "",
    key: KeyFile = None,
) -> None:
    """Lift a conviction with a new entry, and give back what it cost."""
    axlewatch.ledger_reverse(file, sender, reason=reason, key=key)
    results(["Reversed."])
