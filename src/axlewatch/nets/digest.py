"""GTT-RGF's windows: 200 ms of one bus, every 100 ms, as a row for each of its most surprising IDs and one for all.

Choosing a fixed number of IDs makes a window cost the same on any car, and lets it pass for that many frames.
"""

from collections.abc import Sequence

import numpy as np

from axlewatch.can.evidence import COLUMNS, HINDSIGHT, PROOF, SCORE
from axlewatch.core.compiled import Array, Record, Table, helper, kernel, scattered, signed
from axlewatch.core.network import Edge
from axlewatch.nets.catalogue import NODES, STRIDE
from axlewatch.nets.features import FIRST_BYTE, FIRST_EVIDENCE, LINKS, NODE, SHARE, WIDTH

# About a row: its frame, the first frame of its window, and the frame with which it was complete.
SEEN = np.dtype(
    [
        *((name, "i8") for name in ("number", "now", "first", "at")),
        *(("key", "u4"), ("score", "f4"), ("proof", "?"), ("label", "i1")),
    ]
)
FRAMES_A_UNIT = 500  # of the SHARE in a window's last row
_UNKNOWN_NODES = 64  # as one node, a slow new ID and a fast one would add up to a flood
_LOUDNESS = {"unknown": 0.1, "hurry": 0.2, "unsettled": 0.0, "new bits": 0.2, "late": 0.5, "score": 3.0}
_WEIGHTS = np.array([_LOUDNESS.get(name, 1.0) for name in COLUMNS], np.float32)
_SCORE, _PROOF, _YOUNG, _LATECOMER, _HURRY, _PROTOCOL = (
    FIRST_EVIDENCE + COLUMNS.index(name)
    for name in ("score", "proof", "young", "latecomer", "hurry", "protocol finding")
)
_FRAMES_TO_SETTLE = 8
_HALF = np.dtype([*((name, "i8") for name in ("frames", "number", "now", "key", "label")), ("loudness", "f8")])
_CLOCK = np.dtype([("stride", "i8"), ("first", "i8", 2)])


@helper
def _is_settled(row: Array) -> bool:
    """A new ID that the checks have watched and let pass. Dozens of those, in a car that woke, are no flood."""
    return bool(0 < row[_YOUNG] <= 1 / _FRAMES_TO_SETTLE and row[_SCORE] == 0 and row[_PROTOCOL] == 0)


@helper
def _add(row: Array, seen: Record, half: Record, kept: Array) -> None:
    loudness, settled = 0.0, _is_settled(row)
    for column in range(FIRST_EVIDENCE, WIDTH):
        value = 0.0 if settled and (column == _LATECOMER or column == _HURRY) else row[column]
        loudness += _WEIGHTS[column - FIRST_EVIDENCE] * value
        kept[column] = max(kept[column], value) if half.frames else value
    if not half.frames or loudness > half.loudness:
        half.loudness, half.number, half.now, half.key = loudness, seen.number, seen.now, seen.key
        for column in range(FIRST_BYTE, FIRST_EVIDENCE):
            kept[column] = row[column]
    half.label = max(half.label, seen.label) if half.frames else seen.label
    half.frames += 1


@helper
def _louder(halves: Table, node: int) -> int:
    one, other = halves[0, node], halves[1, node]
    return int(not one.frames or (other.frames > 0 and other.loudness > one.loudness))


@helper
def _choose(halves: Table, kept: Array, chosen: Array, whole: Array) -> int:
    """The loudest nodes into `chosen`, and the mean of all into `whole`. Returns how many were chosen."""
    count = active = 0
    for node in range(halves.shape[1]):
        one, other = halves[0, node].frames, halves[1, node].frames
        if one + other:
            active, whole[SHARE] = active + 1, whole[SHARE] + (one + other) / FRAMES_A_UNIT
            for column in range(FIRST_EVIDENCE, WIDTH):
                whole[column] += max(kept[0, node, column] * (one > 0), kept[1, node, column] * (other > 0))
            place, loudness = count, halves[_louder(halves, node), node].loudness
            while place and halves[_louder(halves, chosen[place - 1]), chosen[place - 1]].loudness < loudness:
                chosen[place], place = chosen[place - 1], place - 1
            chosen[place], count = node, min(count + 1, NODES - 1)
    for column in range(FIRST_EVIDENCE, WIDTH):
        whole[column] /= active
    return count


@helper
def _close(halves: Table, kept: Array, links: Array, chosen: Array, rows: Array, about: Table) -> None:
    count = _choose(halves, kept, chosen, rows[NODES - 1])
    for place in range(NODES):
        node = chosen[place if place < count else 0]  # spare rows, and the last, point at the loudest frame
        side, row, seen = _louder(halves, node), rows[place], about[place]
        seen.number, seen.now, seen.key = halves[side, node].number, halves[side, node].now, halves[side, node].key
        if place < count:
            row[NODE], row[SHARE] = (
                node * (node < len(links)),
                np.log1p(halves[0, node].frames + halves[1, node].frames) / 4,
            )
            for column in range(FIRST_BYTE, FIRST_EVIDENCE):
                row[column] = kept[side, node, column]
            for each in range(2):
                for column in range(FIRST_EVIDENCE, WIDTH if halves[each, node].frames else 0):
                    row[column] = max(row[column], kept[each, node, column])
                seen.label = max(seen.label, halves[each, node].label if halves[each, node].frames else 0)
            for other in range(count):
                row[LINKS] += links[chosen[other], node] << other if max(chosen[other], node) < len(links) else 0
            seen.score, seen.proof = row[_SCORE], row[_PROOF] > 0 or row[FIRST_EVIDENCE + HINDSIGHT] >= 1
    for each in range(2):  # so that a window keeps its label if the forged ID was not among the loudest
        for node in range(halves.shape[1]):
            about[NODES - 1].label = max(
                about[NODES - 1].label, halves[each, node].label * (halves[each, node].frames > 0)
            )


@kernel
def _digest(
    rows: Array,
    seen: Table,
    halves: Table,
    kept: Array,
    clocks: Table,
    links: Array,
    chosen: Array,
    out: Array,
    about: Table,
) -> int:
    clock, count = clocks[0], 0
    for at in range(len(rows)):
        stride = seen[at].now // STRIDE + 1
        if stride != clock.stride:
            if clock.stride:
                _close(halves, kept, links, chosen, out[count], about[count])
                for place in range(NODES):
                    about[count, place].first, about[count, place].at = (
                        min(clock.first[0], clock.first[1]),
                        seen[at].number,
                    )
                count += 1
            for side in range(2):
                if side == stride % 2 or stride != clock.stride + 1 or not clock.stride:
                    clock.first[side] = seen[at].number
                    for node in range(halves.shape[1]):
                        halves[side, node].frames = 0
            clock.stride = stride
        node = int(rows[at, NODE]) or len(links) + scattered(signed(seen[at].key)) % _UNKNOWN_NODES
        _add(rows[at], seen[at], halves[stride % 2, node], kept[stride % 2, node])
    return count


def seen_in(rows: Table, evidence: Array) -> Table:
    seen = np.zeros(len(rows), SEEN)
    seen["number"] = seen["first"] = seen["at"] = rows["number"]
    seen["now"], seen["key"], seen["score"], seen["proof"] = (
        rows["now"],
        rows["key"],
        evidence[:, SCORE],
        evidence[:, PROOF],
    )
    return seen


def links_in(edges: Sequence[Edge], vocabulary: Sequence[int]) -> Array:
    """[source, target], by their NODE."""
    links, place = np.zeros((len(vocabulary) + 1,) * 2, np.uint8), {owner: n for n, owner in enumerate(vocabulary, 1)}
    for edge in edges:
        if edge.source.owner in place and edge.target.owner in place:
            links[place[edge.source.owner], place[edge.target.owner]] = 1
    return links


class Digest:
    def __init__(self, links: Array) -> None:
        nodes = len(links) + _UNKNOWN_NODES
        self._state = np.zeros((2, nodes), _HALF), np.zeros((2, nodes, WIDTH), np.float32), np.zeros(1, _CLOCK)
        self._links, self._chosen = links, np.zeros(NODES, np.int64)

    def push(self, rows: Array, seen: Table) -> tuple[Array, Table]:
        """From the rows of frames to those of the windows that they complete."""
        most = min(len(rows), (seen["now"][-1] - seen["now"][0]) // STRIDE + 2)
        out, about = np.zeros((most, NODES, WIDTH), np.float32), np.zeros((most, NODES), SEEN)
        count = _digest(rows, seen, *self._state, self._links, self._chosen, out, about)
        return out[:count].reshape(-1, WIDTH), about[:count].ravel()
