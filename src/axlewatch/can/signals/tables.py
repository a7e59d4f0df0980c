"""Signals and their relations as a model stores them and compiled checks read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from axlewatch.can.signals.field import Field, Kind, Signal, wrapped
from axlewatch.core.compiled import Array, Record, Table, helper, signed

MAX_SIGNALS = 1 << 16
LANDMARKS = 4
NO_VALUE = -(2**40)
HARDENED, ON_TRIAL = 1, 2  # a trial is stricter still, which leaves a margin

SIGNAL = np.dtype(
    [
        ("stream", "i4"),
        *((name, "u1") for name in ("byte", "shift", "width", "kind")),
        *((name, "?") for name in ("big_endian", "signed")),
        ("seen_width", "u1"),  # up to its highest bit that moved; the bits above may belong to something else
        ("page", "i2"),
        ("changes", "i8"),
        ("low", "i8"),
        ("high", "i8"),
        ("step", "i8"),  # its largest step from one frame to the next; 0 if that gives no bound
        ("longest_run", "i8"),  # of frames with one value, resting values aside; 0 if it is not lively
        ("rests", "i8", LANDMARKS),  # values at which it stayed
        ("placeholders", "i8", LANDMARKS),  # values that it jumped to or from, such as "not available"
        ("two_way", "?"),  # it falls as well as rises
        ("noisy", "?"),  # it often changes direction
        ("strictness", "u1"),  # 0, until an audit has shown on other drives that it can be held to more
        ("scale", "f8"),
        ("offset", "f8"),
    ],
    align=True,
)
# signal = slope * partner + intercept, to within the tolerance. Sorted by signal; each pair is there both ways round.
PAIR = np.dtype([("signal", "i4"), ("partner", "i4"), *((name, "f8") for name in ("slope", "intercept", "tolerance"))])
# Members of a group are on together. A member is on if (signal == value) != inverted. Sorted by group.
MEMBER = np.dtype(
    [("value", "i8"), *((name, "i4") for name in ("group", "signal", "switches")), ("inverted", "?")], align=True
)


@dataclass(frozen=True)
class SignalTables:
    rows: Table = field(default_factory=lambda: np.zeros(0, SIGNAL))  # sorted by stream
    names: tuple[str, ...] = ()  # empty where the signal was discovered
    units: tuple[str, ...] = ()
    pairs: Table = field(default_factory=lambda: np.zeros(0, PAIR))
    members: Table = field(default_factory=lambda: np.zeros(0, MEMBER))

    def signal(self, index: int) -> Signal:
        row = self.rows[index]
        place = Field(*(row[name].item() for name in ("byte", "shift", "width", "big_endian", "signed")))
        scaling = float(row["scale"]), float(row["offset"])
        return Signal(place, Kind(row["kind"]), int(row["page"]), self.names[index], self.units[index], *scaling)

    def of_stream(self, stream: int) -> range:
        return range(*np.searchsorted(self.rows["stream"], (stream, stream + 1)).tolist())

    def pair_streams(self) -> tuple[Array, Array]:
        """For each pair, the stream of its signal and that of its partner."""
        return self.rows["stream"][self.pairs["signal"]], self.rows["stream"][self.pairs["partner"]]

    def selected(self, indices: Array) -> Self:
        """These signals in this order, with the relations that lose no signal."""
        place = np.full(len(self.rows), -1)
        place[indices] = np.arange(len(indices))
        rows, pairs, members = self.rows[indices], self.pairs.copy(), self.members.copy()
        pairs["signal"], pairs["partner"], members["signal"] = (
            place[column] for column in (pairs["signal"], pairs["partner"], members["signal"])
        )
        pairs = np.sort(pairs[(pairs["signal"] >= 0) & (pairs["partner"] >= 0)], order=["signal", "partner"])
        names, units = (tuple(texts[index] for index in indices) for texts in (self.names, self.units))
        return replace(self, rows=rows, names=names, units=units, pairs=pairs, members=members[members["signal"] >= 0])

    @classmethod
    def join(cls, parts: Sequence[SignalTables]) -> Self:
        pairs, members, signals, groups = [], [], 0, 0
        for part in parts:
            pairs.append(part.pairs.copy())
            members.append(part.members.copy())
            pairs[-1]["signal"] += signals
            pairs[-1]["partner"] += signals
            members[-1]["signal"] += signals
            members[-1]["group"] += groups
            signals, groups = signals + len(part.rows), groups + int(part.members["group"].max(initial=-1)) + 1
        return cls(
            np.concatenate([part.rows for part in parts], dtype=SIGNAL),
            tuple(name for part in parts for name in part.names),
            tuple(unit for part in parts for unit in part.units),
            np.concatenate(pairs, dtype=PAIR),
            np.concatenate(members, dtype=MEMBER),
        )


def signal_row(signal: Signal, stream: int) -> Record:
    row = np.zeros(1, SIGNAL)[0]
    row["seen_width"] = signal.field.width
    row["stream"], row["rests"], row["placeholders"] = stream, NO_VALUE, NO_VALUE
    for name, value in vars(signal.field).items():
        row[name] = value
    row["kind"], row["page"], row["scale"], row["offset"] = signal.kind, signal.page, signal.scale, signal.offset
    return row


@helper
def read_signal(signal: Record, payload: Array, row: int) -> int:
    byte, direction, reach = signed(signal.byte), -1 if signal.big_endian else 1, signal.shift + signal.width
    # Nearly all signals fit in two bytes. Reading two regardless spares a branch that would often be mispredicted.
    value = signed(payload[row, byte]) | signed(payload[row, byte + direction * (reach > 8)]) << 8
    for shift in range(16, reach, 8):
        value |= signed(payload[row, byte + direction * (shift >> 3)]) << shift
    return int(wrapped(value >> signal.shift, signal.width, signal.signed))


@helper
def is_among(landmarks: Array, value: int) -> bool:
    found = False
    for index in range(LANDMARKS):
        found |= landmarks[index] == value
    return found


@helper
def is_round(value: int, width: int) -> bool:
    """Zero, the middle, or nearly all ones: what senders use for "not available"."""
    bits = value & (1 << width) - 1
    return bits == 0 or bits >= (1 << width) * 0.98 or abs(bits - (1 << width - 1)) <= 1
