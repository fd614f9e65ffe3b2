"""A client of agentd: call methods, read events, answer dialogs and serve tools."""

from . import types
from ._callbacks import Tool, cancellation
from ._client import AsyncClient
from ._inbox import Restarted
from ._peer import Error
from ._session import AsyncSession
from ._sync import Client, Session

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Error",
    "Restarted",
    "Session",
    "Tool",
    "cancellation",
    "types",
]
