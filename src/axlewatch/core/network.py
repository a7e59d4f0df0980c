"""A trained network as a model file holds it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from axlewatch.core.calibration import Calibration
from axlewatch.core.text import printable

VIEWS = ("timing", "payload", "topology")


class Node(NamedTuple):
    kind: str  # ID, sender, ECU, state or symptom
    name: str
    owner: int = -1  # of an ID: bus << 32 | key


class Edge(NamedTuple):
    """Of the threat graph: the source's state says something about the target's a little later."""

    source: Node
    target: Node
    bits: float
    lag_ms: int

    def described(self) -> dict[str, Any]:
        return self._asdict() | {"source": self.source.name, "target": self.target.name}


@dataclass(frozen=True)
class StoredNetwork:
    name: str
    inputs: str  # published, evidence or both
    evidence_version: int
    classes: tuple[str, ...]  # the benign first
    vocabulary: tuple[int, ...]  # the IDs that have an embedding, each as bus << 32 | key
    calibration: Calibration
    encoder: bytes  # ONNX: a window to a token, and a pointer at its rows
    head: bytes  # ONNX: the latest tokens to a logit for each class
    without: str = ""  # the part that an ablation left out
    edges: tuple[Edge, ...] = ()  # GTT-RGF's part of the threat graph

    def manifest(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if not isinstance(value, bytes)}
        return plain | {"calibration": vars(self.calibration)}

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any], encoder: bytes, head: bytes) -> StoredNetwork:
        return cls(
            str(manifest["name"]),
            str(manifest["inputs"]),
            int(manifest["evidence_version"]),
            tuple(map(str, manifest["classes"])),
            tuple(map(int, manifest["vocabulary"])),
            Calibration.stored_in(manifest["calibration"]),
            encoder,
            head,
            str(manifest["without"]),
            tuple(
                Edge(_node(*one), _node(*other), float(bits), int(lag))
                for one, other, bits, lag in manifest.get("edges", ())
            ),
        )


def _node(kind: str, name: str, owner: int) -> Node:
    return Node(printable(kind), printable(name), int(owner))
