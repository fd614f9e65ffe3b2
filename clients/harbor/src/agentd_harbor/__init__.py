"""agentd as an agent for Harbor: `harbor run --agent agentd_harbor:Agentd`."""

from ._agent import Agentd
from ._options import AgentdOptions

__all__ = ["Agentd", "AgentdOptions"]
