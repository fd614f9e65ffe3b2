"""The requests that extensions make most, as methods. Knows no connection."""

import asyncio
import contextlib
import uuid
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Unpack

from ._calls import AsyncCalls
from ._peer import Error
from .types import (
    Accepted,
    Answer,
    AskOptions,
    DialogOption,
    Entry,
    ExtensionState,
    Launch,
    Level,
    SendOptions,
)


class Requests(AsyncCalls):
    @property
    @abstractmethod
    def launch(self) -> Launch: ...

    async def ask(self, **question: Unpack[AskOptions]) -> Answer | None:
        """Opens a dialog. `None` if it closes unanswered. To cancel this closes the dialog."""
        dialog = {"sessionId": self.launch["sessionId"], "dialogId": str(uuid.uuid4())}
        try:
            resolution = await self.call_raw("dialog/open", {**question, **dialog})
        except asyncio.CancelledError:
            with contextlib.suppress(Error):
                closing = {**dialog, "cancelled": True, "automatic": True}
                await self.call_raw("dialog/answer", closing)
            raise
        answer: Answer | None = resolution.get("answer")
        return None if answer is None or answer.get("cancelled") else answer

    async def confirm(self, title: str, message: str | None = None) -> bool:
        """True only for a yes."""
        answer = await self.ask(kind="confirm", title=title, message=message)
        return answer is not None and answer.get("optionId") == "yes"

    async def select(
        self, title: str, options: Sequence[str], message: str | None = None
    ) -> str | None:
        """The option that was chosen, if any."""
        # Numbered, since a dialog with an option `allow` is a permission, which a policy answers.
        labels = {str(number): label for number, label in enumerate(options, 1)}
        offered = [DialogOption(id=id, label=label) for id, label in labels.items()]
        answer = await self.ask(kind="select", title=title, message=message, options=offered)
        return labels.get((answer or {}).get("optionId") or "")

    async def input(self, title: str, prefill: str | None = None) -> str | None:
        """One line of text, unless the dialog closes unanswered."""
        answer = await self.ask(kind="input", title=title, prefill=prefill)
        return None if answer is None else answer.get("text")

    async def editor(self, title: str, prefill: str | None = None) -> str | None:
        """As `input`, for any number of lines."""
        answer = await self.ask(kind="editor", title=title, prefill=prefill)
        return None if answer is None else answer.get("text")

    async def notify(self, message: str, level: Level = "info") -> None:
        """Shows a notice in the session's frontends."""
        session = self.launch["sessionId"]
        await self.call(
            "session/notify", {"sessionId": session, "message": message, "level": level}
        )

    async def badge(self, key: str, text: str | None) -> None:
        """Sets a few words that frontends keep in view. `None` takes them away."""
        await self.call("extension/badge", {"key": key, "text": text})

    async def send(self, text: str, **options: Unpack[SendOptions]) -> Accepted:
        """Gives the model a message: the user's, or with `customType` a custom one."""
        return await self.call("extension/send", {"text": text, **options})

    async def state(self) -> ExtensionState:
        """The session as it stands."""
        return await self.call("extension/state")

    async def store(self, custom_type: str, data: Any = None) -> None:
        """Appends an entry to the session, which the model never sees."""
        await self.call("extension/store", {"customType": custom_type, "data": data})

    async def stored(self, custom_type: str) -> list[Any]:
        """The data of the entries of this type on the active branch, oldest first."""
        session, count = self.launch["sessionId"], 0
        entries: dict[str, Entry] = {}
        while True:
            page = await self.call("session/log", {"session": session, "from": count})
            count += len(page["entries"])
            entries |= {entry["id"]: entry for entry in page["entries"] if "id" in entry}
            if not page["hasMore"]:
                break
        found, id = [], page.get("leafId")
        while entry := entries.pop(id or "", None):
            if entry["type"] == "custom" and entry["customType"] == custom_type:
                found.append(entry.get("data"))
            id = entry.get("parentId")
        return found[::-1]
