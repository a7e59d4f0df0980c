"""Append to a ledger. What `append` has returned from is on the disk."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from axlewatch.core.errors import InputError
from axlewatch.core.files import replacing
from axlewatch.core.ledger.entries import FORMAT, MOST_UNSIGNED, NO_HASH, OPENING, Entry, Event, checkpoint_at, line_of
from axlewatch.core.ledger.keys import Key
from axlewatch.core.ledger.reading import Reading, beside


def files_of(ledger: Path, key: Path | None) -> list[Path]:
    return [ledger, key or beside(ledger, ".key"), beside(ledger, ".head"), beside(ledger, ".lock")]


class Ledger:
    def __init__(self, path: Path, key: Path | None = None, recall: Callable[[Entry], object] = bool) -> None:
        """`recall` gets every entry that is already there."""
        self._path, self.notices = path, list[str]()
        _, key, self._head, lock = files_of(path, key)
        if not lock.parent.is_dir() or (path.exists() and not path.is_file()):
            raise InputError(f"{path}: a ledger is a plain file, in a folder that exists")
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(lock, timeout=0, thread_local=False))
                self._stream = stack.enter_context(path.open("ab", buffering=0))
            except Timeout:
                raise InputError(f"{path}: another process is writing to this ledger") from None
            except OSError as error:
                raise InputError(f"{path}: cannot write: {error.strerror}") from error
            for entry in (reading := Reading(path)):
                recall(entry)
            self.key = Key(key, create=not reading.last)
            if reading.last and self.key.public != reading.public_key:
                raise InputError(f"{key}: this is the key of another ledger")
            self._size = reading.signed_bytes
            self._next, self._hash = (reading.last.blk + 1, reading.last.hash) if reading.last else (0, NO_HASH)
            if reading.unsigned or reading.is_torn:
                self._stream.truncate(self._size)
                self.notices.append(f"{path}: removed the end of an interrupted write, which nothing had signed")
            if not reading.last:
                self.append([Event(OPENING, "", 0.0, {"format": FORMAT, "key": self.key.public})])
            self.close = stack.pop_all().close

    def append(self, events: Sequence[Event]) -> None:
        for start in range(0, len(events), MOST_UNSIGNED):
            self._commit(events[start : start + MOST_UNSIGNED])

    def _commit(self, events: Sequence[Event]) -> None:
        now, digest, lines = round(time.time(), 3), self._hash, []
        for blk, event in enumerate(events, self._next):
            line, digest = line_of(blk, now, event, digest)
            lines.append(line)
        blk = self._next + len(events)
        checkpoint, digest = line_of(blk, now, checkpoint_at(blk, now, digest, self.key.signing), digest)
        data = b"".join([*lines, checkpoint])
        try:
            if self._stream.write(data) < len(data):
                raise OSError(0, "the disk is full")
            os.fsync(self._stream.fileno())
        except OSError as error:
            with suppress(OSError):
                self._stream.truncate(self._size)
            raise InputError(f"{self._path}: cannot write: {error.strerror}") from error
        self._next, self._hash, self._size = blk + 1, digest, self._size + len(data)
        with replacing(self._head) as stream:
            stream.write(checkpoint)
