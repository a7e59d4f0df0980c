"""Output files appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from axlewatch.core.errors import InputError

type PathLike = str | os.PathLike[str]


def refuse_overwrite(output: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    existing = [Path(source) for source in inputs if source is not None and Path(source).exists()]
    if output is not None and Path(output).exists() and any(source.samefile(output) for source in existing):
        raise InputError(f"{output}: this is also an input, and would be overwritten")


def refuse_clashes(outputs: Iterable[PathLike | None], inputs: Sequence[PathLike | None]) -> None:
    paths = [Path(path) for path in outputs if path is not None]
    for number, output in enumerate(paths):
        refuse_overwrite(output, inputs)
        if output.resolve() in map(Path.resolve, paths[:number]) and not output.is_char_device():
            raise InputError(f"{output}: two outputs cannot go to one file")


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            partial.touch(0o600 if private else 0o666)
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


def state_folder() -> Path:
    """For spools and journals. systemd names one for each service."""
    from platformdirs import user_state_path

    return Path(os.environ.get("STATE_DIRECTORY") or user_state_path("axlewatch"))


def made_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from error
    return folder
