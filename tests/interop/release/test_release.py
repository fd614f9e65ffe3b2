"""Upgrades a home in which release 0.1 has worked, while its daemon is still at work there."""

import json
import subprocess
import time

from mock_model import Message
from world import CACHE, PATIENCE, World, calling

OLD = CACHE / "release/target/debug/agentctl"


class Release(World):
    def test_a_working_daemon_makes_way_and_all_that_it_stored_goes_on(self):
        go = self.root / "go"
        self.script(
            calling("write", path="notes.txt", content="rewritten\n"),
            Message(["Rewritten."]),
            calling("bash", command="touch made"),
            calling("mark_task", id="one", status="done"),
            Message(["Made."]),
            calling("bash", command=f"touch begun; until [ -e {go} ]; do sleep 0.1; done"),
            Message(["Not aborted."]),
            Message(["Still here."]),
        )
        (self.project / "notes.txt").write_text("mine\n")
        task = {"id": "one", "description": "make a file", "verify": "test -f made"}
        (self.project / "job.json").write_text(json.dumps({"goal": "files", "tasks": [task]}))
        self.output(OLD, "trust")
        self.output(OLD, "run", "--name", "first", "rewrite the notes")
        self.output(OLD, "job", "run", "job.json")
        working = self.start(OLD, "run", "--name", "slow", "take your time")
        working.stdin.close()
        deadline = time.monotonic() + PATIENCE
        while not (self.project / "begun").exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

        options = {"cwd": self.project, "env": self.env, "text": True, "stderr": subprocess.PIPE}
        status = subprocess.run(["agentctl", "status"], stdout=subprocess.DEVNULL, **options)
        self.assertIn("`agentctl daemon restart`", status.stderr)
        restart = subprocess.Popen(["agentctl", "daemon", "restart"], **options)
        self.enterContext(restart)
        self.assertTrue(any("waiting for" in line and "slow" in line for line in restart.stderr))
        go.touch()
        self.assertEqual(restart.wait(PATIENCE), 0)
        self.assertEqual((working.stdout.read(), working.wait()), ("Not aborted.\n", 0))

        daemon = json.loads(self.output("agentctl", "daemon", "restart", "--json"))
        self.assertIs(daemon["outdated"], False)
        self.assertEqual(
            self.output("agentctl", "run", "--session", "slow", "and?"), "Still here.\n"
        )
        job = json.loads(self.output("agentctl", "job", "status", "--json"))
        self.assertEqual(job["status"], "done")
        self.output("agentctl", "session", "undo", "first")
        self.assertEqual((self.project / "notes.txt").read_text(), "mine\n")
        self.assertTrue((self.project / "made").exists())
