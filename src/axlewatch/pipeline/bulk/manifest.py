"""A table that says which model each log is scanned with."""

import glob
from pathlib import Path

from axlewatch.can.baseline import Baseline
from axlewatch.core.errors import InputError
from axlewatch.core.tables import rows_in
from axlewatch.pipeline.bulk.jobs import Job, one_for_each_file

_ROLES = {"log": "log", "logs": "log", "file": "log", "path": "log", "model": "model", "vehicle": "vehicle"}


def jobs_in(manifest: Path, default_model: Path | Baseline | None) -> list[Job]:
    """Paths count from the manifest's folder, and a log may be a folder or a pattern."""
    jobs: dict[Path, tuple[int, Job]] = {}
    for line, row in rows_in(manifest, _ROLES, ("log",)):
        model = manifest.parent / row["model"] if row.get("model") else default_model
        if not row.get("log") or model is None:
            raise InputError(f"{manifest}, line {line}: this row names no {'model' if row.get('log') else 'log'}")
        whole, vehicle = manifest.parent / row["log"], row.get("vehicle") or None
        matches = [] if whole.exists() else sorted(glob.glob(row["log"], root_dir=manifest.parent, recursive=True))  # noqa: PTH207
        found = [Job(manifest.parent / match, model, vehicle, enclosed=True) for match in matches]
        for job in one_for_each_file(found or [Job(whole, model, vehicle)]):
            assert isinstance(job.log, Path)
            first_line, first = jobs.setdefault(job.log.resolve(), (line, job))
            if first.vehicle != vehicle or (first.model is not model and str(first.model) != str(model)):
                raise InputError(
                    f"{manifest}, line {line}: {job.log} has another model or vehicle in line {first_line}"
                )
    jobs.pop(manifest.resolve(), None)
    if not jobs:
        raise InputError(f"{manifest}: names no log")
    return [job for _, job in jobs.values()]
