"""What an extension offers: hooks, tools, commands and flags. Knows no connection."""

import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast, get_args

from ._callbacks import Decorator, Handler, Tool, definition
from ._hooks import Hooks
from ._transport import StrPath
from .types import HookName, Launch, Registration, SlashCommand, ToolReply

Value = TypeVar("Value", str, bool)

SWITCHES = {"true": True, "yes": True, "on": True, "1": True}
SWITCHES |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Flag(Generic[Value]):
    """Comes from `Extension.flag`."""

    name: str
    description: str
    default: Value
    _registry: "Registry"

    @property
    def value(self) -> Value:
        """What the user gave, or else the default. It is known once `run` has begun."""
        given = self._registry.launch["flags"].get(self.name, self.default)
        if isinstance(self.default, bool):
            if (switch := SWITCHES.get(str(given).lower())) is None:
                raise ValueError(f"the flag {self.name} takes true or false, not {given!r}")
            return switch
        if not isinstance(given, str):
            raise ValueError(f"the flag {self.name} needs a value; use --flag {self.name}=VALUE")
        return given


@dataclass(frozen=True)
class Command:
    definition: SlashCommand
    callback: Handler[str, str | None]


class Registry(Hooks):
    def __init__(self) -> None:
        self._launch: Launch | None = None
        self._hooks: dict[HookName, Handler[Any, Any]] = {}
        self._tools: dict[str, Tool] = {}
        self._commands: dict[str, Command] = {}
        self._flags: dict[str, Flag[Any]] = {}
        self._skills: list[str] = []
        self._prompts: list[str] = []

    @property
    def launch(self) -> Launch:
        """The session's id and folder, the daemon's home and the flags as they were given."""
        if self._launch is None:
            raise RuntimeError("the extension has not started yet; do this in a handler")
        return self._launch

    def tool(
        self,
        name: str,
        description: str,
        *,
        parameters: dict[str, Any] | None = None,
        read_only: bool = False,
        timeout_ms: int | None = None,
    ) -> Decorator[dict[str, Any], str | ToolReply]:
        """Serves a function as a `Tool`, in place of any with that name."""

        def add(callback: Handler[dict[str, Any], Any]) -> None:
            self._tools[name] = Tool(
                name,
                description,
                callback,
                parameters=parameters,
                read_only=read_only,
                timeout_ms=timeout_ms,
            )

        return self._decorator(add)

    def command(
        self, name: str, description: str = "", *, argument_hint: str | None = None
    ) -> Decorator[str, str | None]:
        """Serves `/name`. The function takes the rest of the line, and returns what to show."""

        def add(callback: Handler[str, Any]) -> None:
            about = SlashCommand(name=name, description=description, argumentHint=argument_hint)
            self._commands[name] = Command(about, callback)

        return self._decorator(add)

    def flag(self, name: str, description: str = "", *, default: Value) -> Flag[Value]:
        """Registers `--flag name[=VALUE]`, whose value has the type of `default`."""
        flag = self._flags[name] = Flag(name, description, default, self)
        self._changed()
        return flag

    def add_skills(self, *paths: StrPath) -> None:
        """Files or folders, as in the `skills` setting."""
        self._skills += map(os.path.abspath, paths)
        self._changed()

    def add_prompts(self, *paths: StrPath) -> None:
        """Files or folders, as in the `prompts` setting."""
        self._prompts += map(os.path.abspath, paths)
        self._changed()

    def remove(self, handler: Handler[Any, Any]) -> None:
        """Withdraws each hook, tool and command that this function serves."""
        self._hooks = {k: v for k, v in self._hooks.copy().items() if v != handler}
        self._tools = {k: v for k, v in self._tools.copy().items() if v.callback != handler}
        self._commands = {k: v for k, v in self._commands.copy().items() if v.callback != handler}
        self._changed()

    @abstractmethod
    def _changed(self) -> None: ...

    def _subscriber(self, hook: str) -> Decorator[Any, Any]:
        if hook not in get_args(HookName):
            raise ValueError(f"there is no hook {hook!r}; use {', '.join(get_args(HookName))}")

        def add(handler: Handler[Any, Any]) -> None:
            # To replace the first would switch a guard off unnoticed.
            if hook in self._hooks:
                raise ValueError(f"the hook {hook} has a handler already; call both from one")
            self._hooks[cast(HookName, hook)] = handler

        return self._decorator(add)

    def _decorator(self, add: Callable[[Handler[Any, Any]], None]) -> Decorator[Any, Any]:
        def decorate(handler: Handler[Any, Any]) -> Handler[Any, Any]:
            add(handler)
            self._changed()
            return handler

        return decorate

    def _registration(self) -> Registration:
        # Copied first, since a plain handler may be registering in its thread.
        tools, commands, flags = self._tools.copy(), self._commands.copy(), self._flags.copy()
        return {
            "hooks": list(self._hooks),
            "tools": [definition(tool) for tool in tools.values()],
            "commands": [command.definition for command in commands.values()],
            "flags": [{"name": f.name, "description": f.description} for f in flags.values()],
            "skills": self._skills,
            "prompts": self._prompts,
        }
