"""V2X logs as the threat graph reads them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.pipeline.v2x.screen import Screen
from axlewatch.threats.scene import Scene, v2x_scene
from axlewatch.v2x.messages import Log

_MOST_MESSAGES, _MOST_RUNS = 20_000, 30


def family_name(kind: int) -> str:
    return f"V2X type {kind}"


def v2x_scenes(logs: Iterable[tuple[Log, Array]]) -> list[Scene]:
    """Of each run, the receiver that heard most. Each log comes with its messages' types of attack."""
    longest = {log.run or log.name: (log, kinds) for log, kinds in sorted(logs, key=lambda each: len(each[1]))}
    scenes = []
    for log, kinds in list(longest.values())[-_MOST_RUNS:]:
        messages, kinds = log.messages[:_MOST_MESSAGES], kinds[:_MOST_MESSAGES]
        verdicts = Screen(None, False, len(log.receivers), len(messages)).feed(messages)
        scene = v2x_scene(replace(log, messages=verdicts.messages), verdicts.judged.strengths)
        for kind in np.unique(kinds[kinds > 0]).tolist():
            scene = scene.labelled(kinds == kind, family_name(kind))
        scenes.append(scene)
    return scenes
