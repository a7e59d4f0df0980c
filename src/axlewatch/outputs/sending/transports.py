"""One attempt to hand a message over. It raises OSError if trying again may help, and RefusedError if not."""

import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult

from axlewatch.core import posting

type Send = Callable[[bytes], None]

AUTHORIZATION = "AXLEWATCH_WEBHOOK_AUTHORIZATION"
_TIMEOUT = 5.0
_REFUSAL_WITHIN = 0.02
_BAD_MESSAGE = (400, 413, 415, 422)


class RefusedError(Exception):
    """The receiver will never take this message."""


def post(url: SplitResult, message: bytes) -> None:
    status, _ = posting.post(url, message, os.environ.get(AUTHORIZATION, "").strip(), _TIMEOUT)
    if not 200 <= status < 300:
        raise (RefusedError if status in _BAD_MESSAGE else OSError)(f"HTTP status {status}")


def datagram(url: SplitResult, port: int, message: bytes) -> None:
    address: Any
    if url.scheme == "unix":
        family, address = socket.AF_UNIX, url.path
    else:
        family, *_, address = socket.getaddrinfo(url.hostname, url.port or port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as connection:
        connection.settimeout(_TIMEOUT)
        connection.connect(address)
        connection.send(message)
        connection.settimeout(_REFUSAL_WITHIN)
        with suppress(TimeoutError):
            connection.recv(1)  # raises if the host reports that nobody listens


def stream(url: SplitResult, port: int, message: bytes) -> None:
    """A connection for each message: on a kept one, the first write after the peer has gone seems to succeed."""
    connection = socket.create_connection((url.hostname, url.port or port), _TIMEOUT)
    if url.scheme == "tls":
        connection = ssl.create_default_context().wrap_socket(connection, server_hostname=url.hostname)
    with connection:
        connection.sendall(message)
        connection.settimeout(_REFUSAL_WITHIN)
        with suppress(TimeoutError):
            connection.recv(1)  # closing with TLS's session tickets unread would reset the connection
