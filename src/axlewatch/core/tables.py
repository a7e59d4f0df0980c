"""The small CSV tables that users write by hand or save from a spreadsheet."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from axlewatch.core.errors import InputError

_MAX_BYTES = 64 << 20


def rows_in(path: Path, roles: Mapping[str, str], required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and its cells by role. `roles` says which role each title stands for."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: this table may be at most {_MAX_BYTES >> 20} MB")
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        start, separator, header = _header(path, lines, roles, required)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        for cells in reader:
            if "\0" in "".join(cells) or any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{path}, line {start + reader.line_num}: this row does not fit the header")
            if any(cell.strip() for cell in cells) and not cells[0].startswith("#"):
                yield start + reader.line_num, {role: cell.strip() for role, cell in zip(header, cells, strict=False)}
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path}: not a CSV file in UTF-8: {error}") from error


def _header(
    path: Path, lines: list[str], roles: Mapping[str, str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20], 1):
        for separator in ",;\t|":
            header = [roles.get(cell.strip(' "\n').lower(), "") for cell in line.split(separator)]
            named = [role for role in header if role]
            if set(required) <= set(named) and len(set(named)) == len(named) and (len(header) > 1 or separator == "|"):
                return number, separator, header
    others = ", ".join(dict.fromkeys(role for role in roles.values() if role not in required))
    raise InputError(
        f"{path}: needs a header with one column named {' and one named '.join(required)}, and may have {others}"
    )
