"""The many other messages of a large car. They carry little of interest, but they fill the bus."""

from dataclasses import dataclass

import numpy as np

from axlewatch.can.frames import Frames
from axlewatch.can.simulator.car import MESSAGES
from axlewatch.can.simulator.ecus import requests, task_delays
from axlewatch.core.units import MILLISECOND, SECOND

_PERIODS, _SHARES = (50, 100, 200, 500, 1000), (0.01, 0.08, 0.16, 0.3, 0.45)
_BUSY_IDS, _BUSY_PERIOD = 24, 10
_ECUS, _SKEW = 30, 100e-6
_FREE_IDS = np.setdiff1d(np.arange(0x080, 0x700), [message.id for message in MESSAGES])


@dataclass(frozen=True)
class Crowd:
    ids: int = 280  # with the car's own
    busy: float = 0.5  # the share of its fast messages, such as a camera's, that this trip has switched on

    def requests(self, seconds: float, random: np.random.Generator) -> list[Frames]:
        car, count = np.random.default_rng(0), self.ids - len(MESSAGES)  # the same car on every trip
        ids, skews = car.permutation(_FREE_IDS)[:count], car.normal(0, _SKEW, _ECUS)
        periods = np.where(np.arange(count) < _BUSY_IDS, _BUSY_PERIOD, car.choice(_PERIODS, count, p=_SHARES))
        resting = car.integers(256, size=(count, 8)) * (car.random((count, 8)) < 0.5)
        senders = []
        for number in range(round((1 - self.busy) * _BUSY_IDS), count):
            period = periods[number] * MILLISECOND * (1 + skews[number % _ECUS])
            time = np.arange(random.uniform(0, period), seconds * SECOND, period)
            payload = np.tile(resting[number], (len(time), 1))
            if number % 2:
                payload[:, 6] = np.arange(len(time)) % 16
            if number % 3:
                walk = random.normal(0, 0.5, len(time)).cumsum()
                payload[:, 0] = 128 + 90 * np.sin(walk / 90 + random.uniform(0, 7))
            senders.append(requests(ids[number], time + task_delays(len(time), random), payload, 8))
        return senders
