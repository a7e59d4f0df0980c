"""Find a field that selects what other parts of the payload mean."""

import numpy as np

from axlewatch.can.signals.field import Field
from axlewatch.core.compiled import Array

_MAX_PAGES = 32
_FRAMES_PER_PAGE = 4
_SAMPLE = 1500
_LEAST_PAGED_BITS = 4


def find_multiplexer(payload: Array, ignored: Array) -> tuple[Field, Array] | None:
    """The field, and a mask of the bytes' bits that depend on it. `ignored` masks checksums and opaque bytes."""
    payload = payload[-_SAMPLE:] & ~ignored
    if len(payload) < 4 * _FRAMES_PER_PAGE:
        return None
    across = _flip_rates(payload[1:], payload[:-1])
    best, most = None, 0.0
    for start in np.flatnonzero(across > 0.2).tolist() if across.sum() > 2 else ():
        for width in range(1, 9 - start % 8):
            field = Field(start // 8, start % 8, width)
            pages = field.read(payload)
            count = np.count_nonzero(np.bincount(pages))
            if not across[start + width - 1] or count > min(_MAX_PAGES, len(payload) / _FRAMES_PER_PAGE):
                break
            if not _takes_turns(pages):
                continue
            order = np.argsort(pages, kind="stable")
            same_page = np.diff(pages[order]) == 0
            within = _flip_rates(payload[order[1:]][same_page], payload[order[:-1]][same_page])
            paged = (across > 0.5 / count) & (within < across / 3)
            paged[start : start + width] = False
            # Narrow fields near the front win ties, as makers place them.
            explained = (across - within)[paged].sum() + across[start : start + width].sum()
            explained -= 0.1 * width + 0.002 * start
            if paged.sum() >= _LEAST_PAGED_BITS and explained > most:
                # A byte that depends on the page does so as a whole, unless the multiplexer shares it.
                mask = np.repeat(paged.reshape(-1, 8).any(axis=1), 8)
                best, most = (field, np.packbits(mask, bitorder="little")), explained
    return best


def _flip_rates(one: Array, other: Array) -> Array:
    return np.asarray(np.unpackbits(np.asarray(one ^ other, np.uint8), axis=1, bitorder="little").mean(axis=0))


def _takes_turns(pages: Array) -> bool:
    """Pages come round in a fixed order; a noisy signal with a copy beside it does not."""
    top = int(pages.max()) + 1
    successors = np.bincount(pages[:-1] * top + pages[1:], minlength=top * top).reshape(top, top)
    return bool(successors.max(axis=1).sum() > 0.9 * (len(pages) - 1) and (pages[1:] != pages[:-1]).mean() > 0.5)
