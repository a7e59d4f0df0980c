"""Turn a block of text lines into frames."""

from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.formats.asc import parse_asc_line
from axlewatch.can.formats.candump import parse_candump_line
from axlewatch.can.formats.columns import parse_columns_line
from axlewatch.can.formats.layout import BROKEN, CANDUMP, COLUMNS, FRAME, NEEDS_FD_WIDTH, Layout
from axlewatch.can.formats.rows import bus_name
from axlewatch.can.formats.tokens import (
    COMMA,
    LINE_FEED,
    NO_TIME,
    QUOTE,
    RETURN,
    SPACE,
    char_at,
    ends_line,
    is_blank,
    skip_blanks,
)
from axlewatch.can.frames import (
    CLASSIC_BYTES,
    ERROR,
    EXTENDED,
    FD_BYTES,
    MAX_BUSES,
    MAX_STANDARD_ID,
    MAX_TIME,
    REMOTE,
    UNTIMED_STEP,
    Frames,
)
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.units import SECOND

_HASH = ord("#")
MAX_LINE_BYTES = 1 << 16
_MAX_BUS_NAME = 64
_REPORTED_LINES = 5
_DONE, _FULL, _NARROW, _TOO_MANY_BUSES = range(4)

_LINE = np.dtype([(name, "i8") for name in ("time", "id", "flags", "length", "bus_start", "bus_end")])
_PROGRESS = np.dtype(
    [
        *((name, "i8") for name in ("at", "frames", "lines", "broken", "buses", "clock", "laps", "overlong_line")),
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
def _is_comment_or_empty(text: Array, at: int, syntax: Record) -> bool:
    char, separator = char_at(text, at), syntax.separator
    if char == _HASH:  # in a table, `#N/A` is a spreadsheet's broken cell
        return bool(not syntax.header_lines or char_at(text, at + 1) <= SPACE)
    if char == syntax.comment and char != separator:
        return True
    while is_blank(char) or char == separator or char == COMMA or char == QUOTE:
        at += 1
        char = char_at(text, at)
    return ends_line(char)


@helper
def _on_the_clock(written: int, syntax: Record, progress: Record, is_frame: bool) -> int:
    """The time of a line, from the time written on it. Deltas count on lines that hold no frame, too."""
    if not syntax.timed:
        time = progress.clock
        progress.clock += UNTIMED_STEP * is_frame
        return int(time)
    if written == NO_TIME:
        return NO_TIME
    if syntax.wraps_after and is_frame:
        progress.laps += written < progress.clock - max(SECOND, syntax.wraps_after // 48)
        progress.clock = written
        written += min(progress.laps, MAX_TIME // syntax.wraps_after) * syntax.wraps_after
    elif syntax.times_are_deltas:
        written += progress.clock
        progress.clock = written if abs(written) < MAX_TIME else progress.clock
    return int(written + syntax.time_origin) if -MAX_TIME < written < MAX_TIME - syntax.time_origin else NO_TIME


@kernel
def _parse(
    text: Array,
    syntaxes: Table,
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
        at = at if syntax.parser == COLUMNS else skip_blanks(text, at)
        if progress.lines >= syntax.header_lines and not _is_comment_or_empty(text, at, syntax):
            line.time, line.flags, line.bus_start, line.bus_end = NO_TIME, 0, 0, 0
            if syntax.parser == CANDUMP:
                outcome, at = parse_candump_line(text, at, syntax, line, payload, row)
            elif syntax.parser == COLUMNS:
                outcome, at = parse_columns_line(text, at, syntax, line, payload, row)
            else:
                outcome, at = parse_asc_line(text, at, syntax, line, payload, row)
            if outcome == NEEDS_FD_WIDTH:
                return _NARROW
            line.time = _on_the_clock(line.time, syntax, progress, outcome == FRAME)
            outcome = BROKEN if outcome == FRAME and line.time == NO_TIME else outcome
            for index in range(payload.shape[1] if outcome != FRAME or line.flags & REMOTE else 0):
                payload[row, index] = 0
            if outcome == FRAME:
                bus[row] = _bus_index(text, line.bus_start, line.bus_end, progress)
                if bus[row] == MAX_BUSES:
                    return _TOO_MANY_BUSES
                if line.id > MAX_STANDARD_ID and not line.flags & ERROR:
                    line.flags |= EXTENDED
                time[row], can_id[row], flags[row], length[row] = line.time, line.id, line.flags, line.length
                progress.frames += 1
            elif outcome == BROKEN:
                if progress.broken < _REPORTED_LINES:
                    progress.broken_lines[progress.broken] = progress.lines + 1
                progress.broken += 1
        while not ends_line(char_at(text, at)):
            at += 1
        if char_at(text, at) == RETURN and at + 1 < len(text) and char_at(text, at + 1) == LINE_FEED:
            at += 1
        if at - progress.at > MAX_LINE_BYTES and not progress.overlong_line:
            progress.overlong_line = progress.lines + 1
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

    @property
    def lines(self) -> int:
        return int(self._progress["lines"][0])

    @property
    def broken(self) -> int:
        return int(self._progress["broken"][0])

    @property
    def byte_base(self) -> int:
        """The layout's, unless the file has named another."""
        return int(self._syntax["byte_base"][0])

    @property
    def overlong_line(self) -> int:
        """The number of the first line past the limit, or 0."""
        return int(self._progress["overlong_line"][0])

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
            outcome = _parse(text, self._syntax, progress, np.zeros(1, _LINE), *columns)
            parts.append(part[: progress["frames"][0]])
            if outcome == _NARROW:
                self._width = FD_BYTES
            if outcome == _TOO_MANY_BUSES:
                raise TooManyBusesError
        frames = Frames.join(parts) if len(parts) > 1 else parts[0]
        return replace(frames, buses=self._bus_names(), timed=self.layout.timed)

    def trial(self, line: bytes) -> Frames:
        """What this line would give if it came next."""
        twin = LineParser(self.layout)
        twin._syntax, twin._progress = self._syntax.copy(), self._progress.copy()
        return twin.parse(line + b"\n")

    def _bus_names(self) -> tuple[str, ...]:
        progress = self._progress[0]
        names = (progress["name"][bus, : progress["name_length"][bus]] for bus in range(progress["buses"]))
        return tuple(bus_name(name.tobytes()) for name in names)
