"""The signals that one check follows, laid out so that a frame finds its own at once."""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.signals.field import EVERY_PAGE
from axlewatch.can.traffic import DOUBTFUL
from axlewatch.core.compiled import Array, Record, Table, helper
from axlewatch.core.units import MILLISECOND


def watchlist(baseline: Baseline, chosen: Array, fields: list[Any]) -> tuple[Array, Table]:
    """Where each stream's entries start, and an entry for each chosen signal: its `index`, and `fields`."""
    rows = baseline.signals.rows
    indices = np.flatnonzero(chosen & (rows["page"] == EVERY_PAGE))
    entries = np.zeros(len(indices), np.dtype([("index", "i8"), *fields], align=True))
    entries["index"] = indices
    return np.searchsorted(rows["stream"][indices], np.arange(len(baseline.streams) + 1)), entries


@helper
def is_interruption(gap: int, period: int) -> bool:
    """After such a gap, a signal's last value says nothing about its next."""
    return gap > 5 * period + 100 * MILLISECOND


@helper
def is_readable(frame: Record, streams: Table, starts: Array) -> bool:
    """Frames that other checks have doubts about would only make signals look wrong as well."""
    if frame.slot >= len(streams) or starts[frame.slot] == starts[frame.slot + 1]:
        return False
    return bool(frame.length == streams[frame.slot].length and not frame.marks & DOUBTFUL)
