"""`watch`"""

import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from axlewatch.api.arguments import ecus_in, triage_by
from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.can.live.replay import Replay
from axlewatch.can.live.source import Source
from axlewatch.core.errors import InputError, require_positive
from axlewatch.core.events import Event, Status
from axlewatch.core.files import PathLike
from axlewatch.core.incident import Incident, Novelty
from axlewatch.core.stopping import until
from axlewatch.outputs.outlets import Outlets
from axlewatch.outputs.sending.options import NOWHERE, Sending
from axlewatch.pipeline.live.live_scan import LiveScan
from axlewatch.pipeline.live.watching import Watch, warm_up
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import peek
from axlewatch.pipeline.sources import Log, Sources


@dataclass(frozen=True)
class WatchResult:
    incidents: list[Incident]  # the last thousand
    novelties: list[Novelty]
    notices: list[str]
    counts: dict[str, int]  # frames, lost, late, incidents, suppressed
    seconds: float
    failures: list[str]  # why it cannot be said that all was watched


def watch(
    model: PathLike | Baseline,
    interface: str | Sequence[str] = (),
    channel: str | Sequence[str] = (),
    *,
    options: Mapping[str, Any] | None = None,
    bitrate: int | None = None,
    replay: Log | None = None,
    speed: float = 1.0,
    vehicle: str | None = None,
    vehicle_file: PathLike | None = None,
    rules: PathLike | None = None,
    evidence: PathLike | None = None,
    redact: bool = True,
    dashboard: bool = False,
    metrics: bool = False,
    host: str = "127.0.0.1",
    port: int = 8750,
    heartbeat: float = 60.0,
    duration: float | None = None,
    sending: Sending = NOWHERE,
    reading: Reading = EVERYTHING,
    on_event: Callable[[Event], object] = lambda event: None,
    on_notice: Callable[[str], object] = lambda notice: None,
    stop: threading.Event | None = None,
) -> WatchResult:
    """Watch python-can channels, or a replayed log, until `stop` is set, `duration` is over, or Ctrl-C.

    The two callbacks run in the calling thread, and detection does not wait for them. `options` go to python-can.
    """
    require_positive(bitrate=bitrate, heartbeat=heartbeat, duration=duration, speed=speed or None)
    car, triage = replace(Car.of(model, vehicle, bitrate), ecus=ecus_in(vehicle_file)), triage_by(rules)
    sources, log, notices = _sources(interface, channel, options or {}, car, replay, speed, reading)
    warm_up(car)
    with ExitStack() as stack:
        outlets = Outlets(stack, car, sending, None if evidence is None else Path(evidence), redact, dashboard)
        session = Watch(LiveScan(car, sources, outlets.hooks, triage, log), sources)
        if dashboard or metrics:
            outlets.serve(session, host, port)
        is_over = until(duration, stop, cancelled := threading.Event())

        def run(outputs: ExitStack) -> None:
            with outputs:  # closed here, so that receivers are served even while a callback is stuck
                session.run(heartbeat, is_over)
                session.scan.tell([Status("stopped", "info", "the watch has stopped", counts=session.scan.counts)])

        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(run, stack.pop_all())
            try:
                while not running.done() or not outlets.inbox.empty():
                    try:
                        with suppress(queue.Empty):
                            item = outlets.inbox.get(timeout=0.05)
                            on_event(item) if isinstance(item, Event) else on_notice(item)
                    except KeyboardInterrupt:
                        cancelled.set()
            finally:
                cancelled.set()
            running.result()
    return _result(session, notices + outlets.last_words())


def _sources(
    interface: str | Sequence[str],
    channel: str | Sequence[str],
    options: Mapping[str, Any],
    car: Car,
    replay: Log | None,
    speed: float,
    reading: Reading,
) -> tuple[list[Source], tuple[str, Frames] | None, list[str]]:
    interfaces, channels = (
        [str(given)] if isinstance(given, str | int) else list(map(str, given)) for given in (interface, channel)
    )
    if (replay is not None) == bool(interfaces or channels):
        raise InputError("give either an interface and a channel (-i, -c) or a log to play (--replay)")
    if reading.ids or (replay is None and any(vars(reading).values())):
        raise InputError("the options for logs go with --replay only, and the checks need all IDs; try --rules")
    if replay is not None:
        logs = Sources(replay, reading)
        log = logs.as_one()
        sample, batches = peek(log.batches)
        return [Replay(batches, speed or float("inf"))], (log.name, sample), logs.notices
    if not 0 < len(set(channels)) == len(channels) <= MAX_BUSES // 2 or len(interfaces) not in (1, len(channels)):
        raise InputError(f"give up to {MAX_BUSES // 2} different channels (-c), and one interface (-i) for all or each")
    from axlewatch.can.live.adapter import Adapter

    options = {"bitrate": car.baseline.bitrate, **options} if car.baseline.bitrate else options
    pairs = zip(interfaces * len(channels), channels, strict=False)
    return [Adapter(*pair, options) for pair in pairs], None, []


def _result(session: Watch, notices: list[str]) -> WatchResult:
    scan, scanner = session.scan, session.scan.scanner
    for error in session.failures:
        if not isinstance(error, InputError):
            raise error
    failures = list(map(str, session.failures))
    failures += [f"{bus} was never connected" for bus in scan.health if bus not in scan.reached]
    failures += ["the model is for another car or bus"] * scan.wrong_model
    incidents = sorted(scan.incidents.closed, key=lambda incident: (incident.start, incident.detected_at))
    counts = {name: count for name, count in scan.counts.items() if name != "open"}
    if not scanner:
        return WatchResult(incidents, [], notices, counts, 0.0, failures)
    return WatchResult(
        incidents, scanner.novelties(), [*notices, *scanner.notices()], counts, scanner.seconds, failures
    )
