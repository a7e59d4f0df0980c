"""The logs that a public function is given: files, or frames that the caller already holds."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from axlewatch.can.formats.reader import LogReader
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike
from axlewatch.core.prefetch import prefetched

Log: TypeAlias = PathLike | Frames
Logs: TypeAlias = Log | Sequence[Log]


class Source:
    def __init__(self, log: Log) -> None:
        self._log = log if isinstance(log, Frames) else LogReader(log)
        self.path = None if isinstance(log, Frames) else Path(log)
        self.name = str(self.path or "frames")
        if self.path and not self.path.exists():  # before hours go into the logs ahead of it
            raise InputError(f"{self.path}: no such file")

    @property
    def format(self) -> str:
        return "frames in memory" if isinstance(self._log, Frames) else self._log.format

    @property
    def notices(self) -> list[str]:
        return [] if isinstance(self._log, Frames) else self._log.notices

    def batches(self) -> Iterator[Frames]:
        if isinstance(self._log, LogReader):
            return prefetched(iter(self._log))
        if not len(self._log) or self._log.bus.max() >= len(self._log.buses):
            raise InputError("the frames are empty, or are on a bus that has no name")
        return iter([self._log.checked()])


def sources_of(logs: Logs) -> list[Source]:
    sources = [Source(log) for log in ([logs] if isinstance(logs, str | os.PathLike | Frames) else logs)]
    if not sources:
        raise InputError("no log was given")
    return sources
