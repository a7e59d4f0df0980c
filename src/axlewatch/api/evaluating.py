"""`evaluate`"""

import os
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.core.errors import InputError, require_extra
from axlewatch.core.files import PathLike
from axlewatch.evaluation.experiments import EXPERIMENTS, Setup

if TYPE_CHECKING:
    from axlewatch.evaluation.benchmark import Evaluation
    from axlewatch.evaluation.detectors import FrameScorer


type Detectors = Sequence[str] | Mapping[str, Callable[[], FrameScorer]]


@overload
def evaluate(experiment: str, /, *, data: PathLike, seed: int = 0, quick: bool = False) -> dict[str, Any]: ...
@overload
def evaluate(datasets: PathLike | Sequence[PathLike], detectors: Detectors = ..., **options: Any) -> Evaluation: ...
def evaluate(*arguments: Any, **options: Any) -> Any:
    """With `data`, run the experiment of that name on the public data. Otherwise score detectors on labelled logs."""
    return (_run_experiment if "data" in options else _score_detectors)(*arguments, **options)


def _run_experiment(name: str, *, data: PathLike, seed: int = 0, quick: bool = False) -> dict[str, Any]:
    if name not in EXPERIMENTS:
        raise InputError(f"no experiment is called {name!r}; choose from {', '.join(EXPERIMENTS)}")
    require_extra("train", "torch", "scipy")
    figures: dict[str, Any] = import_module(f"axlewatch.evaluation.experiments.{name.replace('-', '_')}").run(
        Setup(Path(data), seed, quick)
    )
    return figures


def _score_detectors(
    datasets: PathLike | Sequence[PathLike],
    detectors: Detectors = ("axlewatch", "rules"),
    *,
    baseline: Sequence[PathLike] = (),
    inject: int = 0,
    seed: int = 0,
    reading: Reading = EVERYTHING,
) -> Evaluation:
    """Score detectors on labelled logs or folders of them. `detectors` are names, or classes under their names.

    `baseline` are the logs to learn from; without them each data set is split. `inject` adds that many attacks of
    each kind to the unseen part of each attack-free log.
    """
    from axlewatch.evaluation.benchmark import Evaluation, load_recordings, logs_in, score_trials, trials_of
    from axlewatch.evaluation.detectors import thresholded, trainer_named

    named = detectors if isinstance(detectors, Mapping) else {}
    trainers = {name: thresholded(named[name]) if name in named else trainer_named(name) for name in detectors}
    logs = {
        Path(path): logs_in(Path(path))
        for path in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)
    }
    result = Evaluation()
    given = [found for path in baseline for found in load_recordings(logs_in(Path(path)), result.notices, reading)]
    for dataset, paths in logs.items():
        trials = trials_of(paths, given, inject, seed, result.notices, reading)
        result.rows += score_trials(dataset.resolve().name, trials, trainers)
    return result
