"""The simulated car's ECUs, messages and signals, and the DBC that describes them."""

from dataclasses import dataclass

from axlewatch.can.checksum_forms import FORMS, Form


@dataclass(frozen=True)
class Signal:
    """Little-endian unless `big_endian`, which needs whole bytes. `start` is the lowest bit of the first byte."""

    name: str
    start: int
    width: int
    scale: float = 1
    offset: float = 0
    unit: str = ""
    signed: bool = False
    big_endian: bool = False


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
        counter = [Signal("counter", 8 * self.length - 16, 4)] if self.counter_modulus else []
        checksum = [Signal("checksum", 8 * self.length - 8, self.form.mask.bit_length())] if self.checksum else []
        return (*self.signals, *counter, *checksum)


CLOCK_SKEW_PPM = {"Engine": 38, "Brakes": -61, "Steering": 94, "Gearbox": -17, "Body": 140, "Cluster": -108}


def _wheel(name: str, start: int) -> Signal:
    return Signal(name, start, 16, 0.01, unit="km/h", big_endian=True)


MESSAGES = (
    Message(
        0x0C4,
        "SteeringAngle",
        "Steering",
        10,
        (
            Signal("steering_angle", 0, 16, 0.1, unit="deg", signed=True),
            Signal("steering_rate", 16, 12, 1, unit="deg/s", signed=True),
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
            Signal("engine_speed", 0, 16, 0.25, unit="rpm"),
            Signal("torque", 16, 12, 0.25, -100, "Nm"),
            Signal("throttle", 32, 8, 0.4, unit="%"),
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
            Signal("speed", 0, 16, 0.01, unit="km/h"),
            Signal("brake_pressure", 16, 12, 0.05, unit="bar"),
            Signal("braking", 32, 1),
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
            Signal("yaw_rate", 0, 16, 0.01, unit="deg/s", signed=True),
            Signal("lateral_acceleration", 16, 12, 0.01, -20, "m/s2"),
            Signal("acceleration", 32, 12, 0.01, -20, "m/s2"),
        ),
        counter_modulus=16,
        checksum="negated nibble sum",
    ),
    Message(
        0x230,
        "Gear",
        "Gearbox",
        20,
        (Signal("gear", 0, 4), Signal("reversing", 6, 1), Signal("shaft_speed", 8, 16, 0.25, unit="rpm")),
        length=5,
        counter_modulus=4,
        checksum="CRC-8 0x2F",
    ),
    Message(0x2D0, "SteeringEffort", "Steering", 50, (Signal("steering_torque", 0, 12, 0.01, -20, "Nm"),), length=4),
    Message(
        0x320,
        "EngineState",
        "Engine",
        100,
        (Signal("coolant", 0, 8, 1, -40, "degC"), Signal("fuel_rate", 8, 16, 0.01, unit="l/h")),
    ),
    Message(
        0x3A0,
        "Lights",
        "Body",
        100,
        (Signal("brake_light", 0, 1), Signal("reverse_light", 2, 1), Signal("left", 8, 1), Signal("right", 9, 1)),
        length=4,
        on_change=True,
    ),
    Message(
        0x420,
        "Display",
        "Cluster",
        100,
        (Signal("shown_speed", 0, 12, 0.1, unit="km/h"), Signal("odometer", 16, 24, 0.1, unit="km")),
    ),
    Message(0x470, "Stalk", "Body", 0, (Signal("stalk", 0, 2),), length=2),
    Message(0x510, "Doors", "Body", 500, (Signal("locked", 0, 1),), length=3, on_change=True),
    Message(0x5E0, "Ambient", "Cluster", 1000, (Signal("outside", 0, 8, 0.5, -40, "degC"),), length=2),
)


def dbc_text() -> str:
    lines = ['VERSION ""', "", "NS_ :", "", "BS_:", "", f"BU_: {' '.join(CLOCK_SKEW_PPM)}"]
    for message in MESSAGES:
        lines += ["", f"BO_ {message.id} {message.name}: {message.length} {message.ecu}"]
        for signal in message.all_signals:
            # A DBC gives a big-endian signal's highest bit.
            place = f"{signal.start + 7 * signal.big_endian}|{signal.width}@{int(not signal.big_endian)}"
            scaling = f'({signal.scale},{signal.offset}) [0|0] "{signal.unit}"'
            lines.append(f" SG_ {signal.name} : {place}{'-' if signal.signed else '+'} {scaling} Vector__XXX")
    lines += ["", 'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;', 'BA_DEF_DEF_ "GenMsgCycleTime" 0;']
    lines += [f'BA_ "GenMsgCycleTime" BO_ {message.id} {message.period_ms};' for message in MESSAGES]
    return "\n".join(lines) + "\n"
