"""A stretch of CAN or V2X traffic, reduced to what the threat graph needs of each frame or message."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.baseline import Baseline, owners_of
from axlewatch.can.context import ROADS, contexts_of
from axlewatch.can.evidence import COLUMNS, VIEWS
from axlewatch.can.frames import Frames, id_text
from axlewatch.core.compiled import Array, Table
from axlewatch.core.network import Node
from axlewatch.core.units import SECOND
from axlewatch.threats.intervals import Interval
from axlewatch.v2x.checks import CHECKS
from axlewatch.v2x.messages import Log, sender_text

EVENT = np.dtype(
    [
        ("time", "i8"),
        ("stream", "i4"),
        ("marks", "u2"),  # a bit for each of the scene's `marks`; any of them makes the event deviant
        ("family", "i1"),  # counted from 1 in the scene's `families`; 0 is benign
        ("road", "i1"),
        ("speed", "f4"),  # km/h, or NaN
        ("gap", "f4"),  # seconds since its stream's last event
        ("change", "f4"),  # the share of the payload's bits that differ from that one's
    ]
)
_SURPRISE = 0.5
_CAN_MARKS = {
    Node("symptom", "CAN timing"): [name for name in VIEWS["timing"] if name != "hurry"],
    Node("symptom", "CAN payload"): [name for name in VIEWS["payload"] if name != "new bits"],
    Node("symptom", "CAN topology"): ["young", "latecomer"],
    Node("state", "CAN protocol fault"): ["protocol finding"],
    Node("state", "CAN proof"): ["proof"],
}
_V2X_MARKS = {
    Node("symptom", "V2X timing"): ("stale", "rate"),
    Node("symptom", "V2X motion"): ("frozen", "motion", "limits"),
    Node("symptom", "V2X neighbourhood"): ("range", "overlap", "signal", "appearance"),
    Node("state", "V2X identity"): ("replay", "sybil"),
}


@dataclass(frozen=True)
class Scene:
    events: Table
    streams: tuple[Node, ...]
    ecus: tuple[Node | None, ...]  # of each stream
    marks: tuple[Node, ...]
    families: tuple[str, ...] = ()

    def labelled(self, attack: Array, family: str) -> Scene:
        events, families = self.events.copy(), tuple(dict.fromkeys((*self.families, family)))
        events["family"][attack] = 1 + families.index(family)
        return replace(self, events=events, families=families)

    def within(self, intervals: Sequence[Interval]) -> Scene:
        """Inside an interval, its IDs are taken for the attack; if it names none, the streams that deviate most."""
        scene, events = self, self.events
        deviant = events["marks"] > 0
        usual = np.bincount(events["stream"], deviant) / np.bincount(events["stream"]).clip(min=1)
        for each in intervals:
            inside = (events["time"] >= each.start * SECOND) & (events["time"] <= each.end * SECOND)
            named = np.array([node.name.rpartition(" ")[2] in each.ids for node in self.streams])
            if not each.ids:
                excess = np.bincount(events["stream"][inside], deviant[inside] - usual[events["stream"][inside]])
                named[: len(excess)] = excess >= max(excess.max(initial=0) / 4, 1e-9)
            if (attack := inside & named[events["stream"]]).any() or (inside.any() and not each.ids):
                scene = scene.labelled(attack if attack.any() else inside, each.family)
        return scene

    def overlaps(self, other: Scene) -> bool:
        one, two = self.events["time"], other.events["time"]
        return bool(len(one) and len(two) and one.min() < two.max() and two.min() < one.max())

    def beside(self, other: Scene) -> Scene:
        """Two kinds of traffic on one clock. The other takes this one's driving context."""
        theirs, families = other.events.copy(), tuple(dict.fromkeys(self.families + other.families))
        theirs["stream"] += len(self.streams)
        theirs["marks"] <<= len(self.marks)
        theirs["family"] = np.array([0, *(1 + families.index(name) for name in other.families)])[theirs["family"]]
        nearest = self.events[self.events["time"].searchsorted(theirs["time"]).clip(max=len(self.events) - 1)]
        theirs["road"], theirs["speed"] = nearest["road"], nearest["speed"]
        events = np.concatenate([self.events, theirs])
        nodes = self.streams + other.streams, self.ecus + other.ecus, self.marks + other.marks
        return Scene(events[np.argsort(events["time"], kind="stable")], *nodes, families)


def can_scene(frames: Frames, evidence: Array, baseline: Baseline) -> Scene:
    """Buses are numbered as in the baseline. All unknown IDs of a bus are one stream."""
    streams, several = baseline.streams, len(baseline.buses) > 1
    owners = owners_of(streams)
    nodes = [
        Node("ID", f"{baseline.buses[owner >> 32].name} " * several + id_text(owner & 0xFFFFFFFF), owner)
        for owner in owners.tolist()
    ]
    ecus = [Node("ECU", name) if name else None for name in map(baseline.sender_name, streams["sender"].tolist())]
    order, sent = np.argsort(owners), frames.bus.astype(np.int64) << 32 | frames.keys
    known = order[owners.searchsorted(sent, sorter=order).clip(max=len(owners) - 1)]
    marked = [evidence[:, list(map(COLUMNS.index, names))].max(axis=1) for names in _CAN_MARKS.values()]
    events = _events(frames.time, np.where(owners[known] == sent, known, len(nodes)), frames.payload[:, :8], marked)
    events["speed"], events["road"] = contexts_of(frames, baseline)
    return Scene(events, (*nodes, Node("ID", "unknown IDs")), (*ecus, None), tuple(_CAN_MARKS))


def v2x_scene(log: Log, strengths: Array) -> Scene:
    """A sender's payload is its claimed position and velocity, to a metre and a tenth of a metre a second."""
    messages, names = log.messages, [check.name for check in CHECKS]
    senders, streams = np.unique(messages["sender"], return_inverse=True)
    claims = np.stack([messages["x"], messages["y"], 10 * messages["vx"], 10 * messages["vy"]], axis=1)
    payload = np.nan_to_num(claims).clip(-1e9, 1e9).astype(np.int64).astype(np.uint16).view(np.uint8)
    marked = [strengths[:, list(map(names.index, checks))].max(axis=1) for checks in _V2X_MARKS.values()]
    events = _events((messages["time"] * SECOND).astype(np.int64), streams, payload, marked)
    events["speed"], events["road"] = np.nan, ROADS.index("unknown")
    nodes = tuple(Node("sender", f"V2X {sender_text(code, log.names)}") for code in senders.tolist())
    return Scene(events, nodes, (None,) * len(nodes), tuple(_V2X_MARKS))


def _events(time: Array, streams: Array, payload: Array, marked: Sequence[Array]) -> Table:
    events, order = np.zeros(len(time), EVENT), np.argsort(streams, kind="stable")
    events["time"], events["stream"] = time, streams
    events["marks"] = sum((surprise >= _SURPRISE) << bit for bit, surprise in enumerate(marked))
    words, same = np.ascontiguousarray(payload).view(np.uint64)[order, 0], np.diff(streams[order]) == 0
    events["gap"] = np.nan
    events["gap"][order[1:][same]] = np.diff(time[order])[same] / SECOND
    events["change"][order[1:][same]] = np.bitwise_count(words[1:] ^ words[:-1])[same] / 64
    return events
