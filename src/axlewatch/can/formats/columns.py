"""The line parser for every format that is a row of columns. A Layout says what each column holds."""

from axlewatch.can.formats.layout import (
    BITS,
    BROKEN,
    BUS,
    BYTE,
    BYTES,
    FRAME,
    HEX,
    ID,
    IS_ERROR,
    IS_EXTENDED,
    IS_REMOTE,
    LENGTH,
    NEEDS_FD_WIDTH,
    NOT_A_FRAME,
    PEAK_TYPE,
    SKIP,
    TIME,
)
from axlewatch.can.formats.tokens import (
    LOWER_CASE,
    NO_TIME,
    POINT,
    QUOTE,
    SPACE,
    ZERO,
    char_at,
    digit_at,
    ends_line,
    is_blank,
    read_hex_pair,
    read_number,
    read_time,
    skip_blanks,
    skip_hex_prefix,
)
from axlewatch.can.frames import (
    BIT_RATE_SWITCH,
    CLASSIC_BYTES,
    ERROR,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    FD_BYTES,
    LENGTH_OF_CODE,
    MAX_EXTENDED_ID,
    REMOTE,
)
from axlewatch.core.compiled import Array, Record, helper, signed

_ONE, _LOWER_R, _LOWER_T, _LOWER_Y = b"1rty"
_UNSTATED = -1
_PEAK_STATUS_ID = 0xFFFFFFFF
# PEAK's message types, by their first two letters in lower case.
_RX, _TX, _DT, _RR, _FD, _FB, _FE, _BI, _ER = (int.from_bytes(name) for name in b"rx tx dt rr fd fb fe bi er".split())
_BUS_ERROR_CLASS = 0x80


@helper
def _next_field(text: Array, at: int, separator: int) -> tuple[int, int, int]:
    """A field's start and end, without its padding and quotes, and the separator or line end that follows it."""
    while is_blank(char_at(text, at)) and (separator == SPACE or char_at(text, at) != separator):
        at += 1
    quoted = char_at(text, at) == QUOTE
    start = at = at + quoted
    end = start
    while not ends_line(char_at(text, at)):
        char = char_at(text, at)
        if char == QUOTE:
            quoted = not quoted
        elif not quoted and (char == separator or (separator == SPACE and is_blank(char))):
            break
        elif not is_blank(char):
            end = at + 1
        at += 1
    return start, end, at


@helper
def _peak_flags(text: Array, start: int, end: int) -> int:
    """Frame flags for a PEAK message type, or -1 for status and event lines."""
    name = (char_at(text, start) | LOWER_CASE) << 8 | char_at(text, start + 1) | LOWER_CASE if end > start else 0
    if name == _RX or name == _TX or name == _DT:
        return 0
    if name == _FD or name == _FB or name == _FE or name == _BI:
        switched, passive = name == _FB or name == _BI, name == _FE or name == _BI
        return FD | (BIT_RATE_SWITCH if switched else 0) | (ERROR_PASSIVE if passive else 0)
    return REMOTE if name == _RR else ERROR if name == _ER else -1


@helper
def _read_id(text: Array, start: int, end: int, syntax: Record, line: Record) -> int:
    digits = skip_hex_prefix(text, start)
    can_id, stop = read_number(text, digits, 16 if digits > start else syntax.id_base)
    if stop == digits:
        return BROKEN
    if syntax.long_ids_are_extended and stop - digits > 4:
        line.flags |= EXTENDED
    if stop + 2 == end and char_at(text, stop) == POINT and char_at(text, stop + 1) == ZERO:
        stop = end  # a data-frame library took the ID for a number and wrote `290.0`
    if can_id == _PEAK_STATUS_ID and syntax.long_ids_are_extended:
        return NOT_A_FRAME
    line.id = can_id & MAX_EXTENDED_ID
    return FRAME if stop == end and can_id <= MAX_EXTENDED_ID else BROKEN


@helper
def _read_payload(text: Array, at: int, end: int, role: int, base: int, payload: Array, row: int, filled: int) -> int:
    """Append a field's bytes. Returns the new count, which may exceed the width, or -1."""
    while at < end:
        if role == BITS:
            byte, stop = 0, at + 8
            while at < min(stop, end) and digit_at(text, at) < 2:
                byte, at = byte * 2 + digit_at(text, at), at + 1
            if at < stop:
                return -1
        elif role == HEX:
            at = skip_hex_prefix(text, at)
            byte = read_hex_pair(text, at)
            if byte > 255:
                return -1
            at = skip_blanks(text, at + 2)
        else:
            digits = skip_hex_prefix(text, at)
            byte, at = read_number(text, digits, 16 if digits > at else base)
            if at == digits or at < end or at - digits > (2 if base == 16 else 3) or byte > 255:
                return -1
        if filled < payload.shape[1]:
            payload[row, filled] = byte
        filled += 1
    return filled


@helper
def parse_columns_line(text: Array, at: int, syntax: Record, line: Record, payload: Array, row: int) -> tuple[int, int]:
    """Columns without a role, labels among them, are left unread."""
    stated, filled, cells, column, first, exhausted = _UNSTATED, 0, 0, 0, True, False
    while column < syntax.columns:
        role = syntax.roles[column]
        if role == BYTES and (filled >= stated or line.flags & REMOTE):
            break
        column += role != BYTES
        if not first:
            exhausted = ends_line(char_at(text, at))
            at += not exhausted
        first = False
        start, end, at = _next_field(text, at, syntax.separator)
        char = char_at(text, start) | LOWER_CASE if end > start else 0
        if role == SKIP:
            continue
        if role == TIME:
            line.time, stop = read_time(text, start, syntax.time_unit, True)
            if stop > end:  # that comma was the separator
                line.time, stop = read_time(text, start, syntax.time_unit, False)
            if line.time == NO_TIME or stop != end:
                return BROKEN, at
        elif role == BUS:
            line.bus_start, line.bus_end = start, end
        elif role == PEAK_TYPE:
            flags = _peak_flags(text, start, end)
            if flags < 0:
                return NOT_A_FRAME if end > start + 1 else BROKEN, at
            line.flags |= flags
        elif role == IS_EXTENDED or role == IS_REMOTE or role == IS_ERROR:
            if char == _ONE or char == _LOWER_T or char == _LOWER_Y:
                line.flags |= EXTENDED if role == IS_EXTENDED else REMOTE if role == IS_REMOTE else ERROR
        elif line.flags & ERROR:
            continue
        elif role == ID:
            outcome = _read_id(text, start, end, syntax, line)
            if outcome != FRAME:
                return outcome, at
        elif role == LENGTH:
            stated, stop = read_time(text, start, 0, False)  # spreadsheets write 8.0 and 6.4E+01
            if stop != end or not 0 <= stated <= 8 * FD_BYTES:
                return BROKEN, at
            if stated < 16 and stated > 8 and line.flags & FD and stated != 12:
                stated = LENGTH_OF_CODE[stated]
        elif role == BYTES and char == _LOWER_R and end - start == 3:  # RTR
            line.flags |= REMOTE
        elif role == BYTE:
            place = signed(syntax.places[column - 1])
            if start < end and (stated == _UNSTATED or place < stated):
                if _read_payload(text, start, end, role, syntax.byte_base, payload, row, place) < 0:
                    return BROKEN, at
                cells, filled = cells + 1, max(filled, place + 1)
        else:
            filled = _read_payload(text, start, end, role, syntax.byte_base, payload, row, filled)
            if filled < 0 or (role == BYTES and start == end) or (exhausted and stated != 0):
                return BROKEN, at
    if line.flags & ERROR:
        line.id, line.flags, line.length = _BUS_ERROR_CLASS, ERROR, 0
        return FRAME, at
    if line.flags & REMOTE:
        line.length = min(max(stated, 0), 8)
        return FRAME, at
    if 0 < cells < filled:  # an empty cell among the bytes
        return BROKEN, at
    while cells and 0 <= stated < filled <= CLASSIC_BYTES:  # padding, in a table that gives the length last
        filled -= 1
        payload[row, filled] = 0
    # The length column holds bytes, bits or the four-bit code, depending on who wrote the file.
    agrees = stated == filled or stated == 8 * filled > 8 or (0 <= stated < 16 and LENGTH_OF_CODE[stated] == filled)
    if filled > FD_BYTES or not (agrees or stated == _UNSTATED):
        return BROKEN, at
    line.length = filled
    line.flags |= FD if filled > 8 else 0
    return FRAME if filled <= payload.shape[1] else NEEDS_FD_WIDTH, at
