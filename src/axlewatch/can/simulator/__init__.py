"""A simulated car for the demo and the tests."""

from axlewatch.can.simulator.attacks import Attack
from axlewatch.can.simulator.car import car_dbc
from axlewatch.can.simulator.crowd import Crowd
from axlewatch.can.simulator.drive import BITRATE, Drive, simulate
from axlewatch.can.simulator.driving import CONTEXTS

__all__ = ["BITRATE", "CONTEXTS", "Attack", "Crowd", "Drive", "car_dbc", "simulate"]
