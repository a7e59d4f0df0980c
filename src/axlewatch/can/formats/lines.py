"""Turn a block of text lines into frames."""

import re
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.formats.candump import parse_candump_line
from axlewatch.can.formats.columns import parse_columns_line
from axlewatch.can.formats.layout import BROKEN, FRAME, NEEDS_FD_WIDTH, Layout
from axlewatch.can.formats.tokens import COMMA, LINE_FEED, QUOTE, RETURN, char_at, ends_line, is_blank, skip_blanks
from axlewatch.can.frames import (
    CLASSIC_BYTES,
    ERROR,
    EXTENDED,
    FD_BYTES,
    MAX_BUSES,
    MAX_STANDARD_ID,
    Frames,
)
from axlewatch.core.compiled import Array, Record, Table, helper, kernel

_SEMICOLON, _HASH = b";#"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MAX_BUS_NAME = 64
_REPORTED_LINES = 5
_DONE, _FULL, _NARROW, _TOO_MANY_BUSES = range(4)

_LINE = np.dtype([(name, "i8") for name in ("time", "id", "flags", "length", "bus_start", "bus_end")])
_PROGRESS = np.dtype(
    [
        *((name, "i8") for name in ("at", "frames", "lines", "broken", "buses")),
        ("broken_lines", "i8", _REPORTED_LINES),
        ("name_length", "i8", MAX_BUSES),
        ("name", "u1", (MAX_BUSES, _MAX_BUS_NAME)),
    ]
)


class TooManyBusesError(Exception):
    pass


@helper
def _bus_index(text: Array, start: int, end: int, progress: Record) -> int:
    length = min(end - start, _MAX_BUS_NAME)
    for bus in range(progress.buses):
        same = progress.name_length[bus] == length
        for index in range(length):
            same &= progress.name[bus, index] == char_at(text, start + index)
        if same:
            return bus
    bus = int(progress.buses)
    if bus < MAX_BUSES:
        progress.buses += 1
        progress.name_length[bus] = length
        for index in range(length):
            progress.name[bus, index] = char_at(text, start + index)
    return bus


@helper
def _is_comment_or_empty(text: Array, at: int, separator: int) -> bool:
    if char_at(text, at) == _HASH or (char_at(text, at) == _SEMICOLON and separator != _SEMICOLON):
        return True
    char = char_at(text, at)
    while is_blank(char) or char == separator or char == COMMA or char == QUOTE:
        at += 1
        char = char_at(text, at)
    return ends_line(char)


@kernel
def _parse(
    text: Array,
    syntaxes: Table,
    header_lines: int,
    progresses: Table,
    scratch: Table,
    time: Array,
    bus: Array,
    can_id: Array,
    flags: Array,
    length: Array,
    payload: Array,
) -> int:
    syntax, progress, line = syntaxes[0], progresses[0], scratch[0]
    while progress.at < len(text):
        at, row = progress.at, progress.frames
        if row == len(time):
            return _FULL
        if progress.lines >= header_lines and not _is_comment_or_empty(text, at, syntax.separator):
            line.flags = line.bus_start = line.bus_end = 0
            if syntax.columns:
                outcome, at = parse_columns_line(text, at, syntax, line, payload, row)
            else:
                outcome, at = parse_candump_line(text, skip_blanks(text, at), line, payload, row)
            if outcome == NEEDS_FD_WIDTH:
                return _NARROW
            if outcome == FRAME:
                bus[row] = _bus_index(text, line.bus_start, line.bus_end, progress)
                if bus[row] == MAX_BUSES:
                    return _TOO_MANY_BUSES
                if line.id > MAX_STANDARD_ID and not line.flags & ERROR:
                    line.flags |= EXTENDED
                time[row], can_id[row], flags[row], length[row] = line.time, line.id, line.flags, line.length
                progress.frames += 1
            else:
                for index in range(payload.shape[1]):
                    payload[row, index] = 0
                if outcome == BROKEN:
                    if progress.broken < _REPORTED_LINES:
                        progress.broken_lines[progress.broken] = progress.lines + 1
                    progress.broken += 1
        while not ends_line(char_at(text, at)):
            at += 1
        if char_at(text, at) == RETURN and at + 1 < len(text) and char_at(text, at + 1) == LINE_FEED:
            at += 1
        progress.at = at + 1
        progress.lines += 1
    return _DONE


@dataclass
class LineParser:
    """Parses one file block by block, and keeps count of its lines and buses."""

    layout: Layout

    def __post_init__(self) -> None:
        self._syntax = self.layout.syntax()
        self._progress = np.zeros(1, _PROGRESS)
        self._width = CLASSIC_BYTES
        self._origin = self.layout.time_origin

    @property
    def lines(self) -> int:
        return int(self._progress["lines"][0])

    @property
    def broken(self) -> int:
        return int(self._progress["broken"][0])

    @property
    def first_broken_lines(self) -> list[int]:
        return [int(line) for line in self._progress["broken_lines"][0][: self.broken]]

    def parse(self, block: bytes | memoryview) -> Frames:
        """`block` holds whole lines."""
        text = np.frombuffer(block, np.uint8)
        if not len(text) or text[-1] not in (LINE_FEED, RETURN):
            raise ValueError("a block must end in a line break")
        progress, parts, outcome = self._progress, [], _FULL
        progress["at"] = 0
        while outcome != _DONE:
            progress["frames"] = 0
            part = Frames.zeros(len(text) // 32 + 16, self._width)
            columns = (part.time, part.bus, part.id, part.flags, part.length, part.payload)
            outcome = _parse(text, self._syntax, self.layout.header_lines, progress, np.zeros(1, _LINE), *columns)
            parts.append(part[: progress["frames"][0]])
            if outcome == _NARROW:
                self._width = FD_BYTES
            if outcome == _TOO_MANY_BUSES:
                raise TooManyBusesError
        frames = Frames.join(parts) if len(parts) > 1 else parts[0]
        if self.layout.times_are_deltas:
            np.cumsum(frames.time, out=frames.time)
        if self._origin:
            frames.time[:] += self._origin
        if self.layout.times_are_deltas and len(frames):
            self._origin = int(frames.time[-1])
        return replace(frames, buses=self._bus_names())

    def _bus_names(self) -> tuple[str, ...]:
        progress = self._progress[0]
        names = (progress["name"][bus, : progress["name_length"][bus]] for bus in range(progress["buses"]))
        # Names end up on terminals, where control characters would act.
        return tuple(_CONTROL.sub("?", name.tobytes().decode(errors="replace")) or "can0" for name in names)
