"""A scratch home and project, with a scripted model and a shared daemon that starts on demand."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from mock_model import MODEL_ID, Message, MockModel, ToolCall

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ["AGENTD_BIN"]).resolve()
CACHE = Path(os.environ["INTEROP_CACHE"]).resolve()
PATIENCE = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class World(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home, self.project = self.root / "home", self.root / "project"
        self.home.mkdir()
        self.project.mkdir()
        path = f"{BIN}:{os.environ['PATH']}"
        self.env = {"PATH": path, "HOME": str(self.root), "AGENTD_HOME": str(self.home)}
        self.addCleanup(self.output, "agentctl", "daemon", "stop")

    def script(self, *replies, **settings):
        self.model = self.enterContext(MockModel(replies))
        prices = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
        models = [{"id": id, "reasoning": True, "cost": prices} for id in (MODEL_ID, "other")]
        provider = {"baseUrl": self.model.base_url, "api": "openai-completions", "apiKey": "none"}
        providers = {"mock": provider | {"models": models}}
        (self.home / "models.json").write_text(json.dumps({"providers": providers}))
        settings |= {"defaultProvider": "mock", "defaultModel": MODEL_ID, "enableAnalytics": False}
        settings.setdefault("describeEnvironment", False)
        (self.home / "settings.json").write_text(json.dumps(settings))

    def output(self, *command, input=""):
        options = {"cwd": self.project, "env": self.env, "text": True, "timeout": PATIENCE}
        done = subprocess.run(command, input=input, capture_output=True, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def start(self, *command):
        """A process to talk to, which ends with the test at the latest."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        process = subprocess.Popen(command, cwd=self.project, env=self.env, **pipes)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process


def calling(name, **arguments):
    return Message(tool_calls=[ToolCall(name, arguments)])
