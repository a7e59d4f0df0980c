"""Turn incidents, as the detector has them from moment to moment, into opening, updating and closing events."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from time import time
from typing import Literal

from axlewatch.core.events import utc_text
from axlewatch.core.incident import Incident, rank_of
from axlewatch.pipeline.scanner import Triage

type Stage = Literal["open", "update", "close"]
REMEMBERED = 1000


class Ongoing:
    def __init__(self, triage: Triage, announce: Callable[[Stage, Incident], None], own_clock: bool) -> None:
        """Unless the source has its `own_clock`, as a replayed log does, UTC is the host's: adapters drift."""
        self._triage, self._announce, self._own_clock = triage, announce, own_clock
        self.open: dict[str, Incident] = {}
        self.closed: deque[Incident] = deque(maxlen=REMEMBERED)
        self.counts: Counter[tuple[str, str]] = Counter()  # of those opened, by kind and severity
        self.suppressed = 0

    def see(self, incident: Incident) -> Incident | None:
        """Returns it as the rules have it. One that they suppress may outgrow them later, and then opens."""
        known, judged = self.open.get(incident.id), self._triage(incident)
        if not (judged or known):
            return None
        utc = known.utc if known else incident.utc if self._own_clock and incident.utc else utc_text(time())
        now = self.open[incident.id] = replace(judged or replace(incident, severity="info"), utc=utc)
        if not known:
            self.counts[now.kind, now.severity] += 1
            self._announce("open", now)
        elif (now.kind, now.advice["action"]) != (known.kind, known.advice["action"]) or rank_of(
            now.severity
        ) > rank_of(known.severity):
            self._announce("update", now)
        return now

    def close(self, incident: Incident) -> Incident | None:
        if not (last := self.see(incident)):
            self.suppressed += 1
            return None
        self.closed.append(self.open.pop(last.id))
        self._announce("close", last)
        return last
