"""pipx and uv install the wheel as a tool, in an environment of its own that they link to."""

import sys

from installed import Machine, packed
from world import CACHE


class Tools(Machine):
    def test_pipx_installs_and_upgrades(self):
        def install():
            places = {"PIPX_HOME": self.prefix / "pipx", "PIPX_BIN_DIR": self.prefix / "bin"}
            places |= {"PYTHONPATH": CACHE / "pipx", "HOME": self.root}
            command = [sys.executable, "-m", "pipx", "install", "--force", packed("*.whl")]
            self.installer(*command, **places)

        install()
        self.check_installation()
        self.check_upgrade(install)

    def test_uv_installs_and_upgrades(self):
        def install():
            places = {"UV_TOOL_DIR": self.prefix / "tools", "UV_TOOL_BIN_DIR": self.prefix / "bin"}
            command = [CACHE / "uv/bin/uv", "--offline", "--no-cache", "tool", "install", "--force"]
            self.installer(*command, "--python", sys.executable, packed("*.whl"), **places)

        install()
        self.check_installation()
        self.check_upgrade(install)
