"""Labels that say only when an attack went on."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from axlewatch.can.frames import EXTENDED_KEY, MAX_EXTENDED_ID, MAX_STANDARD_ID, id_text
from axlewatch.can.witness import LABELLED
from axlewatch.core.errors import InputError
from axlewatch.core.tables import rows_in
from axlewatch.core.text import printable

_ROLES = {"start": "start", "from": "start", "end": "end", "to": "end", "ids": "ids", "id": "ids"}
_ROLES |= dict.fromkeys(("family", "attack", "kind"), "family")
_MOST_INTERVALS, _MOST_FAMILIES = 1000, 50


@dataclass(frozen=True)
class Interval:
    start: float  # seconds on the capture's clock
    end: float
    family: str = LABELLED
    ids: tuple[str, ...] = ()
    origin: str = ""  # its file and line


def intervals_in(path: Path) -> list[Interval]:
    intervals = list[Interval]()
    for line, row in rows_in(path, _ROLES, ("start", "end")):
        where = f"{path}, line {line}"
        start, end = (_seconds(row.get(role, ""), where) for role in ("start", "end"))
        if end < start:
            raise InputError(f"{where}: this interval ends before it starts")
        family = printable(row.get("family", "").lower()[:60]) or LABELLED
        intervals.append(Interval(start, end, family, _ids(row.get("ids", ""), where), where))
        if len(intervals) > _MOST_INTERVALS or len({each.family for each in intervals}) > _MOST_FAMILIES:
            raise InputError(f"{where}: the limit is {_MOST_INTERVALS:,} intervals of {_MOST_FAMILIES} families")
    if not intervals:
        raise InputError(f"{path}: holds no interval")
    return intervals


def _seconds(text: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{where}: {text} may have a decimal comma or a thousands separator; write a point")
    with suppress(ValueError):
        if math.isfinite(seconds := float(text.replace(",", "."))):
            return seconds
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise InputError(f"{where}: {text[:40]!r} is neither seconds nor a time such as 2026-05-04T12:30:00")


def _ids(text: str, where: str) -> tuple[str, ...]:
    names = re.split(r"[\s,;]+", text.strip()) if text.strip() else []
    if not all(re.fullmatch(r"(0x)?[0-9a-f]{1,8}", name, re.I) and int(name, 16) <= MAX_EXTENDED_ID for name in names):
        raise InputError(f"{where}: write IDs in hex, such as 1A0 0x2B0")
    return tuple(id_text(number | EXTENDED_KEY * (number > MAX_STANDARD_ID)) for number in (int(n, 16) for n in names))
