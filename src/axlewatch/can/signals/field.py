"""A run of payload bits that holds one number."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from axlewatch.core.compiled import Array, Record, helper

MAX_WIDTH = 32
EVERY_PAGE = -1


class Kind(IntEnum):
    """Models store these numbers."""

    CONSTANT = 0
    COUNTER = 1
    CHECKSUM = 2
    FLAG = 3
    ENUM = 4
    PHYSICAL = 5
    MULTIPLEXER = 6
    OPAQUE = 7


DATA_KINDS = (Kind.FLAG, Kind.ENUM, Kind.PHYSICAL)


@dataclass(frozen=True)
class Field:
    byte: int  # holds the lowest bit
    shift: int  # of the lowest bit in that byte
    width: int
    big_endian: bool = False  # higher bits go on in the byte before, not the byte after
    signed: bool = False

    @classmethod
    def from_dbc(cls, start: int, width: int, big_endian: bool, signed: bool = False) -> Field:
        """A DBC's start bit is the lowest of a little-endian signal and the highest of a big-endian one."""
        if not big_endian:
            return cls(start // 8, start % 8, width, False, signed)
        last = start // 8 * 8 + 7 - start % 8 + width - 1
        return cls(last // 8, 7 - last % 8, width, True, signed)

    @property
    def dbc_start(self) -> int:
        return self.bits[-1 if self.big_endian else 0]

    @property
    def bytes(self) -> list[int]:
        return [self.byte + (-step if self.big_endian else step) for step in range((self.shift + self.width + 7) // 8)]

    @property
    def bits(self) -> list[int]:
        """From lowest to highest, numbered 8 * byte + bit."""
        places = self.bytes
        return [8 * places[bit // 8] + bit % 8 for bit in range(self.shift, self.shift + self.width)]

    @property
    def limits(self) -> tuple[int, int]:
        lowest = -(1 << self.width - 1) if self.signed else 0
        return lowest, lowest + (1 << self.width) - 1

    def read(self, payload: Array) -> Array:
        values = np.zeros(len(payload), np.int64)
        for step, byte in enumerate(self.bytes):
            values |= payload[:, byte].astype(np.int64) << 8 * step
        return np.asarray(wrapped(values >> self.shift, self.width, self.signed))

    def write(self, payload: Array, values: Array) -> None:
        mask = (1 << self.width) - 1 << self.shift
        placed = np.asarray(values, np.int64) << self.shift & mask
        for step, byte in enumerate(self.bytes):
            payload[:, byte] = payload[:, byte] & (~mask >> 8 * step & 0xFF) | placed >> 8 * step & 0xFF

    def __str__(self) -> str:
        first, last = min(self.bytes), max(self.bytes)
        if first != last:
            return f"bytes {first}-{last}"
        if self.width == 1:
            return f"byte {first} bit {self.shift}"
        return f"byte {first}" + (f" bits {self.shift}-{self.shift + self.width - 1}" if self.width < 8 else "")


def counter_field(stream: Record, index: int) -> Field:
    names = ("byte", "high_byte", "shift", "mask")
    byte, high_byte, shift, mask = (int(stream[f"counter_{name}"][index]) for name in names)
    return Field(byte, shift, mask.bit_length(), high_byte < byte)


@helper
def wrapped[Integers: (int, Array)](values: Integers, width: int, signed: bool = True) -> Integers:
    """Reduce to `width` bits. On differences, this makes a step across the wrap-around small."""
    offset = 1 << width - 1 if signed else 0
    reduced: Integers = (values + offset & (1 << width) - 1) - offset
    return reduced


@dataclass(frozen=True)
class Signal:
    field: Field
    kind: Kind
    page: int = EVERY_PAGE  # the multiplexer's value in the frames that carry it
    name: str = ""
    unit: str = ""
    scale: float = 1.0
    offset: float = 0.0
