"""An `Agent` knows how to configure and launch one product in a scratch home.

Agents keep their defaults, except that network extras are off and tools run without approval
prompts. Those that have a sandbox run with it.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar

from mock_model import MODEL_ID, Json, ToolCall
from sample import Scratch

from clients import AcpClient, Client, CodexClient, PiClient

PROVIDER = "bench"
API_KEY = "unused"
CONTEXT_WINDOW = 1_000_000  # Large enough that no workload triggers compaction.
MAX_OUTPUT_TOKENS = 32_000


class Agent(ABC):
    """How to configure and launch one product."""

    name: ClassVar[str]
    one_session_per_process: ClassVar[bool] = False
    has_sandbox: ClassVar[bool] = False
    # It names a certificate to trust beside the usual ones. SSL_CERT_FILE would replace those in
    # most TLS libraries, and so spare an agent the loading that its users wait for.
    certificate_variable: ClassVar[str] = "NODE_EXTRA_CA_CERTS"
    version: str

    @abstractmethod
    def configure(self, scratch: Scratch, base_url: str) -> None:
        """Write the files that point the agent at the model server."""

    @abstractmethod
    def launch(self, scratch: Scratch) -> Client: ...

    def launch_to_resume(self, scratch: Scratch, session_file: Path) -> Client:
        """Launch a process on which `resume_session` can open `session_file`."""
        return self.launch(scratch)

    def shell_call(self, command: str) -> ToolCall:
        """The tool call that makes this agent run `command`."""
        return ToolCall("bash", {"command": command})

    def trust(self, scratch: Scratch) -> dict[str, str]:
        """The variables that make this agent trust the model server."""
        if scratch.authority is None:
            return {}
        return {self.certificate_variable: str(scratch.authority.certificate)}


class PiFormatAgent(Agent):
    """An agent that reads Pi's configuration and session files."""

    def folder(self, scratch: Scratch) -> Path:
        return scratch.home / self.name

    def configure(self, scratch: Scratch, base_url: str) -> None:
        model = {"id": MODEL_ID, "contextWindow": CONTEXT_WINDOW, "maxTokens": MAX_OUTPUT_TOKENS}
        provider = {
            "baseUrl": base_url,
            "api": "openai-completions",
            "apiKey": API_KEY,
            "models": [model],
        }
        settings = {"defaultProvider": PROVIDER, "defaultModel": MODEL_ID, "enableAnalytics": False}
        _write_json(self.folder(scratch) / "models.json", {"providers": {PROVIDER: provider}})
        _write_json(self.folder(scratch) / "settings.json", settings)

    def session_path(self, scratch: Scratch, header: Json, cwd: Path) -> Path:
        """Where Pi keeps a session of the project `cwd`."""
        project = re.sub(r"[/\\:]", "-", str(cwd).removeprefix("/"))
        name = f"{re.sub('[:.]', '-', header['timestamp'])}_{header['id']}.jsonl"
        return self.folder(scratch) / "sessions" / f"--{project}--" / name

    def store_session(self, scratch: Scratch, header: Json, entries: Iterable[bytes]) -> Path:
        """Write a session file of the scratch project."""
        path = self.session_path(scratch, header, scratch.project)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(json.dumps({**header, "cwd": str(scratch.project)}).encode() + b"\n")
            file.writelines(entries)
            file.flush()
            os.fsync(file.fileno())  # Or an agent that syncs its appends would pay for this write.
        return path


class Pi(PiFormatAgent):
    name = "pi"
    one_session_per_process = True

    def __init__(self, peers: Path) -> None:
        node = shutil.which("node", path=peers / "node" / "bin") or shutil.which("node")
        if node is None:
            raise FileNotFoundError(f"node is neither in {peers / 'node' / 'bin'} nor on PATH")
        self._argv = [node, str(_installed(peers, ".bin/pi")), "--mode", "rpc"]
        self.version = _npm_version(peers, "@earendil-works/pi-coding-agent")

    def launch(self, scratch: Scratch, *arguments: str) -> Client:
        env = {
            "PI_CODING_AGENT_DIR": str(self.folder(scratch)),
            "PI_OFFLINE": "1",
            "PI_SKIP_VERSION_CHECK": "1",
        }
        return PiClient([*self._argv, *arguments], env | self.trust(scratch), scratch)

    def launch_to_resume(self, scratch: Scratch, session_file: Path) -> Client:
        return self.launch(scratch, "--session", str(session_file))


class Agentd(PiFormatAgent):
    name = "agentd"
    has_sandbox = True
    version = ""

    def __init__(self, binary: Path) -> None:
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            raise FileNotFoundError(f"{binary} is not an executable file")
        self.binary = binary

    def launch(self, scratch: Scratch) -> Client:
        # Standalone, so that no detached daemon escapes the CPU and memory accounting.
        env = {"AGENTD_HOME": str(self.folder(scratch))}
        return AcpClient([self.binary, "acp", "--standalone"], env | self.trust(scratch), scratch)


class Codex(Agent):
    name = "codex"
    has_sandbox = True
    certificate_variable = "CODEX_CA_CERTIFICATE"

    CONFIG = """\
model = "{model}"
model_provider = "{provider}"
model_context_window = {context_window}
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false

[model_providers.{provider}]
name = "{provider}"
base_url = "{base_url}"
wire_api = "responses"

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
exporter = "none"
metrics_exporter = "none"
trace_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
plugins = false
remote_plugin = false
skill_mcp_dependency_install = false
unbounded_connection_retries = false
"""

    def __init__(self, peers: Path) -> None:
        self._binary = _installed(peers, f"@openai/codex-linux-{_npm_arch()}/vendor/*/bin/codex")
        self.version = _npm_version(peers, "@openai/codex")

    def configure(self, scratch: Scratch, base_url: str) -> None:
        config = self.CONFIG.format(
            model=MODEL_ID, provider=PROVIDER, context_window=CONTEXT_WINDOW, base_url=base_url
        )
        (scratch.home / ".codex").mkdir(exist_ok=True)
        (scratch.home / ".codex" / "config.toml").write_text(config)

    def launch(self, scratch: Scratch) -> CodexClient:
        # With --strict-config, a switch that a later version renames fails instead of lapsing.
        return CodexClient(
            [self._binary, "app-server", "--strict-config"], self.trust(scratch), scratch
        )

    def shell_call(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command})


class OpenCode(Agent):
    name = "opencode"

    SWITCHES = ("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH")

    def __init__(self, peers: Path) -> None:
        self._binary = _installed(peers, f"@opencode/cli-linux-{_npm_arch()}/bin/opencode")
        self.version = _npm_version(peers, "@opencode/cli")

    def configure(self, scratch: Scratch, base_url: str) -> None:
        provider = {
            "package": "@opencode/ai/providers/openai-compatible",  # Bundled in the binary.
            "settings": {"baseURL": base_url, "apiKey": API_KEY},
            "models": {
                MODEL_ID: {"limit": {"context": CONTEXT_WINDOW, "output": MAX_OUTPUT_TOKENS}}
            },
        }
        config = {
            "model": f"{PROVIDER}/{MODEL_ID}",
            "providers": {PROVIDER: provider},
            "permissions": [{"action": "shell", "resource": "*", "effect": "allow"}],
            "update": "disable",
            "share": "disabled",
        }
        _write_json(scratch.home / ".config" / "opencode" / "opencode.json", config)

    def launch(self, scratch: Scratch) -> Client:
        env = dict.fromkeys(self.SWITCHES, "1") | self.trust(scratch)
        return AcpClient([self._binary, "acp"], env, scratch)

    def shell_call(self, command: str) -> ToolCall:
        return ToolCall("shell", {"command": command})


PEERS: dict[str, Callable[[Path], Agent]] = {"pi": Pi, "codex": Codex, "opencode": OpenCode}


def _write_json(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))


def _npm_arch() -> str:
    return {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def _installed(peers: Path, pattern: str) -> Path:
    found = next((peers / "node_modules").glob(pattern), None)
    if found is None:
        raise FileNotFoundError(f"{pattern} is not in {peers / 'node_modules'}")
    return found


def _npm_version(peers: Path, package: str) -> str:
    return str(json.loads(_installed(peers, f"{package}/package.json").read_bytes())["version"])
