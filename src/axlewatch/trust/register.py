"""Vehicles' standings and the rounds of calibration, as entries of a ledger."""

import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from axlewatch.core.compiled import Record, Table
from axlewatch.core.errors import InputError
from axlewatch.core.ledger.entries import Entry, Event
from axlewatch.core.ledger.writing import Ledger
from axlewatch.trust import payoffs
from axlewatch.trust.judge import CONVICTED, IMPERSONATED, NEWCOMER, RECORD, TRUSTED, VERDICTS
from axlewatch.trust.retuning import Round
from axlewatch.trust.rules import Rules

_EVENTS = {CONVICTED: "conviction", IMPERSONATED: "impersonation"}
_STANDING, _REVERSAL, _CALIBRATION = "standing", "reversal", "calibration"
_NO_VERDICT = {"verdict": VERDICTS[TRUSTED], "until": 0.0, "kind": ""}
_FORGOTTEN = 30 * 86_400  # seconds after which a standing without a verdict is not restored


class Register:
    """Each entry about a vehicle holds its whole standing, so the latest one is all that a restart needs."""

    def __init__(self, path: Path, key: Path | None, rules: Rules) -> None:
        self.rules, self._filed, self._opened = rules, dict[str, dict[str, Any]](), time.time()
        self._ledger = Ledger(path, key, self._recall)
        self.close, self.notices = self._ledger.close, self._ledger.notices
        self._standings: dict[str, Record] = {}
        self._verdicts: dict[str, tuple[int, str]] = {}
        self._rounds: list[Event] = []

    def known(self, identity: str, now: float) -> Table | None:
        """The standing with which it arrives, `now` on the beacons' clock."""
        if not (note := self._filed.get(self._ledger.key.hidden(identity))):
            return None
        standing, verdict = _standing_in(note), _verdict_in(note)
        standing["verdict"], standing["until"] = (
            VERDICTS.index(verdict["verdict"]),
            now + verdict["until"] - time.time(),
        )
        if (
            now <= note["time"] or verdict["until"] != note["until"]
        ):  # this evidence is about to be heard again, or spent
            standing["evidence"] = 0
        return standing

    def note_standing(self, identity: str, standing: Record) -> None:
        """Of those that several zones hold, the gravest counts, and then the latest."""
        held = self._standings.setdefault(identity, standing)
        self._standings[identity] = max(standing, held, key=lambda each: (each["verdict"], each["time"]))

    def note_verdict(self, identity: str, verdict: int, kind: str) -> None:
        if verdict in _EVENTS:
            self._verdicts[identity] = verdict, kind
            self._standings.setdefault(identity, NEWCOMER[0])

    def note_round(self, held: Round) -> None:
        rules = {"hardened": held.rules.hardened, "weights": held.rules.weights, "threshold": held.rules.threshold}
        note = {
            "outcome": held.outcome,
            "trigger": held.trigger,
            "advice": held.advice and asdict(held.advice),
            **rules,
        }
        self._rounds.append(Event(_CALIBRATION, "", held.advice.confidence if held.advice else 0.0, note))

    def commit(self) -> None:
        events = [self._event(identity, standing) for identity, standing in self._standings.items()]
        self._ledger.append(self._rounds + events)
        self._filed.update((event.cid, event.note) for event in events)
        self._standings, self._verdicts, self._rounds = {}, {}, []
        if time.time() - self._opened > _FORGOTTEN / 30:
            self._opened = time.time()
            self._filed = {cid: note for cid, note in self._filed.items() if self._matters(note)}

    def reverse(self, identity: str, reason: str) -> None:
        """`identity` may also be the keyed hash that the ledger shows."""
        cid = identity if identity in self._filed else self._ledger.key.hidden(identity)
        if not (note := self._filed.get(cid)) or not _verdict_in(note)["until"]:
            raise InputError(f"the ledger holds no standing verdict on {identity}")
        standing = _standing_in(note).view(np.recarray)[0]
        payoffs.refund(standing)
        standing.evidence, standing.convictions = 0, max(0, standing.convictions - (note["verdict"] == "convicted"))
        note = self._filed[cid] = _note_of(standing) | _NO_VERDICT | {"reason": reason}
        self._ledger.append([Event(_REVERSAL, cid, 0.0, note)])

    def _event(self, identity: str, standing: Record) -> Event:
        cid, name = self._ledger.key.hidden(identity), _STANDING
        verdict = _verdict_in(self._filed.get(cid, _NO_VERDICT))
        number, kind = self._verdicts.get(identity, (TRUSTED, ""))
        if number and VERDICTS[number] != verdict["verdict"]:
            until = round(time.time() + self.rules.conviction_seconds, 3)
            name, verdict = _EVENTS[number], {"verdict": VERDICTS[number], "until": until, "kind": kind}
        return Event(name, cid, round(float(standing["suspicion"]), 4), _note_of(standing) | verdict)

    def _recall(self, entry: Entry) -> None:
        note = entry.note
        if entry.evt == _CALIBRATION and (note["outcome"], note["hardened"]) == ("applied", self.rules.hardened):
            self.rules = replace(self.rules, weights=tuple(note["weights"]), threshold=note["threshold"])
        elif entry.evt in (_STANDING, _REVERSAL, *_EVENTS.values()):
            self._filed[entry.cid] = note
            if not self._matters(note):
                del self._filed[entry.cid]

    def _matters(self, note: dict[str, Any]) -> bool:
        return bool(max(note["until"], note["filed"] + _FORGOTTEN) > self._opened)


def _verdict_in(note: dict[str, Any]) -> dict[str, Any]:
    return {name: note[name] for name in _NO_VERDICT} if note["until"] > time.time() else _NO_VERDICT


def _note_of(standing: Record) -> dict[str, Any]:
    numbers = {name: round(float(standing[name]), 3) for name in (*RECORD, "time")}
    return numbers | {"evidence": standing["evidence"].round(3).tolist(), "filed": round(time.time())}


def _standing_in(note: dict[str, Any]) -> Table:
    standing = NEWCOMER.copy()
    for name in (*RECORD, "time", "evidence"):
        standing[name] = note[name]
    return standing
