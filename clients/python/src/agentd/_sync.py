"""The blocking client: the asyncio one, on a loop in a thread of its own."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar, Unpack

from . import types
from ._callbacks import DialogCallback, Tool
from ._calls import Calls
from ._client import AsyncClient
from ._inbox import Restarted
from ._peer import Error, error
from ._session import AsyncSession
from ._transport import StrPath

T = TypeVar("T")


class Client(Calls):
    """As `AsyncClient`, blocking. Any thread may use it, a callback's included."""

    def __init__(self, loop: "_Loop", client: AsyncClient) -> None:
        self._loop, self._client = loop, client

    @classmethod
    def connect(
        cls,
        *,
        start: bool = True,
        program: StrPath = "agentd",
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Connects to the shared daemon, as `AsyncClient.connect` does."""
        return cls._from(AsyncClient.connect(start=start, program=program, env=env))

    @classmethod
    def spawn(
        cls,
        *,
        standalone: bool = False,
        program: StrPath = "agentd",
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Runs `agentd stdio`, as `AsyncClient.spawn` does."""
        return cls._from(AsyncClient.spawn(standalone=standalone, program=program, env=env))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def daemon(self) -> types.DaemonInfo:
        """The daemon's reply to `initialize`."""
        return self._client.daemon

    def call_raw(self, method: str, params: Any = None) -> Any:
        """As `call`, for a method that this library may not know."""
        return self._loop.run(self._client.call_raw(method, params))

    def create_session(
        self,
        cwd: StrPath = ".",
        *,
        on_dialog: DialogCallback | None = None,
        **options: Unpack[types.CreateOptions],
    ) -> "Session":
        """Creates a session and attaches. `on_dialog` answers, or returns `None` to abstain."""
        creating = self._client.create_session(cwd, on_dialog=on_dialog, **options)
        return Session(self._loop, self._loop.run(creating))

    def open_session(
        self,
        session: StrPath,
        *,
        on_dialog: DialogCallback | None = None,
        **options: Unpack[types.OpenOptions],
    ) -> "Session":
        """As `create_session`, for the session with this id, start of an id, name or path."""
        opening = self._client.open_session(session, on_dialog=on_dialog, **options)
        return Session(self._loop, self._loop.run(opening))

    def close(self) -> None:
        """Hangs up, and waits for a child to end. Runs in the shared daemon go on."""
        with contextlib.suppress(Error):
            self._loop.run(self._client.close())
        self._loop.stop()

    @classmethod
    def _from(cls, connecting: Coroutine[Any, Any, AsyncClient]) -> Self:
        loop = _Loop()
        try:
            return cls(loop, loop.run(connecting))
        except BaseException:
            loop.stop()
            raise


class Session:
    """As `AsyncSession`, blocking. It comes from `Client.create_session` or `open_session`."""

    def __init__(self, loop: "_Loop", session: AsyncSession) -> None:
        self._loop, self._session = loop, session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detach()

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def snapshot(self) -> types.Snapshot:
        """The session as it was when attached, or at the latest `Restarted`."""
        return self._session.snapshot

    def prompt(self, text: str, **options: Unpack[types.PromptOptions]) -> types.Accepted:
        """Returns once the prompt is stored."""
        return self._loop.run(self._session.prompt(text, **options))

    def run(self, text: str, **options: Unpack[types.PromptOptions]) -> types.RunEnd:
        """Prompts and waits for the run's end, as `AsyncSession.run` does."""
        return self._loop.run(self._session.run(text, **options))

    def events(self) -> Iterator[types.Event | Restarted]:
        """Each event since attaching, once, as in `AsyncSession.events`."""
        return iter(self._next, None)

    def abort(self, **options: Unpack[types.AbortOptions]) -> types.Prompts:
        """Stops the session's work, and returns the prompts that were queued."""
        return self._loop.run(self._session.abort(**options))

    def register_tools(self, tools: Iterable[Tool]) -> None:
        """Serves these tools, in place of those registered before."""
        self._loop.run(self._session.register_tools(list(tools)))

    def detach(self) -> None:
        """Ends the events, the dialogs and the tools. The session and its run go on."""
        if not self._session._attachment.inbox.has_ended:
            self._loop.run(self._session.detach())

    def _next(self) -> types.Event | Restarted | None:
        inbox = self._session._attachment.inbox
        while True:
            # Read first, so that the last events cannot slip in between the two.
            has_ended = inbox.has_ended
            if (item := inbox.take()) or has_ended:
                return item
            # The loop stops only after the inbox has ended.
            with contextlib.suppress(Error):
                self._loop.run(inbox.wait())


class _Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopped = self._loop.create_future()
        self._lock = threading.Lock()
        self._is_running = True
        self._thread = threading.Thread(target=self._serve, name="agentd", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("a coroutine cannot call a blocking client; use a plain function")
        with self._lock:
            if not self._is_running:
                work.close()
                raise error("closed", "the client is closed")
            outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return outcome.result()
        except concurrent.futures.CancelledError:
            raise error("closed", "the client is closed") from None
        finally:
            outcome.cancel()  # For a Ctrl-C.

    def stop(self) -> None:
        with self._lock:
            if self._is_running:
                self._is_running = False
                self._loop.call_soon_threadsafe(self._stopped.set_result, None)
        self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._stopped]))
