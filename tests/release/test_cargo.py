"""`cargo install` from git, which sees only what is committed."""

from installed import PROGRAMS, Machine
from world import ROOT

BUILD_SECONDS = 3600


class Cargo(Machine):
    def test_cargo_installs_the_two_programs_from_a_git_url(self):
        install = ["cargo", "install", "--locked", "--git", ROOT.as_uri(), "agentd"]
        places = ["--root", self.prefix, "--target-dir", self.root / "build"]
        self.installer(*install, *places, timeout=BUILD_SECONDS, AWS_LC_SYS_NO_JITTER_ENTROPY="1")
        self.assertCountEqual([file.name for file in (self.prefix / "bin").iterdir()], PROGRAMS)
        self.check_demo()
