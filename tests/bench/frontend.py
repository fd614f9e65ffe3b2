"""A small frontend for a private daemon, for benchmarks and interop tests."""

from __future__ import annotations

import json
import os
import subprocess
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]


class RpcError(Exception):
    """The daemon refused a request."""


class Frontend:
    """Starts `agentd stdio --standalone`, and ends it when used as a context manager."""

    def __init__(self, agentd: Path, home: Path) -> None:
        self.process = subprocess.Popen(
            [agentd, "stdio", "--standalone"],
            env={**os.environ, "AGENTD_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        self._unread: deque[Json] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=30)

    def send(self, **message: object) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._input.flush()

    def call(self, method: str, **params: object) -> Json:
        self.send(id="call", method=method, params=params)
        while (message := json.loads(self._output.readline())).get("id") != "call":
            self._unread.append(message)
        if "error" in message:
            raise RpcError(message["error"]["message"])
        result: Json = message["result"]
        return result

    def until_run_end(self) -> Iterator[Json]:
        """What the daemon sends unasked, up to and including the next `run_end`."""
        while True:
            message = self._unread.popleft() if self._unread else self._read()
            yield message
            if message["params"].get("event", {}).get("type") == "run_end":
                return

    def run(self, session_id: str, text: str) -> Json:
        """Prompts an attached session, and returns the `run_end` event."""
        self.call("session/prompt", sessionId=session_id, text=text)
        end: Json = deque(self.until_run_end(), maxlen=1)[0]["params"]["event"]
        return end

    def _read(self) -> Json:
        message: Json = json.loads(self._output.readline())
        return message
