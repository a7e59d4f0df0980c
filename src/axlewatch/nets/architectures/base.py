"""What all networks on CAN windows share: an encoder from a window to a token, and a head on the latest tokens."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.nets.features import FIRST_EVIDENCE, ID, WIDTH

DROPOUT = 0.1


@dataclass(frozen=True)
class Shape:
    inputs: str
    nodes: int
    classes: int  # with the benign; 1 stands for a single logit of "attack"
    without: str = ""  # the part that an ablation leaves out

    @property
    def is_published(self) -> bool:
        return self.inputs == "published"

    def columns(self, first_published: int = ID) -> slice:
        first = FIRST_EVIDENCE if self.inputs == "evidence" else first_published
        return slice(first, FIRST_EVIDENCE if self.is_published else WIDTH)

    def width(self, first_published: int = ID) -> int:
        return len(range(WIDTH)[self.columns(first_published)])


class WindowNetwork(nn.Module):
    def __init__(self, shape: Shape, context: int = 1) -> None:
        super().__init__()
        self.shape, self.context = shape, context
        self.prior: Tensor | float = 0.0  # added to the logits in the loss alone

    def encode(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """A token for each window, and for each of its frames a logit that says how much it is to blame."""
        raise NotImplementedError

    def decide(self, tokens: Tensor) -> Tensor:
        raise NotImplementedError

    def logits(self, tokens: Tensor) -> Tensor:
        logits = self.decide(tokens)
        return functional.pad(logits, (1, 0)) if self.shape.classes == 1 else logits

    def forward(self, runs: int, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """For so many `runs` of consecutive windows: a verdict on each window that has its context, and pointers."""
        tokens, pointers = self.encode(*inputs)
        sequences = tokens.reshape(runs, -1, tokens.shape[1]).unfold(1, self.context, 1).transpose(2, 3)
        return self.logits(sequences.flatten(0, 1)), pointers

    def verdicts(self, labels: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, the true classes, and the pointers. `labels` has a class for each run, window and frame."""
        logits, pointers = self(len(labels), *inputs)
        return logits, labels[:, self.context - 1 :].amax(2).flatten().clamp(max=logits.shape[1] - 1), pointers

    def loss(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        logits, wanted, pointers = self.verdicts(labels, *inputs)
        blame = functional.binary_cross_entropy_with_logits(pointers, (labels.flatten(0, 1) > 0).float())
        return functional.cross_entropy(logits + self.prior, wanted) + self.pointer_weight * blame

    @property
    def pointer_weight(self) -> float:
        return 2.0

    def published_parameters(self) -> int:
        return sum(each.numel() for name, each in self.named_parameters() if not name.startswith("pointer."))


class Pointer(nn.Linear):
    """Ours, for networks that have no attention. On published inputs it only looks on, and changes nothing."""

    def __init__(self, width: int, shape: Shape) -> None:
        super().__init__(width, 1)
        self._looks_on = shape.is_published

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.detach() if self._looks_on else input)[..., 0]


class BlockNetwork(WindowNetwork):
    """One that judges each window alone, with a linear head.

    With evidence, the recurrent ones take each state's maximum, since a last state soon forgets a lone forged frame.
    """

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__(shape)
        self.head, self.pointer = nn.Linear(width, shape.classes), Pointer(width, shape)

    def read(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The token, and the features of each frame."""
        raise NotImplementedError

    def encode(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        token, features = self.read(inputs[0][..., self.shape.columns()])
        return token, self.pointer(features)

    def decide(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(tokens[:, -1])
        return logits


def convolutions(*channels: int) -> nn.Sequential:
    pairs = pairwise(channels)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Conv1d(*pair, 3, padding=1), nn.ReLU())))


def classifier(width: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(32, classes))


def attention_pool(values: Tensor, logits: Tensor) -> Tensor:
    return (torch.softmax(logits, 1).unsqueeze(1) @ values)[:, 0]


def with_embedding(rows: Tensor, features: Tensor, embedding: nn.Embedding | None) -> Tensor:
    return features if embedding is None else torch.cat([features, embedding(rows[..., 0].long())], 2)
