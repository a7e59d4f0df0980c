"""ACFL's modified temporal neural network, for V2X beacons. The paper gives no layers, so these are ours."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.nets.architectures.base import attention_pool
from axlewatch.v2x.features import ALONG, FEATURES, PRESENT

_CHANNELS, _HIDDEN, _KERNEL, _FORECAST_WEIGHT = 32, 64, 3, 0.1


class Mtnn(nn.Module):
    def __init__(self, class_weights: Tensor) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(len(FEATURES), 2 * _CHANNELS), nn.ReLU(), nn.Linear(2 * _CHANNELS, _CHANNELS)
        )
        self.convolutions = nn.ModuleList(
            nn.Conv1d(_CHANNELS, _CHANNELS, _KERNEL, dilation=d, padding=2 * d) for d in (1, 2)
        )
        self.memory, self.pool = nn.GRU(_CHANNELS, _HIDDEN, batch_first=True), nn.Linear(_HIDDEN, 1)
        self.head, self.forecast = nn.Linear(_HIDDEN + _CHANNELS, len(class_weights)), nn.Linear(_HIDDEN, 2)
        self.class_weights = nn.Buffer(class_weights)
        self.prior: Tensor | float = 0.0  # added to the logits in the loss alone

    def read(self, sequences: Tensor) -> tuple[Tensor, Tensor]:
        """Logits for the newest message, and the state after each step."""
        present = sequences[..., PRESENT : PRESENT + 1]
        steps = (self.embed(sequences) * present).transpose(1, 2)
        for convolution in self.convolutions:
            steps = steps + functional.relu(convolution(steps)[..., : sequences.shape[1]])
        states = self.memory(steps.transpose(1, 2) * present)[0]
        summary = attention_pool(states, (self.pool(states) + (present - 1) * 1e4)[..., 0])
        return self.head(torch.cat([summary, steps[..., -1]], 1)), states

    def forward(self, sequences: Tensor) -> Tensor:
        return self.read(sequences)[0]

    def verdicts(self, classes: Tensor, sequences: Tensor) -> tuple[Tensor, Tensor]:
        return self(sequences), classes

    def loss(self, classes: Tensor, sequences: Tensor) -> Tensor:
        logits, states = self.read(sequences)
        errors = functional.huber_loss(
            self.forecast(states[:, -2]), sequences[:, -1, ALONG : ALONG + 2], reduction="none"
        )
        forecast = (errors.mean(1) * (classes == 0) * sequences[:, -2, PRESENT]).mean()
        return functional.cross_entropy(logits + self.prior, classes, self.class_weights) + _FORECAST_WEIGHT * forecast
