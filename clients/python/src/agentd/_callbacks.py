"""Running the user's functions so that none holds up the connection. Knows no session."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, TypeVar

from ._peer import error, log
from .types import Answer, Dialog, FrontendTool, ToolReply

Told = TypeVar("Told")
Reply = TypeVar("Reply")
Handler: TypeAlias = Callable[[Told], Reply | Awaitable[Reply]]
# What it returns takes anything, so that one function can have several.
Decorator: TypeAlias = Callable[[Handler[Told, Reply]], Callable[[Any], Any]]
DialogCallback = Callable[[Dialog], Answer | None | Awaitable[Answer | None]]

_cancellation = contextvars.ContextVar[threading.Event]("cancellation")


@dataclass(frozen=True)
class Tool:
    """A tool that this process serves. `callback` takes arguments that fit `parameters`."""

    name: str
    description: str
    callback: Callable[[dict[str, Any]], str | ToolReply | Awaitable[str | ToolReply]]
    _: KW_ONLY
    parameters: dict[str, Any] | None = None
    read_only: bool = False
    timeout_ms: int | None = None


def cancellation() -> threading.Event:
    """Inside a callback: an event that is set once its result is no longer wanted.

    A coroutine is cancelled then. A thread cannot be, so it may wait on this or poll it.
    """
    try:
        return _cancellation.get()
    except LookupError:
        raise RuntimeError("cancellation() works only inside a callback") from None


def definition(tool: Tool) -> FrontendTool:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "readOnly": tool.read_only,
        "timeoutMs": tool.timeout_ms,
    }


async def call_tool(tool: Tool, arguments: dict[str, Any]) -> object:
    try:
        reply = await invoke(tool.callback, arguments)
    except Exception as failure:
        log.debug("the tool %s failed", tool.name, exc_info=True)
        raise error("failed", f"{type(failure).__name__}: {failure}") from failure
    if not isinstance(reply, str | dict):
        raise TypeError(f"the tool {tool.name} returned neither a str nor a ToolReply")
    return {"text": reply} if isinstance(reply, str) else reply


async def ask(callback: DialogCallback, dialog: Dialog) -> object:
    try:
        if (answer := await invoke(callback, dialog)) is not None:
            return answer
    except Exception:
        log.exception("the dialog callback failed, so %r is left to others", dialog["title"])
    raise error("closed", "this frontend gives no answer")


async def invoke(callback: Callable[[Any], object], argument: object) -> object:
    cancelled = threading.Event()
    _cancellation.set(cancelled)
    try:
        if inspect.iscoroutinefunction(callback):
            return await callback(argument)
        result = await _in_thread(callback, argument)
        return await result if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        cancelled.set()
        raise


def _in_thread(callback: Callable[[Any], object], argument: object) -> asyncio.Future[object]:
    # Not in a pool: blocked callbacks would starve later ones, and keep the process from exiting.
    outcome = concurrent.futures.Future[object]()

    def work() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(callback(argument))
        except BaseException as failure:
            # A future cannot carry `StopIteration`, and `SystemExit` would end the event loop.
            if isinstance(failure, StopIteration) or not isinstance(failure, Exception):
                outcome.set_exception(RuntimeError(f"the callback raised {failure!r}"))
            else:
                outcome.set_exception(failure)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(outcome)
