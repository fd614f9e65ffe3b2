"""Builds the TypeScript client, and runs its own tests against the daemon."""

import subprocess
import unittest
from pathlib import Path

LIBRARY = Path(__file__).parents[3] / "clients" / "typescript"


class TypeScript(unittest.TestCase):
    def test_the_library_passes_its_tests(self):
        for script in ("build", "test"):
            subprocess.run(["npm", "run", "--no-update-notifier", script], cwd=LIBRARY, check=True)
