"""What the standards' messages have in common."""

import math

type Row = dict[str, float]  # some of a message's columns

NO_LATITUDE, NO_LONGITUDE = 900_000_001, 1_800_000_001


class UnreadableError(Exception):
    """One message is left out. The text says what it was, in a few words that are the same for all like it."""


class Bits:
    """Unaligned PER's fixed-width numbers."""

    def __init__(self, data: bytes) -> None:
        self._number, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, *widths: int) -> list[int]:
        if sum(widths) > self._left:
            raise UnreadableError("cut short")
        values = []
        for width in widths:
            self._left -= width
            values.append(self._number >> self._left & (1 << width) - 1)
        return values


def position(latitude: int, longitude: int) -> Row:
    """From tenths of a microdegree."""
    known = abs(latitude) < NO_LATITUDE and abs(longitude) < NO_LONGITUDE and (latitude or longitude)
    return {"x": longitude / 1e7, "y": latitude / 1e7} if known else {}


def velocity(speed: float | None, heading: float | None) -> Row:
    """A heading is in degrees clockwise from north, and is not needed while standing."""
    if speed is None or (heading is None and speed):
        return {}
    angle = math.radians(heading or 0)
    return {"vx": speed * math.sin(angle), "vy": speed * math.cos(angle)}
