"""Bursts of error frames, and a controller driven off the bus. The bits are those of linux/can/error.h."""

from axlewatch.can.checks.check import Check
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.traffic import CONTROLLER
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Family, Reason, note
from axlewatch.core.units import SECOND, counted, spoken

_PROTOCOL, _NO_ACK, _BUS_OFF, _BUS_ERROR = 0x08, 0x20, 0x40, 0x80
_PASSIVE = 0x30 << 32  # the controller's status byte, as `traffic` packs it
_ERRORS_TO_PROVE = 10  # it takes 32 to force a sender off the bus
_BURST, _OFF = range(2)


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.key != ERROR_KEY:
            continue
        if frame.word & _BUS_OFF:
            count = note(out, count, at, frame, _OFF, 1.0, 0)
        elif frame.word & CONTROLLER and frame.word & _PASSIVE:
            count = note(out, count, at, frame, _BURST, 0.5, 0)
        # A missing acknowledgement only says that nobody else is awake; overflows and restarts are the logger's own.
        elif frame.word & (_PROTOCOL | _BUS_ERROR) and not frame.word & _NO_ACK:
            count = note(out, count, at, frame, _BURST, 1 / _ERRORS_TO_PROVE, 0)
    return count


CHECK = Check(
    "bus errors",
    "bursts of error frames, and bus-off",
    (
        Reason(
            "error-burst",
            "error-burst",
            Family.ERRORS,
            lambda facts: f"{counted(facts.own.count, 'error frame')} in {spoken(facts.own.last - facts.own.first)}",
            memory=2 * SECOND,
        ),
        Reason(
            "bus-off",
            "bus-off",
            Family.ERRORS,
            lambda facts: f"the controller reported bus-off {counted(facts.own.count, 'time')}",
        ),
    ),
    _inspect,
)
