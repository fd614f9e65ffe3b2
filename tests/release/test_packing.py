"""release/pack itself, on two small scripts that stand in for the programs."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from world import PATIENCE, ROOT


def run(*command, umask=-1, **variables):
    options = {"env": os.environ | variables, "umask": umask, "timeout": PATIENCE}
    return subprocess.run(command, capture_output=True, text=True, **options)


class Packing(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.root / "out"
        self.write_program("agentd", "1.2.3")
        self.write_program("agentctl", "1.2.3")

    def write_program(self, name, version):
        (self.root / name).write_text(f"#!/bin/sh\necho {name} {version}\n")
        (self.root / name).chmod(0o755)

    def pack(self, out, **options):
        done = run(ROOT / "release/pack", self.root, out, **options)
        self.assertEqual(done.returncode, 0, done.stderr)

    def refusal(self):
        done = run(ROOT / "release/pack", self.root, self.out)
        self.assertEqual(done.returncode, 1, done.stderr)
        return done.stderr

    def test_the_same_programs_give_the_same_bytes(self):
        again = self.root / "again"
        self.pack(self.out, umask=0o022, TZ="UTC", SOURCE_DATE_EPOCH="1700000000")
        self.pack(again, umask=0o077, TZ="JST-9", SOURCE_DATE_EPOCH="1700000000")
        self.assertEqual((self.out / "SHA256SUMS").read_text(), (again / "SHA256SUMS").read_text())

    def test_the_packages_are_for_any_linux_and_are_refused_elsewhere(self):
        self.pack(self.out)
        [wheel], [tarball] = self.out.glob("*.whl"), self.out.glob("*.tgz")

        pip = [sys.executable, "-m", "pip", "download", "--no-index", "--no-deps", wheel]
        pip += ["--dest", self.root / "wheels", "--platform"]
        for linux in ("manylinux2014", "musllinux_1_1"):
            done = run(*pip, f"{linux}_{platform.machine()}")
            self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("not a supported wheel", run(*pip, "macosx_14_0_arm64").stderr)

        mac = self.root / "mac.cjs"
        mac.write_text("Object.defineProperty(process, 'platform', { value: 'darwin' });")
        npm = ["npm", "install", "--global", "--offline", "--no-update-notifier", tarball]
        npm += ["--prefix", self.root / "prefix", "--cache", self.root / "cache"]
        done = run(*npm, NODE_OPTIONS=f"--require={mac}")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("Unsupported platform for agentd-linux-", done.stderr)

    def test_the_archives_manual_has_every_file_that_it_links_to(self):
        self.pack(self.out)
        manual = self.out / "latest/share/doc/agentd"
        targets = [
            page.parent / link
            for page in manual.rglob("*.md")
            for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
        ]
        self.assertGreater(len(targets), 100)
        self.assertEqual([str(target) for target in targets if not target.exists()], [])

    def test_a_missing_program_is_named(self):
        (self.root / "agentctl").unlink()
        self.assertIn("agentctl is not a program", self.refusal())

    def test_programs_of_two_versions_are_refused(self):
        self.write_program("agentctl", "1.2.4")
        self.assertIn("agentctl is not of agentd's version, 1.2.3", self.refusal())

    def test_a_version_that_npm_and_pip_spell_differently_is_refused(self):
        self.write_program("agentd", "1.2.3-rc.1")
        self.assertIn("use three numbers", self.refusal())

    def test_a_folder_that_exists_is_not_written_to(self):
        self.out.mkdir()
        self.assertIn("out exists", self.refusal())
        self.assertEqual(list(self.out.iterdir()), [])
