"""What was learned about one car."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from axlewatch.can.frames import FD_BYTES
from axlewatch.can.signals.tables import SignalTables
from axlewatch.core.compiled import Array, Record, Table, helper, signed
from axlewatch.core.drift import Reference
from axlewatch.core.network import StoredNetwork

MAX_STREAMS = 8192
MAX_COUNTERS = 3
WORDS = FD_BYTES // 8
# A sender is a J1939 address, or from FIRST_NODE on a DBC's node, or from FIRST_CLOCK on a clock that IDs share.
NO_SENDER, FIRST_NODE, FIRST_CLOCK = -1, 256, 1 << 20
SURE_OF_CLOCK = 5e-6
PACE_GROUPS = 15  # of streams, whose timing is summed up together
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
        ("sender", "i4"),
        ("period", "i8"),  # the cycle; for an event-driven stream, a short gap; 0 if there is no timing to check
        ("expected_period", "i8"),  # a shorter cycle that an update accepted, but that a second sender could fake; or 0
        ("jitter", "i8"),
        ("margin", "i8"),  # how early a frame may come; a whole period if the clock cannot show the cycle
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
        ("content", "i8", WORDS),  # the signals' bits: no counters, checksums or pages
        ("noise", "i8", WORDS),  # the noisy physical signals' bits
        ("longest_run", "i8"),  # of frames with one content; 0 if it is not lively
        ("heartbeat", "i8"),  # bits of the first word that toggle in a fixed rhythm
        ("heartbeat_rest", "i8"),  # the most frames for which all of them stay put
        ("calm", "i8"),  # bits of the first word that flip less than once a minute
        ("opaque", "i8", WORDS),  # bytes that look encrypted or like a MAC
    ],
    align=True,
)


@helper
def counter_value(stream: Record, field: int, payload: Array, row: int) -> int:
    both = signed(payload[row, stream.counter_high_byte[field]]) << 8 | payload[row, stream.counter_byte[field]]
    return int(both >> stream.counter_shift[field] & stream.counter_mask[field])


def owners_of(rows: Table) -> Array:
    """Each row's bus and key in one number."""
    return np.asarray(rows["bus"].astype(np.int64) << 32 | rows["key"])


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
    signals: SignalTables = field(default_factory=SignalTables)
    context: dict[str, int] = field(default_factory=dict)  # the signal that gives speed, braking or steering
    nodes: tuple[str, ...] = ()  # the ECUs that a DBC named
    fingerprints: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # of noisy stretches of payloads
    # By reason: the evidence that attack-free traffic reached, for each stream and then for each bus.
    peaks: dict[str, Array] = field(default_factory=dict)
    seconds: float = 0.0
    bitrate: int | None = None
    network: StoredNetwork | None = None
    temperature: float | None = None  # of the checks' scores, where training has fitted one to this car
    paces: dict[int, Reference] = field(default_factory=dict)  # by bus, where enough was learned to measure drift
    previous: bytes = b""  # the model file that an update started from
    # Not stored. Unknown IDs share a table of this size, so that fuzzing cannot grow memory. The least seen make room.
    strangers: int = 8192

    @cached_property
    def _index(self) -> dict[tuple[int, int], int]:
        pairs = zip(self.streams["bus"].tolist(), self.streams["key"].tolist(), strict=True)
        return {pair: index for index, pair in enumerate(pairs)}

    def index_of(self, bus: int, key: int) -> int | None:
        return self._index.get((bus, key))

    def sender_name(self, sender: int) -> str:
        if sender >= FIRST_CLOCK:
            return f"clock group {sender - FIRST_CLOCK + 1}"
        if sender >= FIRST_NODE:
            return "".join(self.nodes[sender - FIRST_NODE :][:1])
        return "" if sender == NO_SENDER else f"address 0x{sender:02X}"

    def stream(self, bus: int, key: int) -> Record | None:
        index = self.index_of(bus, key)
        return None if index is None else self.streams[index]
