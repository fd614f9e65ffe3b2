"""A session's unread events. Filled on the event loop, and emptied from any thread."""

import asyncio
import copy
import threading
from collections import deque
from typing import Literal, TypedDict

from ._peer import Error, error
from .types import Event, Snapshot

MAX_UNREAD = 100_000


class Restarted(TypedDict):
    """The connection dropped and events were missed. `snapshot` is the session now."""

    type: Literal["snapshot"]
    snapshot: Snapshot


class Inbox:
    """Waiting and taking are separate steps, so that an interrupted wait loses nothing."""

    def __init__(self) -> None:
        self._items = deque[Event | Restarted](maxlen=MAX_UNREAD)
        self._dropped = 0
        self._lock = threading.Lock()
        self._changed = asyncio.Event()
        self._failure: Error | None = None
        self.has_ended = False

    def put(self, item: Event | Restarted) -> None:
        with self._lock:
            self._dropped += len(self._items) == self._items.maxlen
            self._items.append(item)
        self._changed.set()

    def end(self, failure: Error | None) -> None:
        self._failure, self.has_ended = failure, True
        self._changed.set()

    def is_ready(self) -> bool:
        return bool(self._items) or self.has_ended

    async def wait(self) -> None:
        while not self.is_ready():
            self._changed.clear()
            await self._changed.wait()

    def take(self) -> Event | Restarted | None:
        """The oldest item, if there is one. Raises in place of those that are lost."""
        with self._lock:
            dropped, self._dropped = self._dropped, 0
            if dropped:
                advice = "call events() again for the later ones"
                raise error("limit", f"{dropped} events went unread and were dropped; {advice}")
            if self._items:
                return self._items.popleft()
            if self._failure:
                raise copy.copy(self._failure)
            return None
