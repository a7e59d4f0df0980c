"""An entry, its line, and the signature on a checkpoint."""

import hashlib
import json
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

FORMAT = 1
OPENING, CHECKPOINT, NO_HASH = "opening", "checkpoint", "0" * 64
LONGEST_LINE, MOST_UNSIGNED = 1 << 14, 4096
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode
_ENDING = b',"hash":"%b"}\n'
_ENDING_BYTES = len(_ENDING % NO_HASH.encode())
_TYPES = (int, float, str, str, float, dict, str, str)


class Event(NamedTuple):
    """What a caller has to say."""

    evt: str
    cid: str  # the keyed hash of whom it is about
    scr: float
    note: dict[str, Any]


_UNSIGNED = Event(CHECKPOINT, "", 0.0, {})


class Entry(NamedTuple):
    blk: int
    t: float  # seconds of UTC at which it was written
    evt: str
    cid: str
    scr: float
    note: dict[str, Any]
    prev: str
    hash: str


def _body(blk: int, t: float, event: Event, prev: str) -> bytes:
    evt, cid, scr, note = event
    return _CANONICAL(
        {"blk": blk, "t": t, "evt": evt, "cid": cid, "scr": float(scr), "note": note, "prev": prev}
    ).encode()


def line_of(blk: int, t: float, event: Event, prev: str) -> tuple[bytes, str]:
    """With its hash."""
    body = _body(blk, t, event, prev)
    digest = hashlib.sha256(body).hexdigest()
    if len(body) + _ENDING_BYTES > LONGEST_LINE:
        raise ValueError("this entry could not be read back")
    return body[:-1] + _ENDING % digest.encode(), digest


def entry_in(line: bytes) -> Entry | None:
    """None unless the line is whole, and is what its hash says."""
    with suppress(ValueError, TypeError, RecursionError):
        entry, digest = Entry(**json.loads(line)), hashlib.sha256(line[:-_ENDING_BYTES] + b"}").hexdigest()
        if line.endswith(_ENDING % digest.encode()) and tuple(map(type, entry)) == _TYPES and 0 <= entry.t < 2e11:
            return entry
    return None


def _with(signature: bytes) -> Event:
    return _UNSIGNED._replace(note={"signature": signature.hex()})


def checkpoint_at(blk: int, t: float, prev: str, key: Ed25519PrivateKey) -> Event:
    return _with(key.sign(_body(blk, t, _UNSIGNED, prev)))


def is_signed(entry: Entry, public_key: str) -> bool:
    with suppress(InvalidSignature, ValueError, TypeError, KeyError):
        signature, body = bytes.fromhex(entry.note["signature"]), _body(entry.blk, entry.t, _UNSIGNED, entry.prev)
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(signature, body)
        return line_of(entry.blk, entry.t, _with(signature), entry.prev)[1] == entry.hash
    return False
