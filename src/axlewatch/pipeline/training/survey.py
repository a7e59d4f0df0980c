"""A car's threat graph and ranking, from its captures with their own labels or with injected attacks."""

from collections.abc import Sequence
from dataclasses import dataclass

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.core.progress import tracked
from axlewatch.pipeline.training.attacks import Attack
from axlewatch.pipeline.training.rows import witnessed
from axlewatch.threats.graph import ThreatGraph, mine
from axlewatch.threats.ranking import Threat, rank
from axlewatch.threats.scene import Scene, can_scene


@dataclass(frozen=True)
class Survey:
    graph: ThreatGraph | None  # None: not enough data
    ranking: dict[str, list[Threat]]


def scene_of(frames: Frames, model: Baseline) -> Scene:
    return can_scene(frames, witnessed(frames, model)[0], model)


def drilled_scenes(attacks: Sequence[Attack], model: Baseline) -> list[Scene]:
    return [scene_of(each.frames, model).labelled(each.labels, each.family) for each in tracked("surveying", attacks)]


def survey(scenes: Sequence[Scene], seed: int) -> Survey:
    graph = mine(scenes, seed)
    return Survey(graph, rank(graph, scenes) if graph else {})
