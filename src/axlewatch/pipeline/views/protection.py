"""Which IDs and signals a model can protect, and which it cannot."""

import numpy as np

from axlewatch.can.baseline import RARE_FRAMES, Baseline
from axlewatch.can.checks import freeze, jump, pinned
from axlewatch.can.checks.checksum import ENOUGH_PROOF
from axlewatch.can.frames import id_text
from axlewatch.can.signals.field import DATA_KINDS, EVERY_PAGE
from axlewatch.core.compiled import Array, Record
from axlewatch.core.units import spoken
from axlewatch.pipeline.views.shapes import Guard


def signal_guards(baseline: Baseline) -> dict[str, Array]:
    """For each way of checking a signal, whether it covers each of the model's."""
    tables = baseline.signals
    numbers = np.arange(len(tables.rows))
    guards = {
        "jump": jump.bounded(baseline),
        "pinned": pinned.never_at_top(baseline),
        "freeze": freeze.lively(baseline),
        "partners": np.isin(numbers, tables.pairs["signal"]),
        "group": np.isin(numbers, tables.members["signal"]),
    }
    return {name: covered & (tables.rows["page"] == EVERY_PAGE) for name, covered in guards.items()}


def guards_of(baseline: Baseline) -> list[Guard]:
    tables, ways, guards = baseline.signals, signal_guards(baseline), []
    carries_data = np.isin(tables.rows["kind"], DATA_KINDS)
    for index in np.lexsort((baseline.streams["key"], baseline.streams["bus"])).tolist():
        stream, protected, unprotected = baseline.streams[index], [], []
        for number in filter(carries_data.__getitem__, tables.of_stream(index)):
            signal = tables.signal(number)
            name = (signal.name or str(signal.field)) + f" (page {signal.page})" * (signal.page != EVERY_PAGE)
            if how := ", ".join(way for way, covered in ways.items() if covered[number]):
                protected.append((name, how))
            else:
                unprotected.append(name)
        integrity = {
            "counter": stream["counters"],
            "checksum": stream["checksum"] and stream["checksum_proof"] >= ENOUGH_PROOF,
            "heartbeat": stream["heartbeat"],
            "playback": stream["cyclic"] and stream["noise"].any(),
        }
        guards.append(
            Guard(
                baseline.buses[stream["bus"]].name,
                id_text(int(stream["key"])),
                _rhythm(stream),
                bool(stream["margin"] < stream["period"]),
                bool(stream["patience"]),
                [name for name, has in integrity.items() if has],
                protected,
                unprotected,
            )
        )
    return guards


def _rhythm(stream: Record) -> str:
    if stream["cyclic"]:
        return f"every {spoken(stream['period'])}"
    return (
        "on request" if stream["dialogue"] else "on events" if stream["frames"] >= RARE_FRAMES else "too rare to tell"
    )
