"""Read a ledger, and check all of it on the way."""

from collections.abc import Iterator
from pathlib import Path

from axlewatch.core.errors import InputError
from axlewatch.core.ledger.entries import (
    CHECKPOINT,
    FORMAT,
    LONGEST_LINE,
    MOST_UNSIGNED,
    NO_HASH,
    OPENING,
    Entry,
    entry_in,
    is_signed,
)

_BEGINNING = b'{"blk":0,"cid":"","evt":"opening"'


class TamperedError(InputError):
    """The ledger is not as it was written."""


def beside(ledger: Path, suffix: str) -> Path:
    target = ledger.resolve()
    return target.with_name(target.name + suffix)


class Reading:
    """Yields the entries that a checkpoint vouches for. Its fields are complete once all have been taken."""

    def __init__(self, path: Path, kept: Path | None = None) -> None:
        """The ledger must reach the `kept` checkpoint, and the one in its own head file."""
        self._path, head = path, beside(path, ".head")
        self._kept = {place: _checkpoint_in(place) for place in (kept, head if head.exists() else None) if place}
        self.public_key, self.signed_bytes = "", 0
        self.last: Entry | None = None
        self.unsigned, self.is_torn = 0, False  # entries after the last checkpoint; whether a line is cut short

    def __iter__(self) -> Iterator[Entry]:
        waiting, previous, number = list[Entry](), NO_HASH, 0
        try:
            with self._path.open("rb") as stream:
                while line := stream.readline(LONGEST_LINE):
                    begun = number > 0 or _BEGINNING.startswith(line[: len(_BEGINNING)])
                    if not begun and b'"prev"' not in line:
                        raise InputError(f"{self._path}: this is not a ledger")
                    if begun and len(line) < LONGEST_LINE and not line.endswith(b"\n"):
                        self.is_torn = True
                        break
                    waiting.append(entry := self._checked(line, number, previous, len(waiting)))
                    previous, number = entry.hash, number + 1
                    if entry.evt == CHECKPOINT:
                        yield from waiting
                        waiting, self.last, self.signed_bytes = [], entry, stream.tell()
        except OSError as error:
            raise InputError(f"{self._path}: cannot read: {error.strerror}") from error
        self.unsigned = len(waiting)
        for place, kept in self._kept.items():
            if not self.last or self.last.blk < kept.blk:
                raise TamperedError(f"{self._path}: has been cut short: {place} vouches for {kept.blk + 1:,} lines")

    def _checked(self, line: bytes, number: int, previous: str, unsigned: int) -> Entry:
        where = f"{self._path}: line {number + 1}"
        if not (entry := entry_in(line)):
            resaved = b"\r" in line or line.startswith(b"\xef\xbb\xbf")
            cause = (
                "was saved with other line endings or a byte-order mark"
                if resaved
                else "has been edited, or is damaged"
            )
            raise TamperedError(f"{where}: {cause}")
        if (entry.blk, entry.prev) != (number, previous) or (entry.evt == OPENING) != (number == 0):
            raise TamperedError(f"{where}: does not follow the line before; lines were removed, moved or rewritten")
        if not number:
            if entry.note.get("format") != FORMAT:
                raise InputError(f"{self._path}: is in a newer format; upgrade Axlewatch")
            self.public_key = str(entry.note.get("key"))
        if unsigned > MOST_UNSIGNED or (entry.evt == CHECKPOINT and not is_signed(entry, self.public_key)):
            raise TamperedError(f"{where}: the lines up to here are not signed with the ledger's key")
        for place, kept in self._kept.items():
            if kept.blk == number and kept.hash != entry.hash:
                raise TamperedError(f"{where}: differs from {place}; the ledger was rewritten, or is another one")
        return entry


def _checkpoint_in(path: Path) -> Entry:
    try:
        with path.open("rb") as stream:
            entry = entry_in(stream.readline(LONGEST_LINE).removeprefix(b"\xef\xbb\xbf").strip() + b"\n")
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    if not entry or entry.evt != CHECKPOINT:
        raise InputError(f"{path}: this is not a checkpoint of a ledger")
    return entry
