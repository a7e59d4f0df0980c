"""Tables whose header names their columns: ROAD, DAGA, the Forester, the Leaf and their like."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from axlewatch.can.formats.layout import (
    BITS,
    BUS,
    BYTE,
    HEX,
    ID,
    IS_ERROR,
    IS_EXTENDED,
    IS_REMOTE,
    LENGTH,
    MAX_COLUMNS,
    MICROSECONDS,
    MILLISECONDS,
    NANOSECONDS,
    SECONDS,
    SKIP,
    TIME,
    Layout,
)
from axlewatch.core.errors import InputError

_MAX_TITLE_LINES = 50
_TIME_NAME = r"(?:time|timestamp|ts|datetime)(s|sec|seconds|ms|us|ns)?"
_NAMES_OF_ROLE = {
    TIME: _TIME_NAME,
    BUS: "bus|channel|ch|iface|interface",
    ID: "(can|arbitration|message|frame)?id(hex)?|identifier|aid",
    LENGTH: "dlc|len|length|datalength",
    HEX: "(data|payload)(field|bytes|hex)?",
    BITS: "(data|payload)(bin|bits)",
    BYTE: r"(byte|data|d|b)\d{1,2}",
    IS_EXTENDED: "(is)?extended(id)?|ide",
    IS_REMOTE: "(is)?remote(frame)?|rtr",
    IS_ERROR: "(is)?error(frame)?",
}
_UNIT_OF_SUFFIX = {"ms": MILLISECONDS, "us": MICROSECONDS, "ns": NANOSECONDS}
# Loggers that write whole numbers without naming the unit, known by their other columns.
_UNIT_OF_LOGGER = {("parserflags", "counter"): MILLISECONDS, ("extended", "len", "d1"): MICROSECONDS}


def layouts(head: Sequence[str]) -> Iterator[Layout]:
    for number, line in enumerate(head[:_MAX_TITLE_LINES], 1):
        for separator in ",;\t|":
            names = [re.sub(r"[^a-z0-9]", "", name.lower().replace("µ", "u")) for name in line.split(separator)]
            roles = _roles(names[:MAX_COLUMNS])
            if ID in roles and {HEX, BITS, BYTE} & set(roles):
                if TIME not in roles:
                    raise InputError(f"the header on line {number} names no time column")
                rows = [row for row in csv.reader(head[number:], delimiter=separator) if len(row) >= len(roles)]
                layout = Layout(
                    "table",
                    roles,
                    separator,
                    _byte_places(names, roles),
                    header_lines=number,
                    time_unit=_time_unit(names, roles.index(TIME), rows),
                    id_base=_id_base(_column(rows, roles.index(ID))),
                )
                yield layout
                yield replace(layout, byte_base=10)
                yield replace(layout, roles=tuple(BITS if role == HEX else role for role in roles))
                return


def _roles(names: Sequence[str]) -> tuple[int, ...]:
    roles: list[int] = []
    for name in names:
        role = next((role for role, pattern in _NAMES_OF_ROLE.items() if re.fullmatch(pattern, name)), SKIP)
        second_payload = role in (HEX, BITS, BYTE) and {HEX, BITS, BYTE} & set(roles) - {role}
        roles.append(SKIP if second_payload or (role in roles and role != BYTE) else role)
    while roles and roles[-1] == SKIP:
        roles.pop()
    return tuple(roles)


def _byte_places(names: Sequence[str], roles: Sequence[int]) -> tuple[int, ...]:
    numbers = [int(re.sub(r"\D", "", name)) if role == BYTE else 0 for name, role in zip(names, roles, strict=False)]
    first = min((number for number, role in zip(numbers, roles, strict=True) if role == BYTE), default=0)
    return tuple(max(number - first, 0) for number in numbers)


def _column(rows: Sequence[Sequence[str]], index: int) -> list[str]:
    return [row[index].strip() for row in rows if row[index].strip()]


def _time_unit(names: Sequence[str], index: int, rows: Sequence[Sequence[str]]) -> int:
    if suffix := re.findall(_TIME_NAME, names[index])[0]:
        return _UNIT_OF_SUFFIX.get(suffix, SECONDS)
    for columns, unit in _UNIT_OF_LOGGER.items():
        if set(columns) <= set(names):
            return unit
    times = _column(rows, index)
    if times and all(time.isdigit() for time in times):
        raise InputError(
            f"times such as {times[0][:24]} are whole numbers of an unknown unit; "
            "name the column time_s, time_ms, time_us or time_ns"
        )
    return SECONDS


def _id_base(ids: Sequence[str]) -> int:
    """Hex, unless the IDs have no letter or padding and one of them could not be an 11-bit ID in hex."""
    plain = all(re.fullmatch(r"0|[1-9][0-9]{0,9}", can_id) for can_id in ids)
    return 10 if plain and any(int(can_id) >= 800 for can_id in ids) else 16
