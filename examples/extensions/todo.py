#!/usr/bin/env python3
"""A to-do list that the model keeps with a tool, and you with `/todo`.

The list is stored in the session, so it outlasts a restart and follows an undo. A model that stops
with items open is reminded of them.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from agentd import Extension, types

# In one run. A model that cannot finish an item would otherwise never be let go.
MAX_REMINDERS = 2
PARAMETERS = {
    "type": "object",
    "properties": {
        "add": {"type": "array", "items": {"type": "string"}, "description": "New items"},
        "done": {"type": "array", "items": {"type": "integer"}, "description": "Items' numbers"},
    },
}


@dataclass
class Item:
    text: str
    is_done: bool = False


@dataclass
class State:
    items: list[Item] = field(default_factory=list)
    reminders: int = 0


extension = Extension()
state = State()
# The calls of one reply run together, and each builds on the list that the last one left.
changing = asyncio.Lock()


@extension.tool(
    "todo",
    "Keep a to-do list for work of several steps. Returns the list.",
    parameters=PARAMETERS,
    # It touches no file, and a plan is where it is most wanted.
    read_only=True,
)
async def tool(arguments: dict[str, Any]) -> str:
    return await change(add=arguments.get("add", []), done=arguments.get("done", []))


@extension.command("todo", "Show or change the to-do list", argument_hint="[TEXT|done N|clear]")
async def command(line: str) -> str:
    match line.split():
        case []:
            return listing()
        case ["clear"]:
            return await change(clear=True)
        case ["done", number] if number.isdecimal():
            return await change(done=[int(number)])
        case _:
            return await change(add=[line.strip()])


@extension.on("sessionStart")
@extension.on("afterMove")
async def load(_: object) -> None:
    lists = await extension.stored("todo")
    await show([Item(**item) for item in lists[-1]] if lists else [])


@extension.on("beforeSettle")
async def remind(_: types.Empty) -> types.Continuation | None:
    if state.reminders >= MAX_REMINDERS or all(item.is_done for item in state.items):
        return None
    state.reminders += 1
    text = f"The to-do list has open items. Finish them, or say why not.\n{listing()}"
    return {"messages": [{"customType": "todo", "text": text}]}


@extension.on("runEnd")
async def reset(_: types.RunEnd) -> None:
    state.reminders = 0


async def change(add: Sequence[str] = (), done: Sequence[int] = (), clear: bool = False) -> str:
    async with changing:
        items = [] if clear else [*state.items, *map(Item, add)]
        for number in done:
            if not 1 <= number <= len(items):
                raise ValueError(f"there is no item {number}; the list is:\n{listing()}")
            items[number - 1] = Item(items[number - 1].text, is_done=True)
        if items != state.items:
            await extension.store("todo", [asdict(item) for item in items])
            await show(items)
        return listing()


async def show(items: list[Item]) -> None:
    state.items = items
    count = sum(item.is_done for item in items)
    await extension.badge("todo", f"{count}/{len(items)} done" if items else None)


def listing() -> str:
    lines = [
        f"{number}. [{'x' if item.is_done else ' '}] {item.text}"
        for number, item in enumerate(state.items, 1)
    ]
    return "\n".join(lines) or "The list is empty."


extension.run()
