"""What each hook is told and may answer, as overloads of `on`.

Written by generate.py from schemas/openrpc.json. Do not edit.
"""

from abc import ABC, abstractmethod
from typing import Any, Literal, overload

from . import types
from ._callbacks import Decorator


class Hooks(ABC):
    @overload
    def on(
        self,
        hook: Literal["projectTrust"],
    ) -> Decorator[types.TrustHook, types.TrustDecision | None]: ...
    @overload
    def on(
        self,
        hook: Literal["sessionStart"],
    ) -> Decorator[types.SessionHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["sessionEnd"],
    ) -> Decorator[types.SessionHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["input"],
    ) -> Decorator[types.InputHook, types.InputChange | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeRun"],
    ) -> Decorator[types.RunHook, types.RunChange | None]: ...
    @overload
    def on(self, hook: Literal["turnStart"]) -> Decorator[types.TurnHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["context"],
    ) -> Decorator[types.ContextHook, types.ContextChange | None]: ...
    @overload
    def on(
        self,
        hook: Literal["providerHeaders"],
    ) -> Decorator[types.HeadersHook, types.HeadersChange | None]: ...
    @overload
    def on(
        self,
        hook: Literal["providerRequest"],
    ) -> Decorator[types.PayloadHook, types.PayloadChange | None]: ...
    @overload
    def on(
        self,
        hook: Literal["providerResponse"],
    ) -> Decorator[types.ResponseHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["toolCall"],
    ) -> Decorator[types.CallHook, types.CallChange | None]: ...
    @overload
    def on(
        self,
        hook: Literal["toolResult"],
    ) -> Decorator[types.ResultHook, types.ResultChange | None]: ...
    @overload
    def on(self, hook: Literal["turnEnd"]) -> Decorator[types.TurnHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeSettle"],
    ) -> Decorator[types.Empty, types.Continuation | None]: ...
    @overload
    def on(self, hook: Literal["runEnd"]) -> Decorator[types.RunEnd, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeCompaction"],
    ) -> Decorator[types.CompactionHook, types.Intervention | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeMove"],
    ) -> Decorator[types.MoveHook, types.Intervention | None]: ...
    @overload
    def on(self, hook: Literal["afterMove"]) -> Decorator[types.MoveHook, types.Empty | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeFork"],
    ) -> Decorator[types.ForkHook, types.Intervention | None]: ...
    @overload
    def on(
        self,
        hook: Literal["beforeLeave"],
    ) -> Decorator[types.LeaveParams, types.Intervention | None]: ...
    @overload
    def on(
        self,
        hook: Literal["modelSelect"],
    ) -> Decorator[types.ModelHook, types.Empty | None]: ...
    def on(self, hook: str) -> Decorator[Any, Any]:
        """Subscribes a function to a hook. An answer of `None` changes nothing."""
        return self._subscriber(hook)

    @abstractmethod
    def _subscriber(self, hook: str) -> Decorator[Any, Any]: ...
