"""GTT-RGF's head: causal convolutions and attention over the tokens, mixed by how reliable the views are."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.core.network import VIEWS
from axlewatch.nets.architectures.distiller import STUDENT

_HEADS, _NEVER = 4, -1e4


def reach(dilations: tuple[int, ...]) -> int:
    """How many earlier steps a stack of kernels of 3 can see."""
    return 2 * sum(dilations)


class Fusion(nn.Module):
    def __init__(self, classes: int, dilations: tuple[int, ...], horizon: int, remembers: bool = True) -> None:
        super().__init__()
        self.dilations, self.horizon, self.remembers = dilations, horizon, remembers
        taps = [nn.Linear(3 * STUDENT, STUDENT) for _ in dilations]
        for each in taps:  # a tap that a short capture never reaches must add nothing later
            nn.init.zeros_(each.weight[:, : 2 * STUDENT])
        self.taps, self.ask, self.offer = (
            nn.ModuleList(taps),
            nn.Linear(STUDENT, STUDENT),
            nn.Linear(STUDENT, 2 * STUDENT),
        )
        self.recency = nn.Parameter(-torch.arange(horizon) * torch.logspace(0, -1.5, _HEADS)[:, None])
        self.gate, self.head = nn.Linear(len(VIEWS), STUDENT), nn.Linear(STUDENT, classes)

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits for each of [sequence, step, feature] that has the convolutions' whole reach before it."""
        features, past = tokens[..., :STUDENT], reach(self.dilations)
        near = newest = features[:, past:]
        if self.remembers:
            near = features
            for taps, gap in zip(self.taps, self.dilations, strict=True):
                now = near[:, 2 * gap :]
                near = now + functional.relu(taps(torch.cat([near[:, : -2 * gap], near[:, gap:-gap], now], 2)))
            gate = torch.sigmoid(self.gate(tokens[:, past:, STUDENT:]))
            near = gate * near + (1 - gate) * (newest + self._attended(newest, features[:, past + 1 - self.horizon :]))
        logits: Tensor = self.head(near)
        return logits

    def _attended(self, newest: Tensor, features: Tensor) -> Tensor:
        def by_head(values: Tensor) -> Tensor:
            return values.reshape(-1, int(values.shape[1]), _HEADS, STUDENT // _HEADS).transpose(1, 2)

        keys, values = map(by_head, self.offer(features).split(STUDENT, 2))
        steps = torch.arange(int(features.shape[1]), device=features.device)
        ago = steps[self.horizon - 1 :, None] - steps
        bias = torch.where((ago >= 0) & (ago < self.horizon), self.recency[:, ago.clamp(0, self.horizon - 1)], _NEVER)
        logits = by_head(self.ask(newest)) @ keys.transpose(2, 3) / (STUDENT // _HEADS) ** 0.5 + bias
        return torch.matmul(logits.softmax(3), values).transpose(1, 2).flatten(2)
