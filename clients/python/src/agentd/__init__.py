"""A client of agentd: call methods, read events, answer dialogs and serve tools, or extend it."""

from . import types
from ._callbacks import Tool, cancellation
from ._client import AsyncClient
from ._extension import Extension
from ._inbox import Restarted
from ._peer import Error
from ._registry import Flag
from ._session import AsyncSession
from ._sync import Client, Session

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "Error",
    "Extension",
    "Flag",
    "Restarted",
    "Session",
    "Tool",
    "cancellation",
    "types",
]
