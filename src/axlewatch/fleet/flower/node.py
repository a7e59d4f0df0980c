"""A SuperNode inside the car's own process. It answers tasks with its own code, and never runs any that it is sent."""

import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from axlewatch.core.errors import InputError
from axlewatch.fleet.flower.envelopes import HEARTBEAT_SECONDS, contents, envelope
from axlewatch.fleet.keys import Pass

_POLL, _RETRY, _REPLY_SECONDS = 0.25, 1.0, 10**6


class Uplink:
    def __init__(self, server: str, own: Pass, patience: float, on_notice: Callable[[str], object]) -> None:
        """It goes on trying for `patience` seconds while the server cannot be reached."""
        self._server, self._own, self._patience, self._on_notice = server, own, patience, on_notice
        # The certificate is pinned, so the name under which the server is reached does not matter.
        pinned = ssl.create_default_context(cadata=own.server_certificate)
        pinned.check_hostname = False
        signing = NodeAuthHttpInterceptor(own.key, own.key.public_key())
        self._client = FleetHttpClient(f"https://{server}", interceptors=[signing], verify=pinned)
        self._node: Any = None
        self._task: Any = None
        self._closed = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def next_task(self, is_over: Callable[[], bool]) -> bytes | None:
        reached = time.monotonic()
        while not is_over():
            try:
                self._node = self._node or self._activated()
                tasks = self._client.PullMessages(fleet_pb2.PullMessagesRequest(node=self._node)).messages_list
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise InputError(f"{self._server} is not the server that this key was made for") from error
                if time.monotonic() - reached > self._patience or isinstance(error, httpx.InvalidURL):
                    raise InputError(f"cannot reach {self._server}: {error}") from error
                self._node = None  # a server that has started anew has forgotten it
                time.sleep(_RETRY)
                continue
            if tasks and self._is_new_task(message := message_from_proto(tasks[0])):
                self._task = message
                return contents(message)
            time.sleep(_POLL)
            reached = time.monotonic()
        return None

    def reply(self, data: bytes) -> None:
        """To the last task. If that fails, the round goes on without it."""
        asked = self._task.metadata
        message, tree = envelope(
            data, asked.run_id, asked.dst_node_id, SUPERLINK_NODE_ID, _REPLY_SECONDS, asked.message_id
        )
        parts = {"messages_list": [message_to_proto(message)], "message_object_trees": [tree]}
        with suppress(httpx.HTTPError):
            self._client.PushMessages(fleet_pb2.PushMessagesRequest(node=self._node, **parts))

    def confirm(self) -> None:
        """That it has the final weights. Signing off now would make the server drop this answer."""
        self.reply(b"done")
        self._node = None

    def close(self) -> None:
        self._closed.set()
        with suppress(httpx.HTTPError):
            if self._node:
                self._client.DeactivateNode(fleet_pb2.DeactivateNodeRequest(node_id=self._node.node_id))
        self._client.close()

    def _is_new_task(self, message: Any) -> bool:
        """Flower offers a task until it has been answered, and would also pass on a message from another car."""
        is_repeat = self._task is not None and message.metadata.message_id == self._task.metadata.message_id
        return message.metadata.src_node_id == SUPERLINK_NODE_ID and not is_repeat

    def _activated(self) -> Any:
        key = public_key_to_bytes(self._own.key.public_key())
        try:
            answer = self._client.ActivateNode(
                fleet_pb2.ActivateNodeRequest(public_key=key, heartbeat_interval=HEARTBEAT_SECONDS)
            )
        except httpx.HTTPStatusError as error:
            cause = (
                "the two clocks differ"
                if error.response.status_code == httpx.codes.UNAUTHORIZED
                else "its key is unknown"
            )
            raise InputError(f"{self._server} refused this car: {cause}") from error
        self._on_notice(f"joined {self._server}")
        return Node(node_id=answer.node_id)

    def _beat(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS / 2):
            with suppress(httpx.HTTPError, RuntimeError):
                if node := self._node:
                    self._client.SendNodeHeartbeat(
                        SendNodeHeartbeatRequest(node=node, heartbeat_interval=HEARTBEAT_SECONDS)
                    )
