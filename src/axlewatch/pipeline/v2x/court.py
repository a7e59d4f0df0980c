"""From checked beacons to verdicts on their senders, with the calibration and the ledger that outlast one log."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from axlewatch.core.compiled import Table
from axlewatch.pipeline.v2x.accusations import Accusations, Misbehaviour
from axlewatch.pipeline.v2x.screen import Screen, Verdicts
from axlewatch.trust.inspector import Inspector
from axlewatch.trust.judge import VERDICTS
from axlewatch.trust.options import Trust
from axlewatch.trust.retuning import Retuner, Round
from axlewatch.v2x.messages import Log, sender_text

if TYPE_CHECKING:
    from axlewatch.trust.register import Register

_QUIET, _LONGEST_UNFILED, _FEWEST_BEACONS = 5.0, 300.0, 3


class Court:
    def __init__(self, trust: Trust, ledger: Path | None = None) -> None:
        rules, calibrator = trust.rules(), trust.calibrator()
        self.register: Register | None = None
        if ledger:
            from axlewatch.trust import register

            self.register = register.Register(ledger, Path(trust.ledger_key) if trust.ledger_key else None, rules)
        self.retuner = Retuner(self.register.rules if self.register else rules, calibrator)
        self.notices = list(self.register.notices) if self.register else []
        self.rounds: deque[Round] = deque(maxlen=1000)
        self._prefixes: dict[str, str] = {"": ""}

    def identity(self, run: str, name: str) -> str:
        """Simulations reuse their senders' names, so those of any but the first are kept apart."""
        if run not in self._prefixes:
            self._prefixes[run] = f"{run}/" * (len(self._prefixes) > 1)
        return self._prefixes[run] + name

    def retune(self, wait: bool = False) -> list[Round]:
        self.rounds += (rounds := self.retuner.collect(wait=wait))
        if self.register:
            for held in rounds:
                self.register.note_round(held)
        return rounds

    def record(self, found: list[tuple[str, Misbehaviour]]) -> None:
        """Each verdict comes with its run. It is on the disk before anyone is told."""
        if self.register:
            for run, each in found:
                self.register.note_verdict(self.identity(run, each.ids[0]), VERDICTS.index(each.verdict), each.kind)
            self.register.commit()

    def close(self) -> None:
        if self.register:
            self.register.close()


class Hearing:
    """Of the beacons that are judged together."""

    def __init__(self, court: Court, log: Log, screen: Screen, bounded: bool = False) -> None:
        self._court, self._log = court, log
        self._inspector = Inspector(court.retuner, screen.slots, screen.receivers, screen.pooled)
        self.accusations = Accusations(log, screen.plane, court.retuner.rules.conviction_seconds, bounded)
        self._filed = np.zeros(screen.slots, [("beacons", "f8"), ("warnings", "f8"), ("time", "f8")])

    def hear(self, verdicts: Verdicts) -> list[Misbehaviour]:
        messages, known = verdicts.messages, dict[int, Table]()
        if register := self._court.register:
            for row in np.flatnonzero(verdicts.judged.is_first).tolist():
                self._filed[verdicts.judged.slots[row]] = 0, 0, messages["time"][row]
                standing = register.known(self._identity(int(messages["sender"][row])), messages["time"][row])
                known |= {} if standing is None else {row: standing}
        observations, rulings = self._inspector.inspect(messages, verdicts.judged, verdicts.suspected, known)
        return self.accusations.hear(verdicts, observations, rulings)

    def file_standings(self, now: float = np.inf) -> None:
        """Those that have changed, if their vehicles have left or were warned. A passing pseudonym is not worth it."""
        if not (register := self._court.register):
            return
        standings, filed = self._inspector.judge.standings, self._filed
        due = (now - standings["time"] > _QUIET) | (now - filed["time"] > _LONGEST_UNFILED)
        due |= standings["warnings"] != filed["warnings"]
        slots = np.flatnonzero(due & (standings["beacons"] >= np.maximum(filed["beacons"] + 1, _FEWEST_BEACONS)))
        for standing in standings[slots]:
            register.note_standing(self._identity(int(standing["sender"])), standing)
        for name in ("beacons", "warnings", "time"):
            filed[name][slots] = standings[name][slots]

    def _identity(self, sender: int) -> str:
        return self._court.identity(self._log.run, sender_text(sender, self._log.names))
