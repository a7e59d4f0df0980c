"""Write frames as candump, CSV or Parquet."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from axlewatch.can.frames import (
    BIT_RATE_SWITCH,
    ERROR,
    ERROR_FLAG,
    ERROR_PASSIVE,
    EXCESS_CODE_SHIFT,
    EXTENDED,
    FD,
    REMOTE,
    TRANSMITTED,
    Frames,
)
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.text import spreadsheet_text
from axlewatch.core.units import SECOND

type Writer = Callable[[Iterable[Frames], BinaryIO], None]

_STEP_FRAMES = 1 << 17
_HEX_PAIRS = np.array([b"%02X" % byte for byte in range(256)])
_FLAGS = {"extended": EXTENDED, "remote": REMOTE, "error": ERROR, "fd": FD}
_FLAGS |= {"brs": BIT_RATE_SWITCH, "esi": ERROR_PASSIVE, "tx": TRANSMITTED}


def hex_column(rows: Array) -> pl.Series:
    """Each row of bytes as upper-case hex."""
    return pl.Series(_HEX_PAIRS.view(np.uint16).take(rows).view(f"S{2 * rows.shape[1]}")[:, 0]).cast(pl.String)


def id_column(frames: Frames) -> pl.Series:
    """Hex IDs as SocketCAN prints them: three digits, or eight for 29-bit IDs and error frames."""
    long = pl.Series((frames.flags & (EXTENDED | ERROR)) != 0)
    digits = hex_column(_socketcan_ids(frames).astype(">u4").view(np.uint8).reshape(-1, 4))
    return digits.zip_with(long, digits.str.slice(5))


def spreadsheet_buses(frames: Frames) -> pl.Series:
    return pl.Series([spreadsheet_text(name) for name in frames.buses]).gather(frames.bus)


def write_candump(batches: Iterable[Frames], stream: BinaryIO) -> None:
    for frames in _steps(batches):
        _lines(frames).write_csv(stream, include_header=False, quote_style="never")


def write_csv(batches: Iterable[Frames], stream: BinaryIO) -> None:
    for number, frames in enumerate(_steps(batches)):
        table = {"time": _seconds(frames.time, 9)} if frames.timed else {}
        table |= {"bus": spreadsheet_buses(frames), "id": "0x" + id_column(frames), **_contents(frames)}
        pl.DataFrame(table).cast({pl.Boolean: pl.UInt8}).write_csv(stream, include_header=number == 0)


def write_parquet(batches: Iterable[Frames], stream: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="axlewatch-") as folder:  # Polars streams only from files
        parts = []
        for number, frames in enumerate(_steps(batches)):
            table = {"time_ns": pl.Series(frames.time)} if frames.timed else {}
            table |= {"bus": pl.Series(frames.buses).gather(frames.bus), "id": pl.Series(_socketcan_ids(frames))}
            parts.append(Path(folder, f"{number}.parquet"))
            content = pl.DataFrame(table | _contents(frames)).with_columns(pl.col("data").str.decode("hex"))
            content.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(stream, row_group_size=_STEP_FRAMES)


def writer_for(path: Path, otherwise: Writer | None = None) -> Writer:
    writers = {".log": write_candump, ".csv": write_csv, ".parquet": write_parquet}
    if not (writer := writers.get(path.suffix.lower(), otherwise)):
        raise InputError(f"{path}: the name must end in .log (candump), .csv or .parquet")
    return writer


def _steps(batches: Iterable[Frames]) -> Iterator[Frames]:
    """Of an even size, since Polars has a cost for each call, and needs memory for each row."""
    held: list[Frames] = []
    for batch in batches:
        for start in range(0, len(batch), _STEP_FRAMES):
            held.append(batch[start : start + _STEP_FRAMES])
            if sum(map(len, held)) >= _STEP_FRAMES:
                yield Frames.join(held)
                held = []
    if held:
        yield Frames.join(held)


def _socketcan_ids(frames: Frames) -> Array:
    return np.where(frames.flags & ERROR, frames.id | ERROR_FLAG, frames.id)


def _contents(frames: Frames) -> dict[str, pl.Series]:
    data = hex_column(frames.payload).str.slice(0, pl.Series(np.where(frames.flags & REMOTE, 0, 2 * frames.length)))
    code = (frames.length + (frames.flags >> EXCESS_CODE_SHIFT)).astype(np.uint8)
    return {
        **{name: pl.Series(frames.flags & flag > 0) for name, flag in _FLAGS.items()},
        "dlc": pl.Series(code),
        "data": data,
    }


def _seconds(time: Array, places: int) -> pl.Series:
    tick = SECOND // 10**places
    ticks = (abs(time) + tick // 2) // tick * np.sign(time)
    seconds: pl.Series = pl.Series(ticks).cast(pl.Decimal(38, places)) / 10**places
    return seconds.cast(pl.String)


def _lines(frames: Frames) -> pl.DataFrame:
    columns = _contents(frames) | {
        "bus": pl.Series(["_".join(name.split()) for name in frames.buses]).gather(frames.bus),
        "id": id_column(frames),
        "time": _seconds(frames.time, 6),
        "length": pl.Series(frames.length),
        "excess": pl.Series(["", *(f"_{code:X}" for code in range(9, 16))]).gather(
            frames.flags >> EXCESS_CODE_SHIFT & 7
        ),
    }
    content = (
        pl.when("remote")
        .then(pl.format("R{}", "length").str.strip_suffix("0"))
        .when("fd")
        .then(pl.format("#{}{}", pl.col("brs") + 2 * pl.col("esi"), "data"))
        .otherwise("data")
    )
    direction = pl.when("tx").then(pl.lit(" T")).otherwise(pl.lit(""))
    time = pl.format("({}) ", "time") if frames.timed else pl.lit("")
    return pl.DataFrame(columns).select(pl.format("{}{} {}#{}{}{}", time, "bus", "id", content, "excess", direction))
