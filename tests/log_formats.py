"""A writer for every format that Axlewatch reads: python-can's where it has one, otherwise a minimal one."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import can

import axlewatch
from axlewatch.can.frames import (
    BIT_RATE_SWITCH,
    CODE_OF_LENGTH,
    ERROR,
    ERROR_PASSIVE,
    EXTENDED,
    FD,
    REMOTE,
    TRANSMITTED,
)

DATA = (0, EXTENDED)
CLASSIC = (*DATA, REMOTE, REMOTE | EXTENDED)
FLEXIBLE = (FD, FD | BIT_RATE_SWITCH | EXTENDED, FD | ERROR_PASSIVE)


@dataclass(frozen=True)
class Format:
    write: Callable
    name: str  # as Axlewatch reports it
    kinds: tuple = (*CLASSIC, *FLEXIBLE, TRANSMITTED)
    tick: int = 1000  # nanoseconds
    suffix: str = ".dat"


def messages(frames):
    columns = (frames.time, frames.bus, frames.id, frames.flags, frames.length)
    for time, bus, can_id, flags, length, payload in zip(*(c.tolist() for c in columns), frames.payload, strict=True):
        yield can.Message(
            time / 1e9,
            can_id,
            bool(flags & EXTENDED),
            bool(flags & REMOTE),
            bool(flags & ERROR),
            bus,
            length,
            payload[:length].tobytes(),
            bool(flags & FD),
            not flags & TRANSMITTED,
            bool(flags & BIT_RATE_SWITCH),
            bool(flags & ERROR_PASSIVE),
        )


def by_python_can(writer_class, frames, path, **options):
    with writer_class(path, **options) as writer:
        for message in messages(frames):
            writer.on_message_received(message)


def _lines(header, line):
    def write(frames, path):
        path.write_text(header + "".join(line(n, m) + "\n" for n, m in enumerate(messages(frames), 1)))

    return write


def _id(message, digits=3):
    return f"{message.arbitration_id:0{8 if message.is_extended_id else digits}X}"


def _bytes(message, separator=" "):
    return message.data.hex(separator).upper()


def _way(message):
    return "Rx" if message.is_rx else "Tx"


def _screen(number, m):
    length = f"[{m.dlc:02}]" if m.is_fd else f" [{m.dlc}]"
    extras = f"{_way(m).upper()} {'-B'[m.bitrate_switch]} {'-E'[m.error_state_indicator]}"
    return (
        f" ({m.timestamp:.6f})  can0  {extras}  {_id(m)}  {length}  {_bytes(m) or 'remote request' * m.is_remote_frame}"
    )


def _trc_1(version, columns):
    def line(number, m):
        start = columns.format(way=_way(m), id=_id(m, 4))
        return f"{number:6})  {m.timestamp * 1e3:.3f}  {start}  {m.dlc}  {'RTR' if m.is_remote_frame else _bytes(m)}"

    return _lines(f";$FILEVERSION={version}\n" if version else ";####\n", line)


def _trc_2_0(number, m):
    kind = ("FD", "FB", "FE", "BI")[m.bitrate_switch + 2 * m.error_state_indicator] if m.is_fd else "DT"
    kind = "RR" if m.is_remote_frame else kind
    return f"{number} {m.timestamp * 1e3:.3f} {kind} {_id(m, 4)} {_way(m)} {m.dlc} {_bytes(m)}"


def _asc_decimal(number, m):
    data = " ".join(map(str, ("dr"[m.is_remote_frame], m.dlc, *m.data)))
    return f"{m.timestamp:.6f} 1 {m.arbitration_id}{'x' * m.is_extended_id} {_way(m)} {data}"


def _busmaster(number, m):
    seconds, ticks = divmod(round(m.timestamp * 1e4), 10_000)
    clock = f"{seconds // 3600 % 24}:{seconds // 60 % 60}:{seconds % 60}:{ticks:04}"
    return f"{clock} {_way(m)} 1 0x{_id(m)} {'sx'[m.is_extended_id]}{'r' * m.is_remote_frame} {m.dlc} {_bytes(m)}"


def _analyzer(number, m):
    return f"{m.timestamp % 60:06.3f}\t1\t0004\t{_id(m)}\t{m.dlc}\t{_bytes(m)}\t00000000\t".replace(".", ",")


def socketcan(m, order=">"):
    word = m.arbitration_id | m.is_extended_id << 31 | m.is_remote_frame << 30 | m.is_error_frame << 29
    options = m.bitrate_switch | m.error_state_indicator << 1 | m.is_fd << 2
    return struct.pack(f"{order}IBB2x", word, m.dlc, options) + m.data.ljust(64 if m.is_fd else 8, b"\0")


def _pcap(order, link, frames, path):
    records = [struct.pack(f"{order}IHH8xII", 0xA1B23C4D, 2, 4, 65535, link)]
    for time, m in zip(frames.time.tolist(), messages(frames), strict=True):
        protocol, way = 0xD if m.is_fd else 0xC, 1 if m.is_rx else 4
        header = {
            227: b"",
            113: struct.pack(">HH10xH", way, 280, protocol),
            276: struct.pack(">H2xIHB9x", protocol, 3, 280, way),
        }[link]
        packet = header + socketcan(m, order if header else ">")
        records.append(struct.pack(f"{order}4I", *divmod(time, 10**9), len(packet), len(packet)) + packet)
    path.write_bytes(b"".join(records))


def _pcapng(order, frames, path):
    def block(kind, body):
        size = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + size + body + size

    blocks = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))]
    for name in frames.buses:
        blocks.append(block(1, struct.pack(f"{order}H2xIHH4sHHB7x", 227, 0, 2, 4, name.encode(), 9, 1, 9)))
    for time, m in zip(frames.time.tolist(), messages(frames), strict=True):
        size = len(packet := socketcan(m))
        blocks.append(block(6, struct.pack(f"{order}5I", m.channel, *divmod(time, 1 << 32), size, size) + packet))
    path.write_bytes(b"".join(blocks))


def _unfinished_mf4(frames, path):
    """As a CANedge leaves it: records of two groups mixed, payloads apart, and no counts or lengths filled in."""
    file = bytearray(b"UnFinMF 4.11    CE      " + struct.pack("<4xH30xH2x", 411, 0x25) + bytes(104))

    def block(kind, links, body):
        address, size = len(file), 24 + 8 * len(links) + len(body)
        file.extend(struct.pack(f"<4s4xQQ{len(links)}Q", b"##" + kind, size, len(links), *links) + body)
        file.extend(bytes(-len(file) % 8))
        return address

    def channel(name, following, kind, coding, first_bit, bits, parts=0, data=0):
        body = struct.pack("<BBBBIII56x", kind, kind == 2, coding, first_bit % 8, first_bit // 8, bits, 0)
        return block(b"CN", (following, parts, block(b"TX", (), name.encode() + b"\0"), 0, 0, data, 0, 0), body)

    payloads = block(b"CG", [0] * 6, struct.pack("<QQH6xII", 2, 0, 1, 0, 0))
    part = channel("CAN_DataFrame.DataBytes", 0, 1, 10, 112, 64, data=payloads)
    places = {"IDE": (64, 1), "ID": (67, 29), "EDL": (96, 1), "DataLength": (97, 7), "Dir": (104, 1)}
    for name, place in (places | {"BRS": (105, 1), "ESI": (106, 1), "BusChannel": (107, 1), "DLC": (108, 4)}).items():
        part = channel(f"CAN_DataFrame.{name}", part, 0, 0, *place)
    clock = channel("Timestamp", channel("CAN_DataFrame", 0, 0, 10, 64, 112, parts=part), 2, 4, 0, 64)
    group = block(b"CG", (payloads, clock, 0, 0, 0, 0), struct.pack("<QQHH4xII", 1, 0, 6, 46, 22, 0))
    data_group = block(b"DG", (0, group, len(file) + 64, 0), struct.pack("<B7x", 1))
    file[64:168] = struct.pack("<4s4x8QQ24x", b"##HD", 104, 6, data_group, 0, 0, 0, 0, 0, frames.time[0])
    block(b"DT", (), b"")
    offset = 0
    for time, m in zip((frames.time - frames.time[0]).tolist(), messages(frames), strict=True):
        bits = (not m.is_rx) | m.bitrate_switch << 1 | m.error_state_indicator << 2 | 8 | CODE_OF_LENGTH[m.dlc] << 4
        word = m.arbitration_id << 3 | m.is_extended_id
        file.extend(
            struct.pack("<BdIBBQBI", 1, time / 1e9, word, m.is_fd | m.dlc << 1, bits, offset, 2, m.dlc) + m.data
        )
        offset += 4 + m.dlc
    path.write_bytes(file)


def _mf4(compression_level, frames, path):
    with can.MF4Writer(path, compression_level=compression_level) as writer:
        start = writer.last_timestamp  # it counts from when it was opened
        for message in messages(frames):
            message.timestamp += start - frames.time[0] / 1e9
            writer.on_message_received(message)


EVERYTHING = (*Format.kinds, ERROR)
_WITHOUT_DIRECTION = (*CLASSIC, *FLEXIBLE, ERROR)
FORMATS = {
    "candump": Format(axlewatch.convert, "candump", EVERYTHING, suffix=".log"),
    "our csv": Format(axlewatch.convert, "table", EVERYTHING, 1, ".csv"),
    "parquet": Format(axlewatch.convert, "Parquet", EVERYTHING, 1, ".parquet"),
    "candump screen": Format(_lines("", _screen), "candump"),
    "asc": Format(partial(by_python_can, can.ASCWriter), "Vector ASC"),
    "asc decimal": Format(
        _lines("base dec  timestamps absolute\n", _asc_decimal), "Vector ASC", (*CLASSIC, TRANSMITTED)
    ),
    "blf": Format(partial(by_python_can, can.BLFWriter, max_container_size=1000), "Vector BLF"),
    "blf stored": Format(partial(by_python_can, can.BLFWriter, compression_level=0), "Vector BLF"),
    "trc 1.0": Format(_trc_1("", "{id}"), "PEAK TRC 1.0", CLASSIC),
    "trc 1.1": Format(_trc_1("1.1", "{way} {id}"), "PEAK TRC 1.1", (*CLASSIC, TRANSMITTED)),
    "trc 1.2": Format(_trc_1("1.2", "1 {way} {id}"), "PEAK TRC 1.2", (*CLASSIC, TRANSMITTED)),
    "trc 1.3": Format(_trc_1("1.3", "1 {way} {id} -"), "PEAK TRC 1.3", (*CLASSIC, TRANSMITTED)),
    "trc 2.0": Format(_lines(";$FILEVERSION=2.0\n", _trc_2_0), "PEAK TRC 2.0"),
    "trc 2.1": Format(partial(by_python_can, can.TRCWriter), "PEAK TRC 2.1", (*DATA, TRANSMITTED)),
    "mf4": Format(partial(_mf4, 0), "MF4", suffix=".mf4"),
    "mf4 transposed": Format(partial(_mf4, 2), "MF4", suffix=".mf4"),
    "mf4 unfinished": Format(_unfinished_mf4, "MF4", (*DATA, *FLEXIBLE, TRANSMITTED)),
    "pcap": Format(partial(_pcap, "<", 227), "pcap", _WITHOUT_DIRECTION, 1),
    "pcap cooked": Format(partial(_pcap, "<", 113), "pcap", EVERYTHING, 1),
    "pcap cooked 2": Format(partial(_pcap, ">", 276), "pcap", EVERYTHING, 1),
    "pcapng": Format(partial(_pcapng, "<"), "pcapng", _WITHOUT_DIRECTION, 1),
    "pcapng big-endian": Format(partial(_pcapng, ">"), "pcapng", _WITHOUT_DIRECTION, 1),
    "python-can csv": Format(partial(by_python_can, can.CSVWriter), "table", CLASSIC),
    "gvret": Format(
        _lines(
            "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n",
            lambda n, m: f"{m.timestamp * 1e6:.0f},{_id(m, 8)},{m.is_extended_id},{_way(m)},0,{m.dlc},{_bytes(m, ',')}",
        ),
        "table",
        (*DATA, TRANSMITTED),
    ),
    "crtd": Format(
        _lines("", lambda n, m: f"{m.timestamp:.6f} {_way(m)[0]}{29 if m.is_extended_id else 11} {_id(m)} {_bytes(m)}"),
        "CRTD",
        (*DATA, TRANSMITTED),
    ),
    "busmaster": Format(_lines("***HEX***\n", _busmaster), "BUSMASTER", (*CLASSIC, TRANSMITTED), 10**5),
    "microchip": Format(
        _lines("", lambda n, m: f"{m.timestamp * 1e3:.0f};{_way(m)};0x{_id(m)};{m.dlc};{_bytes(m, ';')};"),
        "Microchip",
        (0, TRANSMITTED),
        10**6,
    ),
    "carbus": Format(_lines("@ TEXT @ 2\n", _analyzer), "CarBusAnalyzer", DATA, 10**6),
    "leaf": Format(
        _lines(
            "ParserFlags\tCh\tCounter\tT/R\tTime\tFlags\tCAN ID\tLen\tData\t\n",
            lambda n, m: f"1\t0\t{n}\t{_way(m)}\t{m.timestamp * 1e3:.0f}\t\t0x{_id(m, 8)}\t{m.dlc}\t{_bytes(m)}\t",
        ),
        "table",
        (0, TRANSMITTED),
        10**6,
    ),
}
BINARY = ("blf", "pcap", "mf4", "parquet")
TEXT_FORMATS = [name for name in FORMATS if not name.startswith(BINARY)]


def written(name, frames, folder):
    FORMATS[name].write(frames, path := folder / f"capture{FORMATS[name].suffix}")
    return path
