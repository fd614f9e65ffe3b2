"""Stands in for Harbor's Docker environment, with a root folder of its own under bubblewrap.

Like a slim image, it has no git, no certificate authorities and no home. Like a container, it lets
what one command starts go on. It shares the host's libraries, a few programs and the network.
"""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

BWRAP = shutil.which("bwrap")
LIBRARIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
PROGRAMS = "bash cat chmod chown cp env id ln ls mkdir python3 rm sh sleep tail touch uname"
FOLDERS = ["app", "etc", "tmp", "usr/bin", "logs/agent", "logs/verifier", "logs/artifacts"]


class StandIn(BaseEnvironment):
    # Each command with its variables, which Docker would have had on its command line.
    commands = []

    @staticmethod
    def type():
        return "stand-in"

    def _validate_definition(self):
        pass

    async def start(self, force_build):
        # On the programs' own file system, so that uploading them is a link.
        self.root = Path(tempfile.mkdtemp(prefix="container-", dir=os.environ["INTEROP_CACHE"]))
        for folder in FOLDERS:
            (self.root / folder).mkdir(parents=True)
        (self.root / "bin").symlink_to("usr/bin")
        await self.upload_dir(self.environment_dir, "/app")

    async def stop(self, delete):
        """Stopping a daemon ends all that its commands have started."""
        await self.exec(
            "cd /installed-agent/agentd && for home in $PWD/home-*; do "
            "AGENTD_HOME=$home ./agentctl daemon stop --yes; done"
        )
        shutil.rmtree(self.root)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        env = {"PATH": "/usr/bin"} | (self._merge_env(env) or {})
        self.commands.append(f"{env} {command}")
        mounts = ["--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"]
        for path in [*LIBRARIES, *(f"/usr/bin/{program}" for program in PROGRAMS.split())]:
            mounts += ["--ro-bind-try", path, path]
        process = await asyncio.create_subprocess_exec(
            *[BWRAP, *mounts, "--chdir", cwd or "/app", "/bin/bash", "-c", command],
            env=env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        # As with Docker, cancelling this leaves the command running.
        output, _ = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=output.decode(errors="replace"), return_code=process.returncode)

    async def upload_file(self, source_path, target_path):
        if Path(source_path).parent == Path(os.environ["AGENTD_BIN"]).resolve():
            os.link(source_path, self.inside(target_path))
        else:
            shutil.copy(source_path, self.inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.inside(source_dir), target_dir, dirs_exist_ok=True)

    def inside(self, path):
        return self.root / str(path).lstrip("/")
