"""Which ends of a run Harbor has to count as errors, and as which."""

import re
from collections.abc import Mapping
from typing import Any

from harbor.agents.installed.base import (
    AgentAuthenticationError,
    ApiError,
    ApiRateLimitError,
    ApiUsageLimitError,
    NonZeroAgentExitCodeError,
    UnknownApiError,
)

# How agentd's message starts when it gives up on a model that loops or sends unusable replies.
_MODEL_AT_FAULT = "the model "


def error_of(end: Mapping[str, Any]) -> NonZeroAgentExitCodeError | None:
    """The error in a `run_end`, if the model has not had its chance at the task.

    A failing check, a limit and a model that loops are results, for the verifier to judge.
    """
    if end["outcome"] in ("done", "unverified", "limit"):
        return None
    reason = end.get("error", "")
    fault = end.get("providerFault")
    if fault is None and reason.startswith(_MODEL_AT_FAULT):
        return None
    message = f"agentd's run has ended as {end['outcome']}: {reason}"
    if fault == "quota":
        return ApiUsageLimitError(message)
    if fault == "outage":
        return ApiRateLimitError(message) if _has_status(reason, 429) else UnknownApiError(message)
    if fault == "refusal":
        is_unauthorised = _has_status(reason, 401) or _has_status(reason, 403)
        return AgentAuthenticationError(message) if is_unauthorised else ApiError(message)
    return NonZeroAgentExitCodeError(message)


def _has_status(reason: str, status: int) -> bool:
    return re.search(rf"\b{status}\b", reason) is not None
