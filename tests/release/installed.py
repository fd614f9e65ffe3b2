"""A user's machine, on which agentd is only what a test installs into a scratch prefix."""

import filecmp
import json
import os
import subprocess
from pathlib import Path

from mock_model import Message
from world import BIN, PATIENCE, ROOT, World, calling

DIST = Path(os.environ["DIST"])
PROGRAMS = ("agentd", "agentctl")
DEMO_PASSED = "Checked outside the agent: the test passes."


def packed(pattern):
    [file] = DIST.glob(pattern)
    return file


class Machine(World):
    def setUp(self):
        super().setUp()
        self.prefix = self.root / "prefix"
        self.prefix.mkdir()
        self.env["PATH"] = f"{self.prefix}/bin:/usr/bin:/bin"

    def installer(self, *command, timeout=PATIENCE, **variables):
        """Runs an installer, which has the tester's own tools and settings."""
        options = {"cwd": self.root, "env": os.environ | variables, "timeout": timeout}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def check_demo(self):
        self.assertIn(DEMO_PASSED, self.output("agentctl", "demo", "--scripted"))

    def check_installation(self):
        # With the very bytes on PATH, no wrapper can change signals, status or start-up time.
        for name in PROGRAMS:
            self.assertTrue(filecmp.cmp(self.prefix / "bin" / name, BIN / name, shallow=False))
        for licence in ("LICENSE", "release/glibc/NOTICE", "release/glibc/LGPL-2.1.txt"):
            copies = [file.read_text() for file in self.prefix.rglob(Path(licence).name)]
            self.assertIn((ROOT / licence).read_text(), copies)
        self.check_demo()

    def check_upgrade(self, upgrade):
        """`upgrade` has the installer replace the files that a running daemon was started from."""
        self.script(
            Message(["Before."]),
            calling("bash", command="echo $((6 * 7)) > answer"),
            Message(["After."]),
        )
        self.assertEqual(self.output("agentctl", "run", "--name", "work", "one"), "Before.\n")
        old = self.daemon()
        self.assertIs(old["outdated"], False)

        upgrade()
        self.assertIs(self.daemon()["outdated"], True)
        self.output("agentctl", "daemon", "restart")

        new = self.daemon()
        self.assertEqual((new["pid"], new["outdated"]), (old["pid"], False))
        self.assertEqual(f"agentd {new['version']}\n", self.output(BIN / "agentd", "--version"))
        self.assertEqual(self.output("agentctl", "run", "--session", "work", "two"), "After.\n")
        self.assertEqual((self.project / "answer").read_text(), "42\n")

    def daemon(self):
        return json.loads(self.output("agentctl", "status", "--json"))
