"""Ways to make V2X messages in tests."""

import io
import json
import struct

import dpkt
import numpy as np
import polars as pl

from axlewatch.pipeline.v2x.court import Court
from axlewatch.pipeline.v2x.scanning import scan_logs
from axlewatch.trust.options import Trust
from axlewatch.v2x.checks import CHECKS
from axlewatch.v2x.messages import MESSAGE, Log, blank
from axlewatch.v2x.tracker import Tracker

MESSAGE_FRAME, UNSECURED, WSMP = b"\0\x14", b"\x03\x80", b"\x03\x00\x20"


def driving(sender, x=0.0, y=50.0, speed=15.0, seconds=20, start=0.0, every=1.0, **fields):
    """Eastwards, heard by a receiver at the origin."""
    times = np.arange(0, seconds, every)
    messages = blank(len(times))
    messages["time"] = messages["sent"] = start + times + sender % 97 / 1000
    motion = {"sender": sender, "x": x + speed * times, "y": y, "vx": speed, "vy": 0, "own_x": 0, "own_y": 0}
    for name, value in (motion | fields).items():
        messages[name] = value
    return messages


def heard(*parts):
    messages = np.concatenate(parts, dtype=MESSAGE)
    return messages[np.argsort(messages["time"], kind="stable")]


def proofs(*parts):
    """Each sender and check with proof."""
    messages = heard(*parts)
    rows, checks = np.nonzero(Tracker().judge(messages).strengths >= 1)
    return {(int(messages["sender"][row]), CHECKS[check].name) for row, check in zip(rows, checks, strict=True)}


def packed(*fields):
    bits = "".join(f"{value:0{width}b}" for value, width in fields)
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8))


def bsm_frame(sender, millisecond, latitude, longitude, speed=500, heading=0, acceleration=0):
    where = (latitude + 900_000_000, 31), (longitude + 1_799_999_999, 32), (0, 16), (20, 8), (0, 24)
    motion = (2, 3), (speed, 13), (heading, 15), (0, 8), (acceleration + 2000, 12), (0, 73)
    body = packed((0, 3), (5, 7), (sender, 32), (millisecond, 16), *where, *motion)
    return enveloped(MESSAGE_FRAME, body)


def enveloped(header, content):
    return header + bytes([len(content)]) + content


def _captured(writer, packets):
    capture = writer(stream := io.BytesIO())
    for second, packet in enumerate(packets, 1):
        capture.writepkt(bytes(12) + packet, second)
    return stream.getvalue()


def samples():
    """By layout, a small log in which one sender is heard twice."""
    frames = [bsm_frame(7, 1000 * second, 485_000_000 + 900 * second, 92_500_000) for second in (1, 2)]
    wrapped = [enveloped(UNSECURED, frame) for frame in frames]
    in_udp = b"\x08\x00\x45" + bytes(8) + b"\x11" + bytes(18) + frames[1]
    packets = b"\x88\xdc" + enveloped(WSMP, wrapped[0]), in_udp
    core = {"id": "00000007", "msgCnt": 5, "secMark": 1000, "speed": 10, "heading": 0}
    xml = "".join(
        f"<{name}>{value}</{name}>" for name, value in (core | {"lat": 485, "long": 92, "semiMajor": 9}).items()
    )
    ode = {"coreData": core | {"position": {"latitude": 48.5, "longitude": 9.25}}}
    texts = {
        "CSV": "time,receiver,sender,lat,lon,speed,heading\n1.5,a,7,48.5,9.25,10,0\n2.5,a,7,48.5001,9.25,10,0\n",
        "V2X Hub": "bsmTmpId,transTime,X,Y,speed,heading\n7,1000,48.5,9.25,9,0\n7,2000,48.5,9.25,9,0\n",
        "VeReMiAP": "type,rcvTime,sender,xpos,ypos,xspd,yspd\n3,1.5,7,1,2,3,0\n3,2.5,7,4,2,3,0\n",
        "VeReMi": '{"type":2,"rcvTime":1.0,"pos":[9,9,0],"spd":[2,0,0]}\n'
        + 2 * '{"type":3,"rcvTime":1.5,"sendTime":1.4,"sender":7,"pos":[1e0,2,0],"spd":[3,4,0],"RSSI":1e-9}\n',
        "J2735 XML": 2 * f"<MessageFrame><coreData>{xml}<accelSet><long>0</long></accelSet></MessageFrame>\n",
        "ODE JSON": 2
        * (json.dumps({"metadata": {"recordGeneratedAt": "2027-01-01T00:00:01Z"}, "payload": {"data": ode}}) + "\n"),
    }
    return {name: text.encode() for name, text in texts.items()} | {
        "pcap": _captured(dpkt.pcap.Writer, packets),
        "pcapng": _captured(dpkt.pcapng.Writer, packets),
        "Wyoming": b"".join(
            struct.pack("<B16xIHbH", 1, 1 + n, 0, 0, len(each)) + each for n, each in enumerate(wrapped)
        ),
    }


def scanned(*parts, pool=False, court=None):
    log = Log("test", "test", heard(*parts), ["here", "there"])
    return scan_logs([log], None, pool, court or Court(Trust()))


def write_table(path, *parts):
    messages = heard(*parts)
    pl.DataFrame({name: messages[name] for name in ("time", "sent", "sender", "x", "y", "vx", "vy")}).write_csv(path)
    return path
