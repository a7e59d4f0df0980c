"""Long work says how far it has come. Nothing is shown unless someone listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

type Listener = Callable[[str, int, int | None], None]
_listeners: list[Listener] = []


def report(task: str, done: int, total: int | None) -> None:
    for listener in _listeners:
        listener(task, done, total)


def tracked[Item](task: str, items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    report(task, len(items), len(items))


@contextmanager
def muted(mute: bool) -> Iterator[None]:
    """For a step of a larger task that reports its own progress."""
    held = _listeners[:] * mute
    del _listeners[: len(held)]
    try:
        yield
    finally:
        _listeners[:0] = held


@contextmanager
def on_progress(listener: Listener) -> Iterator[None]:
    """Call `listener(task, done, total)`, possibly from another thread. `total` is None while it is unknown."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
