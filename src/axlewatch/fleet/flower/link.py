"""A SuperLink inside the server's own process.

Flower's stock SuperLink also serves its control interface on the cars' port, where anyone could enrol a node or start
code on every car. This one answers only what a SuperNode needs, and hands out no code.
"""

import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.superlink.main import create_app
from starlette.responses import Response

from axlewatch.core.errors import InputError
from axlewatch.fleet.flower.envelopes import HEARTBEAT_SECONDS, contents, envelope

_CALLS = ("activate-node", "deactivate-node", "send-node-heartbeat", "pull-messages", "push-messages")
_PATHS, _POLL = frozenset(f"/v1/fleet/{call}" for call in _CALLS), 0.05
_NEVER = 10**7  # seconds: messages are deleted, and do not depend on the cars' clocks


class Link:
    def __init__(self, host: str, port: int, identity: Path, cars: Mapping[str, bytes], longest: int) -> None:
        """`identity` holds the TLS key and certificate, `cars` the public keys, and `longest` bounds a request."""
        self._app, self._longest = create_app(), longest
        self._app.state.enable_supernode_auth = True
        self._state = state = self._app.state.linkstate_factory.state()
        owner = NOOP_FLWR_AID, NOOP_ACCOUNT_NAME
        self._nodes = {name: state.create_node(*owner, key, HEARTBEAT_SECONDS) for name, key in cars.items()}
        self._run = state.create_run("", "", "", {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP)
        [run] = state.get_run(run_ids=[self._run])
        self._task = run.primary_task_id
        state.claim_task(self._task)
        state.activate_task(self._task)
        activate = state.activate_node

        def activate_again(node: int, interval: float) -> bool:
            """A car that has crashed would otherwise be refused until its last heartbeat had run out."""
            state.deactivate_node(node)
            return bool(activate(node, interval))

        state.activate_node = activate_again
        try:
            listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
            settings = uvicorn.Config(
                self._guard,
                interface="asgi3",
                ssl_certfile=identity,
                log_level="critical",
                lifespan="off",
                ws="none",
                log_config=None,
                timeout_graceful_shutdown=1,
            )
            settings.load()
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot serve on {host} port {port}: {error}") from error
        self.port, self._server, self._closed = listening.getsockname()[1], uvicorn.Server(settings), threading.Event()
        self._threads = [threading.Thread(target=self._server.run, args=([listening],), daemon=True)]
        self._threads.append(threading.Thread(target=self._keep_running, daemon=True))
        for thread in self._threads:
            thread.start()

    def online(self) -> list[str]:
        nodes = self._state.get_nodes(self._run)
        return [name for name, node in self._nodes.items() if node in nodes]

    def ask(self, names: Sequence[str], data: bytes, is_over: Callable[[], bool]) -> dict[str, bytes]:
        """The replies that came before `is_over`. A car that has gone offline is not waited for."""
        state, waiting, replies = self._state, dict[str, str](), dict[str, bytes]()
        for name in names:
            message, tree = envelope(data, self._run, SUPERLINK_NODE_ID, self._nodes[name], _NEVER)
            state.object_store.preregister(self._run, tree)
            state.store_messages([message])
            waiting[message.metadata.message_id] = name
        while not set(waiting.values()).isdisjoint(self.online()) and not is_over():
            time.sleep(_POLL)
            for reply in state.get_messages(dst_node_id=SUPERLINK_NODE_ID):
                task = reply.metadata.reply_to_message_id
                state.acknowledge_messages([reply.metadata.message_id, task])
                if (asked := waiting.pop(task, None)) and (body := contents(reply)):
                    replies[asked] = body
        with state.lock_message_store:
            state.cancel_messages(run_id=self._run)
            state.message_store.clear()  # Flower would keep each message's metadata for ever
        state.object_store.clear()
        return replies

    def close(self) -> None:
        self._server.should_exit = True
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _keep_running(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS / 2):
            self._state.acknowledge_task_heartbeat(self._task)

    async def _guard(self, scope: Any, receive: Any, send: Any) -> None:
        length = 1 << 62
        with suppress(KeyError, ValueError):
            headers = dict(scope["headers"])
            length = length if b"transfer-encoding" in headers else int(headers[b"content-length"])
        refusal = 404 if scope["path"] not in _PATHS else 413 if length > self._longest else 0
        await (Response(status_code=refusal) if refusal else self._app)(scope, receive, send)
