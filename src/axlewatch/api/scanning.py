"""`scan`"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from axlewatch.api.arguments import ecus_in, triage_by
from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.core.errors import InputError, require_positive
from axlewatch.core.files import PathLike, refuse_clashes, replacing
from axlewatch.outputs.sending.options import NOWHERE, Sending
from axlewatch.pipeline.bulk.jobs import Job, Settings, car_of, one_for_each_file
from axlewatch.pipeline.bulk.running import Spread, run_jobs
from axlewatch.pipeline.scanning import Observer, ScanResult
from axlewatch.pipeline.sources import Logs, Sources


def scan(
    logs: Logs = (),
    model: PathLike | Baseline | None = None,
    *,
    learn_first: float | None = None,
    frames: PathLike | None = None,
    novelties: PathLike | None = None,
    report: PathLike | None = None,
    bitrate: int | None = None,
    vehicle: str | None = None,
    vehicle_file: PathLike | None = None,
    rules: PathLike | None = None,
    manifest: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    journal: PathLike | None = None,
    sending: Sending = NOWHERE,
    reading: Reading = EVERYTHING,
) -> ScanResult:
    """Find attacks in captures, with a model or by learning the first `learn_first` seconds of each.

    `frames`, `novelties` and `report` name files to write. A choice of IDs in `reading` narrows only the results:
    the checks need the whole bus. Logs that cannot be scanned are listed in `failures`, unless none can.
    """
    if (model is not None or manifest is not None) == (learn_first is not None):
        raise InputError("give either a model (-m) or a number of seconds to learn first (--learn-first)")
    if frames is not None and (ray or journal):
        raise InputError("--frames is written by one process in one go, so it does not go with --ray or --journal")
    require_positive(learn_first=learn_first, bitrate=bitrate, workers=workers)
    jobs = _jobs(logs, model if isinstance(model, Baseline | None) else Path(model), manifest, vehicle, bitrate)
    inputs = {path for job in jobs for path in (job.log, job.model) if isinstance(path, Path)}
    refuse_clashes((frames, novelties, report, journal), [manifest, rules, vehicle_file, *inputs])
    triage, notices = triage_by(rules), list[str]()
    settings = Settings(replace(reading, ids=()), learn_first, bitrate, report is not None, ecus_in(vehicle_file))
    with ExitStack() as stack:
        # Opened now, so that a wrong path shows before the work and not after it.
        rows, lines, page = (
            path and stack.enter_context(replacing(Path(path))) for path in (frames, novelties, report)
        )
        observe: Observer | None = None
        if rows:
            from axlewatch.outputs.frames_csv import FramesCsv

            observe = FramesCsv(rows, reading)
        if sending:
            from axlewatch.outputs.sending.courier import couriers_for

            couriers = stack.enter_context(couriers_for(sending, notices.append, notices.append))
        spread = Spread(workers, ray, None if journal is None else Path(journal))
        result = run_jobs(jobs, settings, spread, observe).narrowed(reading).triaged(triage)
        for courier in couriers if sending else ():
            for event in result.events:
                courier.take(event)
        if lines:
            from axlewatch.outputs.jsonl import json_lines

            lines.write(json_lines(result.novelties).encode())
        if page:
            from axlewatch.outputs.web.report import report_html

            page.write(report_html(result).encode())
    return replace(result, notices=result.notices + notices)


def _jobs(
    logs: Logs, model: Path | Baseline | None, manifest: PathLike | None, vehicle: str | None, bitrate: int | None
) -> list[Job]:
    if isinstance(model, Path):
        car_of(model, vehicle, bitrate)  # so that a bad one is one error, not one for each log
    if manifest is None:
        return list(one_for_each_file(Job(log, model, vehicle) for log in Sources(logs, EVERYTHING).logs))
    if not isinstance(logs, list | tuple) or logs:
        raise InputError("give either logs or a manifest")
    from axlewatch.pipeline.bulk.manifest import jobs_in

    return [replace(job, vehicle=job.vehicle or vehicle) for job in jobs_in(Path(manifest), model)]
