"""A driver and a car: coupled physical signals for each driving context, sampled every 10 ms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array

STEP = 0.01
CONTEXTS = ("motorway", "town", "junction", "mixed")

_WHEELBASE, _TRACK, _STEERING_RATIO = 2.7, 1.55, 15.0
_SHIFT_SPEEDS = np.array([18, 35, 55, 75, 100])  # km/h
_RPM_PER_KMH = np.array([120, 68, 45, 34, 27, 22])
_REVERSE_GEAR = 7


@dataclass(frozen=True)
class _Leg:
    """Reach a speed (m/s; negative in reverse), then hold it for some seconds on a bend of this curvature (1/m)."""

    speed: float
    seconds: float
    curvature: float = 0.0


def _legs(context: str, random: np.random.Generator) -> Iterator[_Leg]:
    between = random.uniform
    order = ["town", "junction", "town", "junction", "motorway", "motorway"] if context == "mixed" else [context]
    while True:
        for kind in order:
            if kind == "motorway":
                yield _Leg(between(26, 36), between(6, 14), between(-1, 1) / 900)
            elif kind == "town":
                yield _Leg(between(8, 15), between(3, 8), between(-1, 1) / 120)
                yield _Leg(0, between(1, 4)) if random.random() < 0.4 else _Leg(between(4, 9), between(2, 4))
            else:
                side = float(random.choice((-1, 1)))
                yield _Leg(0, between(2, 5))
                if random.random() < 0.4:
                    yield from (_Leg(-1.5, between(2, 4), -side / 12), _Leg(0, 2))
                yield from (_Leg(between(3.5, 5), between(3, 5), side / between(9, 16)), _Leg(between(7, 10), 2))


def _smooth(values: Array, seconds: float) -> Array:
    window = np.hanning(int(seconds / STEP) | 1)
    return np.convolve(np.pad(values, len(window) // 2, "edge"), window / window.sum(), "valid")


def drive_signals(context: str, seconds: float, random: np.random.Generator) -> dict[str, Array]:
    if context not in CONTEXTS:
        raise ValueError(f"context must be one of {', '.join(CONTEXTS)}")
    time = np.arange(0, seconds + 1, STEP)
    knots = [(0.0, 30.0 if context == "motorway" else 0.0, 0.0)]
    for leg in _legs(context, random):
        now, velocity, _ = knots[-1]
        if now > time[-1]:
            break
        reached = now + 0.5 + abs(leg.speed - velocity) / (1.6 if abs(leg.speed) > abs(velocity) else 2.6)
        knots += [(reached, leg.speed, 0.0), (reached + 1, leg.speed, leg.curvature)]
        knots += [(reached + 1 + leg.seconds, leg.speed, leg.curvature), (reached + 2 + leg.seconds, leg.speed, 0.0)]
    at, velocities, curvatures = np.array(knots).T

    def wander(size: float, seconds: float) -> Array:
        noise = _smooth(random.normal(size=len(time)), seconds)
        return np.asarray(size * noise / noise.std())

    velocity = _smooth(np.interp(time, at, velocities), 1.5) * (1 + wander(0.005, 6))
    speed = abs(velocity)
    moving = speed > 0.02
    curvature = _smooth(np.interp(time, at, curvatures), 1) + wander(2e-4, 3) * np.minimum(speed, 1)
    return _car_signals(time, velocity, curvature) | {
        f"wheel_{name}": moving * np.maximum(0, 3.6 * speed * (1 + side * curvature * _TRACK / 2) + wander(0.03, 0.05))
        for name, side in (("fl", -1), ("fr", 1), ("rl", -1), ("rr", 1))
    }


def _car_signals(time: Array, velocity: Array, curvature: Array) -> dict[str, Array]:
    speed = 3.6 * abs(velocity)
    acceleration = np.gradient(abs(velocity), STEP)
    reversing = velocity < -0.01
    gear = np.searchsorted(_SHIFT_SPEEDS, _smooth(speed, 3))
    pull = acceleration + 0.1 + 4e-5 * speed**2
    throttle = np.clip(28 * pull, 0, 100) * (speed > 0.05)
    engine_speed = _smooth(np.maximum(780, speed * _RPM_PER_KMH[gear]), 0.5) + 4 * throttle + 6 * np.sin(9 * time)
    pressure = _smooth(np.where(speed < 0.05, 12, np.clip(-14 * (pull + 0.2), 0, None)), 0.3)
    steering = np.degrees(np.arctan(curvature * _WHEELBASE)) * _STEERING_RATIO
    stalk = (curvature > 0.02) + 2 * (curvature < -0.02)
    blink = time % 0.8 < 0.4
    return {
        "speed": speed,
        "shown_speed": 1.03 * _smooth(speed, 0.4),
        "shaft_speed": 31 * speed,
        "acceleration": acceleration,
        "odometer": 48_211 + np.cumsum(speed) * STEP / 3600,
        "gear": np.where(reversing, _REVERSE_GEAR, gear + 1),
        "reversing": reversing,
        "reverse_light": reversing,
        "throttle": throttle,
        "torque": 2.6 * _smooth(throttle, 0.3) + 12,
        "engine_speed": engine_speed,
        "fuel_rate": engine_speed * (throttle + 3) / 4500,
        "coolant": 90 - 14 * np.exp(-time / 120),
        "outside": 11 + np.sin(time / 90),
        "brake_pressure": pressure,
        "braking": pressure > 1,
        "brake_light": pressure > 1,
        "steering_angle": steering,
        "steering_rate": np.gradient(steering, STEP),
        "steering_torque": 4 * np.tanh(steering / 60),
        "yaw_rate": np.degrees(velocity * curvature),
        "lateral_acceleration": velocity**2 * curvature,
        "stalk": stalk,
        "left": (stalk == 1) & blink,
        "right": (stalk == 2) & blink,
        "locked": np.maximum.accumulate(speed > 15),
    }
