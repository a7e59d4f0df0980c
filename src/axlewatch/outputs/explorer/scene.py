"""The clip with some attacks switched on, and all that the checks and the network make of it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from axlewatch.assurance.bench import LEAD_IN
from axlewatch.can.attacks.injection import Injected, Injection, inject_attack, on_top
from axlewatch.can.attacks.lies import Lie, data_signals, told
from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector
from axlewatch.can.frames import Frames, id_text
from axlewatch.can.redaction import secrets_in, without_vins
from axlewatch.can.signals.field import Kind
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.units import MILLISECOND, SECOND
from axlewatch.outputs.explorer.insight import Insight
from axlewatch.outputs.explorer.subject import Subject

ATTACKS = ("spoof", "fuzz", "flood")  # in the order in which they join the bus
_LASTS, _LIE, _LIE_RATE = 1.5, 1.3, 50


def spoofed_signal(model: Baseline, clip: Frames) -> int | None:
    """The speed if the model knows it, and otherwise the liveliest number on this bus."""
    rows = model.signals.rows
    there = [n for n in data_signals(model) if (clip.keys == model.streams["key"][rows["stream"][n]]).sum() > 20]
    there = [n for n in there if model.streams["bus"][rows["stream"][n]] == clip.bus[0]]
    return max(
        there,
        key=lambda n: (n == model.context.get("speed"), rows["kind"][n] == Kind.PHYSICAL, rows["changes"][n]),
        default=None,
    )


class Scene:
    def __init__(self, subject: Subject, attacks: Collection[str]) -> None:
        self._model, self._zero = subject.model, int(subject.clip.time[0])
        self._signal, self._frames = spoofed_signal(subject.model, subject.clip), subject.clip
        self._forged = np.zeros(len(subject.clip), np.bool_)
        for attack in filter(attacks.__contains__, ATTACKS):
            with suppress(InputError):  # the page says so if there is nothing to spoof
                injected = on_top(self._forged, self._frames, partial(self._injected, attack))
                self._frames, self._forged = injected.frames, injected.labels
        self.insight = Insight(self._model, self._frames, self._forged)

    def _injected(self, attack: str, frames: Frames) -> Injected:
        if attack != "spoof":
            kind, rate = ("flood", 8000) if attack == "flood" else ("id-fuzzing", 120)
            return inject_attack(frames, self._model, Injection(kind, LEAD_IN / SECOND, _LASTS, rate=rate))
        start = self._zero + LEAD_IN
        lie = Lie((self._signal or 0,), _LIE, "added", start, start + int(_LASTS * SECOND), _LIE_RATE)
        if self._signal is None or not (injected := told(lie, frames, self._model, np.random.default_rng(0))):
            raise InputError("no signal can be spoofed")
        return injected

    def overview(self) -> dict[str, Any]:
        frames, model, bus = self._frames, self._model, int(self._frames.bus[0])
        keys, places = np.unique(frames.keys, return_inverse=True)
        streams, hidden = [model.stream(bus, key) for key in keys.tolist()], secrets_in(frames, model, bus)
        senders = [None if each is None else model.sender_name(int(each["sender"])) or "others" for each in streams]
        detector = Detector(replace(model, network=None))
        incidents = detector.feed(frames).incidents + detector.finish().incidents
        return {
            "ids": [{"name": id_text(key), "ecu": ecu} for key, ecu in zip(keys.tolist(), senders, strict=True)],
            "times": self._milliseconds(frames.time),
            "id": places.tolist(),
            "data": list(map(_hex, frames.payload, frames.length.tolist(), hidden, strict=True)),
            "forged": self._forged.astype(np.uint8).tolist(),
            "attack": [LEAD_IN / MILLISECOND, LEAD_IN / MILLISECOND + 1000 * _LASTS],
            "signal": self._signal_line(hidden.sum(axis=1) > 0),
            "incidents": [
                {"kind": each.kind, "severity": each.severity, "explanation": without_vins(each.explanation)}
                for each in incidents
            ],
            "windows": self.insight.verdicts(),
        }

    def _signal_line(self, secret: Array) -> dict[str, Any] | None:
        if self._signal is None:
            return None
        signal, stream = (
            self._model.signals.signal(self._signal),
            self._model.streams[self._model.signals.rows["stream"][self._signal]],
        )
        rows = np.flatnonzero(
            (self._frames.keys == stream["key"]) & (self._frames.length == stream["length"]) & ~secret
        )
        values = signal.field.read(self._frames.payload[rows]) * signal.scale + signal.offset
        name = f"{id_text(int(stream['key']))} {signal.name or signal.field}"
        return {"name": name, "unit": signal.unit, "frames": rows.tolist(), "values": values.round(2).tolist()}

    def _milliseconds(self, times: Array) -> list[float]:
        return list(((times - self._zero) / MILLISECOND).round(2).tolist())


def _hex(payload: Array, length: int, hidden: Array) -> str:
    shown = min(length, 8)
    pairs = payload[:shown].tobytes().hex(" ").upper().split()
    return " ".join("··" if secret else pair for pair, secret in zip(pairs, hidden.tolist(), strict=False)) + " …" * (
        length > 8
    )
