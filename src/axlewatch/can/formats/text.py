"""Read a text log of any known layout, in blocks of whole lines."""

import codecs
from collections.abc import Generator, Iterator
from itertools import chain

from axlewatch.can.formats import asc, candump, headerless, savvycan, table, trc
from axlewatch.can.formats.layout import ASC, LENGTH, Layout
from axlewatch.can.formats.lines import MAX_LINE_BYTES, LineParser, TooManyBusesError
from axlewatch.can.formats.options import Reading
from axlewatch.can.frames import FD_BYTES, MAX_BUSES, Frames
from axlewatch.core.errors import InputError, NotALogError
from axlewatch.core.packing import Member
from axlewatch.core.units import counted

BLOCK_BYTES = 1 << 20
MAX_BROKEN_LINES = 100_000
_HEAD_LINES = 400
_FORMATS = (candump.layouts, asc.layouts, trc.layouts, savvycan.layouts, table.layouts, headerless.layouts)


class TextLog:
    def __init__(self, member: Member, reading: Reading, block_bytes: int = BLOCK_BYTES, unit: str = "line") -> None:
        self._member, self._unit = member, unit
        self._blocks, self._head = _blocks(member.pieces, block_bytes), b""
        while len(self._head) < 4 * MAX_LINE_BYTES and (block := next(self._blocks, b"")):
            self._head += block
        self._head = self._head.removeprefix(codecs.BOM_UTF8)
        self.layout = _recognise(self._head, reading)

    def __iter__(self) -> Iterator[Frames]:
        parser = LineParser(self.layout)
        if self.layout.assumption:
            self._member.notice(self.layout.assumption)
        try:
            total = yield from self._parse(parser)
        except TooManyBusesError:
            raise InputError(f"line {parser.lines + 1}: more than the limit of {MAX_BUSES} buses") from None
        if parser.broken:
            lines = ", ".join(str(line - (self._unit == "row")) for line in parser.first_broken_lines)
            more = ", ..." if parser.broken > len(parser.first_broken_lines) else ""
            count = counted(parser.broken, self._unit)
            problem = f"{count} could not be read as {self.layout.name} ({self._unit} {lines}{more})"
            if parser.broken > max(total, _HEAD_LINES):
                raise InputError(problem)
            if more and self.layout.assumption:  # then the lines that could be read are probably wrong, too
                raise InputError(f"{problem}; {self.layout.assumption}")
            self._member.notice(problem)

    def _parse(self, parser: LineParser) -> Generator[Frames, None, int]:
        recent, total = Frames.zeros(0), 0
        for block in chain([self._head], self._blocks):
            whole = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if whole and len(frames := parser.parse(memoryview(block)[:whole])):
                recent, total = frames, total + len(frames)
                yield frames
            if len(block) - whole > MAX_LINE_BYTES or parser.overlong_line:
                number = parser.overlong_line or parser.lines + 1
                raise InputError(f"line {number} is longer than the limit of {MAX_LINE_BYTES:,} bytes")
            if whole < len(block):
                yield self._unfinished_line(block[whole:], parser, recent)
            if parser.broken > max(total, MAX_BROKEN_LINES):
                break
        return total

    def _unfinished_line(self, line: bytes, parser: LineParser, recent: Frames) -> Frames:
        """The last line has no line break. Keep its frame unless it may have been cut inside the payload."""
        digit = b"1" if parser.byte_base == 16 else b"0"  # a lone 0 is half a hex byte, but a whole decimal one
        longer, frame = parser.trial(line + digit), parser.parse(line + b"\n")
        if not len(frame):
            return frame
        half_a_byte = len(longer) and (longer.widened(FD_BYTES).payload != frame.widened(FD_BYTES).payload).any()
        states_length = LENGTH in parser.layout.roles or parser.layout.parser == ASC or b"]" in line
        earlier = recent.length[(recent.keys == frame.keys[0]) & recent.is_data]
        shorter = not states_length and frame.is_data[0] and frame.length[0] < (earlier.min() if len(earlier) else 1)
        if self._member.cuts or half_a_byte or shorter:
            self._member.notice(f"line {parser.lines} is cut short and was left out")
            return frame[:0]
        return frame


def _blocks(pieces: Iterator[bytes], block_bytes: int) -> Iterator[bytes]:
    """Only the last can end in mid-line: at a cut, or in a line past the limit."""
    rest = b""
    for piece in pieces:
        for start in range(0, len(piece), block_bytes):
            stop = min(start + block_bytes, len(piece))
            # A last carriage return may be the first half of a line break.
            end = piece.rfind(b"\n", start, stop) + 1 or piece.rfind(b"\r", start, stop - 1) + 1
            if end:
                yield rest + memoryview(piece)[start:end]
            rest = piece[end:stop] if end else rest + piece[start:stop]
            if len(rest) > MAX_LINE_BYTES + 1:
                yield rest
                return
    if rest:
        yield rest


def _recognise(head: bytes, reading: Reading) -> Layout:
    """The layout that reads most of the first lines."""
    if not head.strip():
        raise NotALogError("the file is empty")
    lines = [line[:MAX_LINE_BYTES] for line in head[: 4 * MAX_LINE_BYTES].splitlines()[:_HEAD_LINES]]
    sample = b"\n".join(lines) + b"\n"
    # A logger that loses power leaves zeros after its last line.
    if sample.rstrip(b"\0\n").count(0) > len(sample) / 1000 or not sample.strip(b"\0\n"):
        raise NotALogError("a binary or UTF-16 file, not a log that Axlewatch reads")
    text = [line.decode(errors="replace") for line in lines]
    best, most, header_lines = None, 0, 0
    formats = (table.layouts, *_FORMATS) if reading.columns else _FORMATS
    for layout in chain.from_iterable(layouts(text, reading) for layouts in formats):
        if best and best.header_lines and not layout.header_lines:
            continue  # a header says more than a row that happens to fit
        parser, header_lines = LineParser(layout), max(header_lines, layout.header_lines)
        try:
            frames = len(parser.parse(sample))
        except TooManyBusesError:
            return layout  # reading it for real reports the line
        if (frames or layout.header_lines or layout.parser == ASC) and not parser.broken:
            return layout
        # A row that was cut can fit another format.
        by_chance = frames == 1 and not head.endswith((b"\n", b"\r")) and len(lines) not in parser.first_broken_lines
        if frames > most and frames >= parser.broken / 2 and not by_chance:
            best, most = layout, frames
    if best is not None:
        return best
    if header_lines:
        number, line = next(item for item in enumerate(text, 1) if item[0] > header_lines and item[1].strip())
        expected = "a number or a year-first date for the time, an ID, and whole bytes that match the length"
        raise InputError(f"line {number} does not fit the header: expected {expected}, found {line[:60]!r}")
    number, line = next((item for item in enumerate(text, 1) if any(map(str.isdigit, item[1]))), (1, text[0]))
    raise NotALogError(f"not a CAN log in a known layout (line {number}: {line[:60]!r}); for a table, try --columns")
