"""A `Client` is one running agent, driven over its own stdio protocol."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import select
import subprocess
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from mock_model import Json
from process_tree import NewProcesses
from sample import Failure, Scratch

REPLY_TIMEOUT_S = 120.0
EXIT_TIMEOUT_S = 2.0
CLIENT_INFO = {"name": "bench", "version": "1"}


@dataclass(frozen=True)
class Turn:
    """One finished prompt. Times are `time.monotonic()` seconds."""

    started: float
    finished: float
    text: str  # The streamed text deltas, joined.
    bytes_received: int


class Client(ABC):
    """One agent process that speaks JSON lines on stdio."""

    # Only lines that match are parsed while the clock runs. Text deltas wait until it has stopped,
    # so that a fast agent is not held back by this client.
    CONTROL: ClassVar[re.Pattern[bytes]]

    def __init__(self, argv: Sequence[str | Path], env: Mapping[str, str], scratch: Scratch):
        self._cwd = str(scratch.project)
        self._stderr = scratch.root / "stderr.log"
        self._ids = itertools.count(1)
        self._partial = b""
        self._unread: deque[bytes] = deque()
        self._transcript: list[bytes] = []
        self.tree = NewProcesses()  # It also has the processes of any later client.
        with self._stderr.open("ab") as stderr:
            self.spawned = time.monotonic()
            self._process = subprocess.Popen(
                argv,
                cwd=self._cwd,
                env=scratch.environment() | dict(env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ask for an orderly exit, then kill what is left of this process tree."""
        with contextlib.suppress(BrokenPipeError):
            self._stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_S)
        self._process.kill()
        self._process.wait()
        self.tree.kill()
        self._stdout.close()

    @abstractmethod
    def initialize(self) -> Json:
        """Make the first round trip and return the agent's reply."""

    @abstractmethod
    def new_session(self) -> str:
        """Open a session and return its id."""

    @abstractmethod
    def resume_session(self, session: str) -> None:
        """Open a stored session."""

    def prompt(self, session: str, text: str) -> Turn:
        """Send a prompt and wait until the agent has finished with it."""
        self._transcript.clear()
        started = time.monotonic()
        self._run_prompt(session, text)
        finished = time.monotonic()
        streamed = "".join(self._text_delta(_decode(line)) for line in self._transcript)
        return Turn(started, finished, streamed, sum(len(line) + 1 for line in self._transcript))

    @abstractmethod
    def _run_prompt(self, session: str, text: str) -> None: ...

    @abstractmethod
    def _text_delta(self, record: Json) -> str:
        """The assistant text that `record` streams, or the empty string."""

    @abstractmethod
    def _handle(self, record: Json) -> None:
        """React to a control record that is not the one being waited for."""

    def _send(self, record: Json) -> None:
        try:
            self._stdin.write(json.dumps(record).encode() + b"\n")
            self._stdin.flush()
        except BrokenPipeError:
            raise self._failure("the agent closed its input") from None

    def _wait_for(self, wanted: Callable[[Json], bool]) -> Json:
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        while True:
            while not self._unread:
                self._read(deadline)
            line = self._unread.popleft()
            self._transcript.append(line)
            if self.CONTROL.search(line):
                record = _decode(line)
                if wanted(record):
                    return record
                self._handle(record)

    def _read(self, deadline: float) -> None:
        remaining = deadline - time.monotonic()
        if remaining <= 0 or not select.select([self._stdout], [], [], remaining)[0]:
            raise self._failure(f"no reply within {REPLY_TIMEOUT_S:.0f} s")
        data = os.read(self._stdout.fileno(), 1 << 16)
        if not data:
            raise self._failure("the agent closed its output")
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._unread.extend(filter(None, lines))

    def _failure(self, reason: str) -> Failure:
        tail = " ".join(self._stderr.read_text(errors="replace").split())[-300:]
        return Failure(f"{reason}; stderr: {tail}" if tail else reason)


def _decode(line: bytes) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise Failure(f"not a JSON object on stdout: {line[:200]!r}")


class PiClient(Client):
    """Pi's RPC mode, which holds one session per process."""

    CONTROL = re.compile(rb'"(?:response|agent_settled)"')
    _session: str

    def initialize(self) -> Json:
        state: Json = self._command("get_state")["data"]
        self._session = state["sessionId"]
        return state

    def new_session(self) -> str:
        return self._session

    def resume_session(self, session: str) -> None:
        if session != self._session:  # Pi opens it at launch.
            raise Failure(f"opened session {self._session} instead of {session}")

    def _command(self, name: str, **fields: object) -> Json:
        command_id = str(next(self._ids))
        self._send({"id": command_id, "type": name, **fields})
        reply = self._wait_for(lambda record: record.get("id") == command_id)
        if not reply.get("success"):
            raise Failure(f"{name}: {reply.get('error')}")
        return reply

    def _run_prompt(self, session: str, text: str) -> None:
        self._command("prompt", message=text)
        self._wait_for(lambda record: record.get("type") == "agent_settled")

    def _text_delta(self, record: Json) -> str:
        event = record.get("assistantMessageEvent", {})
        return str(event["delta"]) if event.get("type") == "text_delta" else ""

    def _handle(self, record: Json) -> None:
        """Without extensions, Pi asks its client nothing."""


class JsonRpcClient(Client):
    """Request and response handling shared by ACP, Codex and agentd."""

    def _send(self, record: Json) -> None:
        super()._send({"jsonrpc": "2.0", **record})

    def call(self, method: str, params: Json) -> Json:
        call_id = next(self._ids)
        self._send({"id": call_id, "method": method, "params": params})
        reply = self._wait_for(lambda r: r.get("id") == call_id and "method" not in r)
        if "error" in reply:
            raise Failure(f"{method}: {reply['error']}")
        return reply.get("result") or {}

    def _handle(self, record: Json) -> None:
        if "id" in record and "method" in record:
            self._send({"id": record["id"], **self._answer(record)})

    def _answer(self, request: Json) -> Json:
        return {"error": {"code": -32601, "message": "Method not found"}}


class CodexClient(JsonRpcClient):
    """The protocol of `codex app-server`."""

    CONTROL = re.compile(rb'"(?:id|turn/completed)"')

    def initialize(self) -> Json:
        result = self.call("initialize", {"clientInfo": CLIENT_INFO})
        self._send({"method": "initialized"})
        return result

    def new_session(self) -> str:
        return str(self.call("thread/start", {"cwd": self._cwd})["thread"]["id"])

    def resume_session(self, session: str) -> None:
        # As with ACP's `session/resume`, the history is not sent to the client.
        self.call("thread/resume", {"threadId": session, "excludeTurns": True})

    def compact(self, session: str) -> str:
        """Have the session summarised, and return the id of that turn."""
        self.call("thread/compact/start", {"threadId": session})
        return self._wait_for_turn()

    def _run_prompt(self, session: str, text: str) -> None:
        self.call("turn/start", {"threadId": session, "input": [{"type": "text", "text": text}]})
        self._wait_for_turn()

    def _wait_for_turn(self) -> str:
        turn = self._wait_for(lambda r: r.get("method") == "turn/completed")["params"]["turn"]
        if turn["status"] != "completed":
            raise Failure(f"turn {turn['status']}: {turn.get('error')}")
        return str(turn["id"])

    def _text_delta(self, record: Json) -> str:
        is_text = record.get("method") == "item/agentMessage/delta"
        return str(record["params"]["delta"]) if is_text else ""


class AcpClient(JsonRpcClient):
    """Agent Client Protocol v1. Offers no file system or terminal, so tools run in the agent."""

    CONTROL = re.compile(rb'"id"')

    def initialize(self) -> Json:
        params = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": CLIENT_INFO}
        result = self.call("initialize", params)
        if result.get("protocolVersion") != 1:
            raise Failure(f"the agent chose ACP version {result.get('protocolVersion')}")
        return result

    def new_session(self) -> str:
        return str(self.call("session/new", {"cwd": self._cwd, "mcpServers": []})["sessionId"])

    def resume_session(self, session: str) -> None:
        self.call("session/resume", {"sessionId": session, "cwd": self._cwd, "mcpServers": []})

    def _run_prompt(self, session: str, text: str) -> None:
        params = {"sessionId": session, "prompt": [{"type": "text", "text": text}]}
        reason = self.call("session/prompt", params).get("stopReason")
        if reason != "end_turn":
            raise Failure(f"the prompt stopped with {reason}")

    def _text_delta(self, record: Json) -> str:
        update = record["params"]["update"] if record.get("method") == "session/update" else {}
        is_text = update.get("sessionUpdate") == "agent_message_chunk"
        return str(update["content"].get("text", "")) if is_text else ""

    def _answer(self, request: Json) -> Json:
        if request["method"] == "session/request_permission":
            for option in request["params"]["options"]:
                if option["kind"] == "allow_once":
                    outcome = {"outcome": "selected", "optionId": option["optionId"]}
                    return {"result": {"outcome": outcome}}
        return super()._answer(request)
