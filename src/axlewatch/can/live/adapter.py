"""One channel of a python-can interface."""

import socket
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import can

from axlewatch.can.frames import (
    BIT_RATE_SWITCH,
    BUS_ERROR,
    ERROR,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    FD_BYTES,
    MAX_EXTENDED_ID,
    MAX_STANDARD_ID,
    MAX_TIME,
    REMOTE,
    TRANSMITTED,
)
from axlewatch.can.live.slcan import SlcanLines
from axlewatch.can.live.source import MAX_BATCH, PATIENCE, Delivery, pack_frame, unpacked
from axlewatch.core.errors import InputError
from axlewatch.core.socket_queue import SocketQueue
from axlewatch.core.units import MICROSECOND, MILLISECOND, SECOND

_LISTEN_ONLY = ("cantact", "kvaser", "nixnet", "pcan", "seeedstudio", "slcan", "systec", "vector", "virtual")
_SOCKETCAN_ERRORS = ("socketcan", "socketcand", "virtual", "udp_multicast")  # others' error frames mean other things
_STAMPED_WHEN_READ = ("slcan", "seeedstudio", "robotell")
_USUAL_LAG, _STALL = 3 * MILLISECOND, 15 * MILLISECOND
_ERRORS_IN_A_ROW = 20  # fewer are overruns or garbled frames; so many mean that the adapter is gone
_GATHER = 0.001  # seconds between reads; each batch has a fixed cost


class Adapter:
    def __init__(self, interface: str, channel: str, options: Mapping[str, Any]) -> None:
        if interface not in can.VALID_INTERFACES:
            known = ", ".join(sorted(can.VALID_INTERFACES))
            raise InputError(f"python-can has no interface called {interface}; there are {known}")
        self.buses: tuple[str, ...] = (channel,)
        self.lag = _USUAL_LAG if interface in _STAMPED_WHEN_READ else 0
        self._interface, self._channel = interface, channel
        self._options = {**options, "listen_only": interface in _LISTEN_ONLY, "interface": interface}
        self._options["channel"] = int(channel) if channel.isdecimal() and interface != "virtual" else channel
        self._bus: Any = None

    def open(self) -> list[str]:
        self._bus = can.Bus(ignore_config=True, **self._options)
        self._lines, self._errors, self._read_at = SlcanLines(), 0, 0
        self._port = self._bus.serialPortOrig if self._interface == "slcan" else None
        if self._port:
            self._port.timeout = PATIENCE
        own = getattr(self._bus, "socket", None)
        self._queue = SocketQueue(own) if isinstance(own, socket.socket) and sys.platform == "linux" else None
        if self._interface == "socketcan":
            return ["it acknowledges frames unless it was set up with `ip link set ... type can listen-only on`"]
        unable = f"python-can has no listen-only mode for {self._interface}, so the adapter acknowledges frames"
        return [] if self._interface in (*_LISTEN_ONLY, "udp_multicast") else [unable]

    def read(self) -> Delivery:
        time.sleep(max(0.0, _GATHER - (self.clock() - self._read_at) / SECOND))
        absent = self.clock() - self._read_at
        packed, lost = self._serial_lines() if self._port else self._messages()
        self._read_at = self.clock()
        lost += self._queue.newly_dropped() if self._queue else 0
        return Delivery(unpacked(packed, self._channel), lost, late=bool(self.lag and packed and absent > _STALL))

    def close(self) -> None:
        bus, self._bus = self._bus, None
        with suppress(Exception):  # an adapter that is gone cannot be told to close
            bus.shutdown()
        with suppress(Exception):
            bus.serialPortOrig.close()

    def clock(self) -> int:
        return time.monotonic_ns()

    def _serial_lines(self) -> tuple[list[bytes], int]:
        port: Any = self._port
        data = bytearray(port.read(port.in_waiting or 1))
        while len(data) < 32 * MAX_BATCH and (waiting := port.in_waiting):
            data += port.read(waiting)
        return self._lines.parse(bytes(data), time.time_ns())

    def _messages(self) -> tuple[list[bytes], int]:
        packed: list[bytes] = []
        receive, timeout = self._bus.recv, PATIENCE
        try:
            while len(packed) < MAX_BATCH and (message := receive(timeout)) is not None:
                packed.append(self._packed(message))
                timeout = 0
        except Exception:  # drivers raise what they please
            self._errors = 1 if packed else self._errors + 1
            if self._errors >= _ERRORS_IN_A_ROW:
                raise
            return packed, int(self._errors == 1)
        self._errors = 0
        return packed, 0

    def _packed(self, message: can.Message) -> bytes:
        stamp = message.timestamp
        when = round(stamp * 1e6) * MICROSECOND if 0 < stamp * SECOND < MAX_TIME else time.time_ns()
        can_id, data = message.arbitration_id & MAX_EXTENDED_ID, bytes(message.data[:FD_BYTES])
        if message.is_error_frame:
            telling = can_id and self._interface in _SOCKETCAN_ERRORS
            return (
                pack_frame(when, can_id, ERROR, 8, data[:8]) if telling else pack_frame(when, BUS_ERROR, ERROR, 8, b"")
            )
        flags = EXTENDED * (message.is_extended_id or can_id > MAX_STANDARD_ID) | TRANSMITTED * (not message.is_rx)
        if message.is_remote_frame:
            return pack_frame(when, can_id, flags | REMOTE, min(max(message.dlc, 0), 8), b"")
        if message.is_fd or len(data) > 8:
            flags |= FD | BIT_RATE_SWITCH * message.bitrate_switch | ERROR_PASSIVE * message.error_state_indicator
        return pack_frame(when, can_id, flags, len(data), data)
