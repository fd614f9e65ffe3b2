"""A reader of one page, with a scratch home and a project, who pastes blocks into a terminal."""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import shop
from frontend import PATIENCE
from markdown import ROOT

BIN = Path(os.environ["AGENTD_BIN"]).resolve()
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\].*?(?:\x07|\x1b\\)|\r")
# Each block has a shell of its own, which passes its variables and its folder on to the next.
SHELL = 'set -aeuo pipefail; eval "$1"; env -0 >"$2"'


class Reader:
    def __init__(self, model_url, files, settings):
        self.root = Path(tempfile.mkdtemp(prefix="docs-")).resolve()
        self.home = self.root / "me"
        self.project = self.home / "shop"
        self.env = {
            "HOME": str(self.home),
            "PWD": str(self.project),
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "PAGER": "cat",
            "EDITOR": "true",
            "PYTHONPATH": str(ROOT / "clients/python/src"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._set_up_home(model_url, settings)
        self.write(shop.COMMITTED | files)
        self.git("init", "--initial-branch", "main")
        self.git("add", ".")
        self.git("commit", "--message", "Open the shop")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.output_of("agentctl", "daemon", "stop", "--yes")
        finally:
            shutil.rmtree(self.root, ignore_errors=True)

    def paste(self, block, answers):
        """Returns the exit status and the screen. `answers` maps a question to the line to type."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(ours, (50, 200))
        saved = self.root / "environment"
        shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "-c", SHELL, "bash", block, saved],
            cwd=self.env["PWD"],
            env=self.env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        try:
            screen = converse(ours, answers)
            status = shell.wait(PATIENCE)
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
            os.close(ours)
        if status == 0:
            self.env = dict(pair.split("=", 1) for pair in saved.read_text().split("\0")[:-1])
        return status, screen.replace(str(self.home), "/home/me")

    def write(self, files):
        for name, text in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def read(self, name):
        return (self.project / name).read_text()

    def git(self, *arguments):
        return self.output_of("git", *arguments)

    def output_of(self, *command):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, f"{' '.join(command)} failed: {done.stderr}"
        return done.stdout

    def _set_up_home(self, model_url, settings):
        cost = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
        models = [{"id": "model", "contextWindow": 200_000, "cost": cost}]
        provider = {"baseUrl": model_url, "apiKey": "not-a-real-key", "models": models}
        settings = {"defaultProvider": "scripted", "defaultModel": "model"} | settings
        self.write(
            {
                "../.agentd/models.json": json.dumps({"providers": {"scripted": provider}}),
                "../.agentd/settings.json": json.dumps(settings),
                "../.gitconfig": "[user]\nname = Reader\nemail = reader@example.com\n",
                "../.npmrc": "update-notifier=false\n",
            }
        )


def converse(terminal, answers):
    """Reads the terminal until no program has it open, and types each answer after its question."""
    printed, screen, unasked = b"", "", dict(answers)
    deadline = time.monotonic() + PATIENCE
    with contextlib.suppress(OSError):  # Linux reports the other end's closing as an error.
        while select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
            printed += os.read(terminal, 65536)
            screen = ESCAPE.sub("", printed.decode(errors="replace"))
            for question in [question for question in unasked if question in screen]:
                os.write(terminal, f"{unasked.pop(question)}\n".encode())
        raise AssertionError(f"the block did not end in {PATIENCE} s, and printed:\n{screen}")
    assert not unasked, f"the block never asked {list(unasked)}, and printed:\n{screen}"
    return screen
