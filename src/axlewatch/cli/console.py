"""What the commands share: exit statuses, common options, and the two output streams."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from axlewatch.cli.bar import BAR
from axlewatch.core.progress import on_progress

NOTHING_FOUND, INCIDENTS, ERROR = range(3)

Bitrate = Annotated[
    int | None, typer.Option(metavar="BIT/S", help="The bus's bit rate, for bus load and for adapters.")
]
DbcFile = Annotated[
    Path | None, typer.Option("--dbc", metavar="FILE", help="Take signals and their names from this DBC.")
]
DbcEncoding = Annotated[str, typer.Option("--encoding", metavar="NAME", help="The DBC's, such as cp1252.")]
Model = Annotated[Path, typer.Option("--model", "-m", metavar="MODEL", help="The car's model.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


def exit_with(found: int, failures: Sequence[str]) -> NoReturn:
    raise typer.Exit(ERROR if failures else INCIDENTS if found else NOTHING_FOUND)


def results(lines: Iterable[str]) -> None:
    BAR.hide()
    print("\n".join(lines))


def notices(lines: Iterable[str]) -> None:
    from axlewatch.core.text import printable

    BAR.hide()
    for line in lines:
        print(printable(line), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Only on a terminal, so that logs and pipes get nothing but notices."""
    try:
        with on_progress(BAR.show) if sys.stderr.isatty() else nullcontext():
            yield
    finally:
        BAR.hide()


def announce_compiling() -> None:
    from axlewatch.core.compiled import on_first_compile

    on_first_compile(lambda: notices(["Compiling for this machine; later runs start at once."]))


def set_on_signals(stop: threading.Event) -> None:
    def handle(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
