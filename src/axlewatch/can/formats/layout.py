"""What a text format tells the line parsers about itself."""

from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Table

# What a column holds. BYTES is as many columns as LENGTH said; BYTE is one named column.
SKIP, TIME, BUS, ID, LENGTH, HEX, BITS, BYTES, BYTE, IS_EXTENDED, IS_REMOTE, IS_ERROR, PEAK_TYPE = range(13)

# What a line turned out to be.
FRAME, NOT_A_FRAME, BROKEN, NEEDS_FD_WIDTH = range(4)

WHITESPACE = " "
SECONDS, MILLISECONDS, MICROSECONDS, NANOSECONDS = 9, 6, 3, 0  # powers of ten to reach nanoseconds
MAX_COLUMNS = 128

_SYNTAX = np.dtype(
    [
        ("roles", "u1", MAX_COLUMNS),
        ("places", "u1", MAX_COLUMNS),
        ("columns", "i8"),
        ("separator", "i8"),
        ("time_unit", "i8"),
        ("id_base", "i8"),
        ("byte_base", "i8"),
        ("long_ids_are_extended", "?"),
    ]
)


@dataclass(frozen=True)
class Layout:
    name: str
    roles: tuple[int, ...] = ()  # none: the lines are candump's
    separator: str = WHITESPACE
    places: tuple[int, ...] = ()  # for each BYTE column, which byte of the payload it is
    header_lines: int = 0
    time_unit: int = SECONDS
    time_origin: int = 0
    times_are_deltas: bool = False
    id_base: int = 16
    byte_base: int = 16
    long_ids_are_extended: bool = False

    def syntax(self) -> Table:
        roles, places = (np.pad(values, (0, MAX_COLUMNS - len(values))) for values in (self.roles, self.places))
        options = (ord(self.separator), self.time_unit, self.id_base, self.byte_base, self.long_ids_are_extended)
        return np.array([(roles, places, len(self.roles), *options)], _SYNTAX)
