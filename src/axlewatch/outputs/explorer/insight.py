"""Look inside a stored GraMa: each window's graph, its attention, and what its memory recalls."""

from functools import lru_cache
from typing import Any

import numpy as np
import onnx

from axlewatch.can.baseline import Baseline
from axlewatch.can.evidence import COLUMNS
from axlewatch.can.frames import Frames, id_text
from axlewatch.core.calibration import attack_score
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.network import StoredNetwork
from axlewatch.core.windows import Windowing
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.features import EVIDENCE, NODE, SHARE, graphs
from axlewatch.nets.inference import Reader
from axlewatch.nets.runtime import Graph
from axlewatch.pipeline.training.rows import rows_of

WINDOWING: Windowing = DESIGNS["grama"].windowing


@lru_cache(maxsize=1)
def _opened(network: StoredNetwork) -> tuple[Graph, Graph]:
    """The head also gives the terms of Mamba's last sum: what it recalls of each window, channel by channel."""
    head = onnx.ModelProto.FromString(network.head)
    if not (sums := [node for node in head.graph.node if node.op_type == "ReduceSum"]):
        raise InputError("the model's network is not the GraMa that it claims to be")
    head.graph.output.add(name=sums[-1].input[0])
    return Graph(network.encoder), Graph(head.SerializeToString())


def _softmax(logits: Array) -> Array:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits)))


class Insight:
    def __init__(self, model: Baseline, frames: Frames, forged: Array) -> None:
        assert model.network
        self._network, self._keys = model.network, WINDOWING.cut(frames.keys)
        rows = rows_of(frames, model, np.array(model.network.vocabulary, np.int64))
        self._windows, self._forged = WINDOWING.cut(rows), WINDOWING.cut(forged)
        self._scores = np.concatenate([np.zeros(0), *(each.scores for each in Reader(model.network).read(rows))])

    def verdicts(self) -> dict[str, Any]:
        """The first windows only fill the memory, and get none."""
        calibration = self._network.calibration
        return vars(WINDOWING) | {
            "forged": self._forged.sum(axis=1).tolist(),
            "probability": [None] * (WINDOWING.context - 1) + calibration.probability(self._scores).round(4).tolist(),
            "threshold": float(calibration.probability(calibration.threshold)),
        }

    def of_window(self, number: int) -> dict[str, Any]:
        number = int(np.clip(number, WINDOWING.context - 1, len(self._windows) - 1))
        inputs = graphs(np.array(self._windows[number + 1 - WINDOWING.context : number + 1], order="C"))
        (encoder, head), (nodes, edges, places) = _opened(self._network), (each[-1] for each in inputs)
        tokens, pointers = encoder(inputs)
        (logits,), (recalled,) = head([tokens[None]])
        firsts = np.unique(places, return_index=True)[1]
        score, calibration = attack_score(logits), self._network.calibration
        return {
            "number": number,
            "nodes": [
                {
                    "name": id_text(int(self._keys[number, first])) if node[NODE] else "unknown",
                    "frames": round(float(node[SHARE]) * WINDOWING.width),
                    "forged": int(self._forged[number, places == place].sum()),
                    "attention": float(attention),
                    "evidence": {
                        name: round(value, 2) for name, value in zip(COLUMNS, node[EVIDENCE].tolist(), strict=True)
                    },
                }
                for place, (node, first, attention) in enumerate(
                    zip(nodes, firsts, _softmax(pointers[-1, firsts]), strict=False)
                )
            ],
            "edges": np.argwhere(np.triu(edges, 1)).tolist(),
            "memory": recalled.astype(np.float64).round(4).tolist(),
            "probability": float(calibration.probability(score)),
            "flagged": bool(score > calibration.threshold),
            "families": dict(zip(self._network.classes[1:], _softmax(logits[1:]).tolist(), strict=True)),
        }
