"""Run a stored network over one bus's rows. Each window is encoded once, however many verdicts look back at it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from axlewatch.can import evidence
from axlewatch.can.witness import BENIGN, FAMILIES
from axlewatch.core.calibration import attack_score
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.network import VIEWS, StoredNetwork
from axlewatch.core.windows import Windowing, WindowStream
from axlewatch.nets.catalogue import design_of
from axlewatch.nets.features import SHARE, WIDTH, network_inputs
from axlewatch.nets.runtime import Graph

_WINDOWS_AT_ONCE = 32  # more would fall out of the CPU's cache


@dataclass(frozen=True)
class Opinions:
    """One for each window that a batch completed."""

    ends: Array  # the row of the batch with which it ends
    logits: Array
    pointers: Array  # for each of its rows, how much the network attends to it
    # Of timed windows:
    loads: Array | None = None
    reliabilities: Array | None = None

    @property
    def scores(self) -> Array:
        return attack_score(self.logits)


@lru_cache(maxsize=4)
def _graphs(network: StoredNetwork) -> tuple[Graph, Graph]:
    if network.inputs != "published" and network.evidence_version != evidence.VERSION:
        raise InputError("the model's network was trained on another version of the evidence; train it again")
    if network.classes[:1] != (BENIGN,) or len(network.classes) < 2 or not set(network.classes[1:]) <= set(FAMILIES):
        raise InputError("the model's network has unknown classes")
    return Graph(network.encoder), Graph(network.head)


class Reader:
    def __init__(self, network: StoredNetwork) -> None:
        self._design, self._co_occurrence = design_of(network.name, network.inputs), network.without == "order"
        self._encoder, self._head = _graphs(network)
        self.windowing = self._design.windowing
        self._rows = WindowStream(self.windowing)
        self._tokens = WindowStream(Windowing(self.windowing.context + self._design.history, 1))
        self._blanks = self._design.history
        self._shapes = (len(network.classes),), (self.windowing.width,)

    def read(self, rows: Array) -> list[Opinions]:
        windows, ends = self._rows.push(rows)
        opinions = []
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            part = slice(start, start + _WINDOWS_AT_ONCE)
            tokens, pointers = self._encoder(network_inputs(self._design, windows[part], self._co_occurrence))
            if self._blanks:
                self._tokens.push(np.zeros((self._blanks, *tokens.shape[1:]), np.float32))
                self._blanks = 0
            sequences, newest = self._tokens.push(tokens)
            if len(newest):
                [logits] = self._head([np.ascontiguousarray(sequences)])
                timed = (windows[part, -1, SHARE], tokens[:, -len(VIEWS) :]) if self._design.timed else ()
                opinions.append(Opinions(ends[part][newest], logits, pointers[newest], *timed))
        return opinions

    def try_out(self) -> None:
        """So that a damaged network is an error now, and not in the middle of a watch."""
        rows = np.zeros((self.windowing.width + self.windowing.stride * self.windowing.context, WIDTH), np.float32)
        try:
            [opinions] = self.read(rows)
            fits = (opinions.logits.shape, opinions.pointers.shape) == tuple((2, *shape) for shape in self._shapes)
        except ValueError, IndexError, TypeError, AttributeError:
            fits = False
        if not fits:
            raise InputError("the model's network gives answers of the wrong shape")
