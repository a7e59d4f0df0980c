"""Notice the moments at which the car as a whole changes state: the key turns, the engine starts or stalls.

Status bits then flip on several IDs at once, and signals may jump, freeze or stop for good reason. A masquerade
touches one or two IDs. This check reports nothing; it stamps each frame with the latest such moment.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_bus, per_stream
from axlewatch.can.traffic import DOUBTFUL, FIRST
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND

MOMENT = 150 * MILLISECOND
_IDS = 4
_STILL = 2 * SECOND  # a bit that flips more often than this has become part of a moving number


def _start(baseline: Baseline) -> tuple[Any, ...]:
    buses = per_bus(integers("stirred_at stirred upheaval"))
    states = per_stream(baseline, integers("calm word last flips old_flips flips_since stirred_at"))
    buses["upheaval"], states["stirred_at"], states["calm"] = LONG_AGO, LONG_AGO, baseline.streams["calm"]
    return states, buses


@helper
def _are_news(state: Record, flips: int, now: int) -> bool:
    if now - state.flips_since > _STILL:
        state.old_flips = state.flips if now - state.flips_since < 2 * _STILL else 0
        state.flips, state.flips_since = 0, now
    news = flips & ~(state.flips | state.old_flips)
    state.flips |= flips
    return bool(news)


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table, buses: Table) -> int:
    words = payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        now, bus = frame.now, buses[frame.bus]
        if frame.slot < len(streams) and not frame.marks & DOUBTFUL:
            state = states[frame.slot]
            flips = 0 if frame.marks & FIRST else (words[at, 0] ^ state.word) & state.calm
            period = streams[frame.slot].period
            wakes = now - state.last > SECOND + 10 * period and streams[frame.slot].cyclic
            state.word, state.last = words[at, 0], now
            if wakes or (flips and _are_news(state, flips, now)):
                if now - bus.stirred_at > MOMENT:
                    bus.stirred_at, bus.stirred = now, 0
                bus.stirred += state.stirred_at < bus.stirred_at
                state.stirred_at = now
                bus.upheaval = now if bus.stirred >= _IDS else bus.upheaval
        frame.upheaval = bus.upheaval
    return 0


CHECK = Check("upheaval", "the moments at which the whole car changes state", (), _inspect, _start)
