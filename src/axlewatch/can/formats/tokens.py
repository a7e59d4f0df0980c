"""Numbers and times inside a line. Every text ends in a line break, and no loop here steps over one."""

import numpy as np

from axlewatch.core.compiled import Array, helper, signed
from axlewatch.core.units import SECOND

LINE_FEED, RETURN, SPACE, TAB, QUOTE = b'\n\r \t"'
ZERO, POINT, COMMA, MINUS, PLUS, COLON = b"0.,-+:"
_LOWER_E, _LOWER_X, _UPPER_T, _UPPER_Z = b"exTZ"
LOWER_CASE = 0x20

NOT_A_DIGIT = 255
DIGIT = np.full(256, NOT_A_DIGIT, np.uint8)
DIGIT[list(b"0123456789abcdef")] = DIGIT[list(b"0123456789ABCDEF")] = range(16)

NO_TIME = -(2**63) + 1
_MAX_TIME = 2**62 - 2**59  # the year 2097; leaves room to subtract any two times
_POWER_OF_TEN = 10 ** np.arange(19, dtype=np.int64)


@helper
def char_at(text: Array, at: int) -> int:
    return signed(text[np.uint64(at)])  # unsigned: no test for a negative index


@helper
def digit_at(text: Array, at: int) -> int:
    return signed(DIGIT[text[np.uint64(at)]])


@helper
def ends_line(char: int) -> bool:
    return char == LINE_FEED or char == RETURN


@helper
def is_blank(char: int) -> bool:
    return char == SPACE or char == TAB


@helper
def skip_blanks(text: Array, at: int) -> int:
    while is_blank(char_at(text, at)):
        at += 1
    return at


@helper
def skip_word(text: Array, at: int) -> int:
    while char_at(text, at) > SPACE:
        at += 1
    return at


@helper
def skip_hex_prefix(text: Array, at: int) -> int:
    return at + 2 if char_at(text, at) == ZERO and char_at(text, at + 1) | LOWER_CASE == _LOWER_X else at


@helper
def read_number(text: Array, at: int, base: int) -> tuple[int, int]:
    """The value and where it ends. It stops after 15 digits, so a longer number fails its caller's next test."""
    value, limit = 0, at + 15
    while at < limit and digit_at(text, at) < base:
        value = value * base + digit_at(text, at)
        at += 1
    return value, at


@helper
def read_hex_pair(text: Array, at: int) -> int:
    """A byte, or more than 255 if these are not two hex digits."""
    high = digit_at(text, at)
    if high == NOT_A_DIGIT:
        return 256
    low = digit_at(text, at + 1)
    return 256 if low == NOT_A_DIGIT else high * 16 + low


@helper
def _read_date(text: Array, at: int, year: int) -> tuple[int, int]:
    """Seconds since 1970 of `-MM-DD hh:mm:ss`, taken as UTC."""
    month, at = read_number(text, at + 1, 10)
    if char_at(text, at) != MINUS or not (1 <= month <= 12 and 1970 <= year < 2097):
        return NO_TIME, at
    day, at = read_number(text, at + 1, 10)
    if not 1 <= day <= 31 or (char_at(text, at) != SPACE and char_at(text, at) != _UPPER_T):
        return NO_TIME, at
    clock = 0
    for part in range(3):
        value, at = read_number(text, at + 1, 10)
        if value > 60 or (part < 2 and char_at(text, at) != COLON):
            return NO_TIME, at
        clock = clock * 60 + value
    year -= month <= 2  # years that start in March end with the leap day
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469
    return days * 86400 + clock, at


@helper
def read_time(text: Array, at: int, unit: int, comma_is_decimal: bool) -> tuple[int, int]:
    """Nanoseconds of `12.5`, `9e-06` or `2020-08-07 15:37:16.44`, without a detour through floats."""
    sign = 1
    if char_at(text, at) == MINUS:
        sign, at = -1, at + 1
    start, whole = at, 0
    while at < start + 19 and digit_at(text, at) < 10 and whole < _MAX_TIME // 10:
        whole = whole * 10 + digit_at(text, at)
        at += 1
    if at == start:
        return NO_TIME, at
    if char_at(text, at) == MINUS:
        whole, at = _read_date(text, at, whole)
        if whole == NO_TIME:
            return NO_TIME, at
        unit = 9
    fraction, places = 0, 0
    if char_at(text, at) == POINT or (comma_is_decimal and char_at(text, at) == COMMA):
        at += 1
        while digit_at(text, at) < 10:
            if places < 17:
                fraction, places = fraction * 10 + digit_at(text, at), places + 1
            at += 1
    if char_at(text, at) == _UPPER_Z:
        at += 1
    elif char_at(text, at) | LOWER_CASE == _LOWER_E:
        after = char_at(text, at + 1)
        exponent, at = read_number(text, at + 1 + (after == MINUS or after == PLUS), 10)
        unit += -exponent if after == MINUS else exponent
    if unit < 0:
        return 0, at
    if unit > 18 or whole * float(_POWER_OF_TEN[unit]) > _MAX_TIME - SECOND:
        return NO_TIME, at
    if places <= unit:
        fraction *= _POWER_OF_TEN[unit - places]
    else:
        fraction = (fraction + _POWER_OF_TEN[places - unit] // 2) // _POWER_OF_TEN[places - unit]
    return sign * (whole * _POWER_OF_TEN[unit] + fraction), at
