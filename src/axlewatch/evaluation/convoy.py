"""A simulated car with both its bus and its radio, under an attack that spans the two."""

import numpy as np

from axlewatch.can.frames import Frames
from axlewatch.can.simulator import Attack, simulate
from axlewatch.can.simulator.driving import STEP, drive_signals
from axlewatch.threats.intervals import Interval
from axlewatch.v2x.messages import Log, blank
from axlewatch.v2x.simulator.beacons import CLAIM, honest_beacons
from axlewatch.v2x.simulator.radio import reception
from axlewatch.v2x.simulator.traffic import STATE

LIAR, FORGED_ID = 1, 0x1B0
_PLACES, _RATE, _BURST, _DELAY = (0, 40, 90, -45, -100), 10, 0.3, 0.1  # metres ahead of the car; beacons a second


def convoy(seconds: int, seed: int) -> tuple[Frames, Log, list[Interval]]:
    """Now and then the car ahead claims to be elsewhere, and a tenth of a second later the wheel speeds are forged."""
    random = np.random.default_rng(seed)
    speed = drive_signals("town", seconds, np.random.default_rng(seed))["speed"][::10] / 3.6  # as `simulate` draws it
    starts = np.cumsum(random.uniform(3, 7, seconds // 8))
    frames = simulate(
        seconds, "town", [Attack("fabrication", at + _DELAY, _BURST, FORGED_ID, b"\x5d\xc0" * 4) for at in starts], seed
    ).frames
    cars = np.zeros((len(_PLACES), len(speed)), STATE)
    cars["vehicle"], cars["time"], cars["vx"] = (
        np.arange(len(_PLACES))[:, None],
        10 * STEP * np.arange(len(speed)),
        speed,
    )
    cars["x"] = np.add.outer(_PLACES, 10 * STEP * (speed.cumsum() - speed / 2))
    beacons = np.concatenate([honest_beacons(own, _RATE, random) for own in cars[1:]])
    beacons = beacons[np.argsort(beacons["time"], kind="stable")]
    lying = (beacons["vehicle"] == LIAR) & (abs(beacons["time"][:, None] - starts - _BURST / 2) < _BURST / 2).any(
        axis=1
    )
    beacons["y"][lying] += 60
    rows, power = reception(beacons, cars[0], random)
    heard, messages = beacons[rows], blank(len(rows))
    for name in (*CLAIM, "time", "position_error", "speed_error"):
        messages[name] = heard[name]
    messages["sent"], messages["sender"], messages["rssi"] = heard["time"], heard["vehicle"], power
    messages["own_x"], messages["own_y"] = np.interp(heard["time"], cars[0]["time"], cars[0]["x"]), 0
    intervals = [Interval(at, at + _BURST + 2 * _DELAY, "staged braking") for at in starts.tolist()]
    return frames, Log("the convoy", "simulated", messages, ["the car"]), intervals
