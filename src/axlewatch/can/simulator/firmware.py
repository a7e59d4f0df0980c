"""What new firmware does to a capture, real or simulated: some IDs get another cycle, and new ones appear."""

from dataclasses import replace

import numpy as np

from axlewatch.can.attacks.victim import seal_checksum
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.signals.field import counter_field
from axlewatch.core.compiled import Array, Record

_TIMES = (0.5, 0.8, 1.25, 2.0)  # as long a cycle


def reflashed(frames: Frames, baseline: Baseline, share: float, seed: int) -> Frames:
    """Half of that `share` of the traffic is retimed, and half is new. One seed is one firmware, on any capture."""
    random, streams, keys = np.random.default_rng(seed), baseline.streams, frames.keys
    order = random.permutation(np.flatnonzero(streams["cyclic"]))
    rates = 1 / streams["period"][order]
    changed = int(np.searchsorted(rates.cumsum(), share / 2 * rates.sum())) + 1
    copied = int(np.searchsorted(rates[changed:].cumsum(), share / 2 * rates.sum())) + 1
    unused = random.permutation(np.setdiff1d(np.arange(0x100, 0x700), streams["key"]))
    parts, kept = [], np.ones(len(frames), np.bool_)
    for place, stream in enumerate(streams[order[: changed + copied]]):
        own, times = (keys == stream["key"]) & (frames.bus == stream["bus"]), random.choice(_TIMES)
        if place < changed and own.sum() > 1:
            kept &= ~own
            parts.append(_retimed(frames[own], stream, times))
        elif place >= changed:
            twin = frames[own]
            twin.id[:], twin.time[:] = twin.id & ~np.uint32(0x7FF) | unused[place], twin.time + stream["period"] // 3
            parts.append(twin)
    joined = replace(Frames.join([frames[kept], *parts]), buses=frames.buses)
    return joined[np.argsort(joined.time, kind="stable")]


def _retimed(frames: Frames, stream: Record, times: float) -> Frames:
    """Each frame has the latest of the old payloads, with its counters and checksum made right."""
    places: Array = np.arange(0, len(frames) - 1, times)
    elapsed = np.interp(places, np.arange(len(frames)), frames.time - frames.time[0]).astype(np.int64)
    sent = replace(frames[places.astype(np.int64)], time=frames.time[0] + elapsed)
    for index in range(stream["counters"]):
        counter, modulus = counter_field(stream, index), int(stream["counter_modulus"][index])
        lowest = counter.read(frames.payload).min() if modulus < 1 << counter.width else 0
        counter.write(sent.payload, np.arange(len(sent)) * int(stream["counter_step"][index]) % modulus + lowest)
    seal_checksum(stream, sent.payload)
    return sent
