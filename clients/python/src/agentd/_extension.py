"""A native extension: it serves the daemon that started this process, over stdio."""

import asyncio
import concurrent.futures
import contextlib
import sys
import threading
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar, cast

from . import _stdio
from ._inbox import Inbox
from ._peer import Error, Peer, error
from ._registry import Registry
from ._requests import Requests
from ._routes import Routes, current_call, while_wanted
from ._session import Items
from .types import Event

T = TypeVar("T")


class Extension(Registry, Requests):
    """Register with the decorators, then `run`. From here on, stdout leads to stderr."""

    def __init__(self) -> None:
        super().__init__()
        self._pipes = _stdio.claim()
        self._routes = Routes(self)

    def run(self) -> None:
        """Serves until the daemon closes this process's input."""
        if self._pipes is None:
            sys.exit(f"this is an extension of agentd; try: agentctl run -e {sys.argv[0]} PROMPT")
        asyncio.run(self._serve(self._pipes))

    async def call_raw(self, method: str, params: Any = None) -> Any:
        """As `call`, for a method that this library may not know."""
        if not self._is_on_loop():
            raise RuntimeError("this is not the extension's event loop; use extension.wait(...)")
        return await self._peer.request(method, {} if params is None else params)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """For a plain function: blocks until `work`, such as `extension.confirm(...)`, is done.

        If the handler is cancelled then so is `work`, and this raises `Error`.
        """
        if self._launch is None or self._is_on_loop():
            work.close()
            raise RuntimeError("wait() is for a plain handler; in a coroutine, use await")
        outcome = asyncio.run_coroutine_threadsafe(while_wanted(work), self._loop)
        try:
            return outcome.result()
        except concurrent.futures.CancelledError:
            raise error("closed", "the handler was cancelled") from None

    async def output(self, text: str) -> None:
        """Inside a tool: shows frontends more of what the call prints."""
        if (call_id := current_call.get(None)) is None:
            raise RuntimeError("output() works only inside a tool")
        await self.call("extension/output", {"callId": call_id, "text": text})

    async def events(self) -> AsyncIterator[Event]:
        """Attaches to the session if need be, and returns its events from then on, each once."""
        if self._routes.inbox is None:
            self._routes.inbox = Inbox()
            await self.call("session/attach", {"sessionId": self.launch["sessionId"]})
        # Only a reconnection puts anything else in an inbox.
        return cast(AsyncIterator[Event], Items(self._routes.inbox))

    async def _serve(self, pipes: tuple[int, int]) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self._peer = Peer(*await _stdio.connect(pipes), self._routes)
        await self._peer.run()

    def _is_on_loop(self) -> bool:
        return self._launch is not None and threading.current_thread() is self._thread

    def _changed(self) -> None:
        # Either way it goes out ahead of the handler's answer, so the next request has it.
        if self._is_on_loop():
            self._register()
        elif self._launch is not None:
            self._loop.call_soon_threadsafe(self._register)

    def _register(self) -> None:
        def report(reply: asyncio.Future[Any]) -> None:
            if (refusal := reply.exception()) and self._peer.is_open:
                trouble = {"message": f"its new registration was refused: {refusal}"}
                self._peer.start("extension/report", trouble).add_done_callback(_drop)

        if self._peer.is_open:
            self._peer.start("extension/register", self._registration()).add_done_callback(report)


def _drop(reply: asyncio.Future[Any]) -> None:
    with contextlib.suppress(Error):
        reply.result()
