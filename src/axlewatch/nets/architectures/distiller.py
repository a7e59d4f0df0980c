"""CMV-DD (Shukla and Bhatnagar): three teachers with one view each, and a student that reads the graph of streams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.core.network import VIEWS

CONTEXTS, STUDENT = 4, 48
_TEACHER, _FILTERS, _SOFTNESS, _CONTEXT_WEIGHT = 16, 4, 2.0, 0.1


@dataclass(frozen=True)
class Columns:
    """Of a node's row."""

    timing: Sequence[int]
    payload: Sequence[int]
    topology: Sequence[int]
    raw: Sequence[int]  # the payload itself, for the convolution
    others: Sequence[int]  # that only the student reads


def _dense(width: int, out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, out), nn.ReLU())


def reliabilities(teachers: Tensor, student: Tensor) -> Tensor:
    """One less the Jensen-Shannon divergence in bits, between each teacher and the student."""
    one, other = teachers.softmax(-1) + 1e-9, student.softmax(-1).unsqueeze(-2) + 1e-9
    middle = (one + other) / 2
    return 1 - (one * (one / middle).log() + other * (other / middle).log()).sum(-1) / (2 * math.log(2))


class Distiller(nn.Module):
    def __init__(self, columns: Columns, classes: int, distils: bool = True) -> None:
        super().__init__()
        self.columns, self.distils = columns, distils
        self.teaching, self.studying = False, True  # who is being trained: the teachers, the student, or both
        self.filters = _dense(3, _FILTERS)
        self.timing = nn.Sequential(_dense(len(columns.timing), _TEACHER), _dense(_TEACHER, _TEACHER))
        self.payload = _dense(len(columns.payload) + _FILTERS * bool(columns.raw), _TEACHER)
        self.topology, self.around = _dense(len(columns.topology), _TEACHER), _dense(2 * _TEACHER, _TEACHER)
        self.verdicts = nn.ModuleList(nn.Linear(_TEACHER, classes) for _ in VIEWS)
        self.read_by_student = [column for own in vars(columns).values() for column in own]
        self.embed = _dense(len(self.read_by_student), STUDENT)
        self.graph = nn.ModuleList(_dense(2 * STUDENT, STUDENT) for _ in range(2))
        self.verdict, self.expected = nn.Linear(STUDENT, classes), nn.Embedding(CONTEXTS, STUDENT)
        self.emphasis = nn.Buffer(torch.full((CONTEXTS, len(VIEWS)), 1 / 3))  # the paper's lambda
        nn.init.zeros_(self.expected.weight)

    def read(self, nodes: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        """For each node, the teachers' features and the student's. Each row of `edges` adds up to 1."""
        with torch.set_grad_enabled(self.teaching and torch.is_grad_enabled()):
            payload, placed = nodes[..., self.columns.payload], self.topology(nodes[..., self.columns.topology])
            if self.columns.raw:
                raw = nodes[..., self.columns.raw]
                filtered = self.filters(torch.stack([raw[..., :-2], raw[..., 1:-1], raw[..., 2:]], -1))
                payload = torch.cat([payload, filtered.amax(-2)], -1)
            around = self.around(torch.cat([placed, edges @ placed], -1))
            taught = torch.cat([self.timing(nodes[..., self.columns.timing]), self.payload(payload), around], -1)
        own = self.embed(nodes[..., self.read_by_student])
        for layer in self.graph if self.studying else ():
            own = own + layer(torch.cat([own, edges @ own], -1))
        return taught, own

    def opinions(self, taught: Tensor, own: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The teachers' logits, the student's, and a token: its features, and how reliable each view is."""
        with torch.set_grad_enabled(self.teaching and torch.is_grad_enabled()):
            views = zip(self.verdicts, torch.split(taught, _TEACHER, -1), strict=True)
            teachers = torch.stack([verdict(view) for verdict, view in views], -2)
        student = self.verdict(own)
        return teachers, student, torch.cat([own, reliabilities(teachers, student).detach() * float(self.distils)], -1)

    def teachers_loss(self, teachers: Tensor, wanted: Tensor) -> Tensor:
        return functional.cross_entropy(teachers.flatten(0, 1), wanted.repeat_interleave(len(VIEWS)))

    def student_loss(
        self, teachers: Tensor, student: Tensor, wanted: Tensor, steps: Tensor, contexts: Tensor
    ) -> Tensor:
        """`steps` is how far the student's features moved since the window before."""
        told, said = ((each / _SOFTNESS).log_softmax(-1) for each in (teachers.detach(), student.unsqueeze(-2)))
        distilled = (self.emphasis[contexts] * (told.exp() * (told - said)).sum(-1)).sum(-1).mean()
        surprise = (steps - self.expected(contexts)).square().mean()
        loss: Tensor = functional.cross_entropy(student, wanted) + distilled + _CONTEXT_WEIGHT * surprise
        return self.distils * loss
