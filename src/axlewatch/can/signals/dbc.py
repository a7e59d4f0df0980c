"""Take signals from a DBC, and write discovered ones as a draft DBC."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from axlewatch.can.frames import EXTENDED_KEY, MAX_EXTENDED_ID
from axlewatch.can.protocols import FIRST_BROADCAST_FORMAT
from axlewatch.can.signals.field import EVERY_PAGE, MAX_WIDTH, Field, Kind, Signal
from axlewatch.core.errors import InputError

MAX_DBC_BYTES = 32 * 2**20
NO_NODE = "Vector__XXX"


@dataclass(frozen=True)
class Message:
    key: int
    name: str
    length: int
    sender: str
    signals: Sequence[Signal]
    period_ms: int = 0


class Dbc:
    def __init__(self, path: Path, encoding: str = "utf-8-sig") -> None:
        import cantools  # takes 0.7 s

        self.path = path
        logging.getLogger("cantools").setLevel(logging.ERROR)
        try:
            if path.stat().st_size > MAX_DBC_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_DBC_BYTES >> 20} MB for a DBC")
            text = path.read_text(encoding, errors="replace")
            database: Any = cantools.database.load_string(text, "dbc", strict=False)
        except (OSError, LookupError) as error:
            raise InputError(f"{path}: cannot read the DBC: {getattr(error, 'strerror', None) or error}") from error
        except cantools.Error as error:
            raise InputError(f"{path}: not a DBC: {' '.join(str(error).split())[:120]}") from error
        self.messages = [_message(message) for message in database.messages]
        self._by_key = {message.key: message for message in self.messages}
        self._by_group = {_parameter_group(m.key): m for m in self.messages if m.key & EXTENDED_KEY}

    def find(self, key: int, length: int, j1939: bool) -> Message | None:
        """A message of another length is another car's use of the same ID."""
        message = self._by_key.get(key)
        if message is None and j1939 and key & EXTENDED_KEY:
            message = self._by_group.get(_parameter_group(key))
        return message if message and all(max(s.field.bytes) < length for s in message.signals) else None


def _parameter_group(key: int) -> int:
    group = key >> 8 & 0x3FFFF
    return group if group >> 8 & 0xFF >= FIRST_BROADCAST_FORMAT else group & ~0xFF


def _message(message: Any) -> Message:
    selectors = [signal.name for signal in message.signals if signal.is_multiplexer and not signal.multiplexer_ids]
    signals = []
    for signal in message.signals:
        place = Field.from_dbc(signal.start, signal.length, signal.byte_order == "big_endian", signal.is_signed)
        # Floats and nested multiplexers are left to discovery, like any bits that the DBC does not name.
        nested = signal.multiplexer_ids and [signal.multiplexer_signal] != selectors[:1]
        if 0 < signal.length <= MAX_WIDTH and not signal.is_float and not nested and min(place.bytes) >= 0:
            kind = Kind.MULTIPLEXER if [signal.name] == selectors[:1] else Kind.PHYSICAL
            labels = _printable(signal.name), _printable(signal.unit or "")
            scaling = float(signal.scale), float(signal.offset)
            pages = [page for page in signal.multiplexer_ids or [EVERY_PAGE] if page < 1 << 15][:256]
            signals += [Signal(place, kind, page, *labels, *scaling) for page in pages]
    key = message.frame_id | EXTENDED_KEY * message.is_extended_frame
    sender = next((_printable(name) for name in message.senders if name not in (NO_NODE, "XXX")), "")
    return Message(key, _printable(message.name), message.length, sender, signals)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:64]


def dbc_text(messages: Iterable[Message]) -> str:
    messages = list(messages)
    nodes = dict.fromkeys(message.sender for message in messages if message.sender)
    lines = ['VERSION ""', "", "NS_ :", "", "BS_:", "", f"BU_: {' '.join(nodes)}"]
    for message in messages:
        number = message.key & (EXTENDED_KEY | MAX_EXTENDED_ID)
        lines += ["", f"BO_ {number} {message.name}: {message.length} {message.sender or NO_NODE}"]
        for signal in message.signals:
            field = signal.field
            role = " M" if signal.kind == Kind.MULTIPLEXER else "" if signal.page == EVERY_PAGE else f" m{signal.page}"
            place = f"{field.dbc_start}|{field.width}@{int(not field.big_endian)}{'-' if field.signed else '+'}"
            scaling = f'({signal.scale:g},{signal.offset:g}) [0|0] "{signal.unit}"'
            lines.append(f" SG_ {signal.name}{role} : {place} {scaling} {NO_NODE}")
    lines += ["", 'BA_DEF_ BO_ "GenMsgCycleTime" INT 0 2147483647;', 'BA_DEF_DEF_ "GenMsgCycleTime" 0;']
    lines += [f'BA_ "GenMsgCycleTime" BO_ {message.key} {message.period_ms};' for message in messages]
    return "\n".join(lines) + "\n"
