"""The simulated car's ECUs, messages and signals, and the DBC that describes them."""

from dataclasses import dataclass

from axlewatch.can.checksum_forms import FORMS, Form
from axlewatch.can.signals import dbc
from axlewatch.can.signals.field import Field, Kind, Signal


def _signal(
    name: str, start: int, width: int, scale: float = 1, offset: float = 0, unit: str = "", signed: bool = False
) -> Signal:
    return Signal(
        Field.from_dbc(start, width, False, signed), Kind.PHYSICAL, name=name, unit=unit, scale=scale, offset=offset
    )


@dataclass(frozen=True)
class Message:
    """A counter takes the low nibble of the last byte but one, and a checksum the end of the last byte."""

    id: int
    name: str
    ecu: str
    period_ms: int  # 0: sent only when its payload changes
    signals: tuple[Signal, ...]
    length: int = 8
    counter_modulus: int = 0
    checksum: str = ""
    on_change: bool = False  # also sent between cycles when its payload changes

    @property
    def form(self) -> Form:
        return next(form for form in FORMS if form.name == self.checksum)

    @property
    def all_signals(self) -> tuple[Signal, ...]:
        counter = [_signal("counter", 8 * self.length - 16, 4)] if self.counter_modulus else []
        checksum = [_signal("checksum", 8 * self.length - 8, self.form.mask.bit_length())] if self.checksum else []
        return (*self.signals, *counter, *checksum)


CLOCK_SKEW_PPM = {"Engine": 38, "Brakes": -61, "Steering": 94, "Gearbox": -17, "Body": 140, "Cluster": -108}


def _wheel(name: str, start: int) -> Signal:
    return Signal(Field.from_dbc(start + 7, 16, big_endian=True), Kind.PHYSICAL, name=name, unit="km/h", scale=0.01)


MESSAGES = (
    Message(
        0x0C4,
        "SteeringAngle",
        "Steering",
        10,
        (
            _signal("steering_angle", 0, 16, 0.1, unit="deg", signed=True),
            _signal("steering_rate", 16, 12, 1, unit="deg/s", signed=True),
        ),
        length=6,
        counter_modulus=16,
        checksum="XOR",
    ),
    Message(
        0x110,
        "EngineSpeed",
        "Engine",
        10,
        (
            _signal("engine_speed", 0, 16, 0.25, unit="rpm"),
            _signal("torque", 16, 12, 0.25, -100, "Nm"),
            _signal("throttle", 32, 8, 0.4, unit="%"),
        ),
        counter_modulus=15,
        checksum="CRC-8 0x1D",
    ),
    Message(
        0x1A0,
        "VehicleSpeed",
        "Brakes",
        10,
        (
            _signal("speed", 0, 16, 0.01, unit="km/h"),
            _signal("brake_pressure", 16, 12, 0.05, unit="bar"),
            _signal("braking", 32, 1),
        ),
        counter_modulus=16,
        checksum="sum",
    ),
    Message(
        0x1B0,
        "WheelSpeeds",
        "Brakes",
        20,
        (_wheel("wheel_fl", 0), _wheel("wheel_fr", 16), _wheel("wheel_rl", 32), _wheel("wheel_rr", 48)),
    ),
    Message(
        0x1C0,
        "Dynamics",
        "Brakes",
        20,
        (
            _signal("yaw_rate", 0, 16, 0.01, unit="deg/s", signed=True),
            _signal("lateral_acceleration", 16, 12, 0.01, -20, "m/s2"),
            _signal("acceleration", 32, 12, 0.01, -20, "m/s2"),
        ),
        counter_modulus=16,
        checksum="negated nibble sum",
    ),
    Message(
        0x230,
        "Gear",
        "Gearbox",
        20,
        (_signal("gear", 0, 4), _signal("reversing", 6, 1), _signal("shaft_speed", 8, 16, 0.25, unit="rpm")),
        length=5,
        counter_modulus=4,
        checksum="CRC-8 0x2F",
    ),
    Message(0x2D0, "SteeringEffort", "Steering", 50, (_signal("steering_torque", 0, 12, 0.01, -20, "Nm"),), length=4),
    Message(
        0x320,
        "EngineState",
        "Engine",
        100,
        (_signal("coolant", 0, 8, 1, -40, "degC"), _signal("fuel_rate", 8, 16, 0.01, unit="l/h")),
    ),
    Message(
        0x3A0,
        "Lights",
        "Body",
        100,
        (_signal("brake_light", 0, 1), _signal("reverse_light", 2, 1), _signal("left", 8, 1), _signal("right", 9, 1)),
        length=4,
        on_change=True,
    ),
    Message(
        0x420,
        "Display",
        "Cluster",
        100,
        (_signal("shown_speed", 0, 12, 0.1, unit="km/h"), _signal("odometer", 16, 24, 0.1, unit="km")),
    ),
    Message(0x470, "Stalk", "Body", 0, (_signal("stalk", 0, 2),), length=2),
    Message(0x510, "Doors", "Body", 500, (_signal("locked", 0, 1),), length=3, on_change=True),
    Message(0x5E0, "Ambient", "Cluster", 1000, (_signal("outside", 0, 8, 0.5, -40, "degC"),), length=2),
)


def car_dbc() -> str:
    return dbc.dbc_text(dbc.Message(m.id, m.name, m.length, m.ecu, m.all_signals, m.period_ms) for m in MESSAGES)
