"""CAMs and BSMs in pcap and pcapng: on Ethernet, on 802.11, or in UDP."""

import io
import struct

import dpkt

from axlewatch.v2x.formats.envelopes import from_geonetworking, from_packet, from_wsmp
from axlewatch.v2x.formats.fields import Row, UnreadableError
from axlewatch.v2x.formats.gathering import Gathering

MAGIC = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
_DECODERS = {b"\x89\x47": from_geonetworking, b"\x88\xdc": from_wsmp}
_TYPE_AT = {1: 12, 113: 14}  # by link type: Ethernet, Linux's "any"
_SNAP, _VLAN, _IPV4, _IPV6, _UDP = b"\xaa\xaa\x03\0\0\0", b"\x81\x00", b"\x08\x00", b"\x86\xdd", b"\x11"


def read(data: bytes, into: Gathering) -> None:
    number = 0
    try:
        reader = (dpkt.pcapng if data.startswith(MAGIC[-1]) else dpkt.pcap).Reader(io.BytesIO(data))
        for number, (time, packet) in enumerate(reader, 1):
            into.add(f"packet {number}", _decode, packet, float(time), reader.datalink())
    except dpkt.Error, ValueError, struct.error, IndexError, OverflowError, MemoryError:
        into.leave_out("the rest of a file that is cut or damaged", f"packet {number + 1}")


def _decode(packet: bytes, time: float, link: int) -> Row:
    at = _TYPE_AT.get(link) or packet.find(_SNAP, 0, 256) + len(_SNAP)
    at += 4 * (packet[at : at + 2] == _VLAN)
    kind, content = packet[at : at + 2], packet[at + 2 :]
    if kind in _DECODERS:
        return _DECODERS[kind](content, time)
    if kind == _IPV4 and content[9:10] == _UDP:
        return from_packet(content[4 * (content[0] & 15) + 8 :], time)
    if kind == _IPV6 and content[6:7] == _UDP:
        return from_packet(content[48:], time)
    raise UnreadableError("packets of no known V2X protocol")
