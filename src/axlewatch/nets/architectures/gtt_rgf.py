"""GTT-RGF for CAN (Shukla and Bhatnagar): distilled graphs of each window's IDs, fused over the last three seconds."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.can.evidence import COLUMNS, HINDSIGHT, PROOF, VIEWS
from axlewatch.nets.architectures.base import Shape, WindowNetwork
from axlewatch.nets.architectures.distiller import STUDENT, Columns, Distiller
from axlewatch.nets.architectures.fusion import Fusion, reach
from axlewatch.nets.features import FIRST_BYTE, FIRST_EVIDENCE, ROAD, SHARE

ABLATIONS = ("graph", "distillation", "fusion")
DILATIONS, _HORIZON = (1, 2, 4, 8), 20
_PROOF_ODDS = 5.0


def _columns(shape: Shape) -> Columns:
    timing, payload, topology, verdict = (
        [FIRST_EVIDENCE + COLUMNS.index(name) for name in own] for own in VIEWS.values()
    )
    raw = list(range(FIRST_BYTE, FIRST_EVIDENCE)) * (shape.inputs == "both")
    return Columns([*timing, SHARE], payload, topology, raw, verdict)


class GttRgf(WindowNetwork):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.distiller = Distiller(_columns(shape), shape.classes, shape.without != "distillation")
        self.fusion = Fusion(shape.classes, DILATIONS, _HORIZON, shape.without != "fusion")
        self.pointer = nn.Linear(STUDENT, 1)

    def _opinions(self, nodes: Tensor, edges: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        if self.shape.without == "graph":
            edges = (edges > 0).float() * torch.eye(int(edges.shape[1]), device=edges.device)
        taught, own = self.distiller.read(nodes, edges)
        teachers, student, token = self.distiller.opinions(taught.amax(1), own.amax(1))
        # A forged frame that comes before the genuine one is proven only by that one, in hindsight.
        belated = functional.relu(100 * nodes[..., FIRST_EVIDENCE + HINDSIGHT] - 99)
        proof = torch.cat([nodes[..., FIRST_EVIDENCE + PROOF], belated], 1).amax(1, keepdim=True)
        return teachers, student, torch.cat([proof, token], 1), self.pointer(own)[..., 0]

    def _judged(self, tokens: Tensor) -> Tensor:
        """The checks' proof adds to the odds: a short capture shows few ways to get one."""
        logits: Tensor = self.fusion(tokens[..., 1:])
        return torch.cat([logits[..., :1] - _PROOF_ODDS * tokens[:, reach(DILATIONS) :, :1], logits[..., 1:]], 2)

    def encode(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self._opinions(*inputs)[2:]

    def decide(self, tokens: Tensor) -> Tensor:
        return self._judged(tokens)[:, -1]

    def forward(self, runs: int, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        tokens, pointers = self.encode(*inputs)
        return self._fused(tokens, runs), pointers

    def _fused(self, tokens: Tensor, runs: int) -> Tensor:
        """Before a run, as before a capture, the tokens are blank."""
        blanks = (0, 0, reach(DILATIONS), 0)
        return self._judged(functional.pad(torch.unflatten(tokens, 0, (runs, -1)), blanks)).flatten(0, 1)

    def teachers(self, labels: Tensor, nodes: Tensor, edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Their logits, and each window's class and context."""
        return self._opinions(nodes, edges)[0], labels.amax(2).flatten(), nodes[:, -1, ROAD].long()

    def loss(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        (teachers, student, tokens, pointers), wanted = self._opinions(*inputs), labels.amax(2).flatten()
        taught = self.distiller.teaching * self.distiller.teachers_loss(teachers, wanted)
        if not self.distiller.studying:
            return taught
        features = torch.unflatten(tokens[:, 1 : 1 + STUDENT], 0, (len(labels), -1))
        steps, contexts = features.diff(dim=1, prepend=features[:, :1]).flatten(0, 1), inputs[0][:, -1, ROAD].long()
        blame = functional.binary_cross_entropy_with_logits(
            pointers[:, :-1], (labels.flatten(0, 1)[:, :-1] > 0).float()
        )
        fused = functional.cross_entropy(self._fused(tokens, len(labels)) + self.prior, wanted)
        return fused + self.distiller.student_loss(teachers, student, wanted, steps, contexts) + blame + taught
