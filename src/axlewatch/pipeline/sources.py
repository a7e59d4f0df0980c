"""The logs that a public function is given: files, folders, standard input, or frames that the caller holds."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from axlewatch.can.formats.options import Reading
from axlewatch.can.formats.reader import OpenLog, logs_in, one_after_another, selected
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike
from axlewatch.core.packing import STANDARD_INPUT, files_in
from axlewatch.core.prefetch import prefetched

type Log = PathLike | Frames
type Logs = Log | Sequence[Log]


class Sources:
    """Iterate to get each capture in turn. Afterwards `notices` says what could not be read."""

    def __init__(self, logs: Logs, reading: Reading) -> None:
        given = [logs] if isinstance(logs, str | os.PathLike | Frames) else logs
        self.logs = [log if isinstance(log, Frames) else Path(log) for log in given]
        self.notices: list[str] = []
        self._reading = reading
        if not self.logs:
            raise InputError("no log was given")
        for log in self.logs:  # before hours go into the logs ahead of it
            if isinstance(log, Path) and log != STANDARD_INPUT and not log.exists():
                raise InputError(f"{log}: no such file")

    @property
    def files(self) -> list[Path]:
        return [file for log in self.logs if isinstance(log, Path) for file in files_in(log)]

    def __iter__(self) -> Iterator[OpenLog]:
        for log in self.logs:
            if isinstance(log, Path):
                found = logs_in(log, self._reading, self.notices)
                yield from (replace(each, batches=prefetched(each.batches)) for each in found)
            elif not len(log) or log.bus.max() >= len(log.buses):
                raise InputError("the frames are empty, or are on a bus that has no name")
            else:
                yield OpenLog(
                    "frames", "frames in memory", selected([log.checked()], self._reading, "frames", self.notices)
                )

    def as_one(self) -> OpenLog:
        logs = iter(self)
        first = next(logs)
        name = str(self.logs[0]) if isinstance(self.logs[0], Path) and self.logs[0] != STANDARD_INPUT else first.name
        return OpenLog(name, first.format, one_after_another(chain([first], logs)))
