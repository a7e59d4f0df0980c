"""Put requests to send onto one wire: the lowest waiting ID goes first."""

import numpy as np

from axlewatch.can.frames import EXTENDED, Frames
from axlewatch.can.load import seconds_on_bus
from axlewatch.core.compiled import Array, kernel
from axlewatch.core.units import SECOND

_STUFFING = 1.1  # typical payloads gain a tenth in stuff bits


@kernel
def _arbitrate(
    ready: Array, duration: Array, priority: Array, mailbox: Array, waiting: Array, order: Array, done: Array
) -> int:
    now, arrived, queued, sent = ready[0], 0, 0, 0
    while arrived < len(ready) or queued:
        if queued == 0:
            now = max(now, ready[arrived])
        while arrived < len(ready) and ready[arrived] <= now:
            place = 0
            while place < queued and mailbox[waiting[place]] != mailbox[arrived]:
                place += 1
            waiting[place], queued, arrived = arrived, max(queued, place + 1), arrived + 1
        best = 0
        for place in range(1, queued):
            best = place if priority[waiting[place]] < priority[waiting[best]] else best
        now += duration[waiting[best]]
        order[sent], done[sent] = waiting[best], now
        sent, queued = sent + 1, queued - 1
        waiting[best] = waiting[queued]
    return sent


def wire_time(frames: Frames, bitrate: int) -> Array:
    return (seconds_on_bus(frames.flags, frames.length, bitrate) * _STUFFING * SECOND).astype(np.int64)


def arbitrate(requests: Frames, mailbox: Array, bitrate: int) -> tuple[Array, Array]:
    """Which requests get onto the bus, in order, and when each frame ends.

    A mailbox holds one request. The next overwrites it, which is how a starved ECU loses frames.
    """
    by_time = np.argsort(requests.time, kind="stable")
    queue = requests[by_time]
    duration = wire_time(queue, bitrate)
    ids = queue.id.astype(np.int64)
    priority = np.where(queue.flags & EXTENDED, 2 * ids + 1, ids << 19)
    waiting, order, done = np.empty((3, len(queue)), np.int64)
    sent = _arbitrate(queue.time, duration, priority, mailbox[by_time].astype(np.int64), waiting, order, done)
    return by_time[order[:sent]], done[:sent]
