"""Takes the daemon's requests to an extension's handlers, and cancels them. Sends nothing."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any, TypeVar, cast

from ._callbacks import Handler, call_tool, invoke
from ._inbox import Inbox
from ._peer import error, log
from ._registry import Registry
from .types import HookName, Launch, Registration

T = TypeVar("T")

current_call = contextvars.ContextVar[str]("current_call")
_handling = contextvars.ContextVar[asyncio.Task[object]]("handling")


class Routes:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.inbox: Inbox | None = None
        # With the name that a cancellation goes by.
        self._serving: dict[asyncio.Task[object], str] = {}

    def notified(self, method: str, params: Any) -> None:
        if method == "tool/cancel":
            self._cancel(f"call {params['callId']}")
        elif method == "hook/cancel":
            self._cancel(f"request {params['requestId']}")
        elif method == "session/event" and self.inbox:
            self.inbox.put(params["event"])

    def requested(self, id: object, method: str, params: Any) -> asyncio.Future[Any]:
        registry = self._registry
        if method == "extension/start":
            return self._start(method, _launch(registry, params))
        if method == "tool/call" and (tool := registry._tools.get(params["name"])):
            work = call_tool(tool, params["arguments"])
            return self._start(f"call {params['callId']}", work, params["callId"])
        if method == "command/run" and (command := registry._commands.get(params["name"])):
            work = _run_command(command.callback, params["arguments"])
            return self._start(f"call {params['callId']}", work)
        if method.startswith("hook/"):
            # The daemon may not have heard yet that a handler was removed.
            hook = cast(HookName, method.removeprefix("hook/"))
            return self._start(f"request {id}", _ask_hook(registry._hooks.get(hook), params))
        raise error("method_not_found", f"this extension does not serve this {method}")

    def _start(
        self, key: str, work: Coroutine[Any, Any, object], call_id: str | None = None
    ) -> asyncio.Task[object]:
        context = contextvars.copy_context()
        task = asyncio.create_task(work, context=context)
        context.run(_handling.set, task)
        if call_id is not None:
            context.run(current_call.set, call_id)
        self._serving[task] = key
        task.add_done_callback(self._serving.pop)
        return task

    def _cancel(self, key: str) -> None:
        for task, name in self._serving.items():
            if name == key and not task.cancelling() and task.cancel():
                return


async def while_wanted(work: Coroutine[Any, Any, T]) -> T:
    """Runs `work`, and cancels it with the handler whose context this is."""

    def follow(handling: asyncio.Task[object]) -> None:
        if handling.cancelled():
            task.cancel()

    task = asyncio.create_task(work)
    if handling := _handling.get(None):
        handling.add_done_callback(follow)
    return await task


async def _launch(registry: Registry, launch: Launch) -> Registration:
    registry._launch = launch
    try:
        # A wrong flag is told now, and not by whichever handler reads it first.
        for flag in registry._flags.values():
            _ = flag.value
    except ValueError as failure:
        raise error("failed", str(failure)) from None
    return registry._registration()


async def _ask_hook(handler: Handler[Any, Any] | None, params: Any) -> object:
    answer = await _handle(handler, params) if handler else None
    if not isinstance(answer, dict | None):
        raise error("failed", f"the handler returned a {type(answer).__name__}, not a dict or None")
    return answer or {}


async def _run_command(handler: Handler[str, Any], arguments: str) -> object:
    text = await _handle(handler, arguments)
    if not isinstance(text, str | None):
        raise error("failed", f"the handler returned a {type(text).__name__}, not a str or None")
    return {"text": text or ""}


async def _handle(handler: Handler[Any, Any], argument: object) -> object:
    try:
        return await invoke(handler, argument)
    except Exception as failure:
        log.exception("a handler failed")
        raise error("failed", f"{type(failure).__name__}: {failure}") from failure
