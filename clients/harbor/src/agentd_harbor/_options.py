"""What `--ak NAME=VALUE` takes. `harbor agent schema agentd_harbor:Agentd` shows it."""

from typing import Annotated, Any, Literal

from harbor.agents.options import Cli, InstalledAgentOptions
from pydantic import Field

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


class AgentdOptions(InstalledAgentOptions):
    binaries: str | None = Field(
        default=None,
        description="A folder or release archive with agentd and agentctl for the task's "
        "container. Omit to use those on PATH.",
    )
    version: str | None = Field(
        default=None, description="Refuse binaries of any other version than this."
    )
    config: Any = Field(
        default=None, description="agentd's settings.json, as a path or as inline JSON."
    )
    model_entry: dict[str, Any] | None = Field(
        default=None,
        description="The model's entry in models.json, for one that agentd does not list: "
        "contextWindow, cost, reasoning and so on.",
    )
    reasoning_effort: Annotated[ThinkingLevel | None, Cli("--thinking")] = Field(
        default=None, description="The thinking level. Omit for agentd's default."
    )
    max_turns: Annotated[int | None, Cli("--max-turns")] = Field(
        default=None, gt=0, description="Stop a task after this many replies of the model."
    )
    max_cost: Annotated[float | None, Cli("--max-cost")] = Field(
        default=None, gt=0, description="Stop a task once it has cost this many US dollars."
    )
    max_tokens: Annotated[int | None, Cli("--max-tokens")] = Field(
        default=None, gt=0, description="Stop a task once it has used this many tokens."
    )
