import threading
from pathlib import Path
from typing import Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import announce_compiling, notices, set_on_signals
from axlewatch.cli.reading import takes_reading
from axlewatch.cli.v2x import Host, Port


@takes_reading
def explore(
    reading: Any,
    log: Annotated[Path | None, typer.Argument(metavar="[LOG]", help="Attack-free; by default the demo car.")] = None,
    model: Annotated[Path | None, typer.Option("--model", "-m", metavar="MODEL", help="That log's car.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8753,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after so long.")] = None,
) -> None:
    """Serve a page that shows how detection and fleets work."""
    options: dict[str, Any] = dict(locals())
    set_on_signals(stop := threading.Event())
    announce_compiling()
    axlewatch.explore(on_ready=lambda address: notices([f"Open {address} (Ctrl-C stops it)"]), stop=stop, **options)
