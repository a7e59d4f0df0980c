"""CAPV's search: the smallest size of an attack that is caught, at each of several moments."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# From a size to the seconds until an alarm: infinity if none came, and None if the attack was not possible.
type Probe = Callable[[float], float | None]
_CLOSE_ENOUGH = 1.25


@dataclass(frozen=True)
class Limit:
    caught: float  # by every probe that caught anything; infinity if none did
    missed: float  # the largest size below that which went unseen; 0 if none did
    delay: float  # the longest that `caught` took
    blind: int  # probes that missed even the largest
    probes: int


def smallest_caught(probes: Sequence[Probe], least: float, most: float) -> Limit | None:
    """Larger attacks are taken to be no harder to see. None if no probe was possible."""
    caught = missed = 0.0
    delays = list[float]()
    for probe in probes:
        delay = probe(caught or most)
        if caught and delay == math.inf and (delay := probe(most)) not in (None, math.inf):
            missed, caught = caught, 0.0
        if not caught and delay is not None and delay < math.inf:
            missed, caught, delay = _bisected(probe, missed, most, delay, least)
        delays += [] if delay is None else [delay]
    seen = [each for each in delays if each < math.inf]
    blind = len(delays) - len(seen)
    return Limit(caught or math.inf, missed, max(seen, default=math.inf), blind, len(delays)) if delays else None


def _bisected(probe: Probe, missed: float, caught: float, delay: float, least: float) -> tuple[float, float, float]:
    while caught > max(_CLOSE_ENOUGH * missed, missed + least):
        size = max(round(math.sqrt(max(missed, least / 2) * caught) / least) * least, missed + least)
        if (took := probe(size)) is None or took == math.inf:
            missed = size
        else:
            caught, delay = size, took
    return missed, caught, delay
