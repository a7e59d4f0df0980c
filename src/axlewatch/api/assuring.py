"""`audit`, `update` and `rollback`"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from axlewatch.api.training import labelled_captures
from axlewatch.api.v2x import Paths, existing_paths
from axlewatch.assurance.auditing import examine
from axlewatch.assurance.bench import Alarms
from axlewatch.assurance.blind_spots import Protection
from axlewatch.assurance.hardening import hardened
from axlewatch.assurance.updating import UpdateResult, updated
from axlewatch.assurance.v2x_blind_spots import v2x_protections
from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.storage import file_of, load_model, save_model
from axlewatch.core.errors import InputError, require_extra
from axlewatch.core.files import PathLike, refuse_clashes, refuse_overwrite, replacing
from axlewatch.evaluation.detectors import FrameScorer, thresholded, trainer_named
from axlewatch.evaluation.v2x_labels import labelled_logs
from axlewatch.outputs.audit_record import audit_record
from axlewatch.pipeline.learning import Capture, held
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.sources import Logs, Sources
from axlewatch.pipeline.v2x.scenes import v2x_scenes
from axlewatch.threats.intervals import intervals_in
from axlewatch.v2x.model import V2xModel


@dataclass(frozen=True)
class AuditResult:
    record: dict[str, Any]  # what `--format json` prints
    signals: list[Protection]
    hardened: Baseline | None
    notices: list[str]


def audit(
    logs: Logs,
    model: PathLike | Baseline,
    *,
    report: PathLike | None = None,
    intervals: PathLike | None = None,
    v2x: Paths = (),
    v2x_model: PathLike | None = None,
    harden: PathLike | None = None,
    detector: str | Callable[[], FrameScorer] | None = None,
    vehicle: str | None = None,
    seed: int = 0,
    reading: Reading = EVERYTHING,
) -> AuditResult:
    """Rank a car's threats, search for what its model would miss, and measure its calibration and drift.

    The logs should be drives that the model has not learned. `harden` names a file for a stricter model. With a
    `detector`, which learns the first half of each log, the blind spots are that one's.
    """
    sources, car, paths = Sources(logs, reading), Car.of(model, vehicle), existing_paths(v2x)
    inputs = [None if isinstance(model, Baseline) else model, intervals, v2x_model, *sources.files, *paths]
    refuse_clashes((report, harden), inputs)
    if harden and detector:
        raise InputError("--harden is for Axlewatch's own checks, so it does not go with --detector")
    spans, network = intervals_in(Path(intervals)) if intervals else [], V2xModel.load(v2x_model) if v2x_model else None
    with ExitStack() as stack:
        page = report and stack.enter_context(replacing(Path(report)))
        captures, labels, notices = labelled_captures(sources, reading)
        beacons, alarms = [each for path in paths for each in labelled_logs(path, notices)], None
        if detector:
            alarms = _learned_first_halves(detector, captures)
            captures = [replace(each, frames=each.frames[len(each.frames) // 2 :]) for each in captures]
            labels = [each[len(each) // 2 :] for each in labels]
        found = examine(car.baseline, captures, labels, spans, v2x_scenes(beacons), seed, alarms)
        if beacons:
            found = replace(
                found, v2x=v2x_protections(max((log for log, _ in beacons), key=lambda log: len(log.messages)), network)
            )
        stricter = None
        if harden:
            weak = [each.number for each in found.signals if each.is_weak]
            stricter = replace(hardened(car.baseline, weak, found.clean), previous=file_of(model))
            save_model(stricter, harden)
            count = (stricter.signals.rows["strictness"] != car.baseline.signals.rows["strictness"]).sum()
            notices.append(
                f"{harden}: {count} of {len(weak)} weak signals are held to stricter bounds; audit it on another drive"
            )
        name = detector if isinstance(detector, str | None) else detector.__name__
        record = audit_record(found, car, captures, seed, name)
        if page:
            from axlewatch.outputs.web.audit_page import audit_html

            page.write(audit_html(record).encode())
    return AuditResult(record, found.signals, stricter, found.notices + notices)


def _learned_first_halves(detector: str | Callable[[], FrameScorer], captures: Sequence[Capture]) -> Alarms:
    trainer = trainer_named(detector) if isinstance(detector, str) else thresholded(detector)
    judge = trainer([each.frames[: len(each.frames) // 2] for each in captures])
    return lambda frames: [alarm.detected_at for alarm in judge(frames).alarms]


def update(
    logs: Logs,
    model: PathLike | Baseline,
    output: PathLike | None = None,
    *,
    retrain: bool = False,
    seed: int = 0,
    reading: Reading = EVERYTHING,
) -> UpdateResult:
    """Make a model for new firmware from attack-free logs. If it is refused, nothing is written.

    It is accepted only if the logs hold no incident, and detection, robustness and calibration hold. The
    network stays as it is unless `retrain` is set, since a new one knows only what these logs show.
    """
    sources, old = Sources(logs, reading), model if isinstance(model, Baseline) else load_model(model)
    refuse_overwrite(output, [None if isinstance(model, Baseline) else model, *sources.files])
    if old.network and retrain:
        require_extra("train", "torch")
    result = updated(old, held(sources), seed, retrain)
    new = result.model and replace(result.model, previous=file_of(model))
    if new and output is not None:
        save_model(new, output)
    return replace(result, model=new, notices=sources.notices)


def rollback(model: PathLike, output: PathLike) -> None:
    """Write the model that an updated or hardened one was made from, byte for byte."""
    refuse_overwrite(output, [model])
    if not (previous := load_model(model).previous):
        raise InputError(f"{model}: this was not made by `update` or `audit --harden`, so it holds no earlier model")
    with replacing(Path(output)) as stream:
        stream.write(previous)
