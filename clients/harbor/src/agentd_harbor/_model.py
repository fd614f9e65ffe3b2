"""From the model, server and key that Harbor has chosen to agentd's configuration files."""

from dataclasses import dataclass, field
from typing import Any, Self

from harbor.agents.agent_auth_resolution import (
    SKIP_MODEL_PARSING_PROVIDER,
    ModelConnectionSpec,
    ProviderAccess,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.models.model_api_format import ModelApiFormat

Json = dict[str, Any]

_APIS = {
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "openai-completions",
    ModelApiFormat.OPENAI_RESPONSES: "openai-responses",
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic-messages",
    ModelApiFormat.GOOGLE_GENERATE_CONTENT: "google-generative-ai",
}
# Where agentd has another name for a provider than Harbor has.
_PROVIDERS = {"gemini": "google", SKIP_MODEL_PARSING_PROVIDER: "custom", None: "custom"}

CONNECTION = ModelConnectionSpec(
    agent_provider_access=ProviderAccess(api_key_candidate_names=["AGENTD_API_KEY"]),
    supported_api_formats=list(_APIS),
    # The API that agentd speaks to each provider when it runs by itself.
    default_api_format_by_provider={
        "anthropic": ModelApiFormat.ANTHROPIC_MESSAGES,
        "azure": ModelApiFormat.OPENAI_RESPONSES,
        "gemini": ModelApiFormat.GOOGLE_GENERATE_CONTENT,
        "openai": ModelApiFormat.OPENAI_RESPONSES,
        "xai": ModelApiFormat.OPENAI_RESPONSES,
        "default": ModelApiFormat.OPENAI_CHAT_COMPLETIONS,
    },
    base_url_overrides={
        ("gemini", None): "https://generativelanguage.googleapis.com/v1beta",
        ("xai", ModelApiFormat.OPENAI_RESPONSES): "https://api.x.ai/v1",
    },
    # The server is always named, so that no variable of a task's image can choose another.
    inject_default_base_url=True,
)


@dataclass(frozen=True)
class Model:
    provider: str
    id: str
    base_url: str
    api: str
    key: str | None = field(repr=False)

    @classmethod
    def of(cls, connection: ResolvedModelConnection) -> Self:
        """Raises `ValueError` if the model, its server or a key that it needs is missing."""
        if not connection.model_id or connection.model_api_format is None:
            raise ValueError("agentd needs a model; name one with `--model PROVIDER/MODEL`")
        if not connection.candidate_base_url:
            raise ValueError(
                f"no server is known for the model {connection.model_id!r}; name its provider, "
                "as in `--model anthropic/MODEL`, or its server with `--base-url URL`"
            )
        require_api_key_for_default_endpoint(connection, "agentd")
        return cls(
            provider=_PROVIDERS.get(connection.provider) or str(connection.provider),
            id=connection.model_id,
            base_url=connection.candidate_base_url,
            api=_APIS[connection.model_api_format],
            key=connection.api_key,
        )

    def settings(self) -> Json:
        """These name one model exactly, whereas agentctl's `--model` is a pattern."""
        return {"defaultProvider": self.provider, "defaultModel": self.id}

    def models_json(self, entry: Json | None) -> Json:
        provider: Json = {"baseUrl": self.base_url, "api": self.api}
        if entry is not None:
            provider["models"] = [{**entry, "id": self.id}]
        return {"providers": {self.provider: provider}}

    def auth_json(self) -> Json:
        # agentd wants a key for a vendor, even if Harbor has put a server with none in its place.
        key = self.key or "no-key-is-needed"
        # A `$` or `!` in "key" has a meaning, whereas what a variable holds is taken as it is.
        login = {"type": "api_key", "key": "$AGENTD_API_KEY", "env": {"AGENTD_API_KEY": key}}
        return {self.provider: login}
