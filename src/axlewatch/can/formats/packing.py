"""Open a log through whatever it was compressed or archived with, judged by its first bytes."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from axlewatch.core.errors import InputError

DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, RuntimeError)
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_TAR_MAGIC = slice(257, 262)
_PIECE = 1 << 20


def unpacked_pieces(path: Path) -> Iterator[bytes]:
    """The log's bytes, in pieces of at most 1 MB. Damage raises one of DAMAGE after all that could be read."""
    with path.open("rb") as file:
        magic = file.peek(8)
        if magic.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                logs = [item for item in archive.infolist() if not item.is_dir() and _is_content(item.filename)]
                if len(logs) != 1:
                    raise _not_one_log()
                yield from _pieces(archive.open(logs[0]))
            return
        stream = next((opener(file) for start, opener in _DECOMPRESSORS.items() if magic.startswith(start)), file)
        if stream.peek(512)[_TAR_MAGIC] != b"ustar":
            yield from _pieces(stream)
            return
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            for number, member in enumerate(item for item in tar if item.isfile() and _is_content(item.name)):
                if number:
                    raise _not_one_log()
                yield from _pieces(tar.extractfile(member))


def _pieces(stream: Any) -> Iterator[bytes]:
    # `read` would throw away what it had unpacked when it meets the cut end of a file.
    yield from iter(lambda: stream.read1(_PIECE), b"")


def _is_content(name: str) -> bool:
    return not PurePosixPath(name).name.startswith(".")  # macOS adds `._name` files


def _not_one_log() -> InputError:
    return InputError("an archive must hold exactly one log; unpack it and name the logs")
