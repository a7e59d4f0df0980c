"""Read a log of any known layout in bounded batches."""

import codecs
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from axlewatch.can.formats import candump, headerless, table, trc
from axlewatch.can.formats.layout import LENGTH, Layout
from axlewatch.can.formats.lines import LineParser, TooManyBusesError
from axlewatch.can.formats.packing import DAMAGE, unpacked_pieces
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike
from axlewatch.core.units import counted

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 16
MAX_BROKEN_LINES = 100_000
_HEAD_LINES = 400
_FORMATS = (candump.layouts, trc.layouts, table.layouts, headerless.layouts)


class LogReader:
    """Iterate to get batches of frames. Afterwards `notices` says what could not be read."""

    def __init__(self, path: PathLike, block_bytes: int = BLOCK_BYTES) -> None:
        self.path = Path(path)
        self.format = ""
        self.notices: list[str] = []
        self._block_bytes = block_bytes

    def __iter__(self) -> Iterator[Frames]:
        self.notices = []
        try:
            yield from self._batches()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error

    def _batches(self) -> Iterator[Frames]:
        blocks = self._blocks()
        head = b""
        for block in blocks:
            head += block
            if len(head) >= MAX_LINE_BYTES:
                break
        head = head.removeprefix(codecs.BOM_UTF8)
        parser = LineParser(_recognise(head))
        self.format = parser.layout.name
        recent, total = Frames.zeros(0), 0
        for block in chain([head], blocks):
            whole = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            try:
                if whole and len(frames := parser.parse(memoryview(block)[:whole])):
                    recent, total = frames, total + len(frames)
                    yield frames
                if len(block) - whole > MAX_LINE_BYTES:
                    raise InputError(f"line {parser.lines + 1} is longer than the limit of {MAX_LINE_BYTES:,} bytes")
                if whole < len(block) and len(frames := self._unfinished_line(block[whole:], parser, recent)):
                    total += 1
                    yield frames
            except TooManyBusesError:
                raise InputError(f"line {parser.lines + 1}: more than the limit of {MAX_BUSES} buses") from None
            if parser.broken > max(total, MAX_BROKEN_LINES):
                break
        if parser.broken:
            lines = ", ".join(map(str, parser.first_broken_lines))
            more = ", ..." if parser.broken > len(parser.first_broken_lines) else ""
            problem = f"{counted(parser.broken, 'line')} could not be read as {self.format} (line {lines}{more})"
            if parser.broken > max(total, _HEAD_LINES):
                raise InputError(problem)
            self.notices.append(f"{self.path}: {problem}")
        if not total:
            raise InputError("holds no frame")

    def _blocks(self) -> Iterator[bytes]:
        """Blocks of whole lines. Only the last can end in mid-line: at a cut, or in a line past the limit."""
        held = bytearray()
        any_read = False
        try:
            for piece in unpacked_pieces(self.path):
                any_read = True
                held += piece
                while len(held) > self._block_bytes + MAX_LINE_BYTES:
                    start, stop = self._block_bytes, self._block_bytes + MAX_LINE_BYTES
                    end = held.find(b"\n", start, stop) + 1 or held.find(b"\r", start, stop - 1) + 1
                    yield bytes(memoryview(held)[: end or stop + 1])
                    del held[: end or stop + 1]
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            if not any_read:
                raise InputError(f"cannot read: {cause}") from error
            self.notices.append(f"{self.path}: cut short or damaged ({cause}); the frames before that were read")
        if held:
            yield bytes(held)

    def _unfinished_line(self, line: bytes, parser: LineParser, recent: Frames) -> Frames:
        """The last line has no line break. Keep its frame unless it may have been cut inside the payload."""
        frame = parser.parse(line + b"\n")
        if not len(frame):
            return frame
        longer = LineParser(replace(parser.layout, header_lines=0)).parse(line + b"0\n")
        half_a_byte = len(longer) and not np.array_equal(longer.payload[0, :8], frame.payload[0, :8])
        states_length = LENGTH in parser.layout.roles or b"]" in line
        earlier = recent.length[(recent.keys == frame.keys[0]) & recent.is_data]
        shorter = not states_length and frame.is_data[0] and len(earlier) and frame.length[0] < earlier.min()
        if half_a_byte or shorter:
            self.notices.append(f"{self.path}: line {parser.lines} is cut short and was left out")
            return frame[:0]
        return frame


def _recognise(head: bytes) -> Layout:
    """The layout that reads most of the first lines."""
    if not head.strip():
        raise InputError("the file is empty")
    lines = [line[:MAX_LINE_BYTES] for line in head[: 4 * MAX_LINE_BYTES].splitlines()[:_HEAD_LINES]]
    sample = b"\n".join(lines) + b"\n"
    if sample.count(0) > len(sample) / 1000:
        raise InputError("a binary or UTF-16 file, not a text log in UTF-8")
    text = [line.decode(errors="replace") for line in lines]
    best, most, header_lines = None, 0, 0
    for layout in chain.from_iterable(propose(text) for propose in _FORMATS):
        parser, header_lines = LineParser(layout), max(header_lines, layout.header_lines)
        try:
            frames = len(parser.parse(sample))
        except TooManyBusesError:
            return layout  # reading it for real reports the line
        if (frames or layout.header_lines) and not parser.broken:
            return layout
        if frames > most and frames >= parser.broken / 2:
            best, most = layout, frames
    if best is None:
        number, line = next((item for item in enumerate(text, 1) if any(map(str.isdigit, item[1]))), (1, text[0]))
        if header_lines:
            number, line = next(item for item in enumerate(text, 1) if item[0] > header_lines and item[1].strip())
            expected = "a plain number for the time, a hex ID, and whole hex bytes that match the length"
            raise InputError(f"line {number} does not fit the header: expected {expected}, found {line[:60]!r}")
        raise InputError(f"not a CAN log in a layout that Axlewatch reads (line {number}: {line[:60]!r})")
    return best


def read_frames(path: PathLike) -> Frames:
    """A whole log in memory. Lines that could not be read raise a warning."""
    reader = LogReader(path)
    frames = Frames.join(list(reader))
    for notice in reader.notices:
        warnings.warn(notice, stacklevel=2)
    return frames
