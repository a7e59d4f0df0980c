"""The smallest lie about place or speed that is flagged, when honest senders of a V2X log are made to tell it."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from axlewatch.assurance.blind_spots import NOT_ENOUGH_DATA, UNPROTECTED
from axlewatch.assurance.search import smallest_caught
from axlewatch.core.compiled import Array, Table
from axlewatch.core.units import SECOND, spoken
from axlewatch.pipeline.v2x.screen import Screen
from axlewatch.v2x.messages import Log
from axlewatch.v2x.model import V2xModel

_SENDERS, _FEWEST_MESSAGES, _MOST_MESSAGES = 3, 10, 3000
_CLAIMS = {"position": ("x", "m", 1.0, 2000.0), "speed": ("vx", "m/s", 0.25, 60.0)}


@dataclass(frozen=True)
class V2xProtection:
    claim: str
    begins: str
    senders: int  # that tell the same lie
    summary: str
    size: float | None = None
    seconds: float | None = None


def v2x_protections(log: Log, model: V2xModel | None) -> list[V2xProtection]:
    def flagged(messages: Table) -> Array:
        return Screen(model, bool(model and model.pooled), len(log.receivers), len(messages)).feed(messages).flagged

    plain = Screen(None, False, len(log.receivers)).feed(log.messages[:_MOST_MESSAGES]).messages  # in metres
    senders, counts = np.unique(plain["sender"], return_counts=True)
    honest = (counts >= _FEWEST_MESSAGES) & ~np.isin(senders, plain["sender"][flagged(plain)])
    chosen = senders[honest][np.argsort(-counts[honest], kind="stable")][: _SENDERS + 1]

    def probe(liars: Array, column: str, late: bool, size: float) -> float:
        messages, own = plain.copy(), np.isin(plain["sender"], liars)
        start = float(np.median(plain["time"][own])) if late else float(plain["time"][own][0])
        messages[column][own := own & (plain["time"] >= start)] += size
        return float(np.min(messages["time"][own & flagged(messages)] - start, initial=math.inf))

    rows = []
    for claim, (column, unit, least, most) in _CLAIMS.items():
        for begins, together in (("in mid-track", 1), ("in mid-track", 2), ("with its first beacon", 1)):
            groups = [chosen[first : first + together] for first in range(min(_SENDERS, len(chosen) + 1 - together))]
            limit = smallest_caught([partial(probe, each, column, "mid" in begins) for each in groups], least, most)
            if limit is None or limit.caught == math.inf:
                rows.append(V2xProtection(claim, begins, together, UNPROTECTED if limit else NOT_ENOUGH_DATA))
            else:
                summary = f"offsets from {limit.caught:,.4g} {unit} within {spoken(limit.delay * SECOND)}"
                summary += f", but not from {limit.blind} of {limit.probes} senders" * bool(limit.blind)
                rows.append(V2xProtection(claim, begins, together, summary, limit.caught, limit.delay))
    return rows
