"""The trust layer for one stream of checked beacons."""

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.bridge import Bridge
from axlewatch.trust.judge import Judge
from axlewatch.trust.observer import Observer
from axlewatch.trust.retuning import Retuner
from axlewatch.v2x.tracker import Judged


class Inspector:
    def __init__(self, retuner: Retuner, slots: int, receivers: int, pooled: bool) -> None:
        """Each receiver is a zone, unless they are `pooled`. `slots` is the size of the tracker's table."""
        self._retuner, self._bridge = retuner, Bridge()
        self._observer = Observer(slots, receivers, pooled, retuner.rules.hardened)
        self.judge = Judge(slots, 1 if pooled else receivers)

    def inspect(
        self, messages: Table, judged: Judged, suspected: Array | None = None, known: dict[int, Table] | None = None
    ) -> tuple[Table, Table]:
        """An observation and a ruling for each message."""
        suspected = np.zeros(len(messages), np.bool_) if suspected is None else suspected
        observations = self._observer.observe(messages, judged, suspected)
        rulings = self.judge.judge(observations, self._retuner.rules, known)
        if self._retuner.calibrator and (batch := self._bridge.hear(observations, rulings)):
            self._retuner.offer(batch)
        return observations, rulings
