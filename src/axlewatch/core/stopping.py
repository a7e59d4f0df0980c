"""When a watch or a server has run for long enough."""

import threading
import time
from collections.abc import Callable


def until(duration: float | None, *stops: threading.Event | None) -> Callable[[], bool]:
    """A test that turns true once `duration` seconds from now are over, or one of the `stops` is set."""
    deadline = time.monotonic() + (duration or float("inf"))
    return lambda: time.monotonic() > deadline or any(stop and stop.is_set() for stop in stops)
