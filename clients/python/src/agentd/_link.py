"""One connection after another, and what each new one has to be told."""

import asyncio
import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from ._peer import Error, Peer, Routes, error, log
from ._transport import Stream, connect
from .types import DaemonInfo, InitializeParams

# Seconds before each attempt to reconnect.
BACKOFF = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


class Attachment(Routes, Protocol):
    async def resume(self, peer: Peer) -> None: ...

    def end(self, failure: Error | None) -> None: ...


class Link:
    """Routes what the daemon sends to the attachment of its session."""

    daemon: DaemonInfo

    def __init__(self, stream: Stream, greeting: InitializeParams, socket: Path | None) -> None:
        self.attachments: dict[str, Attachment] = {}
        self._greeting, self._socket = greeting, socket
        self._peer: Peer | None = None
        self._failure: Error | None = None
        self._changed = asyncio.Event()
        self._closing = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run(stream))

    async def peer(self) -> Peer:
        """Waits out a reconnection, so that no call overtakes the resuming of its session."""
        while not self._failure:
            if self._peer and self._peer.is_open:
                return self._peer
            self._changed.clear()
            await self._changed.wait()
        raise copy.copy(self._failure)

    async def call(
        self, method: str, params: object, on_result: Callable[[Any], None] | None = None
    ) -> Any:
        return await (await self.peer()).request(method, params, on_result)

    async def close(self) -> None:
        self._end(None)
        self._closing.cancel()
        await asyncio.shield(self._task)

    def notified(self, method: str, params: Any) -> None:
        if attachment := self.attachments.get(params.get("sessionId")):
            attachment.notified(method, params)

    def requested(self, id: object, method: str, params: Any) -> asyncio.Future[Any]:
        if attachment := self.attachments.get(params.get("sessionId")):
            return attachment.requested(id, method, params)
        raise error("method_not_found", f"this frontend does not serve {method}")

    async def _run(self, first: Stream) -> None:
        """It never starts a daemon: one that was stopped should stay so."""
        try:
            await self._serve(first)
            delays = iter(BACKOFF if self._peer else ())
            while self._socket and (delay := next(delays, None)):
                await asyncio.wait([self._closing], timeout=delay)
                if self._failure:
                    break
                if (stream := await connect(self._socket)) and await self._serve(stream):
                    delays = iter(BACKOFF)
        except Error as failure:
            self._end(failure)
        except Exception as failure:
            log.exception("the connection failed")
            self._end(error("closed", f"the connection failed: {failure!r}"))
        finally:
            self._end(error("closed", "the daemon is gone; connect again"))

    async def _serve(self, stream: Stream) -> bool:
        """Returns, once the connection has ended, whether it was ever ready for calls."""
        peer = Peer(stream.reader, stream.write, self)
        reading, greeting = asyncio.create_task(peer.run()), asyncio.create_task(self._greet(peer))
        try:
            await asyncio.wait([reading, self._closing], return_when=asyncio.FIRST_COMPLETED)
            if reading.done():
                reading.result()
        finally:
            reading.cancel()
            greeting.cancel()
            await asyncio.wait([reading, greeting])
            await stream.close()
        return self._peer is peer

    async def _greet(self, peer: Peer) -> None:
        try:
            self.daemon = await peer.request("initialize", self._greeting)
            for attachment in list(self.attachments.values()):
                await attachment.resume(peer)
        except Error as failure:
            if failure.kind != "closed":
                self._end(failure)
                self._closing.cancel()
        else:
            self._peer = peer
            self._changed.set()

    def _end(self, failure: Error | None) -> None:
        self._failure = self._failure or failure or error("closed", "the client is closed")
        self._changed.set()
        for attachment in list(self.attachments.values()):
            attachment.end(failure)
