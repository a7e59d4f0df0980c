"""One HTTP POST, without proxies or redirects: either would take the message where the user did not send it."""

import http.client
import socket
import threading
from contextlib import closing, suppress
from urllib.parse import SplitResult


def post(url: SplitResult, message: bytes, authorization: str, timeout: float, most: int = 0) -> tuple[int, bytes]:
    """The status, and at most so many bytes of the answer. One that trickles in is cut off at the `timeout`."""
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": "application/json"} | ({"Authorization": authorization} if authorization else {})
    path = url._replace(scheme="", netloc="", fragment="").geturl() or "/"
    try:
        with closing(connect(url.hostname or "", url.port, timeout=timeout)) as connection:
            connection.request("POST", path, message, headers)
            deadline = threading.Timer(timeout, _hang_up, [connection.sock])
            deadline.daemon = True
            deadline.start()
            try:
                with connection.getresponse() as response:
                    return response.status, response.read(most)
            finally:
                deadline.cancel()
    except (http.client.HTTPException, ValueError) as error:
        raise OSError(type(error).__name__) from error  # its text may hold the secret


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
