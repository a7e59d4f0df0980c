"""A row of numbers for each frame, and from windows of rows the inputs of a network."""

from collections.abc import Sequence

import numpy as np

from axlewatch.can.evidence import COLUMNS
from axlewatch.can.frames import EXTENDED, MAX_EXTENDED_ID, MAX_STANDARD_ID, Frames
from axlewatch.core.compiled import Array, kernel, signed
from axlewatch.nets.catalogue import Design

# NODE is the ID's place in the vocabulary, counted from 1; all other IDs share node 0.
NODE, ID, LENGTH, FIRST_BYTE, FIRST_EVIDENCE = 0, 1, 2, 3, 11
BYTES, EVIDENCE = slice(FIRST_BYTE, FIRST_EVIDENCE), slice(FIRST_EVIDENCE, None)
WIDTH = FIRST_EVIDENCE + len(COLUMNS)
SHARE, BURST = ID, LENGTH  # what a graph's node has in their place
LINKS = ROAD = LENGTH  # in a digest: a bit for each row that leads to this one; in a window's last row, the road type


@kernel
def _fill(bus: Array, can_id: Array, flags: Array, length: Array, payload: Array, known: Array, out: Array) -> None:
    for row in range(len(out)):
        extended = flags[row] & EXTENDED
        owner, low, high = signed(bus[row]) << 32 | signed(extended) << 31 | can_id[row], 0, len(known)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if known[middle] < owner else (low, middle)
        out[row, NODE] = low + 1 if low < len(known) and known[low] == owner else 0
        out[row, ID] = min(1.0, can_id[row] / (MAX_EXTENDED_ID if extended else MAX_STANDARD_ID))
        out[row, LENGTH] = min(length[row], 8) / 8
        for byte in range(8):
            out[row, FIRST_BYTE + byte] = payload[row, byte] / 255


def feature_rows(frames: Frames, bus: Array, evidence: Array | float, vocabulary: Array) -> Array:
    """`bus` is numbered as in the vocabulary, which is sorted."""
    rows = np.empty((len(frames), WIDTH), np.float32)
    _fill(bus, frames.id, frames.flags, frames.length, frames.payload, vocabulary, rows)
    rows[:, EVIDENCE] = evidence
    return rows


@kernel
def _graphs(windows: Array, by_window: bool, nodes: Array, edges: Array, places: Array) -> int:
    most = 0
    for number in range(len(windows)):
        window, own, place, count = windows[number], nodes[number], places[number], 0
        for row in range(len(window)):
            node = 0
            while node < count and own[node, NODE] != window[row, NODE]:
                node += 1
            count, place[row], own[node, NODE] = max(count, node + 1), node, window[row, NODE]
            own[node, SHARE] += 1
            for column in range(FIRST_BYTE, FIRST_EVIDENCE):
                own[node, column] += window[row, column]
            for column in range(FIRST_EVIDENCE, WIDTH):
                own[node, column] = max(own[node, column], window[row, column])
            before = place[max(row - 1, 0)]
            edges[number, node, before] = edges[number, before, node] = edges[number, node, node] = 1
        for node in range(count):
            frames = own[node, SHARE]
            for column in range(FIRST_BYTE, FIRST_EVIDENCE):
                own[node, column] /= frames
            own[node, SHARE], own[node, BURST] = frames / len(window), frames * count > len(window)
            for other in range(count if by_window else 0):
                edges[number, node, other] = 1
        most = max(most, count)
    return most


def graphs(windows: Array, co_occurrence: bool = False) -> Sequence[Array]:
    """Nodes, edges between the IDs of consecutive frames, and each frame's node. Spare nodes have a share of 0."""
    count, width = windows.shape[:2]
    nodes, edges = np.zeros((count, width, WIDTH), np.float32), np.zeros((count, width, width), np.float32)
    places = np.empty((count, width), np.int64)
    most = _graphs(windows, co_occurrence, nodes, edges, places)
    return np.ascontiguousarray(nodes[:, :most]), np.ascontiguousarray(edges[:, :most, :most]), places


def _linked(windows: Array) -> Array:
    """Each node hears itself, the bus as a whole, and the IDs that lead to it in the threat graph."""
    nodes = np.arange(windows.shape[1])
    masks = windows[..., LINKS].astype(np.int64)
    masks[:, -1] = 0
    edges = ((masks | 1 << nodes | 1 << nodes[-1])[..., None] >> nodes & 1).astype(np.float32)
    return np.asarray(edges / edges.sum(axis=2, keepdims=True))


def network_inputs(design: Design, windows: Array, co_occurrence: bool = False) -> Sequence[Array]:
    windows = np.array(windows, np.float32, order="C")
    if design.timed:
        return windows, _linked(windows)
    return graphs(windows, co_occurrence) if design.reads_graphs else (windows,)
