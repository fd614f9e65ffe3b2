"""Each way to install a release gives working programs.

An upgrade here installs the same file once more, which replaces the programs as a new version does.
"""

import subprocess
import sys
import unittest

from installed import DIST, Machine, packed


class Installing(Machine):
    def test_the_archive_unpacks_into_a_prefix(self):
        self.installer("tar", "-xzf", packed("*.tar.gz"), "-C", self.prefix, "--strip-components=1")
        self.check_installation()
        completions = self.prefix / "share/bash-completion/completions/agentctl"
        self.assertIn("agentctl", self.output("bash", "-c", f". {completions}; complete -p"))
        self.assertTrue((self.prefix / "share/systemd/user/agentd.service").is_file())
        self.assertTrue((self.prefix / "share/doc/agentd/docs/guides/install.md").is_file())

    def test_npm_installs_and_upgrades_with_no_network_and_no_scripts(self):
        def install():
            places = ["--prefix", self.prefix, "--cache", self.root / "cache"]
            restrictions = ["--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"]
            self.installer("npm", "install", "--global", *places, *restrictions, packed("*.tgz"))

        install()
        self.check_installation()
        self.check_upgrade(install)

    def test_pip_installs_and_upgrades(self):
        def install():
            pip = [sys.executable, "-m", "pip", "--python", self.prefix / "bin/python"]
            self.installer(*pip, "install", "--no-index", "--force-reinstall", packed("*.whl"))

        self.installer(sys.executable, "-m", "venv", "--without-pip", self.prefix)
        install()
        self.check_installation()
        self.check_upgrade(install)


class Checksums(unittest.TestCase):
    def test_the_checksums_cover_the_three_files(self):
        checked = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=DIST, text=True)
        files = [packed(pattern).name for pattern in ("*.tar.gz", "*.tgz", "*.whl")]
        self.assertEqual(checked.splitlines(), [f"{file}: OK" for file in files])
