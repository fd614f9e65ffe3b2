"""JSON-RPC 2.0 in both directions, one message to a line. Knows no transport and no method."""

import asyncio
import itertools
import json
import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

# A snapshot can hold the largest prompt several times over.
MAX_INCOMING_BYTES = 256 << 20
# The daemon skips a longer line unread, so it could not say which request it refused.
MAX_OUTGOING_BYTES = 32 << 20

CODES = {"method_not_found": -32601, "limit": -32007, "closed": -32009, "failed": -32011}

log = logging.getLogger("agentd")


class Error(Exception):
    """An error of the daemon's, or of the connection to it. Branch on `kind`."""

    def __init__(self, code: int, kind: str, message: str) -> None:
        super().__init__(code, kind, message)
        self.code, self.kind, self.message = code, kind, message

    def __str__(self) -> str:
        return self.message


def error(kind: str, message: str) -> Error:
    return Error(CODES[kind], kind, message)


class Routes(Protocol):
    """Called in the order that messages arrive, so neither method may wait."""

    def notified(self, method: str, params: Any) -> None: ...

    def requested(self, id: object, method: str, params: Any) -> asyncio.Future[Any]: ...


class Peer:
    def __init__(
        self, reader: asyncio.StreamReader, write: Callable[[bytes], None], routes: Routes
    ) -> None:
        self._reader, self._write, self._routes = reader, write, routes
        self._ids = itertools.count(1)
        self._pending: dict[int, tuple[asyncio.Future[Any], Callable[[Any], None] | None]] = {}
        self._serving: set[asyncio.Future[Any]] = set()
        self.is_open = True

    async def request(
        self, method: str, params: Any, on_result: Callable[[Any], None] | None = None
    ) -> Any:
        """`on_result` runs before any message that follows the reply, even if the caller left."""
        return await self.start(method, params, on_result)

    def start(
        self, method: str, params: Any, on_result: Callable[[Any], None] | None = None
    ) -> asyncio.Future[Any]:
        """As `request`, but it is sent before this returns."""
        if not self.is_open:
            raise error("closed", f"the connection is closed, so {method} was not sent")
        id, reply = next(self._ids), asyncio.get_running_loop().create_future()
        self._send(id=id, method=method, params=params)
        self._pending[id] = reply, on_result
        return reply

    async def run(self) -> None:
        """Serves until the input ends. Raises `Error` if the input is not JSON-RPC."""
        try:
            while line := await self._read():
                if not line.isspace():
                    self._receive(_decode(line))
        finally:
            self.is_open = False
            for work in self._serving:
                work.cancel()
            for reply, _ in self._pending.values():
                if not reply.done():
                    lost = "the connection closed before the reply; the call may have taken effect"
                    reply.set_exception(error("closed", lost))

    async def _read(self) -> bytes | None:
        try:
            return await self._reader.readuntil(b"\n")
        except (asyncio.IncompleteReadError, OSError):
            return None
        except asyncio.LimitOverrunError:
            raise error("limit", f"a message over {MAX_INCOMING_BYTES >> 20} MiB came") from None

    def _receive(self, message: dict[str, Any]) -> None:
        id, method, params = message.get("id"), message.get("method"), message.get("params", {})
        if method is None:
            self._resolve(message)
        elif id is None:
            self._routes.notified(method, params)
        else:
            try:
                work = self._routes.requested(id, method, params)
            except Error as refusal:
                self._refuse(id, refusal)
            else:
                self._serving.add(work)
                work.add_done_callback(partial(self._respond, id))

    def _resolve(self, response: dict[str, Any]) -> None:
        if response.get("id") not in self._pending:
            log.warning("a reply to no request: %s", response.get("error"))
            return
        reply, on_result = self._pending.pop(response["id"])
        if failure := response.get("error"):
            kind = (failure.get("data") or {}).get("kind", "")
            if not reply.done():
                reply.set_exception(Error(failure["code"], kind, failure["message"]))
            return
        if not reply.done():
            reply.set_result(response.get("result"))
        if on_result:
            on_result(response.get("result"))

    def _respond(self, id: object, work: asyncio.Future[Any]) -> None:
        self._serving.discard(work)
        try:
            self._send(id=id, result=work.result())
        except asyncio.CancelledError:
            self._refuse(id, error("closed", "the request was cancelled"))
        except Error as failure:
            self._refuse(id, failure)
        except Exception as failure:
            log.exception("a request could not be answered")
            self._refuse(id, error("failed", f"{type(failure).__name__}: {failure}"))

    def _refuse(self, id: object, failure: Error) -> None:
        # Cut so that it fits in a message, however its characters are escaped.
        message, data = failure.message[: MAX_OUTGOING_BYTES // 8], {"kind": failure.kind}
        self._send(id=id, error={"code": failure.code, "message": message, "data": data})

    def _send(self, **fields: object) -> None:
        message = {"jsonrpc": "2.0", **fields}
        text = json.dumps(message, ensure_ascii=False, allow_nan=False, default=_path)
        # Only a lone surrogate has no UTF-8, and Python's escape for it is also JSON's.
        line = text.encode(errors="backslashreplace")
        if len(line) > MAX_OUTGOING_BYTES:
            raise error("limit", f"the message is over {MAX_OUTGOING_BYTES >> 20} MiB; send less")
        if self.is_open:
            self._write(line + b"\n")


def _path(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


def _decode(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except ValueError:
        message = None
    if not isinstance(message, dict):
        raise error("closed", f"the other end sent a line that is not JSON-RPC: {line[:200]!r}")
    return message
