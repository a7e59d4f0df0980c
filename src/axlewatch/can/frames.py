"""CAN frames as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from axlewatch.core.compiled import Array, Record, helper
from axlewatch.core.errors import InputError
from axlewatch.core.units import MILLISECOND, SECOND, to_seconds

EXTENDED, REMOTE, ERROR, FD, BIT_RATE_SWITCH, ERROR_PASSIVE, TRANSMITTED = (1 << bit for bit in range(7))
EXCESS_CODE_SHIFT = 8  # a classic frame of 8 bytes may carry a length code of up to 15; the flags hold it less 8
NO_ACKNOWLEDGEMENT, BUS_ERROR = 0x20, 0x80  # SocketCAN's classes of error, which other loggers' are mapped to

MAX_TIME = 2**62 - 2**59  # the year 2097; leaves room to subtract any two times
UNTIMED_STEP = MILLISECOND  # from one frame to the next, where a log has no times
MAX_BUSES = 32
MAX_STANDARD_ID = 0x7FF
MAX_EXTENDED_ID = 0x1FFFFFFF
CLASSIC_BYTES, FD_BYTES = 8, 64
LENGTH_OF_CODE = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64], np.uint8)
CODE_OF_LENGTH = np.searchsorted(LENGTH_OF_CODE, np.arange(256)).clip(max=15).astype(np.uint8)

# A key tells 11-bit 0x123 from 29-bit 0x00000123, and both from an error frame.
EXTENDED_KEY = 1 << 31
ERROR_KEY = ERROR_FLAG = 1 << 29  # the bit that SocketCAN sets in an error frame's ID

_COLUMNS = {"time": "i8", "bus": "u1", "id": "u4", "flags": "u2", "length": "u1", "payload": "u1"}


@dataclass(frozen=True)
class Frames:
    """A batch of frames in the order they were logged."""

    time: Array  # int64 nanoseconds on the capture's clock
    bus: Array  # uint8 index into `buses`
    id: Array  # uint32; for an error frame, SocketCAN's error class bits
    flags: Array  # uint16
    length: Array  # uint8 payload bytes; for a remote frame, the bytes asked for
    payload: Array  # uint8, 8 or 64 wide, zero past `length`
    buses: tuple[str, ...] = ("can0",)
    timed: bool = True  # if not, `time` only counts the frames

    @classmethod
    def zeros(cls, count: int, width: int = CLASSIC_BYTES) -> Self:
        shapes = {name: (count, width) if name == "payload" else count for name in _COLUMNS}
        return cls(
            **{name: np.zeros(shapes[name], dtype) for name, dtype in _COLUMNS.items()}, buses=("can0",), timed=True
        )

    @classmethod
    def join(cls, batches: Sequence[Frames]) -> Self:
        """Concatenate batches of one capture, whose later batches know all the buses of the earlier."""
        width = max(batch.payload.shape[1] for batch in batches)
        wide = [batch.widened(width) for batch in batches]
        columns = {name: np.concatenate([getattr(batch, name) for batch in wide]) for name in _COLUMNS}
        return cls(**columns, buses=batches[-1].buses, timed=all(batch.timed for batch in batches))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Array) -> Self:
        columns = {name: np.ascontiguousarray(getattr(self, name)[rows]) for name in _COLUMNS}
        return type(self)(**columns, buses=self.buses, timed=self.timed)

    def checked(self) -> Self:
        """With the types and shapes that compiled code relies on, for frames that a caller made."""
        columns = {name: np.asarray(getattr(self, name), dtype) for name, dtype in _COLUMNS.items()}
        columns = {name: column if column.flags.carray else column.copy() for name, column in columns.items()}
        count, payload = len(self), columns["payload"]
        if any(column.shape != (count,) for column in columns.values() if column is not payload):
            raise InputError("the columns of the frames differ in length")
        if payload.shape not in ((count, CLASSIC_BYTES), (count, FD_BYTES)):
            raise InputError(f"payloads must be {CLASSIC_BYTES} or {FD_BYTES} bytes wide, one row a frame")
        if count and (columns["length"].max() > payload.shape[1] or columns["bus"].max() >= MAX_BUSES):
            raise InputError(f"a frame is longer than its payload, or its bus number is not below {MAX_BUSES}")
        return type(self)(**columns, buses=self.buses, timed=self.timed)

    def widened(self, width: int) -> Self:
        missing = width - self.payload.shape[1]
        return replace(self, payload=np.pad(self.payload, ((0, 0), (0, missing)))) if missing else self

    @property
    def keys(self) -> Array:
        keys = self.id | ((self.flags & EXTENDED).astype(np.uint32) << 31)
        return np.where(self.flags & ERROR, np.uint32(ERROR_KEY), keys)

    @property
    def active_seconds(self) -> float:
        """From the first to the last, where a pause counts for a second at most."""
        return to_seconds(np.diff(self.time).clip(0, SECOND).sum())

    @property
    def is_data(self) -> Array:
        return carries_data(self.flags)


def carries_data(flags: Array) -> Array:
    return np.asarray(flags & (REMOTE | ERROR) == 0)


@helper
def classic_length(frame: Record, code: int) -> None:
    """Give a classic frame that is being read the length of this four-bit code."""
    frame.length = min(code, CLASSIC_BYTES)
    frame.flags |= (code - frame.length) << EXCESS_CODE_SHIFT


@helper
def socketcan_flags(word: int) -> int:
    """From the three bits above the ID."""
    if word & ERROR_FLAG:
        return ERROR
    return (EXTENDED if word & EXTENDED_KEY else 0) | (REMOTE if word & 1 << 30 else 0)


@helper
def socketcan_fd_flags(options: int) -> int:
    return (BIT_RATE_SWITCH if options & 1 else 0) | (ERROR_PASSIVE if options & 2 else 0)


def id_text(key: int) -> str:
    if key == ERROR_KEY:
        return "error"
    return f"0x{key & MAX_EXTENDED_ID:08X}" if key & EXTENDED_KEY else f"0x{key:03X}"


def key_of(text: str) -> int:
    """The reverse of `id_text`."""
    return int(text, 16) | EXTENDED_KEY * (len(text) > len("0x7FF"))
