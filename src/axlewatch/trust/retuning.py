"""Rounds of calibration, off the scoring path. Advice counts only if a replay of recent evidence shows no harm."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.advice import Advice, Calibrator, advised, by_separability
from axlewatch.trust.bridge import Batch
from axlewatch.trust.ensemble import PROOF
from axlewatch.trust.judge import CONVICTED, SAFE, Judge
from axlewatch.trust.rules import Rules

_LEAST_CONFIDENCE = 0.5


@dataclass(frozen=True)
class Round:
    outcome: str  # applied, harmful, unsure, or a reason of failure
    trigger: str
    rules: Rules  # as they are after it
    advice: Advice | None = None


def is_harmful(evidence: Table, old: Rules, new: Rules) -> bool:
    """The weights' own verdicts cannot vouch for them, so whoever fares worse must have failed a check of physics."""
    rows = evidence.copy()
    _, first_rows, rows["slot"] = np.unique(rows["slot"], return_index=True, return_inverse=True)
    rows["first"][first_rows], rows["zone"] = True, np.unique(rows["zone"], return_inverse=True)[1]

    def by_sender(marks: Array) -> Array:
        return np.bincount(rows["slot"], marks)

    def replayed(rules: Rules) -> tuple[Array, Array]:
        rulings = Judge(len(first_rows), rows["zone"].max() + 1).judge(rows, rules)
        return by_sender(rulings["announces"] == CONVICTED) > 0, by_sender(rulings["signal"] != SAFE)

    (convicted, warned), (now_convicted, now_warned) = replayed(old), replayed(new)
    innocent = ~convicted & (by_sender(rows["scores"][:, PROOF]) == 0)
    return bool((convicted & ~now_convicted).any() or (innocent & (now_convicted | (now_warned > warned))).any())


def hold_round(calibrator: Calibrator, batch: Batch, rules: Rules) -> Round:
    advice = calibrator(batch, rules) if batch.features else "empty_batch"
    if isinstance(advice, str):
        return Round(advice, batch.trigger, rules)
    if advice.confidence < _LEAST_CONFIDENCE:
        return Round("unsure", batch.trigger, rules, advice)
    if is_harmful(batch.evidence, rules, proposed := advised(rules, advice)):
        return Round("harmful", batch.trigger, rules, advice)
    return Round("applied", batch.trigger, proposed, advice)


class Retuner:
    """Holds the rules in force. They change only in `collect`, and so between two batches of beacons."""

    def __init__(self, rules: Rules, calibrator: Calibrator | None = None, delay: float = 0.0) -> None:
        """`delay` is a simulated round trip to the cloud, on the beacons' clock."""
        self.rules, self.calibrator, self._delay = rules, calibrator, delay
        self._pending: Future[Round] | None = None
        self._due, self._dropped = 0.0, list[Round]()

    def offer(self, batch: Batch) -> None:
        if self._pending:
            self._dropped.append(Round("ollama_busy", batch.trigger, self.rules))
            return
        self._pending, self._due = Future(), batch.evidence["time"][-1] + self._delay
        if self.calibrator is by_separability:  # it takes no time, and so can give the same result in every run
            self._work(batch, self._pending)
        else:
            threading.Thread(target=self._work, args=(batch, self._pending), daemon=True).start()

    def collect(self, now: float = np.inf, wait: bool = False) -> list[Round]:
        rounds, self._dropped = self._dropped, []
        if self._pending and (wait or self._pending.done()) and (now >= self._due or not self._delay):
            rounds.append(self._pending.result())
            self.rules, self._pending = rounds[-1].rules, None
        return rounds

    def _work(self, batch: Batch, result: Future[Round]) -> None:
        assert self.calibrator
        try:
            result.set_result(hold_round(self.calibrator, batch, self.rules))
        except Exception as error:
            result.set_exception(error)
