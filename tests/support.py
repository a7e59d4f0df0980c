"""Ways to make and change traffic in tests. Times are seconds."""

import time
from dataclasses import replace

import numpy as np

from axlewatch import Frames, LogReader
from axlewatch.can.formats.writers import write_candump
from axlewatch.can.frames import EXTENDED, FD
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import scan_capture

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def sent(can_id, times, payload=bytes(8), flags=0):
    """`can_id` and `payload` are one value or one for each frame; a payload is bytes or hex."""
    times = np.atleast_1d(times)
    payloads = [payload] * len(times) if isinstance(payload, bytes | str) else payload
    payloads = [bytes.fromhex(item) if isinstance(item, str) else bytes(item) for item in payloads]
    frames = Frames.zeros(len(times), 64 if max(map(len, payloads)) > 8 else 8)
    frames.time[:], frames.id[:] = np.round(times * 1e6).astype(np.int64) * 1000, can_id
    frames.length[:] = [len(item) for item in payloads]
    frames.flags[:] = flags | np.where(frames.id > 0x7FF, EXTENDED, 0) | np.where(frames.length > 8, FD, 0)
    for row, item in enumerate(payloads):
        frames.payload[row, : len(item)] = list(item)
    return frames


def every(period, start, stop):
    return np.arange(start, stop - 1e-9, period)


def merged(*parts):
    frames = Frames.join(parts)
    return frames[np.argsort(frames.time, kind="stable")]


def during(frames, start, stop=1e9, ids=None):
    inside = (frames.time >= start * 1e9) & (frames.time < stop * 1e9)
    return inside if ids is None else inside & np.isin(frames.id, ids)


def copied(frames):
    return frames[np.arange(len(frames))]


def shifted(frames, seconds):
    return replace(frames, time=frames.time + round(seconds * 1e9))


def write_log(frames, path):
    with path.open("wb") as stream:
        write_candump([frames], stream)
    return path


def scanned(frames, model, batches=None):
    """The result, each frame's flag and each frame's score."""
    steps = []
    result = scan_capture("frames", batches or [frames], Car(model), lambda batch, progress: steps.append(progress))
    flagged = np.zeros(len(frames), bool)
    flagged[np.concatenate([step.flagged for step in steps])] = True
    return result, flagged, np.concatenate([step.scores for step in steps])


def found(frames, model):
    return [(incident.kind, *incident.ids[:3]) for incident in scanned(frames, model)[0].incidents]


def novelties(frames, model):
    """Each (kind, ID) that is new; fails if there is any incident."""
    result = scanned(frames, model)[0]
    assert result.incidents == []
    return {(novelty.kind, can_id) for novelty in result.novelties for can_id in novelty.ids}


def rows(frames):
    return [
        (int(when), frames.buses[bus], int(can_id), int(flags), int(length), payload.tobytes().rstrip(b"\0"))
        for when, bus, can_id, flags, length, payload in zip(
            frames.time, frames.bus, frames.id, frames.flags, frames.length, frames.payload, strict=True
        )
    ]


def read_with_notices(path):
    reader = LogReader(path)
    return [row for batch in reader for row in rows(batch)], reader.notices


def eventually(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return answer
