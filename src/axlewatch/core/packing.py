"""Find the logs in a file, a folder or standard input, through any compression and archives. Content decides."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from axlewatch.core.errors import InputError
from axlewatch.core.progress import report

STANDARD_INPUT = Path("-")
MAX_NESTING = 4
MAX_MEMBERS = 100_000
MAX_RATIO, FREE_BYTES = 500, 1 << 27  # logs shrink 5 to 50 times; only a bomb gets near this

_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile)
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # a skippable frame, with which pzstd starts
}
_TAR_MAGIC = slice(257, 262)
_HEAD_BYTES, _PIECE = 512, 1 << 20


@dataclass(frozen=True)
class Member:
    """One file's bytes. They must be read before the next member is asked for."""

    name: str
    pieces: Iterator[bytes]
    notices: list[str]
    cuts: list[str]  # not empty once the bytes have ended early
    path: Path | None = None  # where they lie as they are, if they do
    enclosed: bool = False  # in a folder or archive, where other things than logs may lie too
    head: bytes = b""

    def notice(self, text: str) -> None:
        self.notices.append(f"{self.name}: {text}")

    def report_cut(self, cause: str) -> None:
        if not self.cuts:
            self.notice(f"cut short or damaged ({cause}); the frames before that were read")
        self.cuts.append(cause)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """For formats that cannot be read from front to back."""
        if self.path:
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="axlewatch-") as folder:
            copy = Path(folder, "log")
            with copy.open("wb") as stream:
                stream.writelines(self.pieces)
            yield copy


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count


def stream_of(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Joined(pieces), 1 << 16)


def files_in(path: Path) -> list[Path]:
    """A folder's files in the order of their names, less hidden ones and models; or the file itself."""
    if path == STANDARD_INPUT or not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file() and file.suffix != ".axle")
    return sorted(file for file in found if not _is_hidden(file.relative_to(path)))


def members_of(path: Path, notices: list[str]) -> Iterator[Member]:
    for file in files_in(path):
        name = "standard input" if file == STANDARD_INPUT else str(file)
        try:
            with nullcontext(sys.stdin.buffer) if file == STANDARD_INPUT else file.open("rb") as stream:
                size = file.stat().st_size if file != STANDARD_INPUT and file.is_file() else None
                unpacker = _Unpacker(name, size)
                member = Member(name, unpacker.packed(stream), notices, [], file if size else None, file != path)
                yield from unpacker.members(member, 0)
        except OSError as error:
            raise InputError(f"{name}: cannot read: {error.strerror or error}") from error


def unpacked_pieces(path: Path) -> Iterator[bytes]:
    return chain.from_iterable(member.pieces for member in members_of(path, []))


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith(".") and part != ".." for part in path.parts)  # macOS adds `._name` files


class _Unpacker:
    """Holds one file, with all that is nested in it, to the limits."""

    def __init__(self, name: str, size: int | None) -> None:
        self._name, self._size = name, size
        self._packed = self._unpacked = self._members = 0

    def packed(self, stream: Any) -> Iterator[bytes]:
        while piece := stream.read1(_PIECE):
            self._advance(len(piece))
            yield piece

    def members(self, member: Member, depth: int) -> Iterator[Member]:
        head = b""
        while len(head) < _HEAD_BYTES and (piece := next(member.pieces, b"")):
            head += piece
        if member.cuts and not head and not member.enclosed:
            raise InputError(f"{member.name}: cannot read: {member.cuts[0]}")
        member = replace(member, pieces=chain([head] * bool(head), member.pieces), head=head[:_HEAD_BYTES])
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)
        inner: Iterable[Member]
        if opener:
            inner = [replace(member, pieces=self._expanded(opener(stream_of(member.pieces)), member), path=None)]
        elif head.startswith(b"PK\x03\x04"):
            inner = self._zip(member)
        elif head[_TAR_MAGIC] == b"ustar":
            inner = self._tar(member)
        else:
            yield member
            return
        if depth == MAX_NESTING:
            raise InputError(f"{member.name}: packed more than the limit of {MAX_NESTING} levels deep")
        for each in inner:
            yield from self.members(each, depth + 1)

    def _advance(self, packed: int) -> None:
        self._packed += packed
        report(self._name, self._packed, self._size)

    def _expanded(self, stream: Any, member: Member) -> Iterator[bytes]:
        try:
            # `read` would throw away what it had unpacked when it meets the cut end of a file.
            while piece := stream.read1(_PIECE):
                self._unpacked += len(piece)
                self._require_ratio(self._unpacked, self._packed, member)
                yield piece
        except _DAMAGE as error:
            member.report_cut(str(error))

    def _require_ratio(self, unpacked: int, packed: int, member: Member) -> None:
        if unpacked > FREE_BYTES + MAX_RATIO * packed:
            raise InputError(f"{member.name}: its first {packed:,} bytes unpack past the limit of {MAX_RATIO} times")

    def _count(self, members: int, archive: Member) -> None:
        self._members += members
        if self._members > MAX_MEMBERS:
            raise InputError(f"{archive.name}: holds more than the limit of {MAX_MEMBERS:,} files")

    def _zip(self, member: Member) -> Iterator[Member]:
        try:
            with member.on_disk() as path, zipfile.ZipFile(path) as archive:
                items = sorted(archive.infolist(), key=lambda item: item.filename)
                self._count(len(items), member)
                self._require_ratio(sum(item.file_size for item in items), path.stat().st_size, member)
                items = [
                    item for item in items if item.filename[-1:] != "/" and not _is_hidden(PurePath(item.filename))
                ]
                self._packed *= not member.path  # only its head was read, and is read again
                for item in items:
                    self._advance(item.compress_size if member.path else 0)
                    name = f"{member.name}/{item.filename}" if len(items) > 1 else member.name
                    inner = Member(name, iter(()), member.notices, [], enclosed=member.enclosed or len(items) > 1)
                    yield replace(inner, pieces=self._expanded(archive.open(item), inner))
        except (*_DAMAGE, RuntimeError, ValueError) as error:  # the last two: encryption, names that are not UTF-8
            raise InputError(f"{member.name}: a cut, damaged or encrypted zip archive ({error})") from error

    def _tar(self, member: Member) -> Iterator[Member]:
        try:
            with tarfile.open(fileobj=stream_of(member.pieces), mode="r|", bufsize=1 << 16) as tar:
                for item in tar:
                    self._count(1, member)
                    if item.isfile() and not _is_hidden(PurePath(item.name)):
                        name = f"{member.name}/{item.name.removeprefix('./')}"
                        inner = Member(name, iter(()), member.notices, member.cuts, enclosed=True)
                        yield replace(inner, pieces=_next_bytes(tar.fileobj, item.size, inner))
                if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    member.report_cut("the archive has no end mark")
        except (tarfile.TarError, ValueError, RecursionError) as error:
            member.report_cut(str(error))


def _next_bytes(stream: Any, size: int, member: Member) -> Iterator[bytes]:
    while size > 0 and (piece := stream.read(min(size, _PIECE))):
        size -= len(piece)
        yield piece
    if size:
        member.report_cut(f"{size:,} bytes are missing")
