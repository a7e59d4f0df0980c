"""Add frames to a recorded bus so that they compete for the wire, and are stamped as its logger would stamp them."""

from dataclasses import replace

import numpy as np

from axlewatch.can.arbitration import arbitrate, wire_time
from axlewatch.can.frames import Frames
from axlewatch.can.load import seconds_on_bus
from axlewatch.core.compiled import Array
from axlewatch.core.units import SECOND

_USUAL_BITRATES = (125_000, 250_000, 500_000, 1_000_000)
_FULLEST = 0.75
_BATCHED_SHARE = 0.05


def likely_bitrate(frames: Frames, j1939: bool) -> int:
    """The standard rate of trucks or of cars, unless the spacing of the frames or their number says otherwise."""
    steps = np.diff(frames.time) / SECOND
    span = max(float(steps[(steps > 0) & (steps < 1)].sum()), 1e-3)
    usual = 250_000 if j1939 else 500_000
    for bitrate in _USUAL_BITRATES:
        busy = seconds_on_bus(frames.flags, frames.length, bitrate)
        back_to_back = ((steps > busy[1:]) & (steps < 1.25 * busy[1:])).mean() > 0.2
        if busy.sum() < _FULLEST * span and (bitrate >= usual or (back_to_back and (steps < busy[1:]).mean() < 0.01)):
            return bitrate
    return _USUAL_BITRATES[-1]


def merge_onto_wire(genuine: Frames, forged: Frames, bitrate: int, random: np.random.Generator) -> tuple[Frames, Array]:
    """One bus's frames with the forged among them, and which those are. Starved genuine frames are late or lost."""
    busy = wire_time(genuine, bitrate)
    requests = replace(genuine, time=genuine.time - busy)
    # A logger that stamps frames in batches makes two of one ID look queued at once; both were on the wire.
    mailbox = genuine.keys.astype(np.int64)
    alone = np.zeros(len(genuine), np.int64)
    crowded = np.ones(len(genuine), np.bool_)
    crowded[arbitrate(requests, mailbox, bitrate)[0]] = False
    mailbox[crowded] = (1 << 33) + np.flatnonzero(crowded)
    sent, done = arbitrate(requests, mailbox, bitrate)
    alone[sent] = done

    everything = Frames.join([requests, forged])
    sent, done = arbitrate(everything, np.append(mailbox, np.full(len(forged), -1)), bitrate)
    is_forged, original = sent >= len(genuine), np.minimum(sent, len(genuine) - 1)
    delay = np.where(is_forged, 0, np.maximum(done - alone[original], 0))
    time = np.where(is_forged, done, genuine.time[original] + delay)
    time = _stamped(time, is_forged | (delay > 0), genuine.time, busy, random)
    order = np.lexsort((np.where(is_forged, len(genuine), sent), time))
    return replace(everything[sent[order]], time=time[order]), is_forged[order]


def _stamped(time: Array, moved: Array, logged: Array, busy: Array, random: np.random.Generator) -> Array:
    steps = np.diff(logged)
    tick = max(int(np.gcd.reduce(steps)), 1)
    time = np.where(moved, logged[0] - (logged[0] - time) // tick * tick, time)
    bunched = (steps < busy[1:] / 2) & (steps > 0)
    if bunched.mean() > _BATCHED_SHARE:
        # This logger stamps whatever has arrived when it next looks, a few microseconds apart.
        looks = logged[np.append(True, steps >= busy[1:] / 2)]
        interval = np.quantile(np.diff(looks), 0.25).astype(np.int64)
        latest = looks[np.maximum(np.searchsorted(looks, time[moved]) - 1, 0)]
        following = looks[np.minimum(np.searchsorted(looks, time[moved]), len(looks) - 1)]
        extra = latest - (latest - time[moved]) // interval * interval // tick * tick
        time[moved] = np.where((following < extra + interval // 2) & (following >= time[moved]), following, extra)
        time = _spread(time, moved, steps[bunched], random)
    return time


def _spread(time: Array, moved: Array, usual_steps: Array, random: np.random.Generator) -> Array:
    """Restamp each batch that gained a frame, in the order of the wire."""
    order = np.argsort(time, kind="stable")
    batch = np.empty(len(time), np.int64)
    batch[order] = np.cumsum(np.diff(time[order], prepend=time[order[0]]) > usual_steps.max())
    rows = np.flatnonzero(np.isin(batch, batch[moved]))
    rows = rows[np.argsort(batch[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(batch[rows], prepend=-1))
    sizes, offsets = np.diff(starts, append=len(rows)), np.cumsum(random.choice(usual_steps, len(rows)))
    time[rows] = np.repeat(np.minimum.reduceat(time[rows], starts) - offsets[starts], sizes) + offsets
    return time
