"""A home, projects, a model and a daemon that belong to one test."""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from frontend import PATIENCE, Frontend, Refused, dial, eventually
from model import WINDOW, Model
from stored import Stored

AGENTD = Path(os.environ["AGENTD_BIN"]).resolve() / "agentd"
SEED = os.environ["SEED"]
LONG = "FAULTS_LONG" in os.environ
slow = unittest.skipUnless(LONG, "only in the long run")
SETTINGS = {
    "retry": {"maxRetries": 1, "baseDelayMs": 1},
    "compaction": {"keepRecentTokens": 10},
    "permissions": {"ask": ["bash(mkdir)"]},
}


class World:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="faults-")).resolve()
        self.home, self.socket, self.log = (self.root / name for name in ("home", "sock", "log"))
        self.model, self.daemon, self.frontends = Model(), None, []
        # A command that the daemon is started through, and where its `/` then is for us.
        self.launcher, self.mounts = [], Path("/")
        self.home.mkdir()
        self.log.touch()
        self.configure()
        models = [{"id": id, "contextWindow": WINDOW} for id in ("first", "second")]
        provider = {"baseUrl": self.model.url, "apiKey": "not-a-real-key", "models": models}
        (self.home / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))

    def __enter__(self):
        return self

    def __exit__(self, _type, error, _traceback):
        try:
            if error is None:
                self.check()
            else:
                error.add_note(f"the daemon's log ends:\n{self.log.read_text()[-2000:]}")
        finally:
            self.close()

    def check(self):
        log = self.log.read_text()
        assert not self.daemon or self.daemon.poll() is None, f"the daemon died:\n{log[-2000:]}"
        assert "panicked" not in log, log[-2000:]
        assert not self.model.invalid, f"the model was sent {self.model.invalid[:5]}"

    def close(self):
        if self.daemon:
            self.kill()
        for pid in self.tool_processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.model.close()
        shutil.rmtree(self.root, ignore_errors=True)

    def configure(self, **settings):
        self.outside(self.home / "settings.json").write_text(json.dumps(SETTINGS | settings))

    def outside(self, path):
        return self.mounts / Path(path).relative_to("/")

    def start(self):
        env = {"PATH": os.environ["PATH"], "HOME": self.root / "user", "AGENTD_LOG": "warn"}
        env |= {"AGENTD_HOME": self.home, "AGENTD_SOCKET": self.socket}
        with self.log.open("ab") as log:
            self.daemon = subprocess.Popen(
                [*self.launcher, AGENTD, "serve"],
                env=env,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually("the daemon listens", self._is_listening)

    def kill(self):
        """Returns once the frontends have heard all that the daemon got to say."""
        self.daemon.kill()
        self.daemon.wait(PATIENCE)
        self.daemon = None
        for frontend in self.frontends:
            frontend.wait("the connection's end", lambda frontend=frontend: not frontend.is_open)
        self.hang_up()

    def restart(self):
        self.kill()
        self.start()

    def hang_up(self):
        while self.frontends:
            self.frontends.pop().close()

    def connect(self):
        frontend = Frontend(self.socket)
        self.frontends.append(frontend)
        return frontend

    def project(self):
        folder = Path(tempfile.mkdtemp(prefix="project-", dir=self.root))
        (folder / "README").write_text("A project.\n")
        return folder

    def session(self, project=None, **options):
        frontend, cwd = self.connect(), str(project or self.project())
        return frontend.join(frontend.call("session/create", cwd=cwd, **options))

    def open(self, path):
        frontend = self.connect()
        return frontend.join(frontend.call("session/open", session=str(path)))

    def stored(self, frontend):
        return Stored(self.outside(frontend.path))

    def store(self, project):
        """The ledger's file for a project in which a call has changed files, or is doing so."""
        for path in self.home.glob("ledger/v1/*/ledger.db"):
            with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
                if store.execute("SELECT 1 FROM calls WHERE root = ?", [bytes(project)]).fetchall():
                    return path
        raise AssertionError(f"no ledger has a call in {project}")

    def tool_processes(self):
        """Known by their folder, and so by nothing that the daemon itself goes by."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(self.root):
                    found[int(process.name)] = (process / "cmdline").read_text().split("\0")[:-1]
        return found

    def children(self):
        """The ids of the daemon's own children, such as git and the sandboxes' keepers."""
        found = set()
        for thread in Path(f"/proc/{self.daemon.pid}/task").iterdir():
            try:
                found.update(map(int, (thread / "children").read_text().split()))
            except OSError:
                if thread.name == str(self.daemon.pid):  # Any other thread may have just ended.
                    raise
        return found

    def check_no_process_is_left(self, children=()):
        """After a restart. `children` are those that the killed daemon had."""

        def find():
            commands = {pid: command_of(pid) for pid in children}
            return self.tool_processes() | {pid: words for pid, words in commands.items() if words}

        # The daemon empties this folder once it believes that it has ended them all.
        notes = self.home / "processes"
        eventually("the daemon has tidied up", lambda: not any(map(has_content, notes.glob("*"))))
        deadline = time.monotonic() + 5
        while (left := find()) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not left, f"these outlived the restart: {left}"

    def memory(self, field):
        """A line of the daemon's status in `/proc`, in MiB."""
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.daemon.pid}/stat").read_text().rsplit(") ", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _is_listening(self):
        assert self.daemon.poll() is None, f"the daemon did not start: {self.log.read_text()}"
        with contextlib.suppress(OSError), dial(self.socket) as connection:
            # A child that a killed daemon had just forked keeps the old socket open for a moment.
            return connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED) == self.daemon.pid


class Case(unittest.TestCase):
    """Its world has no daemon yet, and its random choices depend on no other test."""

    maxDiff = 2000

    def setUp(self):
        self.random = random.Random(f"{SEED} {self.id()}")
        self.world = self.enterContext(World())

    def refused(self, request, *arguments, **params):
        with self.assertRaises(Refused) as caught:
            request(*arguments, **params)
        return caught.exception

    def assert_works(self, frontend):
        end = frontend.run("say still here")
        self.assertEqual((end["outcome"], end["text"]), ("done", "still here"), end)

    def assert_nothing_lost(self, frontend):
        """For a session that is idle and has an empty queue. A refused prompt is not stored."""
        stored = self.world.stored(frontend)
        stored.check_holds(frontend.announced())
        stored.check_pairs()
        sent = {params.get("text") for _, params in frontend.requests.values()}
        ours = [text for text in stored.prompts() if text in sent]
        self.assertEqual((sorted(ours), stored.torn), (sorted(frontend.acknowledged()), []))


def size(variable, short, long):
    return int(os.environ.get(variable, long if LONG else short))


def report(title, counts):
    listed = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    print(f"\n  {title}: {listed}", file=sys.stderr, flush=True)


def command_of(pid):
    """A process's arguments. One that has ended has none."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1]
    except OSError:
        return []


def has_content(path):
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def differing(one, other):
    return sorted(name for name in one | other if one.get(name) != other.get(name))
