"""The checksums that cars use, each as one look-up table per payload byte.

Adding or XOR-ing the looked-up values over a valid payload, checksum included, gives a constant. That constant
absorbs whatever else a maker mixes in: the ID, the length, a data ID, a CRC's initial value and final XOR.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from axlewatch.core.compiled import Array

_BYTE = np.arange(256)
_LOW, _HIGH = _BYTE & 15, _BYTE >> 4
_NIBBLES = _LOW + _HIGH


@dataclass(frozen=True)
class Form:
    name: str
    xor: bool = False
    mask: int = 0xFF
    data: Array | None = None  # what a data byte contributes
    own: Array | None = None  # what the checksum's byte contributes
    polynomial: int = 0
    reflected: bool = False
    appended: int = 0  # bytes that the CRC covers after the payload, as AUTOSAR profile 2 does with its data ID


def _crc(polynomial: int, reflected: bool = False, appended: int = 0) -> Form:
    name = f"CRC-8 0x{polynomial:02X}{' reflected' * reflected}{' with data ID' * bool(appended)}"
    return Form(name, xor=True, own=_BYTE, polynomial=polynomial, reflected=reflected, appended=appended)


# Models store positions in this list: add at the end only. Where several fit, the earlier one is taken.
FORMS = (
    Form("none"),
    Form("sum", data=_BYTE, own=-_BYTE),
    Form("negated sum", data=_BYTE, own=_BYTE),
    Form("XOR", xor=True, data=_BYTE, own=_BYTE),
    *(_crc(polynomial) for polynomial in (0x1D, 0x2F, 0x85, 0x07, 0x9B, 0x31, 0xD5)),
    *(_crc(polynomial, appended=count) for polynomial in (0x2F, 0x1D) for count in (1, 2)),
    _crc(0x31, reflected=True),
    _crc(0x1D, reflected=True),
    Form("nibble sum in a byte", data=_NIBBLES, own=-_BYTE),
    Form("negated nibble sum", mask=15, data=_NIBBLES, own=_NIBBLES),
    Form("nibble sum, low", mask=15, data=_NIBBLES, own=_HIGH - _LOW),
    Form("nibble sum, high", mask=15, data=_NIBBLES, own=_LOW - _HIGH),
    Form("nibble XOR", xor=True, mask=15, data=_LOW ^ _HIGH, own=_LOW ^ _HIGH),
)


@cache
def _crc_by_distance(polynomial: int, reflected: bool) -> Array:
    """Row n: the CRC of one byte followed by n zero bytes."""
    step: Array = _BYTE
    for _ in range(8):
        step = (step << 1 ^ np.where(step & 0x80, polynomial, 0)) & 0xFF
    if reflected:
        mirror = np.packbits(np.unpackbits(_BYTE.astype(np.uint8)), bitorder="little")
        step = mirror[step[mirror]]
    rows = [step]
    for _ in range(66):
        rows.append(step[rows[-1]])
    return np.array(rows)


def checksum_tables(form: Form, length: int, position: int) -> Array:
    """[byte, value] for a payload of `length` bytes with its checksum at `position`."""
    if form.polynomial:
        data = _crc_by_distance(form.polynomial, form.reflected)[form.appended :][: length - 1][::-1]
    else:
        data = np.tile(np.asarray(form.data), (length - 1, 1))
    return np.insert(data.astype(np.uint8), position, np.asarray(form.own).astype(np.uint8), axis=0)


def residuals(form: Form, payload: Array, position: int) -> Array:
    length = payload.shape[1]
    parts = checksum_tables(form, length, position)[np.arange(length), payload]
    combined = np.bitwise_xor.reduce(parts, axis=1) if form.xor else parts.sum(axis=1, dtype=np.uint8)
    return np.asarray(combined & form.mask)


def checksum_shift(form: Form) -> int:
    """A nibble checksum lives in the half of its byte that counts against the sum, or else in the low half."""
    return 4 if form.mask == 15 and np.asarray(form.own)[0x10] == -1 else 0


def seal(form: Form, payload: Array, position: int, constants: Array) -> None:
    """Set each row's checksum, in place, so that its residual is the constant."""
    own = np.asarray(form.own) & form.mask
    shift = checksum_shift(form)
    payload[:, position] &= ~np.uint8(form.mask << shift)
    blank = residuals(form, payload, position).astype(np.int64)
    missing = (constants ^ blank if form.xor else constants - blank) & form.mask
    values = np.argsort(own[np.arange(form.mask + 1) << shift])
    payload[:, position] |= (values[missing] << shift).astype(np.uint8)
