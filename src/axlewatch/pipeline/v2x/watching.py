"""Judge beacons as they arrive."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from axlewatch.pipeline.v2x.accusations import Misbehaviour
from axlewatch.pipeline.v2x.court import Court, Hearing
from axlewatch.pipeline.v2x.listening import Listener
from axlewatch.pipeline.v2x.scanning import V2xResult
from axlewatch.pipeline.v2x.screen import Screen
from axlewatch.v2x.messages import Log, blank

_REMEMBERED, _FILING_SECONDS = 1000, 2.0


def watch_beacons(
    listener: Listener,
    screen: Screen,
    court: Court,
    is_over: Callable[[], bool],
    on_misbehaviour: Callable[[Misbehaviour], object],
    on_notice: Callable[[str], object],
) -> V2xResult:
    log = Log("", "UDP", blank(0), listener.receivers, listener.gathering.names)
    hearing = Hearing(court, log, screen, bounded=True)
    found: deque[Misbehaviour] = deque(maxlen=_REMEMBERED)
    messages, flagged, over, filed_at, latest, latest_at = 0, 0, False, 0.0, 0.0, 0.0
    with suppress(KeyboardInterrupt):
        while not over:
            over, lost, drift = is_over(), listener.lost, screen.drift  # what has arrived by then is still read
            verdicts, now = screen.feed(listener.read()), time.monotonic()
            messages += len(verdicts.scores)
            flagged += int(verdicts.flagged.sum())
            if len(verdicts.messages):
                latest, latest_at = verdicts.messages["time"][-1], now
            accused, rounds = hearing.hear(verdicts), court.retune()
            if accused or now - filed_at > _FILING_SECONDS:
                hearing.file_standings(latest + now - latest_at)
                court.record([("", each) for each in accused])
                filed_at = now
            for each in accused:
                found.append(each)
                on_misbehaviour(each)
            for held in rounds:
                if held.outcome not in ("empty_batch", "ollama_busy"):
                    on_notice(f"calibration: {held.outcome}")
            if screen.drift and not drift:
                on_notice(screen.drift)
            if listener.lost.bit_length() > lost.bit_length():  # ever more seldom
                on_notice(f"{listener.lost:,} datagrams lost so far")
    hearing.file_standings()
    court.record([])
    notices = listener.gathering.notices() + [f"{listener.lost:,} datagrams were lost"] * bool(listener.lost)
    return V2xResult(list(found), notices, messages, flagged, 0, len(listener.receivers), list(court.rounds))
