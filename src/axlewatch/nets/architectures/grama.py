"""GraMa (Zome, "How GraMa works"): graph attention over each window's IDs, then Mamba over the windows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from axlewatch.can.evidence import COLUMNS
from axlewatch.nets.architectures.base import DROPOUT, Shape, WindowNetwork, attention_pool, classifier, with_embedding
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.features import EVIDENCE, SHARE

# What each ablation leaves out.
ABLATIONS = ("residual", "embedding", "attention-pooling", "history", "mamba", "order", "shortcuts")
_TOKEN, _EMBEDDING, _INNER, _STATE, _RANK, _KERNEL = 64, 8, 128, 16, 4, 4
_HEADS, _NEVER = 4, -1e4


class GraphAttention(nn.Module):
    def __init__(self, width: int, heads: int, each: int, residual: bool) -> None:
        super().__init__()
        self.heads, self.each = heads, each
        self.project = nn.Linear(width, heads * each, bias=False)
        self.attend = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, each, 2)))
        self.residual = nn.Linear(width, heads * each, bias=False) if residual else None

    def forward(self, nodes: Tensor, barred: Tensor) -> Tensor:
        projected = self.project(nodes).reshape(nodes.shape[0], nodes.shape[1], self.heads, self.each).transpose(1, 2)
        halves = projected @ self.attend
        logits = functional.leaky_relu(halves[..., :1] + halves[..., 1].unsqueeze(2), 0.2) + barred
        attention = functional.dropout(torch.softmax(logits, 3), DROPOUT, self.training)
        mixed = (attention @ projected).transpose(1, 2).flatten(2)
        return functional.elu(mixed if self.residual is None else mixed + self.residual(nodes))


class Mamba(nn.Module):
    """One block, of which only the last step's output is needed. That is a sum over the steps, with no scan."""

    def __init__(self) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(_TOKEN, 2 * _INNER), nn.Linear(_INNER, _TOKEN)
        self.convolve = nn.Conv1d(_INNER, _INNER, _KERNEL, groups=_INNER, padding=_KERNEL - 1)
        self.select, self.pace = nn.Linear(_INNER, _RANK + 2 * _STATE), nn.Linear(_RANK, _INNER)
        self.log_decay = nn.Parameter(torch.arange(1.0, _STATE + 1).log().repeat(_INNER, 1))
        self.skip = nn.Parameter(torch.ones(_INNER))

    def forward(self, tokens: Tensor) -> Tensor:
        x, gate = self.widen(tokens).split(_INNER, 2)
        x = functional.silu(self.convolve(x.transpose(1, 2))[..., : 1 - _KERNEL].transpose(1, 2))
        pace, write, read = self.select(x).split([_RANK, _STATE, _STATE], 2)
        delta = functional.softplus(self.pace(pace))
        later = delta.sum(1, keepdim=True) - delta.cumsum(1)
        kept = torch.exp(later.unsqueeze(3) * -self.log_decay.exp())
        recalled = (kept @ (write * read[:, -1:]).unsqueeze(3))[..., 0]
        output = (recalled * delta * x).sum(1) + self.skip * x[:, -1]
        narrowed: Tensor = self.narrow(output * functional.silu(gate[:, -1]))
        return narrowed


class GraMa(WindowNetwork):
    """With evidence its heads are narrower, and two shortcuts keep one odd frame from being averaged away."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, DESIGNS["grama"].windowing.context)
        embeds, residual = shape.without != "embedding" and shape.inputs != "evidence", shape.without != "residual"
        self.embedding = nn.Embedding(shape.nodes, _EMBEDDING) if embeds else None
        each = _TOKEN if shape.is_published else _TOKEN // _HEADS
        self.first = GraphAttention(shape.width() + _EMBEDDING * embeds, _HEADS, each, residual)
        self.second = GraphAttention(_HEADS * each, 1, _TOKEN, residual)
        shortcuts = not shape.is_published and shape.without != "shortcuts"
        self.loudest = nn.Sequential(nn.Linear(len(COLUMNS), _TOKEN), nn.ReLU()) if shortcuts else None
        self.pool = nn.Linear(_TOKEN, 1)
        self.memory = nn.GRU(_TOKEN, _TOKEN, batch_first=True) if shape.without == "mamba" else Mamba()
        self.head = classifier(_TOKEN, shape.classes)

    def encode(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        rows, edges, places = inputs
        barred, spare = ((1 - edges) * _NEVER).unsqueeze(1), (rows[..., SHARE] == 0) * _NEVER
        nodes = with_embedding(rows, rows[..., self.shape.columns()], self.embedding)
        nodes = self.second(self.first(nodes, barred), barred)
        attention = self.pool(nodes)[..., 0]
        token = attention_pool(nodes, spare if self.shape.without == "attention-pooling" else attention + spare)
        if self.loudest is not None:
            # With a blank node always there, it cannot matter whether the batch has padded this window with some.
            token = token + self.loudest(functional.pad(rows[..., EVIDENCE], (0, 0, 0, 1))).amax(1)
        return token, attention.gather(1, places)

    def decide(self, tokens: Tensor) -> Tensor:
        if self.shape.without == "mamba":
            state = self.memory(tokens)[0][:, -1]
        else:
            state = self.memory(tokens[:, -1:] if self.shape.without == "history" else tokens)
        logits: Tensor = self.head(state if self.loudest is None else state + tokens[:, -1])
        return logits

    @property
    def pointer_weight(self) -> float:
        """Its pointer is its own attention, which the published network learns from the windows' labels alone."""
        return 0.0 if self.shape.is_published else super().pointer_weight
