"""Our bytes inside Flower's messages."""

import secrets
import time

from flwr.app import ConfigRecord, Message, Metadata, RecordDict
from flwr.app.message import make_message
from flwr.proto.message_pb2 import ObjectTree

HEARTBEAT_SECONDS = 10
_NAME = "axlewatch"


def envelope(
    data: bytes, run: int, source: int, target: int, ttl: float, answers: str = ""
) -> tuple[Message, ObjectTree]:
    """Its ID cannot be guessed, so only the car that got a task can answer it."""
    identity = secrets.token_hex(32)
    metadata = Metadata(run, identity, source, target, answers, "", time.time(), ttl, "train")
    return make_message(metadata, RecordDict({_NAME: ConfigRecord({_NAME: data})})), ObjectTree(object_id=identity)


def contents(message: Message) -> bytes:
    record = message.content.config_records.get(_NAME) if message.has_content() else None
    data = record.get(_NAME) if record else None
    return data if isinstance(data, bytes) else b""
