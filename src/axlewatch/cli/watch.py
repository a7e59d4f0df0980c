import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import axlewatch
from axlewatch.cli.console import Bitrate, announce_compiling, exit_with, notices, set_on_signals
from axlewatch.cli.reading import takes_reading
from axlewatch.cli.sending import Layout, RulesFile, Vehicle, VehicleFile, sends_events
from axlewatch.core.errors import InputError

if TYPE_CHECKING:
    from axlewatch.core.events import Event

_SWITCH_INTERVAL = 0.0002  # at Python's 5 ms, a thread that draws a page would delay every alert


@takes_reading
@sends_events
def watch(
    model: Annotated[Path, typer.Option("--model", "-m", metavar="MODEL", help="The car's model.")],
    sending: Any,
    reading: Any,
    interface: Annotated[
        list[str] | None, typer.Option("--interface", "-i", metavar="NAME", help="python-can's, such as socketcan.")
    ] = None,
    channel: Annotated[
        list[str] | None, typer.Option("--channel", "-c", metavar="NAME", help="Such as can0; may be repeated.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For python-can, such as fd=true.")
    ] = None,
    bitrate: Bitrate = None,
    replay: Annotated[Path | None, typer.Option(metavar="LOG", help="Play this log instead of a bus.")] = None,
    speed: Annotated[float, typer.Option(metavar="TIMES", help="Of the replay; 0 is as fast as can be.")] = 1.0,
    layout: Layout = "table",
    vehicle: Vehicle = None,
    vehicle_file: VehicleFile = None,
    rules: RulesFile = None,
    evidence: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each incident's frames here.")] = None,
    redact: Annotated[bool, typer.Option(help="Blank VINs, seeds and keys in saved frames.")] = True,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve a live page, and /metrics.")] = False,
    metrics: Annotated[bool, typer.Option("--metrics", help="Serve /metrics for Prometheus.")] = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="To serve on; others need a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="To serve on; 0 takes a free one.")] = 8750,
    heartbeat: Annotated[float, typer.Option(metavar="SECONDS", help="Between signs of life.")] = 60.0,
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after so long.")] = None,
) -> None:
    """Watch live buses, and report incidents as they open and close."""
    stop = threading.Event()
    set_on_signals(stop)
    from axlewatch.outputs.text import novelties_text, watch_verdict

    announce_compiling()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    result = axlewatch.watch(
        model,
        interface or (),
        channel or (),
        options=dict(map(_setting, option or ())),
        bitrate=bitrate,
        replay=replay,
        speed=speed,
        vehicle=vehicle,
        vehicle_file=vehicle_file,
        rules=rules,
        evidence=evidence,
        redact=redact,
        dashboard=dashboard,
        metrics=metrics,
        host=host,
        port=port,
        heartbeat=heartbeat,
        duration=duration,
        sending=sending,
        reading=reading,
        on_event=_Printer(layout),
        on_notice=_notice,
        stop=stop,
    )
    novelties = novelties_text(result.novelties, False) if result.novelties else []
    errors = [f"axlewatch: error: {failure}" for failure in result.failures]
    for line in (*result.notices, *novelties, watch_verdict(result.counts, result.seconds), *errors):
        _notice(line)
    exit_with(result.counts["incidents"], result.failures)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option takes pairs such as fd=true; not {text}")
    with suppress(ValueError):
        return name, json.loads(value.lower() if value.lower() in ("true", "false") else value)
    return name, value


def _notice(line: str) -> None:
    with suppress(OSError):
        notices([line])


class _Printer:
    def __init__(self, layout: str) -> None:
        from axlewatch.outputs.siem.formats import encoder
        from axlewatch.outputs.text import event_line

        self._for_people = layout == "table"
        self._line = event_line if self._for_people else encoder(layout)

    def __call__(self, event: Event) -> None:
        if self._for_people and event.event in ("sensor", "heartbeat"):
            if event.event == "sensor":
                _notice(self._line(event))
            return
        line = self._line(event)
        try:  # unbuffered, so that what failed is not tried again at exit
            data = memoryview(f"{line}\n".encode())
            while data:
                data = data[os.write(sys.stdout.fileno(), data) :]
        except OSError as error:
            _notice(f"cannot write to standard output ({error.strerror}): {line}")
