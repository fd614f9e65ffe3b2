"""One run of agentd in a task's container, with a daemon and a home of its own.

The daemon is never stopped. It would end the servers that the model has started, and the task's
verifier may need those. Harbor ends it with the container.
"""

import json
import shlex
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from harbor.agents.installed.base import NonZeroAgentExitCodeError
from harbor.environments.base import BaseEnvironment

INSTALLED = PurePosixPath("/installed-agent/agentd")
CERTIFICATES = INSTALLED / "certificates.pem"
# The name under which Harbor looks for it among the agent's logs.
TRAJECTORY = "trajectory.json"

# The container is the sandbox, and tasks change all of it. Nobody is there to answer a dialog. A
# task's own files must not configure the agent that is being measured.
_UNATTENDED = ("--sandbox", "off", "--on-ask", "allow", "--no-trust")
# A server that exits would wake the model while the verifier is at work, unless no budget is left.
_SPENT = {"budget": {"session": {"tokens": 0}}}
_ABORT_SECONDS = 20
_STEP_SECONDS = 60


class Daemon:
    def __init__(
        self, environment: BaseEnvironment, logs: PurePosixPath, lacks_certificates: bool
    ) -> None:
        self._environment = environment
        self._logs = logs
        self._home = INSTALLED / f"home-{uuid.uuid4().hex[:8]}"
        # A shell word. The id stays in the container, as a timeout can come before we have read it.
        self._session = f'"$(cat {self._home}/session)"'
        self._variables = {"AGENTD_HOME": str(self._home)}
        if lacks_certificates:
            # Unlike SSL_CERT_FILE, this changes next to nothing for the model's commands.
            self._variables["NODE_EXTRA_CA_CERTS"] = str(CERTIFICATES)

    async def prepare(self, files: Mapping[str, Mapping[str, Any]], instruction: str) -> None:
        """Uploads the home's JSON `files` and the instruction.

        Neither may be part of a command or of its environment. Harbor logs commands, and puts
        variables on Docker's command line.
        """
        # An environment may print something of its own ahead of a command's output.
        owner = ":".join((await self._exec("id -u && id -g")).split()[-2:])
        await self._exec(f"mkdir -m 700 {self._home}", user="root")
        texts = {name: json.dumps(content) for name, content in files.items()}
        # The other settings stay, as the export masks the keys that they hold.
        texts["spent.json"] = json.dumps({**files["settings.json"], **_SPENT})
        with TemporaryDirectory(prefix="agentd-harbor-") as scratch:
            for name, text in (texts | {"instruction": instruction}).items():
                file = Path(scratch, name)
                file.touch(mode=0o600)
                file.write_text(text, encoding="utf-8")
            await self._environment.upload_dir(scratch, str(self._home))
        await self._exec(f"chown -R {shlex.quote(owner)} {self._home}", user="root")

    async def run(self, flags: Sequence[str]) -> dict[str, Any]:
        """Runs the instruction to its end, and returns the `run_end`."""
        # Piped input is never read as a flag, an @FILE or a slash command.
        start = self._agentctl("run", "--detach", *_UNATTENDED, *flags)
        await self._exec(f"{start} <{self._home}/instruction >{self._home}/session")

        # Each outcome has an exit status of its own. Only a crash leaves no outcome to print.
        outcome, progress = self._log("outcome.json"), self._log("progress.txt")
        wait = f"{self._agentctl('wait', '--json')} {self._session} >{outcome} 2>{progress}"
        await self._exec(f"{wait} || test -s {outcome} || {{ tail -n 5 {progress}; false; }}")
        end: dict[str, Any] = json.loads(await self._exec(f"cat {outcome}"))
        return end

    async def finish(self) -> list[str]:
        """Keeps the model from doing any more, and saves the logs. Returns what went wrong."""
        if_started = f"test ! -s {self._home}/session ||"
        params = f"""'{{"sessionId":"'{self._session}'"}}'"""
        abort = f"{self._agentctl('call', 'session/abort')} {params}"
        # Its exit status is that of the run, which is known or does not matter.
        wait = f"{self._agentctl('wait', '--timeout', str(_ABORT_SECONDS))} {self._session}"
        export = f"{self._agentctl('session', 'export', '--format', 'atif')} {self._session}"
        steps = {
            "close the budget": f"cp {self._home}/spent.json {self._home}/settings.json",
            "stop the run": f"{if_started} {{ {abort} && {{ {wait}; true; }}; }}",
            "export the trajectory": f"{if_started} {export} {self._log(TRAJECTORY)}",
            # Only now, as the export masks the keys that agentd knows.
            "remove the key": f"rm -f {self._home}/auth.json",
            "save the daemon's log": f"cp {self._home}/daemon.log {self._log('daemon.log')}",
            # Harbor reads them as the host's user.
            "share the logs": f"chmod -R a+rX {self._log('.')}/*",
        }
        problems = []
        for purpose, command in steps.items():
            try:
                await self._exec(command, timeout=_STEP_SECONDS)
            except Exception as error:  # Each environment has errors of its own.
                problems.append(f"cannot {purpose}: {error}")
        return problems

    def _log(self, name: str) -> str:
        return shlex.quote(str(self._logs / name))

    def _agentctl(self, *arguments: str) -> str:
        sessions = str(self._logs / "sessions")
        return shlex.join([f"{INSTALLED}/agentctl", *arguments, "--session-dir", sessions])

    async def _exec(self, command: str, user: str | None = None, timeout: int | None = None) -> str:
        done = await self._environment.exec(
            f"{{ {command}; }} </dev/null", env=self._variables, user=user, timeout_sec=timeout
        )
        if done.return_code != 0:
            said = f"{done.stdout or ''}{done.stderr or ''}".strip()
            raise NonZeroAgentExitCodeError(f"{said} (status {done.return_code} from `{command}`)")
        return done.stdout or ""
