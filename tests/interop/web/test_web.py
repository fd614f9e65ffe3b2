"""Drives the embedded web UI in Chromium and Firefox, against the daemon."""

import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[3]


class Web(unittest.TestCase):
    def test_the_page_passes_its_tests(self):
        # The tests use the library. The page is not built here: what is embedded is what counts.
        for script, package in (("build", "agentd-client"), ("test", "agentd-web")):
            command = ["npm", "run", "--no-update-notifier", script, "--workspace", package]
            subprocess.run(command, cwd=ROOT, check=True)
