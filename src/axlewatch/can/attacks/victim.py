"""The ID under attack, as an attacker who has studied the bus knows it."""

from dataclasses import dataclass

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checksum_forms import FORMS, seal
from axlewatch.can.frames import MAX_EXTENDED_ID, Frames, id_text
from axlewatch.can.signals.discovery import mask_of
from axlewatch.can.signals.field import DATA_KINDS, EVERY_PAGE, Field, Kind, counter_field
from axlewatch.core.compiled import Array, Record
from axlewatch.core.errors import InputError


@dataclass(frozen=True)
class Victim:
    baseline: Baseline
    number: int  # of its stream
    rows: Array  # of its frames in the capture
    during: Array  # those of the rows that fall in the attack

    @classmethod
    def of(cls, baseline: Baseline, number: int, frames: Frames, window: Array) -> Victim:
        stream = baseline.streams[number]
        own = (frames.id == stream["key"] & MAX_EXTENDED_ID) & (frames.bus == stream["bus"])
        rows = np.flatnonzero(own & (frames.length == stream["length"]))
        candidates = frames[rows]
        rows = rows[candidates.is_data & (candidates.keys == stream["key"])]
        return cls(baseline, number, rows, rows[window[rows]])

    @property
    def stream(self) -> Record:
        return self.baseline.streams[self.number]

    @property
    def name(self) -> str:
        return id_text(int(self.stream["key"]))

    def latest(self, frames: Frames, times: Array) -> Array:
        """The rows of its last frames before these times."""
        return np.asarray(self.rows[np.maximum(np.searchsorted(frames.time[self.rows], times) - 1, 0)])

    def data_signals(self) -> list[int]:
        rows = self.baseline.signals.rows
        own = self.baseline.signals.of_stream(self.number)
        return [index for index in own if rows["kind"][index] in DATA_KINDS and rows["page"][index] == EVERY_PAGE]

    def moving_signals(self, payload: Array) -> list[int]:
        """Those that move during the attack: the physical ones, if there are any."""
        tables = self.baseline.signals
        moving = [
            i for i in self.data_signals() if len(np.unique(tables.signal(i).field.read(payload[self.during]))) > 1
        ]
        return [index for index in moving if tables.rows["kind"][index] == Kind.PHYSICAL] or moving

    def field(self, payload: Array, name: str | None, random: np.random.Generator) -> Field:
        tables = self.baseline.signals
        if name:
            named = [index for index in tables.of_stream(self.number) if tables.names[index] == name]
            if not named:
                raise InputError(f"{self.name} has no signal {name!r}")
            return tables.signal(named[0]).field
        if choices := self.moving_signals(payload) or self.data_signals():
            return tables.signal(int(random.choice(choices))).field
        if not self.stream["length"]:
            raise InputError(f"{self.name} has no payload to forge")
        return Field(0, 0, 8)

    def repair(self, forged: Array, genuine: Array, steps_ahead: int = 0) -> None:
        """Keep the counters and pages of the `genuine` payloads running, and make the checksum fit."""
        tables, stream = self.baseline.signals, self.stream
        signals = [tables.signal(index) for index in tables.of_stream(self.number)]
        running = [s for s in signals if s.kind in (Kind.COUNTER, Kind.MULTIPLEXER) or s.page != EVERY_PAGE]
        mask = mask_of(running, forged.shape[1])
        forged[:] = forged & ~mask | genuine & mask
        for index in range(stream["counters"]):
            counter, modulus = counter_field(stream, index), int(stream["counter_modulus"][index])
            values = counter.read(genuine)
            lowest = values.min(initial=1 << counter.width) if modulus < 1 << counter.width else 0
            ahead = (values - lowest + steps_ahead * int(stream["counter_step"][index])) % modulus + lowest
            counter.write(forged, ahead if steps_ahead else values)
        seal_checksum(stream, forged)


def seal_checksum(stream: Record, payload: Array) -> None:
    if stream["checksum"]:
        keys = counter_field(stream, 0).read(payload) if stream["checksum_keyed"] else 0
        constants = np.asarray(stream["checksum_constant"][keys])
        seal(FORMS[stream["checksum"]], payload[:, : stream["length"]], int(stream["checksum_byte"]), constants)
