"""Run an experiment's parts side by side."""

from collections.abc import Sequence
from typing import Any

from axlewatch.core.progress import report


def on_all_cores(jobs: Sequence[tuple[Any, ...]], task: str) -> list[Any]:
    """A job is a function and its arguments. Each gets one core: small networks gain little from a second."""
    from loky import ProcessPoolExecutor, cpu_count

    results: list[Any] = []
    with ProcessPoolExecutor(min(cpu_count(), len(jobs)), env={"OMP_NUM_THREADS": "1"}) as pool:
        for future in [pool.submit(*job) for job in jobs]:
            report(task, len(results), len(jobs))
            results.append(future.result())
    return results
