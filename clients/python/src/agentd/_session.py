"""The handle of an attached session."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, Self, Unpack, cast

from ._attachment import Attachment
from ._callbacks import Tool
from ._inbox import Inbox, Restarted
from ._peer import Error, Peer, error
from .types import AbortOptions, Accepted, Event, PromptOptions, Prompts, RunEnd, Snapshot


class AsyncSession:
    """Comes from `AsyncClient.create_session` or `open_session`. Leaving `with` detaches."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment = attachment

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.detach()

    @property
    def id(self) -> str:
        return self._attachment.id

    @property
    def snapshot(self) -> Snapshot:
        """The session as it was when attached, or at the latest `Restarted`."""
        return self._attachment.snapshot

    async def prompt(self, text: str, **options: Unpack[PromptOptions]) -> Accepted:
        """Returns once the prompt is stored."""
        return cast(Accepted, await self._call("session/prompt", text=text, **options))

    async def run(self, text: str, **options: Unpack[PromptOptions]) -> RunEnd:
        """Prompts, and returns the `run_end` as it concerns the prompt, whatever its outcome.

        It takes nothing from `events`, and to interrupt it does not abort the run. A command that
        is carried out beside another run gives its output as `text`, with an empty `runId`.
        """
        if options.get("hold"):
            raise ValueError("a held prompt starts no run; use prompt()")
        accepted = await self.prompt(text, **options)
        end = await self._attachment.end_of(accepted["promptId"])
        return cast(RunEnd, {"type": "run_end", **end})

    def events(self) -> AsyncIterator[Event | Restarted]:
        """Each event since attaching, once: a second call goes on where the first left off.

        It ends after `detach` or the client's `close`, and raises `Error` if the session is lost.
        """
        return Items(self._attachment.inbox)

    async def abort(self, **options: Unpack[AbortOptions]) -> Prompts:
        """Stops the session's work, and returns the prompts that were queued."""
        return cast(Prompts, await self._call("session/abort", **options))

    async def register_tools(self, tools: Iterable[Tool]) -> None:
        """Serves these tools, in place of those registered before."""
        await self._attachment.register(await self._peer(), list(tools))

    async def detach(self) -> None:
        """Ends the events, the dialogs and the tools. The session and its run go on."""
        try:
            peer = await self._peer()
            self._attachment.end(None)
            await peer.request("session/detach", {"sessionId": self.id})
        except Error as failure:
            if failure.kind != "closed":
                raise

    async def _peer(self) -> Peer:
        peer = await self._attachment.link.peer()
        if self._attachment.inbox.has_ended:
            raise error("closed", "the session is no longer attached; open it again")
        return peer

    async def _call(self, method: str, /, **params: object) -> Any:
        return await (await self._peer()).request(method, {**params, "sessionId": self.id})


class Items:
    """Not a generator, which a timeout around one `anext` would end for good."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event | Restarted:
        await self._inbox.wait()
        if (item := self._inbox.take()) is None:
            raise StopAsyncIteration
        return item
