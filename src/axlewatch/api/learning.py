"""`learn`"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from axlewatch.api.arguments import naming_of
from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.storage import load_model, save_model
from axlewatch.core.errors import InputError, require_positive
from axlewatch.core.files import PathLike, refuse_overwrite, replacing
from axlewatch.pipeline.learning import LearnResult, held, learn_captures
from axlewatch.pipeline.sources import Logs, Sources


def learn(
    logs: Logs,
    output: PathLike | None = None,
    *,
    extend: PathLike | Baseline | None = None,
    dbc: PathLike | None = None,
    encoding: str = "utf-8-sig",
    context: Mapping[str, str] | None = None,
    bitrate: int | None = None,
    keep_all: bool = False,
    vehicle_file: PathLike | None = None,
    reading: Reading = EVERYTHING,
) -> LearnResult:
    """Learn a car from attack-free captures, and write the model to `output` if one is given.

    `extend` starts from an older model. `context` names the signals for "speed", "braking" and "steering".
    `keep_all` also learns stretches that break the laws of the bus. `encoding` is the DBC's. `vehicle_file` gets a
    draft of the ECUs and their criticality.
    """
    sources = Sources(logs, reading)
    require_positive(bitrate=bitrate)
    refuse_overwrite(output, [dbc, *sources.files])
    if vehicle_file is not None and (Path(vehicle_file).exists() or Path(vehicle_file) == Path(output or "")):
        raise InputError(f"{vehicle_file}: this is in use, and a new draft would take its place")
    old = extend if isinstance(extend, Baseline | None) else load_model(extend)
    naming = naming_of(dbc, encoding, context)
    result = learn_captures(held(sources), old, bitrate, keep_all, naming)
    if output is not None:
        save_model(result.model, output)
    if vehicle_file is not None:
        from axlewatch.response.vehicle_file import draft

        with replacing(Path(vehicle_file)) as stream:
            stream.write(draft(result.model).encode())
    return replace(result, notices=sources.notices + result.notices)
