"""A server's state after each round, so that it can go on after a crash."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from axlewatch.core.errors import InputError
from axlewatch.core.files import replacing
from axlewatch.core.modelfile import damaged_model, model_bytes, read_model
from axlewatch.fleet.defences.defence import Memory
from axlewatch.fleet.rounds import Federation
from axlewatch.fleet.wire import Course

_STATE = TypeAdapter(tuple[Course, int, Memory])


def save_progress(federation: Federation, path: Path) -> None:
    state = _STATE.dump_python((federation.course, federation.round, federation.centre.memory), mode="json")
    with replacing(path) as stream:
        stream.write(model_bytes({"fleet": state}, {"weights": federation.weights}))


def restore_progress(federation: Federation, path: Path) -> None:
    manifest, arrays = read_model(path)
    try:
        (course, number, memory), weights = _STATE.validate_python(manifest["fleet"]), arrays["weights"]
    except (KeyError, ValidationError) as error:
        raise damaged_model(path, error) from error
    if course != federation.course or (weights.shape, weights.dtype) != (
        federation.weights.shape,
        federation.weights.dtype,
    ):
        differences = [f"{name} {value}" for name, value in course if value != getattr(federation.course, name)]
        raise InputError(
            f"{path}: is of a training with {', '.join(differences) or 'another network'}; use another --state"
        )
    federation.weights, federation.round, federation.centre.memory = weights, number, memory
