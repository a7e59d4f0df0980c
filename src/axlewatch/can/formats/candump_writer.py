"""Write frames in candump's log layout."""

from typing import BinaryIO

import numpy as np
import polars as pl

from axlewatch.can.frames import BIT_RATE_SWITCH, ERROR, ERROR_FLAG, ERROR_PASSIVE, EXTENDED, FD, REMOTE, Frames
from axlewatch.core.compiled import Array
from axlewatch.core.units import MICROSECOND

_STEP_FRAMES = 1 << 18
_HEX_PAIRS = np.array([b"%02X" % byte for byte in range(256)])


def hex_column(rows: Array) -> pl.Series:
    """Each row of bytes as upper-case hex."""
    return pl.Series(_HEX_PAIRS[rows].view(f"S{2 * rows.shape[1]}")[:, 0]).cast(pl.String)


def id_column(frames: Frames) -> pl.Series:
    """Hex IDs as SocketCAN prints them: three digits, or eight for 29-bit IDs and error frames."""
    ids = (frames.id | np.where(frames.flags & ERROR, ERROR_FLAG, 0)).astype(">u4")
    long = pl.Series((frames.flags & (EXTENDED | ERROR)) != 0)
    digits = hex_column(ids.view(np.uint8).reshape(-1, 4))
    return digits.zip_with(long, digits.str.slice(5))


def write_candump(frames: Frames, stream: BinaryIO) -> None:
    for start in range(0, len(frames), _STEP_FRAMES):
        _lines(frames[start : start + _STEP_FRAMES]).write_csv(stream, include_header=False, quote_style="never")


def _lines(frames: Frames) -> pl.DataFrame:
    seconds, micros = np.divmod((abs(frames.time) + MICROSECOND // 2) // MICROSECOND, 10**6)
    columns = {
        "negative": frames.time < 0,
        "seconds": seconds,
        "micros": micros,
        "bus": pl.Series(["_".join(name.split()) for name in frames.buses]).gather(frames.bus),
        "id": id_column(frames),
        "flags": frames.flags,
        "options": ((frames.flags & BIT_RATE_SWITCH) > 0) + 2 * ((frames.flags & ERROR_PASSIVE) > 0),
        "length": frames.length,
        "payload": hex_column(frames.payload),
    }
    flags, length = pl.col("flags"), pl.col("length")
    data = pl.col("payload").str.slice(0, 2 * length)
    content = (
        pl.when(flags & REMOTE > 0)
        .then(pl.format("R{}", length).str.strip_suffix("0"))
        .when(flags & FD > 0)
        .then(pl.format("#{}{}", "options", data))
        .otherwise(data)
    )
    sign = pl.when("negative").then(pl.lit("-")).otherwise(pl.lit(""))
    fraction = pl.col("micros").cast(pl.String).str.zfill(6)
    return pl.DataFrame(columns).select(
        pl.format("({}{}.{}) {} {}#{}", sign, "seconds", fraction, "bus", "id", content)
    )
