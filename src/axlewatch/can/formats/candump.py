"""can-utils candump, in its log layout and its screen layout."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from axlewatch.can.formats.layout import BROKEN, FRAME, NEEDS_FD_WIDTH, SECONDS, Layout
from axlewatch.can.formats.tokens import (
    LOWER_CASE,
    NO_TIME,
    POINT,
    SPACE,
    char_at,
    digit_at,
    read_hex_pair,
    read_number,
    read_time,
    skip_blanks,
    skip_word,
)
from axlewatch.can.frames import (
    BIT_RATE_SWITCH,
    ERROR,
    ERROR_FLAG,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    FD_BYTES,
    MAX_EXTENDED_ID,
    REMOTE,
)
from axlewatch.core.compiled import Array, Record, helper
from axlewatch.core.errors import InputError

_OPEN, _CLOSE, _HASH, _OPEN_LENGTH, _CLOSE_LENGTH, _OPEN_CODE, _CLOSE_CODE, _RAW_CODE, _LOWER_R = b"()#[]{}_r"
_TIMED = re.compile(r"\s*\((\d+\.\d+)\)")
_UNTIMED = re.compile(r"\s*[\w.-]+\s+[0-9A-Fa-f]{3,8}(#|\s+\[\d+\])")


def layouts(head: Sequence[str]) -> Iterator[Layout]:
    if sum(bool(_UNTIMED.match(line)) for line in head) > len(head) / 2:
        raise InputError("this candump log has no timestamps; record with `candump -l` or `candump -ta`")
    times = [float(match[1]) for match in map(_TIMED.match, head) if match]
    # `candump -td` prints the time since the previous frame, which falls about as often as it rises.
    falls = sum(later < earlier for earlier, later in pairwise(times))
    yield Layout("candump", times_are_deltas=falls > max(1, len(times) / 5) and sorted(times)[len(times) // 2] < 0.1)


# 123#1122   123#R4   123##1AABB   123#1122334455667788_E
@helper
def _parse_compact(text: Array, at: int, line: Record, payload: Array, row: int) -> tuple[int, int]:
    length = 0
    if char_at(text, at) == _HASH:
        options = digit_at(text, at + 1)
        if options > 15:
            return BROKEN, at
        line.flags |= FD | (BIT_RATE_SWITCH if options & 1 else 0) | (ERROR_PASSIVE if options & 2 else 0)
        at += 2
    if char_at(text, at) | LOWER_CASE == _LOWER_R:
        line.flags |= REMOTE
        length, at = read_number(text, at + 1, 10)
        if length > 8:
            return BROKEN, at
    else:
        byte = read_hex_pair(text, at)
        while byte < 256:
            if length == payload.shape[1]:
                return NEEDS_FD_WIDTH if line.flags & FD and length < FD_BYTES else BROKEN, at
            payload[row, length] = byte
            length += 1
            at += 3 if char_at(text, at + 2) == POINT else 2
            byte = read_hex_pair(text, at)
    if char_at(text, at) == _RAW_CODE and digit_at(text, at + 1) < 16:
        at += 2
    line.length = length
    return FRAME if char_at(text, at) <= SPACE and (length <= 8 or line.flags & FD) else BROKEN, at


# [8]  01 8C 8C 25 2F 00 0F 8C   '...%/...'      [12]  00 11 ...      [4]  remote request
@helper
def _parse_spaced(text: Array, at: int, line: Record, payload: Array, row: int) -> tuple[int, int]:
    start = at
    if char_at(text, at) != _OPEN_LENGTH and char_at(text, at) != _OPEN_CODE:
        return BROKEN, at
    length, at = read_number(text, at + 1, 10 if char_at(text, at) == _OPEN_LENGTH else 16)
    if char_at(text, at) == _CLOSE_CODE:
        length = min(length, 8)
    elif char_at(text, at) != _CLOSE_LENGTH or at == start + 1:
        return BROKEN, at
    if at - start > 2:  # FD lengths are printed with two digits
        line.flags |= FD
    if length > (FD_BYTES if line.flags & FD else 8):
        return BROKEN, at
    if length > payload.shape[1]:
        return NEEDS_FD_WIDTH, at
    line.length = length
    at = skip_blanks(text, at + 1)
    if char_at(text, at) | LOWER_CASE == _LOWER_R:
        line.flags |= REMOTE
        return FRAME, at
    for index in range(length):
        byte = read_hex_pair(text, at)
        if byte > 255 or char_at(text, at + 2) > SPACE:
            return BROKEN, at
        payload[row, index] = byte
        at = skip_blanks(text, at + 2)
    return FRAME, at


# (1030000000.000000) can0 354#200A000000027480
#  (014.973597)  can0  0CF00400   [8]  01 8C 8C 25 2F 00 0F 8C
@helper
def parse_candump_line(text: Array, at: int, line: Record, payload: Array, row: int) -> tuple[int, int]:
    """Whatever follows the frame, such as a direction or a label, is left unread."""
    if char_at(text, at) != _OPEN:
        return BROKEN, at
    line.time, at = read_time(text, at + 1, SECONDS, True)
    if line.time == NO_TIME or char_at(text, at) != _CLOSE:
        return BROKEN, at
    line.bus_start = skip_blanks(text, at + 1)
    line.bus_end = skip_word(text, line.bus_start)
    start = skip_blanks(text, line.bus_end)
    if digit_at(text, start) > 15:  # `candump -x` adds three columns: RX B E
        for _ in range(3):
            start = skip_blanks(text, skip_word(text, start))
    can_id, at = read_number(text, start, 16)
    if at == start or can_id > ERROR_FLAG | MAX_EXTENDED_ID:
        return BROKEN, at
    line.id = can_id & MAX_EXTENDED_ID
    line.flags = ERROR if can_id & ERROR_FLAG else EXTENDED if at - start > 4 else 0
    if char_at(text, at) == _HASH:
        return _parse_compact(text, at + 1, line, payload, row)
    return _parse_spaced(text, skip_blanks(text, at), line, payload, row)
