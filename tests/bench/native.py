"""Drive agentd over its own protocol: through `agentd stdio`, or on the shared daemon's socket."""

from __future__ import annotations

import json
import re
import selectors
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from agents import Agentd
from mock_model import Json
from sample import Failure, Scratch, require

from clients import REPLY_TIMEOUT_S, JsonRpcClient

RUN_END = b'"type":"run_end"'
REFUSAL = b'"error":{"code":'


class StdioClient(JsonRpcClient):
    """`agentd stdio`, with or without `--standalone`."""

    CONTROL = re.compile(rb'"(?:id|run_end)"')
    daemon_pid: int

    def initialize(self) -> Json:
        info = self.call("initialize", {"protocolVersion": 1})
        self.daemon_pid = info["pid"]
        return info

    def new_session(self) -> str:
        session = str(self.call("session/create", {"cwd": self._cwd})["sessionId"])
        self.resume_session(session)
        return session

    def resume_session(self, session: str) -> None:
        self.call("session/attach", {"sessionId": session})

    def _run_prompt(self, session: str, text: str) -> None:
        self.call("session/prompt", {"sessionId": session, "text": text})
        end = _event(self._wait_for(lambda record: _event(record).get("type") == "run_end"))
        require(end["outcome"] == "done", f"the run ended with {end}")

    def _text_delta(self, record: Json) -> str:
        return _text_delta(record)


class Standalone(Agentd):
    def launch(self, scratch: Scratch) -> StdioClient:
        env = {"AGENTD_HOME": str(self.folder(scratch))}
        return StdioClient([self.binary, "stdio", "--standalone"], env, scratch)


class Bridged(Agentd):
    """The first launch starts the shared daemon, which is measured with it and ended with it."""

    def socket(self, scratch: Scratch) -> Path:
        return scratch.root / "agentd.sock"

    def environment(self, scratch: Scratch) -> dict[str, str]:
        return {
            "AGENTD_HOME": str(self.folder(scratch)),
            "AGENTD_SOCKET": str(self.socket(scratch)),
        }

    def launch(self, scratch: Scratch) -> StdioClient:
        return StdioClient([self.binary, "stdio"], self.environment(scratch), scratch)


class Connection:
    """A frontend on the socket. What it receives is only decoded once the clock has stopped."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(REPLY_TIMEOUT_S)
        self.socket.connect(str(path))
        self.received = bytearray()
        self._last_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, method: str, **params: object) -> None:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def call(self, method: str, **params: object) -> Json:
        """Drops the events that come ahead of the reply."""
        self.send(method, **params)
        while True:
            while b"\n" not in self.received:
                self.read()
            line, _, self.received = self.received.partition(b"\n")
            if (reply := json.loads(line)).get("id") == self._last_id:
                require("result" in reply, f"{method}: {reply.get('error')}")
                result: Json = reply["result"]
                return result

    def read(self) -> bool:
        """Wait for more, and say whether a `run_end` came with it."""
        start = max(0, len(self.received) - len(RUN_END))
        try:
            data = self.socket.recv(1 << 18)
        except OSError as error:
            raise Failure(f"reading from the daemon: {error}") from None
        if not data:
            raise Failure(f"the daemon hung up after {bytes(self.received[-300:])!r}")
        self.received += data
        # The reply to a prompt comes first. After a refusal, no `run_end` would follow.
        if REFUSAL in self.received[:100]:
            raise Failure(self.received.splitlines()[0].decode(errors="replace"))
        return self.received.find(RUN_END, start) >= 0


def wait_for_run_ends(connections: Sequence[Connection]) -> list[float]:
    """Read all connections until each has a `run_end`, and return the times, earliest first."""
    ended, deadline = [], time.monotonic() + REPLY_TIMEOUT_S
    with selectors.DefaultSelector() as selector:
        for connection in connections:
            selector.register(connection.socket, selectors.EVENT_READ, connection)
        while waiting := len(selector.get_map()):
            require(time.monotonic() < deadline, f"{waiting} frontends got no `run_end`")
            for key, _ in selector.select(deadline - time.monotonic()):
                if key.data.read():
                    ended.append(time.monotonic())
                    selector.unregister(key.fileobj)
    return ended


def streamed_texts(connections: Sequence[Connection]) -> list[str]:
    """Each connection's text deltas, joined."""
    decoded: dict[bytes, str] = {}  # Frontends of one session get mostly the same lines.
    texts = []
    for connection in connections:
        lines = bytes(connection.received).split(b"\n")[:-1]
        for line in set(lines).difference(decoded):
            decoded[line] = _text_delta(json.loads(line))
        texts.append("".join(map(decoded.__getitem__, lines)))
    return texts


def _event(record: Json) -> Json:
    event: Json = record["params"]["event"] if record.get("method") == "session/event" else {}
    return event


def _text_delta(record: Json) -> str:
    event = _event(record)
    return str(event["text"]) if event.get("type") == "text_delta" else ""
