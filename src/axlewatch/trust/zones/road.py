"""Honest traffic through a row of zones, and what the edge unit in the middle of each one hears of it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.v2x.messages import blank
from axlewatch.v2x.simulator.beacons import honest_beacons
from axlewatch.v2x.simulator.radio import reception
from axlewatch.v2x.simulator.traffic import STATE

BEACON_SECONDS = 0.5
_PHASES, _SMALL_ZONE = (20.0, 25.0, 15.0), 6  # m/s; vehicles
_HEADWAY, _LANE, _A_LANE = 1.5, 3.5, 30  # seconds, metres, vehicles
_NOISE = np.radians(2), 0.5, 0.75  # heading, speed and position: each uniform, on top of the simulator's own
_EDGE_DELAY, _QUEUE_A_VEHICLE = 0.0105, 1e-4  # seconds
_GAIN = 10.0  # dB over the simulator's radio, which leaves about a fifth of the beacons lost at 900 m


@dataclass(frozen=True)
class Road:
    vehicles: int = 30
    zones: int = 1
    pace: float = 1.0  # times the published speeds

    @property
    def zone_metres(self) -> float:
        return 900.0 if self.vehicles <= _SMALL_ZONE else 1800.0


@dataclass(frozen=True)
class Traffic:
    """A row for each beacon that is sent, by tick and then by vehicle."""

    messages: Table  # honest ones
    heard: Array
    ticks: Array  # where each tick's rows begin
    to_exit: Array  # metres left in the zone


@lru_cache(maxsize=2)
def traffic_on(road: Road, seed: int) -> Traffic:
    random = np.random.default_rng([seed, road.vehicles])
    beacons = np.concatenate(
        [honest_beacons(_drive(road, vehicle, random), 1 / BEACON_SECONDS, random) for vehicle in range(road.vehicles)]
    )
    beacons = beacons[np.argsort(beacons["time"], kind="stable")]
    messages, count = blank(len(beacons)), len(beacons)
    turn, faster, east, north = (random.uniform(-size, size, count) for size in (*_NOISE, _NOISE[2]))
    velocity = beacons["vx"] + 1j * beacons["vy"]
    velocity *= (1 + faster / abs(velocity)) * np.exp(1j * turn)
    messages["x"], messages["y"] = beacons["x"] + east, beacons["y"] + north
    messages["vx"], messages["vy"], messages["sender"] = velocity.real, velocity.imag, beacons["vehicle"]
    messages["position_error"], messages["speed_error"] = beacons["position_error"], beacons["speed_error"]
    messages["sent"] = beacons["time"]
    messages["time"] = beacons["time"] + _EDGE_DELAY + random.exponential(_QUEUE_A_VEHICLE * road.vehicles, count)
    zones, driven = np.divmod(beacons["true_y"], road.zone_metres)
    messages["receiver"], messages["own_x"], messages["own_y"] = zones, -30, (zones + 0.5) * road.zone_metres
    heard = np.zeros(count, np.bool_)
    for zone in range(road.zones):
        unit = np.array([(-1, time, -30, (zone + 0.5) * road.zone_metres, 0, 0) for time in (0, 1e6)], STATE)
        rows, power = reception(beacons, unit, random, _GAIN)
        own = zones[rows] == zone
        heard[rows[own]], messages["rssi"][rows[own]] = True, power[own]
    # A tick shorter than a vehicle's interval holds at most one of its beacons.
    ticks = beacons["time"].searchsorted(np.arange(0, beacons["time"][-1] + 1, 0.98 * BEACON_SECONDS))
    return Traffic(messages, heard, np.unique(ticks), road.zone_metres - driven)


def _drive(road: Road, vehicle: int, random: np.random.Generator) -> Table:
    """Due north, so that an attacker's heading of zero gives nothing away. A lane keeps one pace."""
    lane, place = divmod(vehicle, _A_LANE)
    phase_seconds = road.zone_metres / sum(_PHASES) / road.pace
    seconds = np.arange(0, 4 * phase_seconds * road.zones, BEACON_SECONDS)
    wanted = np.array(_PHASES)[(seconds // phase_seconds).astype(int) % 3] * road.pace * (1 + 0.1 * np.sin(2.0 * lane))
    speed = np.convolve(np.pad(wanted, 5, "edge"), np.ones(11) / 11, "valid")
    north = (np.cumsum(speed) - speed / 2) * BEACON_SECONDS
    states = np.zeros(len(seconds), STATE)
    states["vehicle"], states["time"] = vehicle, seconds + _HEADWAY * (place + random.uniform(0, 0.3))
    states["x"], states["y"], states["vy"] = lane * _LANE, north, speed
    return states[north < road.zones * road.zone_metres]
