"""Ways to make V2X messages in tests."""

import numpy as np
import polars as pl

from axlewatch.pipeline.v2x.court import Court
from axlewatch.pipeline.v2x.scanning import scan_logs
from axlewatch.trust.options import Trust
from axlewatch.v2x.checks import CHECKS
from axlewatch.v2x.messages import MESSAGE, Log, blank
from axlewatch.v2x.tracker import Tracker


def driving(sender, x=0.0, y=50.0, speed=15.0, seconds=20, start=0.0, every=1.0, **fields):
    """Eastwards, heard by a receiver at the origin."""
    times = np.arange(0, seconds, every)
    messages = blank(len(times))
    messages["time"] = messages["sent"] = start + times + sender % 97 / 1000
    motion = {"sender": sender, "x": x + speed * times, "y": y, "vx": speed, "vy": 0, "own_x": 0, "own_y": 0}
    for name, value in (motion | fields).items():
        messages[name] = value
    return messages


def heard(*parts):
    messages = np.concatenate(parts, dtype=MESSAGE)
    return messages[np.argsort(messages["time"], kind="stable")]


def proofs(*parts):
    """Each sender and check with proof."""
    messages = heard(*parts)
    rows, checks = np.nonzero(Tracker().judge(messages).strengths >= 1)
    return {(int(messages["sender"][row]), CHECKS[check].name) for row, check in zip(rows, checks, strict=True)}


def packed(*fields):
    bits = "".join(f"{value:0{width}b}" for value, width in fields)
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8))


def bsm_frame(sender, millisecond, latitude, longitude, speed=500, heading=0, acceleration=0):
    where = (latitude + 900_000_000, 31), (longitude + 1_799_999_999, 32), (0, 16), (20, 8), (0, 24)
    motion = (2, 3), (speed, 13), (heading, 15), (0, 8), (acceleration + 2000, 12), (0, 73)
    body = packed((0, 3), (5, 7), (sender, 32), (millisecond, 16), *where, *motion)
    return b"\0\x14" + bytes([len(body)]) + body


def scanned(*parts, pool=False, court=None):
    log = Log("test", "test", heard(*parts), ["here", "there"])
    return scan_logs([log], None, pool, court or Court(Trust()))


def write_table(path, *parts):
    messages = heard(*parts)
    pl.DataFrame({name: messages[name] for name in ("time", "sent", "sender", "x", "y", "vx", "vy")}).write_csv(path)
    return path
