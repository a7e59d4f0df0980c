"""Make liars of some senders in honest logs. What the radio measured stays as it was."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.v2x.messages import MESSAGE, Log, blank
from axlewatch.v2x.plane import Plane
from axlewatch.v2x.simulator.beacons import CLAIM
from axlewatch.v2x.simulator.misbehaviour import FALSE_CLAIMS, Attacker

_LIARS, _MARGIN = 0.3, 1000.0  # their share; metres around the traffic in which a false position may lie


def with_liars(logs: Sequence[Log], random: np.random.Generator) -> Iterator[tuple[Log, Array]]:
    """Each log in metres, with a type of attack for each message. All receivers of one run hear the same lie."""
    runs: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        runs[log.run].append(log)
    for members in runs.values():
        Plane().project(messages := np.concatenate([log.messages for log in members], dtype=MESSAGE))
        labels, placed = np.zeros(len(messages), np.int64), np.flatnonzero(np.isfinite(messages["x"] + messages["y"]))
        if len(placed):
            corners = np.quantile([messages["x"][placed], messages["y"][placed]], (0.01, 0.99), axis=1)
            attacker = Attacker(blank(0), corners + np.array([[-_MARGIN], [_MARGIN]]), random)
            placed = placed[np.argsort(messages["sender"][placed], kind="stable")]
            for rows in np.split(placed, np.flatnonzero(np.diff(messages["sender"][placed])) + 1):
                if random.random() < _LIARS:
                    _, first, beacon = np.unique(
                        messages["sent"][rows].round(2), return_index=True, return_inverse=True
                    )
                    kind, claims = int(random.choice(FALSE_CLAIMS)), messages[rows[first]]
                    labels[rows] = kind * (beacon >= attacker.falsify(claims, kind))
                    for name in CLAIM:
                        messages[name][rows] = claims[name][beacon]
        cuts = np.cumsum([len(log.messages) for log in members])[:-1]
        for log, own, marks in zip(members, np.split(messages, cuts), np.split(labels, cuts), strict=True):
            yield replace(log, messages=own), marks
