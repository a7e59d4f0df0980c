"""What passes between a server and a car: a line of JSON, then the numbers as 32-bit floats."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError

MOST_SAMPLES, LONGEST_HEADER = 10**8, 1024


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Course(_Header):
    """What the fleet trains, and how much in each round. A car takes nothing else from its server but weights."""

    detector: Literal["grama", "cnn-bigru", "cnn", "lstm", "cnn-bilstm", "gtt-rgf", "mtnn"]
    features: int  # the version of the evidence, or of the V2X features
    rounds: int = Field(gt=0, le=10**6)
    steps: int = Field(gt=0, le=10_000)
    batch: int = Field(gt=0, le=512)
    rate: float = Field(gt=0, le=1)
    seed: int = Field(ge=0, lt=2**63)
    pooled: bool = False


class Task(_Header):
    course: Course
    round: int = Field(ge=0, lt=2**31)
    is_final: bool = False  # nothing is left to train: these are the weights to keep


class Receipt(_Header):
    round: int
    samples: int


class RefusedError(Exception):
    """A message cannot be used. The text is the reason, in our own words."""


def packed(header: _Header, numbers: Array) -> bytes:
    return header.model_dump_json().encode() + b"\n" + np.asarray(numbers, "<f4").tobytes()


def unpacked[Kind: _Header](data: bytes, kind: type[Kind]) -> tuple[Kind, Array]:
    end = data.find(b"\n", 0, LONGEST_HEADER)
    try:
        header, numbers = kind.model_validate_json(data[: max(end, 0)]), np.frombuffer(data, "<f4", offset=end + 1)
    except ValidationError, ValueError:
        raise RefusedError("malformed") from None
    if not np.isfinite(numbers).all():
        raise RefusedError("not finite")
    return header, numbers


def task_in(data: bytes) -> tuple[Task, Array]:
    try:
        return unpacked(data, Task)
    except RefusedError as error:
        raise InputError(f"the server's task is {error}; does it run the same version of Axlewatch?") from error


def update_in(data: bytes, task: Task, size: int) -> tuple[Array, int]:
    """The change to the weights, and on how many samples it claims to rest."""
    if len(data) > 4 * size + LONGEST_HEADER:
        raise RefusedError("oversized")
    receipt, delta = unpacked(data, Receipt)
    if len(delta) != size:
        raise RefusedError("wrong shape")
    if abs(delta).max() > 1e6:  # its square would overflow
        raise RefusedError("oversized")
    if receipt.round != task.round:
        raise RefusedError("stale")
    if not 0 < receipt.samples <= MOST_SAMPLES:
        raise RefusedError("absurd sample count")
    return delta, receipt.samples
