"""The car that the page is about: the demo's, or the user's own."""

from dataclasses import dataclass, replace
from importlib.resources import as_file, files

import numpy as np

from axlewatch.assurance.bench import Bench, quiet_stretches
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.simulator import simulate
from axlewatch.can.storage import load_model
from axlewatch.core.errors import InputError
from axlewatch.pipeline.learning import Capture, learn_captures, on_its_buses
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import scan_capture
from axlewatch.pipeline.training.rows import vocabulary_of

_DEMO_SECONDS, _DEMO_SEED, _LEARNED_SHARE = 120, 3, 0.6


@dataclass(frozen=True)
class Subject:
    name: str
    model: Baseline  # with a GraMa
    drive: Frames
    clip: Frames  # a few seconds of one bus
    borrowed: bool = False  # the network is the demo car's


def demo_subject() -> Subject:
    model, drive = _demo_model(), simulate(_DEMO_SECONDS, "town", seed=_DEMO_SEED).frames
    return Subject("the demo car", model, drive, _clip(model, drive, "the demo"))


def own_subject(capture: Capture, model: Baseline | None) -> Subject:
    """Without a model, the start of the capture is learned and the clip comes from the rest."""
    if not capture.frames.timed:
        raise InputError(f"{capture.name}: this needs a log with timestamps")
    first = 0 if model else int(_LEARNED_SHARE * len(capture.frames))
    model = model or learn_captures([Capture(capture.name, capture.frames[:first])]).model
    scan_capture(capture.name, [capture.frames], Car(replace(model, network=None)))  # refuses another car's model
    drive = on_its_buses(capture.frames, model)
    if borrowed := not (model.network and model.network.name == "grama" and not model.network.without):
        network = _demo_model().network  # it reads only evidence, which means the same on every car
        model = replace(model, network=network and replace(network, vocabulary=tuple(vocabulary_of(model).tolist())))
    return Subject(capture.name, model, drive, _clip(model, drive[first:], capture.name), borrowed)


def _demo_model() -> Baseline:
    with as_file(files(__package__) / "demo-car.axle") as path:
        return load_model(path)


def _clip(model: Baseline, drive: Frames, name: str) -> Frames:
    busiest = drive[drive.bus == np.bincount(drive.bus, minlength=1)[: len(model.buses)].argmax()]
    stretches = [
        each
        for own in quiet_stretches([busiest], Bench.of(model, with_network=False).alarms, 3).values()
        for each in own
    ]
    if not stretches:
        raise InputError(f"{name}: has no seven seconds without an incident or a gap to show; try a longer log")
    return stretches[len(stretches) // 2]
