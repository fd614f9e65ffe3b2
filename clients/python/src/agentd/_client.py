"""The client for asyncio, which the blocking one wraps."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, Unpack

from . import _transport
from ._attachment import Attachment
from ._callbacks import DialogCallback
from ._calls import AsyncCalls
from ._link import Link
from ._peer import error
from ._session import AsyncSession
from ._transport import Stream, StrPath
from .types import PROTOCOL_VERSION, CreateOptions, DaemonInfo, InitializeParams, OpenOptions


class AsyncClient(AsyncCalls):
    """A connection to a daemon, from `connect` or `spawn`. Leaving `with` closes it."""

    def __init__(self, link: Link) -> None:
        self._link = link

    @classmethod
    async def connect(
        cls,
        *,
        start: bool = True,
        program: StrPath = "agentd",
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Connects to the shared daemon. With `start`, `program` starts it if need be.

        `env` takes the place of this process's environment, both to find the daemon and for
        sessions. If the socket drops, the client connects again and resumes its sessions.
        """
        env = os.environ if env is None else env
        socket = _transport.socket_path(env)
        stream = await _transport.connect(socket)
        if not stream and start:
            await _transport.start_shared(program, env)
            stream = await _transport.connect(socket)
        if not stream:
            raise error("closed", f"no daemon listens at {socket}; start one with `agentd serve`")
        return await cls._over(stream, env, socket)

    @classmethod
    async def spawn(
        cls,
        *,
        standalone: bool = False,
        program: StrPath = "agentd",
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Runs `agentd stdio`: a bridge to the shared daemon, or with `standalone` a private one.

        The child ends with the client, which does not reconnect.
        """
        env = os.environ if env is None else env
        return await cls._over(await _transport.spawn(program, env, standalone), env, None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def daemon(self) -> DaemonInfo:
        """The daemon's reply to `initialize`."""
        return self._link.daemon

    async def call_raw(self, method: str, params: Any = None) -> Any:
        """As `call`, for a method that this library may not know."""
        return await self._link.call(method, {} if params is None else params)

    async def create_session(
        self,
        cwd: StrPath = ".",
        *,
        on_dialog: DialogCallback | None = None,
        **options: Unpack[CreateOptions],
    ) -> AsyncSession:
        """Creates a session and attaches. `on_dialog` answers, or returns `None` to abstain."""
        opened = await self.call_raw("session/create", {**options, "cwd": Path(cwd).absolute()})
        return await self._attach(opened["sessionId"], on_dialog)

    async def open_session(
        self,
        session: StrPath,
        *,
        on_dialog: DialogCallback | None = None,
        **options: Unpack[OpenOptions],
    ) -> AsyncSession:
        """As `create_session`, for the session with this id, start of an id, name or path."""
        opened = await self.call_raw("session/open", {**options, "session": session})
        return await self._attach(opened["sessionId"], on_dialog)

    async def close(self) -> None:
        """Hangs up, and waits for a child to end. Runs in the shared daemon go on."""
        await self._link.close()

    @classmethod
    async def _over(cls, stream: Stream, env: Mapping[str, str], socket: Path | None) -> Self:
        link = Link(stream, _greeting(env), socket)
        try:
            await link.peer()
        except BaseException:
            await link.close()
            raise
        return cls(link)

    async def _attach(self, id: str, on_dialog: DialogCallback | None) -> AsyncSession:
        peer = await self._link.peer()
        if id in self._link.attachments:
            raise ValueError(f"this client is attached to {id} already; use that session")
        attachment = self._link.attachments[id] = Attachment(self._link, id, on_dialog)
        try:
            await attachment.attach(peer)
        except BaseException:
            attachment.end(None)
            raise
        return AsyncSession(attachment)


def _greeting(env: Mapping[str, str]) -> InitializeParams:
    carried = {name: value for name, value in env.items() if _is_text(name + value)}
    greeting: InitializeParams = {"protocolVersion": PROTOCOL_VERSION, "env": carried}
    with contextlib.suppress(OSError):
        greeting["cwd"] = cwd if _is_text(cwd := os.getcwd()) else None
    return greeting


def _is_text(value: str) -> bool:
    """False where Python stands in for bytes that are not UTF-8, which JSON cannot carry."""
    return value.encode(errors="ignore").decode() == value
