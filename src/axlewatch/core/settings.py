"""The TOML files that users write."""

import re
import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from axlewatch.core.errors import InputError

_MAX_BYTES = 1 << 20
_ID_RANGE = re.compile(r"\s*((?:0x)?[0-9a-f]{1,8})\s*(?:-\s*((?:0x)?[0-9a-f]{1,8})\s*)?", re.IGNORECASE)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


def _id_range(text: object) -> tuple[int, int]:
    # TOML hands over 0x100 and 256 alike, so a bare 100 could be a mistake that nothing would show.
    if not isinstance(text, str) or not (match := _ID_RANGE.fullmatch(text)):
        raise ValueError('write IDs in hex and in quotes, such as "1A0" or "700-7FF"')
    ends = [int(end, 16) for end in match.groups() if end]
    return min(ends), max(ends)


type IdRanges = list[Annotated[tuple[int, int], BeforeValidator(_id_range)]]
AnyCase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


def load_settings[Layout: Section](path: Path, layout: type[Layout]) -> Layout:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: this file may be at most {_MAX_BYTES >> 20} MB")
        return layout.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        raise InputError(f"{path}: {where}: {first['msg'].removeprefix('Value error, ')}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not TOML in UTF-8: {error}") from error
