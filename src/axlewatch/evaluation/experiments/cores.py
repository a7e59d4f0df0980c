"""Run an experiment's parts side by side."""

from collections.abc import Sequence
from functools import partial
from operator import call
from typing import Any

from axlewatch.core.progress import report


def on_all_cores(jobs: Sequence[tuple[Any, ...]], task: str) -> list[Any]:
    """A job is a function and its arguments. Each gets one core: small networks gain little from a second."""
    from loky import ProcessPoolExecutor, cpu_count

    results: list[Any] = []
    with ProcessPoolExecutor(min(cpu_count(), len(jobs)), env={"OMP_NUM_THREADS": "1"}) as pool:
        report(task, 0, len(jobs))
        for result in pool.map(call, [partial(job[0], *job[1:]) for job in jobs]):  # a failure cancels the rest
            results.append(result)
            report(task, len(results), len(jobs))
    return results
