"""GTT-RGF for V2X. A step is one of a sender's last beacons, and the newest is linked to the nearest senders' own."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.nets.architectures.distiller import STUDENT, Columns, Distiller
from axlewatch.nets.architectures.fusion import Fusion, reach
from axlewatch.v2x.features import FEATURES, PRESENT
from axlewatch.v2x.sequences import NEIGHBOURS, STEPS

_DILATIONS, _SPEED = (1, 2, 4), FEATURES.index("speed")
_TIMING = ("first", "again", "count", "elapsed", "stale", "rate")
_RESIDUALS = ("along", "across", "speed", "speed change", "relative speed", "miss")
_PAYLOAD = ("replay", "frozen", "motion", "limits")


def _columns() -> Columns:
    timing, raw, payload = (
        [n for n, name in enumerate(FEATURES) if name in own] for own in (_TIMING, _RESIDUALS, _PAYLOAD)
    )
    others = [FEATURES.index("distrust"), PRESENT]
    topology = [column for column in range(len(FEATURES)) if column not in (*timing, *raw, *payload, *others)]
    return Columns(timing, payload, topology, raw, others)


class V2xGttRgf(nn.Module):
    def __init__(self, class_weights: Tensor) -> None:
        super().__init__()
        self.distiller = Distiller(_columns(), len(class_weights))
        self.fusion = Fusion(len(class_weights), _DILATIONS, STEPS)
        self.class_weights = nn.Buffer(class_weights)
        star = torch.zeros(STEPS + NEIGHBOURS, STEPS + NEIGHBOURS)
        star[STEPS - 1, STEPS:] = 1
        self.star, self.loops = nn.Buffer(star), nn.Buffer(torch.eye(len(star)))

    def _opinions(self, sequences: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        present = sequences[..., PRESENT]  # of a neighbour, how near it is
        edges = self.loops + self.star * present.unsqueeze(1)
        taught, own = self.distiller.read(sequences, edges / edges.sum(2, keepdim=True))
        teachers, student, tokens = self.distiller.opinions(taught[:, :STEPS], own[:, :STEPS])
        return teachers[:, -1], student[:, -1], tokens * present[:, :STEPS, None]

    def _fused(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.fusion(functional.pad(tokens, (0, 0, reach(_DILATIONS) + 1 - STEPS, 0)))
        return logits[:, -1]

    def forward(self, sequences: Tensor) -> Tensor:
        return self.testimony(sequences)[0]

    def testimony(self, sequences: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for the newest beacon, and how reliable each view of it is."""
        tokens = self._opinions(sequences)[2]
        return self._fused(tokens), tokens[:, -1, STUDENT:]

    def teachers(self, classes: Tensor, sequences: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self._opinions(sequences)[0], classes, _contexts(sequences)

    def loss(self, classes: Tensor, sequences: Tensor) -> Tensor:
        teachers, student, tokens = self._opinions(sequences)
        if not self.distiller.studying:
            return self.distiller.teachers_loss(teachers, classes)
        steps = (tokens[:, -1] - tokens[:, -2])[:, :STUDENT] * sequences[:, STEPS - 2, PRESENT, None]
        fused = functional.cross_entropy(self._fused(tokens), classes, self.class_weights)
        return fused + self.distiller.student_loss(teachers, student, classes, steps, _contexts(sequences))


def _contexts(sequences: Tensor) -> Tensor:
    """The claimed speed, in steps of 7.5 m/s."""
    return (2 * sequences[:, STEPS - 1, _SPEED]).long().clamp(0, 3)
