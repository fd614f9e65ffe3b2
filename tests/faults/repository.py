"""A git repository with a check, in which a person has staged, unstaged and untracked work."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from frontend import PATIENCE, eventually

FILES = 8
THEIR_FILES = ["staged", "half-staged", "unstaged", "added", "untracked", "deleted"]
# It fails if the file that `forbidden` names is there. It vouches for a commit only if the
# tracked files are that commit's.
CHECK = """
echo checking >> "$1"
while [ -e "$2" ]; do sleep 0.005; done
if [ -e "$(cat forbidden)" ]; then echo failed >> "$1"; exit 1; fi
if git diff-index --quiet HEAD; then commit=$(git rev-parse HEAD); fi
echo "passed $commit" >> "$1"
"""


class Repository:
    def __init__(self, world):
        self.world, self.root = world, world.project()
        # Scripts add a line to `marks` as they get somewhere. The check waits while `gate` exists.
        self.marks, self.gate = world.root / "marks", world.root / "gate"
        self.marks.touch()
        script = world.root / "check.sh"
        script.write_text(CHECK)
        command = shlex.join(map(str, ["sh", script, self.marks, self.gate]))
        (world.home / "verify.json").write_text(json.dumps({"command": command}))

        self.git("init", "-q", "-b", "main")
        with (self.root / ".git/config").open("a") as config:
            config.write("[user]\nname = A Person\nemail = person@example.com\n")
        names = ["README", "forbidden", "staged", "half-staged", "unstaged", "deleted"]
        names += [f"code/file{number}" for number in range(FILES)]
        self.their_commits = set()
        self.commit(dict.fromkeys(names, "first\n") | {".gitignore": "results/\n"})
        write(self.root, dict.fromkeys(["staged", "half-staged", "added"], "staged\n"))
        self.git("add", "staged", "half-staged", "added")
        write(self.root, dict.fromkeys(["half-staged", "unstaged", "untracked"], "not staged\n"))
        (self.root / "deleted").unlink()
        self.their_work = self._find_their_work()

    def git(self, *arguments):
        env = {"PATH": os.environ["PATH"], "HOME": self.world.root / "user"}
        command = ["git", "--no-optional-locks", "-c", "maintenance.auto=false", *arguments]
        done = subprocess.run(
            command, cwd=self.root, env=env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, f"git {shlex.join(arguments)}: {done.stderr}"
        return done.stdout

    def commit(self, files):
        """The person commits these files, and leaves the rest of the index as it is."""
        write(self.root, files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--no-verify", "-m", "By the person", "--", *files)
        self.their_commits.add(self.tip())

    def tip(self):
        return (self.root / ".git/refs/heads/main").read_text().strip()

    def marked(self, word):
        """What follows the word, on each line of the marks that begins with it."""
        lines = (line.partition(" ") for line in self.marks.read_text().splitlines())
        return [rest for first, _, rest in lines if first == word]

    def worktrees(self, frontend):
        """As the daemon lists them, by the names of their folders."""
        listed = frontend.call("worktrees/list", cwd=str(self.root))
        assert "warnings" not in listed, listed
        return {Path(worktree["path"]).name: worktree for worktree in listed["worktrees"]}

    def check_target(self):
        """Goes by the reflog too, so that a commit is noticed even if the branch has left it."""
        log = (self.root / ".git/logs/refs/heads/main").read_text().splitlines()
        visited = {line.split()[1] for line in log} | {self.tip()}
        unchecked = visited - self.their_commits - set(self.marked("passed"))
        assert not unchecked, f"the branch was moved to {unchecked}, which passed no check"

    def check_their_work(self, apart_from=None):
        """Every other file has to be as the branch has it, except in the folder `apart_from`."""
        found = self._find_their_work(apart_from)
        assert found == self.their_work, f"{self.their_work} became {found}"

    def check_no_lock_is_left(self):
        """A running git may hold a lock for a moment, as when the new daemon deletes a branch."""
        for lock in list((self.root / ".git").rglob("*.lock")):
            # An index that agentd has made for one command is never used again, nor is its lock.
            if not lock.name.startswith("agentd-index-"):
                eventually(f"{lock} is gone", lambda lock=lock: not lock.exists())

    def clear_worktrees(self, frontend):
        """Removes those that are listed. No folder may then be left, on disk or in git's list."""
        for worktree in self.worktrees(frontend).values():
            if worktree["state"] not in ("saved", "removed") or Path(worktree["path"]).exists():
                frontend.call("worktrees/remove", worktree=worktree["path"])
        store = self.world.home / "worktrees"
        left = [*store.glob("*/[!.]*"), *store.glob("*/.deleting/*")]
        left += [*self.root.glob(".git/worktrees/*"), *self.root.glob(".git/agentd-deleting-*")]
        assert not left, f"not listed, and never removed: {left}"

    def _find_their_work(self, apart_from=None):
        # This format has the ids of what is staged, and the size of the stash.
        status = self.git("status", "--porcelain=v2", "--show-stash", "-uall").splitlines()
        if apart_from:
            unstaged = [line for line in status if line.startswith(("? ", "1 ."))]
            excused = [line for line in unstaged if f" {apart_from}/" in line]
            status = [line for line in status if line not in excused]
        return status, read(self.root, THEIR_FILES)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder, names):
    """A file that is not there is `None`."""
    paths = {name: Path(folder, name) for name in names}
    return {name: path.read_text() if path.exists() else None for name, path in paths.items()}
