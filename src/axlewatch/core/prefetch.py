"""Overlap producing items with consuming them."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetched[Item](items: Iterator[Item], ahead: int = 4) -> Iterator[Item]:
    """Yield the same items while a second thread works on the next few."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(ahead))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
