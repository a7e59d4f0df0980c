"""Train one network on runs of CAN frames, and make it ready to be stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from axlewatch.can import evidence
from axlewatch.core.calibration import Calibration
from axlewatch.core.compiled import Array
from axlewatch.core.network import Edge, StoredNetwork
from axlewatch.nets.architectures import ARCHITECTURES
from axlewatch.nets.architectures.base import Shape, WindowNetwork
from axlewatch.nets.catalogue import design_of
from axlewatch.nets.distilling import distil
from axlewatch.nets.examples import Examples, Runs
from axlewatch.nets.export import to_onnx
from axlewatch.nets.training import Schedule, fit, seeded, tensors

_TIMED_BATCH = 8  # runs


@dataclass(frozen=True)
class Material:
    """Three sets of runs, of which only the first is trained on."""

    training: Runs
    validation: Runs
    clean: Runs  # attack-free, for the threshold
    classes: tuple[str, ...]
    vocabulary: Array
    # For GTT-RGF:
    edges: tuple[Edge, ...] = ()
    priorities: Array | None = None  # [road type, class]


@dataclass(frozen=True)
class Recipe:
    name: str
    inputs: str = "both"
    without: str = ""

    @property
    def is_timed(self) -> bool:
        return design_of(self.name, self.inputs).timed

    def network(self, material: Material, seed: int) -> WindowNetwork:
        shape = Shape(self.inputs, len(material.vocabulary) + 1, len(material.classes), self.without)
        return seeded(seed, lambda: ARCHITECTURES[self.name](shape))

    def examples(self, runs: Runs) -> Examples:
        return Examples(runs, design_of(self.name, self.inputs), self.inputs == "both", self.without == "order")


def trained(
    recipe: Recipe, material: Material, schedule: Schedule, checkpoint: Path | None = None
) -> tuple[WindowNetwork, list[float]]:
    network = recipe.network(material, schedule.seed)
    validation = recipe.examples(material.validation) if len(material.validation) else None
    if material.priorities is not None and validation:
        training, schedule = recipe.examples(material.training), replace(schedule, batch=_TIMED_BATCH)
        return network, distil(network, training, validation, material.priorities, schedule, checkpoint)
    return network, fit(network, recipe.examples(material.training), validation, schedule, checkpoint)


@torch.no_grad()
def logits_of(network: WindowNetwork, examples: Examples) -> Array:
    batches = tensors(examples, 8, next(network.eval().parameters()).device)
    return np.concatenate([network(len(labels), *inputs)[0].cpu().numpy() for labels, *inputs in batches])


def stored(network: WindowNetwork, recipe: Recipe, material: Material, calibration: Calibration) -> StoredNetwork:
    examples = replace(recipe.examples(material.training), disguise=False)
    inputs: Sequence[torch.Tensor] = next(tensors(examples, 1, "cpu"))[1:]
    tokens = network.encode(*inputs)[0][None, : network.context].detach()
    tokens = torch.nn.functional.pad(tokens, (0, 0, examples.design.history, 0))
    return StoredNetwork(
        recipe.name,
        recipe.inputs,
        evidence.VERSION,
        material.classes,
        tuple(material.vocabulary.tolist()),
        calibration,
        to_onnx(network, network.encode, inputs, (2, 3, 1) if examples.design.reads_graphs else (1,) * len(inputs)),
        to_onnx(network, network.logits, [tokens], (1,)),
        recipe.without,
        material.edges,
    )
