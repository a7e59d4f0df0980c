"""`train`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.frames import Frames
from axlewatch.can.storage import load_model, save_model
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError, require_extra, require_positive
from axlewatch.core.files import PathLike, refuse_overwrite
from axlewatch.evaluation.benchmark import load_recordings, logs_in
from axlewatch.evaluation.recording import Recording
from axlewatch.nets.catalogue import design_of
from axlewatch.pipeline.learning import MAX_FRAMES, Capture
from axlewatch.pipeline.sources import Logs, Sources

if TYPE_CHECKING:
    from axlewatch.pipeline.training.trainer import TrainResult


def train(
    logs: Logs,
    model: PathLike | Baseline,
    *,
    detector: str = "grama",
    inputs: str = "both",
    output: PathLike | None = None,
    epochs: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    device: str = "auto",
    reading: Reading = EVERYTHING,
) -> TrainResult:
    """Train a network on a car's logs and put it into the model, in place of any that it had.

    Logs with labels are learned as they are; attack-free ones get injected attacks. The model's file is rewritten,
    unless `output` names another, and only if training succeeds.
    """
    design = design_of(detector, inputs)
    require_positive(epochs=epochs, rate=rate)
    sources, baseline = Sources(logs, reading), model if isinstance(model, Baseline) else load_model(model)
    output = output or (None if isinstance(model, Baseline) else model)
    refuse_overwrite(output, sources.files)
    require_extra("train", "torch")
    from axlewatch.nets.fitting import Recipe
    from axlewatch.nets.training import Schedule, device_named
    from axlewatch.pipeline.training.trainer import gather, train_network

    device_named(device)
    captures, labels, notices = labelled_captures(sources, reading)
    material = gather(baseline, captures, labels, seed, design.timed)
    schedule = Schedule(epochs or design.epochs, rate=rate or Schedule.rate, seed=seed, device=device)
    result = train_network(baseline, material, Recipe(detector, inputs), schedule)
    if output is not None:
        save_model(result.model, output)
    return replace(result, notices=notices + result.notices)


def labelled_captures(sources: Sources, reading: Reading) -> tuple[list[Capture], list[Array], list[str]]:
    recordings, notices = list[Recording](), list[str]()
    for log in sources.logs:
        if isinstance(log, Frames):
            recordings.append(Recording("frames", log.checked(), np.zeros(len(log), np.bool_)))
        else:
            recordings += load_recordings(logs_in(Path(log)), notices, reading, published=False)
        if not 0 < sum(len(each.frames) for each in recordings) <= MAX_FRAMES:
            raise InputError(f"{log}: this takes at least one frame, and at most {MAX_FRAMES:,} in all")
    return [Capture(each.name, each.frames) for each in recordings], [each.attack for each in recordings], notices
