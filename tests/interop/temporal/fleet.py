"""A real Temporal server on loopback, workers with homes of their own, and bare repositories."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

from mock_model import CHAT, MODEL_ID, Message, MockModel, ToolCall, _render
from world import BIN, CACHE, PATIENCE, free_port

TEMPORAL = CACHE / "temporal/bin/temporal"
KEY = "provider-key-that-stays-on-workers"
BRANCH = "agentd/job"


def eventually(what, find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


def bash(command):
    return Message(tool_calls=[ToolCall("bash", {"command": command})])


def mark(task, status="done", **more):
    return Message(tool_calls=[ToolCall("mark_task", {"id": task, "status": status, **more})])


def diligent(task):
    """Work that shows if it is done twice."""
    note = ToolCall("note", {"text": f"{task} went well"})
    return [bash(f"echo {task} >> log.txt"), Message(tool_calls=[note]), mark(task)]


class Model(MockModel):
    """Plays `plan(task)` to each session. A function in it is called with the worker's name."""

    def __init__(self, plan):
        super().__init__([])
        self.plan, self.briefs = plan, []

    def _route(self, request):
        messages = request.json["messages"]
        prompts = (json.dumps(m["content"]) for m in messages if m["role"] == "user")
        brief = next(prompt for prompt in prompts if "Your task is" in prompt)
        task = re.search(r"Your task is ([^,]+),", brief)[1]
        turn = sum(message["role"] == "assistant" for message in messages)
        if turn == 0:
            self.briefs.append((task, brief))
        reply = [*self.plan(task), Message("That is all.")][turn]
        reply = reply(request.headers["x-worker"]) if callable(reply) else reply
        return _render(reply, turn)[CHAT]

    def sessions(self):
        return [task for task, _ in self.briefs]


class Hold:
    """Holds the first session that gets this far, until it is released."""

    def __init__(self, test, reply):
        self.reply, self.worker, self.released = reply, None, threading.Event()
        self.first = threading.Lock()
        test.holds.append(self)

    def __call__(self, worker):
        if self.first.acquire(blocking=False):
            self.worker = worker
            self.released.wait()
        return self.reply

    def reached(self):
        return eventually("a session to be held", lambda: self.worker)


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = {"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}

    def start(self):
        command = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self.port), "--db-filename", self.folder / "temporal.db"]
        command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        command += ["--namespace", "fleet", "--log-level", "never"]
        self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL)
        eventually("Temporal", lambda: self.ask("workflow", "list") is not None)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address, "-n", "fleet", "-o", "json"]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        return json.loads(done.stdout) if done.returncode == 0 else None


class Fleet(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = Server(Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.server.start()
        cls.addClassCleanup(cls.server.kill)

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.holds, self.workers = [], {}
        self.env = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "HOME": str(self.root),
            "TEMPORAL_ADDRESS": self.server.address,
            "TEMPORAL_NAMESPACE": "fleet",
            "AGENTD_FLEET_QUEUE": self.root.name,
        }

    def play(self, plan=diligent):
        self.model = self.enterContext(Model(plan))
        self.addCleanup(lambda: [hold.released.set() for hold in self.holds])

    def worker(self, name, sessions=2):
        home = self.root / name
        (home / ".agentd").mkdir(parents=True, exist_ok=True)
        prices = {"input": 100, "output": 0, "cacheRead": 0, "cacheWrite": 0}
        provider = {"baseUrl": self.model.base_url, "api": "openai-completions", "apiKey": "$KEY"}
        provider |= {"headers": {"x-worker": name}, "models": [{"id": MODEL_ID, "cost": prices}]}
        (home / ".agentd/models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        env = self.env | {"HOME": str(home), "KEY": KEY}
        with (home / "log").open("a") as log:
            command = ["agentd-fleet", "worker", "--sessions", str(sessions)]
            self.workers[name] = process = subprocess.Popen(command, env=env, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def log(self, worker):
        return (self.root / worker / "log").read_text()

    def git(self, folder, *arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        command = ["git", *identity, "-C", folder, *arguments]
        return subprocess.check_output(command, env=self.env, text=True).strip()

    def repository(self, name="shop"):
        """Returns the bare one. A clone is beside it, without the `.git`."""
        clone, bare = self.root / name, self.root / f"{name}.git"
        self.git(self.root, "init", "-q", "-b", "main", name)
        (clone / "README.md").write_text(f"# {name}\n")
        self.git(clone, "add", ".")
        self.git(clone, "commit", "-qm", "Begin")
        self.git(self.root, "clone", "-q", "--bare", name, bare)
        return bare

    def job(self, *ids, **more):
        tasks = [
            {"id": id, "description": f"Do {id}", "verify": f"grep -x {id} log.txt"} for id in ids
        ]
        (self.root / "job.json").write_text(json.dumps({"goal": "Migrate", "tasks": tasks, **more}))

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = ["agentd-fleet", *arguments]
        process = subprocess.Popen(command, cwd=self.root, env=self.env, **pipes)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        """Returns its output and its errors."""
        try:
            printed = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            printed = process.communicate()
        self.assertEqual(
            process.returncode, status, "".join([*printed, *map(self.log, self.workers)])
        )
        return printed

    def submit(self, *arguments):
        return self.start("submit", "job.json", "--json", "--heartbeat-timeout", "4s", *arguments)

    def outcome(self, process, status=0):
        return json.loads(self.finish(process, status)[0])

    def standing(self):
        return self.outcome(self.start("watch", "--once", "--json"))

    def committed(self, repository):
        """The tasks that have a commit, in order."""
        log = self.git(repository, "log", "--reverse", "--format=%(trailers:key=Job-Task)", BRANCH)
        return [line.split("/")[1] for line in log.splitlines() if line]

    def show(self, repository, path, back=""):
        return self.git(repository, "show", f"{BRANCH}{back}:{path}")

    def checkpoint(self, repository):
        return json.loads(self.show(repository, ".agentd-job/progress.json", "~"))
