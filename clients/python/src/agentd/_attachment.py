"""What a client keeps for one session, and restores on each new connection."""

import asyncio
import copy
from collections.abc import Coroutine
from typing import Any, cast

from ._callbacks import DialogCallback, Tool, ask, call_tool, definition
from ._inbox import Inbox
from ._link import Link
from ._peer import Error, Peer, error, log
from .types import RegisterParams, RunEnd, Snapshot, WaitParams

LOST = "the run ended while the connection was down; see the session's entries"


class Attachment:
    snapshot: Snapshot

    def __init__(self, link: Link, id: str, on_dialog: DialogCallback | None) -> None:
        self.link, self.id, self._on_dialog = link, id, on_dialog
        self.inbox = Inbox()
        self._ended: asyncio.Future[Error | None] = asyncio.get_running_loop().create_future()
        self._tools: dict[str, Tool] = {}
        self._seq: int | None = None
        self._serving: dict[str, asyncio.Task[object]] = {}

    async def attach(self, peer: Peer) -> None:
        params = {"sessionId": self.id, "dialogs": bool(self._on_dialog), "afterSeq": self._seq}
        await peer.request("session/attach", params, self._attached)

    async def register(self, peer: Peer, tools: list[Tool]) -> None:
        def registered(_: object) -> None:
            self._tools = {tool.name: tool for tool in tools}

        params: RegisterParams = {"sessionId": self.id, "tools": list(map(definition, tools))}
        await peer.request("tools/register", params, registered)

    async def resume(self, peer: Peer) -> None:
        try:
            await peer.request("session/open", {"session": self.id, "keepEnv": True})
            if self._tools:
                await self.register(peer, list(self._tools.values()))
            await self.attach(peer)
        except Error as failure:
            if failure.kind == "closed":
                raise
            self.end(failure)

    async def end_of(self, prompt_id: str) -> RunEnd:
        """Waits for a prompt's end across connections, for as long as the session is attached."""
        waiting = asyncio.create_task(self._wait(prompt_id))
        either: list[asyncio.Future[Any]] = [waiting, self._ended]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if waiting.done():
                return waiting.result()
        finally:
            waiting.cancel()
        detached = error("closed", "the session was detached before the run ended")
        raise copy.copy(self._ended.result() or detached)

    def end(self, failure: Error | None) -> None:
        if self.inbox.has_ended:
            return
        del self.link.attachments[self.id]
        self.inbox.end(failure)
        self._ended.set_result(failure)
        for work in self._serving.values():
            work.cancel()

    def notified(self, method: str, params: Any) -> None:
        if method == "session/event" and self._seq is not None:
            self._seq, event = params["seq"], params["event"]
            if event["type"] == "dialog_close":
                self._cancel(f"dialog {event['dialogId']}")
            self.inbox.put(event)
            if event["type"] == "deleted":
                self.end(None)
        elif method == "tool/cancel":
            self._cancel(f"call {params['callId']}")
        # To lose the race to another frontend is no fault.
        elif method == "dialog/rejected" and params["error"]["data"]["kind"] != "dialog_closed":
            log.warning("an answer to a dialog was rejected: %s", params["error"]["message"])

    def requested(self, id: object, method: str, params: Any) -> asyncio.Future[Any]:
        if method == "dialog/ask" and self._on_dialog:
            return self._start(f"dialog {params['dialogId']}", ask(self._on_dialog, params))
        if method == "tool/call" and (tool := self._tools.get(params["name"])):
            return self._start(f"call {params['callId']}", call_tool(tool, params["arguments"]))
        raise error("method_not_found", f"this frontend does not serve this {method}")

    def _attached(self, snapshot: Snapshot) -> None:
        if snapshot["resumed"]:
            return
        if self._seq is not None:
            self.inbox.put({"type": "snapshot", "snapshot": snapshot})
        self.snapshot, self._seq = snapshot, snapshot["seq"]

    async def _wait(self, prompt_id: str) -> RunEnd:
        params: WaitParams = {"sessionId": self.id, "promptId": prompt_id}
        while True:
            peer = await self.link.peer()
            try:
                return cast(RunEnd, await peer.request("prompt/wait", params))
            except Error as failure:
                if failure.kind == "not_found":
                    raise error("closed", LOST) from failure
                # After a drop, the next connection is asked again.
                if failure.kind != "closed" or peer.is_open:
                    raise

    def _start(self, key: str, callback: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        def forget(work: asyncio.Task[object]) -> None:
            if self._serving.get(key) is work:
                del self._serving[key]

        work = self._serving[key] = asyncio.create_task(callback)
        work.add_done_callback(forget)
        return work

    def _cancel(self, key: str) -> None:
        if work := self._serving.get(key):
            work.cancel()
