"""The programs of release/build need nothing from the machine's C library."""

import shutil

from installed import DEMO_PASSED, PROGRAMS, Machine, packed
from mock_model import MODEL_ID, Message, MockModel
from world import CACHE


class Static(Machine):
    def setUp(self):
        super().setUp()
        self.installer("tar", "-xzf", packed("*.tar.gz"), "-C", self.prefix, "--strip-components=1")

    def in_bare_root(self, *command):
        """The prefix becomes the root, with only a static bash and BusyBox beside the archive."""
        shutil.copy(CACHE / "static/bin/bash-static", self.prefix / "bin/bash")
        busybox = shutil.copy(CACHE / "static/bin/busybox", self.prefix / "bin")
        self.output(busybox, "--install", self.prefix / "bin")
        mounts = ["--bind", self.prefix, "/", "--dev", "/dev", "--proc", "/proc"]
        mounts += ["--tmpfs", "/tmp", "--dir", "/home/user", "--dir", "/work", "--chdir", "/work"]
        variables = ["--clearenv", "--setenv", "PATH", "/bin", "--setenv", "HOME", "/home/user"]
        return self.output(shutil.which("bwrap"), *mounts, *variables, *command)

    def test_the_programs_name_no_loader_and_no_library(self):
        for name in PROGRAMS:
            headers = self.output("readelf", "--segments", "--dynamic", self.prefix / "bin" / name)
            self.assertIn("LOAD", headers)
            self.assertNotRegex(headers, "INTERP|NEEDED")

    def test_the_demo_passes_in_a_root_with_no_c_library(self):
        self.assertIn(DEMO_PASSED, self.in_bare_root("agentctl", "demo", "--scripted"))

    def test_a_host_name_is_found_without_the_modules_that_the_machine_names(self):
        etc = self.prefix / "etc"
        etc.mkdir()
        (etc / "nsswitch.conf").write_text("hosts: mdns4_minimal myhostname\n")
        (etc / "hosts").write_text("127.0.0.1 model.test\n")
        with MockModel([Message(["Found."])]) as model:
            url = model.base_url.replace("127.0.0.1", "model.test")
            self.assertIn("model.test", url)
            run = ["agentctl", "run", "--standalone", "--base-url", url, "--model", MODEL_ID, "hi"]
            self.assertEqual(self.in_bare_root(*run), "Found.\n")
