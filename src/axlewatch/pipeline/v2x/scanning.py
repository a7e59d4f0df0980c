"""Scan V2X logs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from axlewatch.pipeline.v2x.accusations import MAX_NAMED, Misbehaviour
from axlewatch.pipeline.v2x.court import Court, Hearing
from axlewatch.pipeline.v2x.screen import BATCH, Screen, Verdicts
from axlewatch.pipeline.v2x.sessions import sessions
from axlewatch.trust.judge import VERDICTS
from axlewatch.trust.retuning import Round
from axlewatch.v2x.messages import Log
from axlewatch.v2x.model import V2xModel

Observer = Callable[[Log, Verdicts], None]


@dataclass
class V2xResult:
    misbehaviour: list[Misbehaviour] = field(default_factory=list)  # one for each name
    notices: list[str] = field(default_factory=list)
    messages: int = 0
    flagged: int = 0
    senders: int = 0
    receivers: int = 0
    rounds: list[Round] = field(default_factory=list)  # of calibration; the last thousand

    @property
    def convicted(self) -> list[str]:
        return [each.sender for each in self.misbehaviour if each.sender is not None]


def scan_logs(
    logs: Iterable[Log], model: V2xModel | None, pooled: bool, court: Court, observers: Iterable[Observer] = ()
) -> V2xResult:
    result, senders = V2xResult(), set[tuple[str, int]]()
    accused: dict[tuple[str, str], Misbehaviour] = {}
    screen = None
    for log, _ in sessions(((log, np.zeros(len(log.messages), np.bool_)) for log in logs), pooled):
        heard = np.unique(log.messages["sender"]).tolist()
        tracks = min(len(log.messages), len(heard) * (1 if pooled else len(log.receivers)))
        screen = Screen(model, pooled, len(log.receivers), tracks, after=screen)
        hearing = Hearing(court, log, screen)
        for start in range(0, len(log.messages), BATCH):
            verdicts = screen.feed(log.messages[start : start + BATCH])
            hearing.hear(verdicts)
            hearing.file_standings()
            court.retune()
            result.flagged += int(verdicts.flagged.sum())
            for observe in observers:
                observe(log, verdicts)
        for found in hearing.accusations.all():
            known = accused.get(key := (log.run, found.ids[0]))
            accused[key] = _merged(known, found) if known else found
        if screen.drift and screen.drift not in result.notices:
            result.notices.append(screen.drift)
        senders.update((log.run, sender) for sender in heard)
        result.messages = result.messages + len(log.messages)
        result.receivers = result.receivers + len(log.receivers)
    order = sorted(accused.items(), key=lambda item: (item[0][0], item[1].detected_at, item[1].ids))
    court.retune(wait=True)
    court.record([(run, found) for (run, _), found in order])
    return replace(result, misbehaviour=[found for _, found in order], senders=len(senders), rounds=list(court.rounds))


def _merged(one: Misbehaviour, other: Misbehaviour) -> Misbehaviour:
    """Receivers that judged apart have accused the same name. An impostor that one saw clears it for both."""
    first = min(one, other, key=lambda each: (-VERDICTS.index(each.verdict), each.detected_at))
    checks = Counter(one.evidence["checks"]) + Counter(other.evidence["checks"])
    return replace(
        first,
        start=min(one.start, other.start),
        end=max(one.end, other.end),
        messages=one.messages + other.messages,
        receivers=tuple(dict.fromkeys(one.receivers + other.receivers))[:MAX_NAMED],
        evidence=first.evidence | {"checks": dict(checks)},
    )
