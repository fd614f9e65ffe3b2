"""The agent that Harbor loads: it installs agentd in a task's container, and runs the task."""

import asyncio
import json
import os
import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, override

import certifi
from harbor.agents.agent_auth_resolution import ResolvedModelConnection
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory

from ._binaries import ADVICE, located
from ._daemon import CERTIFICATES, INSTALLED, TRAJECTORY, Daemon
from ._model import CONNECTION, Json, Model
from ._options import AgentdOptions
from ._outcome import error_of

# Where the usual distributions keep their certificate authorities.
_SYSTEM_CERTIFICATES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


class Agentd(BaseInstalledAgent):
    capabilities = AgentCapabilities(
        atif=True, base_url=True, native_config=True, native_web_tools=True, reasoning_effort=True
    )
    MODEL_CONNECTION = CONNECTION
    options_model = AgentdOptions
    options: AgentdOptions

    _lacks_certificates = False
    # The `run_end` of the latest run, if it came to one.
    _end: Json | None = None

    @staticmethod
    @override
    def name() -> str:
        return "agentd"

    @classmethod
    @override
    def preflight(
        cls, kwargs: dict[str, Any] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        super().preflight(kwargs, env)
        kwargs = kwargs or {}
        if isinstance(kwargs.get("config"), str | Path):
            _read_settings(Path(kwargs["config"]))
        with located(kwargs.get("binaries")):
            pass

    @classmethod
    @override
    def check_model_credentials(
        cls,
        connection: ResolvedModelConnection,
        *,
        kwargs: dict[str, Any],
        env: Mapping[str, str],
        explicit_env: Mapping[str, str] | None = None,
    ) -> None:
        Model.of(connection)

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(environment, f"mkdir -p {INSTALLED}")
        with ExitStack() as stack:
            # Unpacking takes a while, and other trials share the event loop.
            programs = await asyncio.to_thread(stack.enter_context, located(self.options.binaries))
            for name, file in programs.items():
                await environment.upload_file(file, f"{INSTALLED}/{name}")

        # Slim images have no authorities, and agentd could then reach no provider.
        has_any = " || ".join(f"test -s {path}" for path in _SYSTEM_CERTIFICATES)
        self._lacks_certificates = (await environment.exec(has_any)).return_code != 0
        if self._lacks_certificates:
            bundle = Path(os.environ.get("SSL_CERT_FILE") or certifi.where())
            await environment.upload_file(bundle.resolve(), str(CERTIFICATES))

        await self.exec_as_root(environment, f"chmod -R a+rX {INSTALLED}")
        await self.exec_as_root(environment, f"chmod a+x {INSTALLED}/agentd {INSTALLED}/agentctl")
        self._version = await self._installed_version(environment)

    @override
    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        self._end = None
        model = Model.of(self.model_connection)
        files = {
            "settings.json": self._settings() | model.settings(),
            "models.json": model.models_json(self.options.model_entry),
            "auth.json": model.auth_json(),
        }
        daemon = Daemon(environment, self.environment_logs_dir, self._lacks_certificates)
        try:
            await daemon.prepare(files, self.render_instruction(instruction))
            self._end = await daemon.run(shlex.split(self.build_cli_flags()))
        finally:
            # Harbor's timeout cancels this coroutine, and leaves the container's processes running.
            for problem in await daemon.finish():
                self.logger.warning("agentd: %s", problem)
        if error := error_of(self._end):
            raise error

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        if self._end is not None:
            wanted = ("outcome", "verified", "turns", "error")
            context.metadata = {name: self._end[name] for name in wanted if name in self._end}
        try:
            trajectory = Trajectory.model_validate_json((self.logs_dir / TRAJECTORY).read_bytes())
        except (OSError, ValueError) as error:
            self.logger.warning("agentd: tokens and cost are unknown: %s", error)
            return
        if totals := trajectory.final_metrics:
            context.n_input_tokens = totals.total_prompt_tokens
            context.n_cache_tokens = totals.total_cached_tokens
            context.n_output_tokens = totals.total_completion_tokens
            context.cost_usd = totals.total_cost_usd

    async def _installed_version(self, environment: BaseEnvironment) -> str:
        tried = await environment.exec(
            f"{{ {INSTALLED}/agentctl --version >/dev/null && {INSTALLED}/agentd --version; }} 2>&1"
        )
        said = (tried.stdout or "").strip()
        if tried.return_code != 0:
            machine = ((await environment.exec("uname -m")).stdout or "").strip()
            raise RuntimeError(
                f"agentd's binaries do not run in the task's container ({machine}): {said}\n"
                f"They have to be static and built for that processor; {ADVICE}"
            )
        version = said.split()[-1]
        if self.options.version not in (None, version):
            raise RuntimeError(
                f"the binaries are agentd {version}, and not {self.options.version}; {ADVICE}"
            )
        return version

    def _settings(self) -> Json:
        source = self.config_source
        settings = _read_settings(source) if isinstance(source, Path) else source or {}
        if self.options.disable_web_search:
            denied = settings.setdefault("permissions", {}).setdefault("deny", [])
            denied.extend(["web_fetch", "web_search"])
        return settings


def _read_settings(path: Path) -> Json:
    try:
        settings = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path} as plain JSON, with no comments: {error}") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{path} has to hold one JSON object, as agentd's settings.json does")
    return settings
