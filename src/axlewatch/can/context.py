"""The driving context at a moment: speed, braking, steering, bus load and road type. What is not known is None."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.can.load import seconds_on_bus
from axlewatch.can.signals.naming import KMH_PER_UNIT, ROLES
from axlewatch.can.signals.tables import SIGNAL, is_among, read_signal
from axlewatch.can.traffic import DOUBTFUL, FRAME, Traffic
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.units import LONG_AGO, SECOND

_SPEED, _BRAKING, _STEERING = range(3)
ROADS = ("motorway", "town", "junction", "unknown")
_STALE, _SAMPLED_EVERY = 2 * SECOND, SECOND // 2
_SPEED_MEMORY, _LOAD_MEMORY = 10 * SECOND, SECOND // 4
_MOTORWAY_KMH, _JUNCTION_KMH, _JUNCTION_DEGREES = 75, 25, 45

_STATE = np.dtype(
    [
        ("value", "f8", len(ROLES)),
        ("time", "i8", len(ROLES)),
        ("usual_speed", "f8"),
        ("now", "i8", MAX_BUSES),
        ("load", "f8", MAX_BUSES),
    ]
)


@kernel
def _follow(frames: Table, payload: Array, busy: Array, streams: Table, signals: Table, states: Table) -> None:
    state = states[0]
    for at in range(len(frames)):
        frame = frames[at]
        if len(busy):
            faded = state.load[frame.bus] * math.exp((state.now[frame.bus] - frame.now) / _LOAD_MEMORY)
            state.load[frame.bus] = faded + busy[at] * SECOND / _LOAD_MEMORY
        state.now[frame.bus] = frame.now
        for role in range(len(signals)):
            signal = signals[role]
            if signal.stream != frame.slot or frame.marks & DOUBTFUL:
                continue
            raw = read_signal(signal, payload, at) if frame.length == streams[frame.slot].length else None
            if raw is not None and not is_among(signal.placeholders, raw):
                value = raw * signal.scale + signal.offset
                if role == _SPEED:
                    share = min(1.0, (frame.now - state.time[role]) / _SPEED_MEMORY)
                    state.usual_speed += share * (value - state.usual_speed)
                state.value[role], state.time[role] = value, frame.now


class DrivingContext:
    """Follows each batch, and can say how things stood at any of its frames."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._signals = np.zeros(len(ROLES), SIGNAL)
        self._signals["stream"] = -1
        for role, index in baseline.context.items():
            self._signals[ROLES.index(role)] = baseline.signals.rows[index]
        if "speed" in baseline.context:
            for name in ("scale", "offset"):
                unit = baseline.signals.units[baseline.context["speed"]].lower()
                self._signals[name][_SPEED] *= KMH_PER_UNIT.get(unit, 1)
        self._state = np.zeros(1, _STATE)
        self._state["time"] = LONG_AGO
        self._before, self._batch = self._state, tuple[Any, ...]()

    def follow(self, rows: Table, frames: Frames) -> None:
        bitrate = self._baseline.bitrate
        if self._baseline.context or bitrate:
            busy = seconds_on_bus(frames.flags, frames.length, bitrate) if bitrate else np.zeros(0)
            self._before, self._batch = self._state.copy(), (rows, frames.payload, busy)
            _follow(*self._batch, self._baseline.streams, self._signals, self._state)

    def at(self, frame_number: int, bus: int) -> dict[str, Any]:
        states = self._before.copy()
        if self._batch:
            rows, payload, busy = self._batch
            rows = rows[: max(0, frame_number + 1 - rows["number"][0])]
            _follow(rows, payload, busy, self._baseline.streams, self._signals, states)
        state = states[0]
        now = state["now"][self._baseline.streams["bus"][self._signals["stream"]]] if self._baseline.context else 0
        fresh = now - state["time"] < _STALE
        speed, braking, steering = (float(v) if known else None for v, known in zip(state["value"], fresh, strict=True))
        return {
            "speed_kmh": None if speed is None else round(speed, 1),
            "braking": None if braking is None else braking > 0,
            "steering_deg": None if steering is None else round(steering, 1),
            "bus_load": round(min(1.0, float(state["load"][bus])), 2) if self._baseline.bitrate else None,
            "road": _road_type(speed, float(state["usual_speed"]), steering),
        }


def contexts_of(frames: Frames, baseline: Baseline) -> tuple[Array, Array]:
    """For each frame of a whole capture: the speed in km/h or NaN, and the road type as an index into ROADS."""
    speeds, roads = np.full(len(frames), np.nan), np.full(len(frames), ROADS.index("unknown"))
    if "speed" in baseline.context and len(frames):
        context = DrivingContext(replace(baseline, bitrate=None))
        rows = Traffic(baseline).prepare(frames, np.arange(MAX_BUSES, dtype=np.uint8), np.empty(len(frames), FRAME))
        cuts = np.flatnonzero(np.diff(np.maximum.accumulate(rows["now"]) // _SAMPLED_EVERY)) + 1
        for part in map(slice, [0, *cuts], [*cuts, len(frames)], strict=True):
            context.follow(rows[part], frames[part])
            now = context.at(part.stop, 0)
            speeds[part], roads[part] = (
                np.nan if now["speed_kmh"] is None else now["speed_kmh"],
                ROADS.index(now["road"]),
            )
    return speeds, roads


def _road_type(speed: float | None, usual_speed: float, steering: float | None) -> str:
    if speed is None:
        return "unknown"
    if usual_speed >= _MOTORWAY_KMH:
        return "motorway"
    turning = steering is not None and abs(steering) >= _JUNCTION_DEGREES
    return "junction" if speed < 1 or (turning and speed < _JUNCTION_KMH) else "town"
