"""How long frames occupy the bus."""

import numpy as np

from axlewatch.can.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, REMOTE
from axlewatch.core.compiled import Array

DEFAULT_DATA_BITRATE = 2_000_000
_ERROR_FRAME_BITS = 17


def seconds_on_bus(flags: Array, length: Array, bitrate: int, data_bitrate: int = DEFAULT_DATA_BITRATE) -> Array:
    """Each frame's time on the wire, with the gap that must follow it and without the stuff bits its content adds."""
    data_bits = np.where(flags & REMOTE, 0, 8 * length.astype(np.int32))
    extended = (flags & EXTENDED) != 0
    classic = (47 + 20 * extended + data_bits) / bitrate
    # FD: arbitration and trailer run at the nominal rate; ESI, DLC, data, stuff count and CRC may run faster.
    fast_bits = data_bits + np.where(length > 16, 38, 33)
    fd = (29 + 19 * extended) / bitrate + fast_bits / np.where(flags & BIT_RATE_SWITCH, data_bitrate, bitrate)
    return np.where(flags & ERROR, _ERROR_FRAME_BITS / bitrate, np.where(flags & FD, fd, classic))
