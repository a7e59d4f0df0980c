"""What was learned about one car, and how it is stored."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from axlewatch.can.checksum_forms import FORMS
from axlewatch.can.frames import FD_BYTES, MAX_BUSES
from axlewatch.core.compiled import Array, Record, Table, helper, signed
from axlewatch.core.files import PathLike
from axlewatch.core.modelfile import damaged_model, read_model, write_model

MAX_STREAMS = 8192
MAX_COUNTERS = 3
WORDS = FD_BYTES // 8
NO_SENDER, FIRST_CLOCK = -1, 256  # senders below FIRST_CLOCK are J1939 addresses
RARE_FRAMES = 10  # with fewer, and no cycle, next to nothing is known of a stream

# A stream is one ID on one bus. Payload masks are 64-bit words over the zero-padded payload.
STREAM = np.dtype(
    [
        ("key", "u4"),
        ("bus", "u1"),
        ("length", "u1"),  # the usual one
        ("lengths", "u2"),  # a bit for each length code seen
        ("frames", "i8"),
        ("cyclic", "?"),
        ("dialogue", "?"),  # diagnostics or J1939 network management: talks when asked, so it has no timing
        ("sender", "i4"),  # streams with the same number share a clock or a J1939 address
        ("period", "i8"),  # the cycle; for an event-driven stream, a short gap; 0 if there is no timing to check
        ("jitter", "i8"),
        ("margin", "i8"),  # how early a frame may come
        ("patience", "i8"),  # how long the stream may be silent; 0 if it may stop
        ("counters", "u1"),  # fields that count. At rest a checksum looks like one, so any of them will do
        ("counter_byte", "u1", MAX_COUNTERS),
        ("counter_high_byte", "u1", MAX_COUNTERS),  # holds the bits above counter_byte's
        ("counter_shift", "u1", MAX_COUNTERS),
        ("counter_mask", "u1", MAX_COUNTERS),
        ("counter_step", "u1", MAX_COUNTERS),
        ("counter_modulus", "i2", MAX_COUNTERS),
        ("checksum", "u1"),  # index into FORMS; 0 for none
        ("checksum_byte", "u1"),
        ("checksum_keyed", "?"),  # its constant depends on the first counter
        ("checksum_proof", "i4"),  # how many independent payload changes it has survived
        ("checksum_constant", "i2", 16),  # -1 where unseen
        ("clock_period", "f8"),  # the period to a few parts in a million, or 0
        ("clock_error", "f8"),
        ("resting", "i8", WORDS),  # values of the bits that never moved
        ("moved", "i8", WORDS),
        ("calm", "i8"),  # bits of the first word that flip less than once a minute
        ("opaque", "i8", WORDS),  # bytes that look encrypted or like a MAC
    ],
    align=True,
)


@helper
def counter_value(stream: Record, field: int, payload: Array, row: int) -> int:
    both = signed(payload[row, stream.counter_high_byte[field]]) << 8 | payload[row, stream.counter_byte[field]]
    return int(both >> stream.counter_shift[field] & stream.counter_mask[field])


@dataclass(frozen=True)
class Bus:
    name: str
    gap_limit: int  # a longer silence of the whole bus is a logger gap or sleep
    j1939: bool = False


@dataclass(frozen=True)
class Baseline:
    """A car's model: `learn` makes one and `scan` checks traffic against it."""

    buses: tuple[Bus, ...]
    streams: Table
    step_costs: Array  # [stream, byte, change]: surprise, in quarter nats, that a byte changes by so much
    # By reason: the evidence that attack-free traffic reached, for each stream and then for each bus.
    peaks: dict[str, Array] = field(default_factory=dict)
    seconds: float = 0.0
    bitrate: int | None = None

    @cached_property
    def _index(self) -> dict[tuple[int, int], int]:
        pairs = zip(self.streams["bus"].tolist(), self.streams["key"].tolist(), strict=True)
        return {pair: index for index, pair in enumerate(pairs)}

    def index_of(self, bus: int, key: int) -> int | None:
        return self._index.get((bus, key))

    def stream(self, bus: int, key: int) -> Record | None:
        index = self.index_of(bus, key)
        return None if index is None else self.streams[index]

    def save(self, path: PathLike) -> None:
        manifest = {"buses": [asdict(bus) for bus in self.buses], "seconds": self.seconds, "bitrate": self.bitrate}
        arrays = {f"streams/{name}": self.streams[name] for name in STREAM.names or ()}
        arrays |= {f"peaks/{name}": peaks for name, peaks in self.peaks.items()}
        write_model(Path(path), {"can": manifest}, {**arrays, "step_costs": self.step_costs})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        manifest, arrays = read_model(Path(path))
        try:
            return cls._from_stored(manifest["can"], arrays)
        except (KeyError, ValueError, TypeError, OverflowError) as error:
            raise damaged_model(Path(path), error) from error

    @classmethod
    def _from_stored(cls, manifest: dict[str, Any], arrays: dict[str, Array]) -> Self:
        count = len(arrays["streams/key"])
        _require(0 < count <= MAX_STREAMS, "number of IDs")
        streams = np.zeros(count, STREAM)
        for name in STREAM.names or ():
            streams[name] = arrays[f"streams/{name}"].astype(STREAM[name].base, casting="equiv")
        buses = tuple(Bus(str(bus["name"]), int(bus["gap_limit"]), bool(bus["j1939"])) for bus in manifest["buses"])
        peaks = {name[6:]: array.astype(np.float32) for name, array in arrays.items() if name.startswith("peaks/")}
        step_costs = np.ascontiguousarray(arrays["step_costs"], np.uint8)
        # Compiled code indexes with these values unchecked.
        counting = np.arange(MAX_COUNTERS) < streams["counters"][:, None]
        last_counter_byte = np.maximum(streams["counter_byte"], streams["counter_high_byte"])
        _require(0 < len(buses) <= MAX_BUSES and streams["bus"].max() < len(buses), "buses")
        _require(all(0 < bus.gap_limit < 2**50 for bus in buses), "gap limits")
        _require(len(np.unique(streams[["bus", "key"]])) == count, "repeated IDs")
        _require(step_costs.shape == (count, 8, 256), "step costs")
        _require(all(peak.shape == (count + MAX_BUSES,) and (peak >= 0).all() for peak in peaks.values()), "peaks")
        _require(streams["length"].max() <= FD_BYTES and streams["counters"].max() <= MAX_COUNTERS, "lengths")
        _require(((last_counter_byte < streams["length"][:, None]) | ~counting).all(), "counter positions")
        _require(((streams["counter_modulus"] > 0) | ~counting).all(), "counter ranges")
        _require(streams["checksum"].max() < len(FORMS), "checksum forms")
        _require(((streams["checksum_byte"] < streams["length"]) | (streams["checksum"] == 0)).all(), "checksums")
        _require((streams["counters"][streams["checksum_keyed"]] > 0).all(), "checksum keys")
        _require(all(0 <= streams[name].min() <= streams[name].max() < 2**50 for name in _DURATIONS), "durations")
        bitrate = None if manifest["bitrate"] is None else max(1, int(manifest["bitrate"]))
        return cls(buses, streams, step_costs, peaks, float(manifest["seconds"]), bitrate)


_DURATIONS = ("period", "jitter", "margin", "patience")


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"impossible {what}")
