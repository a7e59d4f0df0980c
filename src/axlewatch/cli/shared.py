"""Groups of options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from axlewatch.core.errors import InputError

type Command = Callable[..., None]


def with_options(parameter: str, gather: Callable[..., Any], command: Command) -> Command:
    """Replace the command's `parameter` by those of `gather`, and hand it what `gather` makes of them."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
    shared = inspect.signature(gather).parameters

    @functools.wraps(command)
    def run(**options: Any) -> None:
        gathered = gather(**{name: options.pop(name) for name in shared})
        command(**options, **{parameter: gathered})

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def roles_in(columns: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in columns.split(",") if text]
    if not all(column for _, _, column in pairs):
        raise InputError(f"--columns takes pairs such as time=Zeit,id=2; not {columns}")
    return {role.strip().lower(): column for role, _, column in pairs}
