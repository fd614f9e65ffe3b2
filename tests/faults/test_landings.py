"""SIGKILL in landings and in their undoing, beside a person who has uncommitted work."""

import json
from pathlib import Path

from frontend import Refused, eventually
from phases import Campaign, Series
from repository import FILES, Repository, read
from world import Case, size

# Every session of a series takes this name, so what one leaves behind is in the way of the next.
NAME = "fix"
LANDS = ["plain", "target moved"]
# For each phase, the situations that come to it.
SITUATIONS = {
    "merging": [*LANDS, "check fails", "conflict"],
    "changing the worktree": [*LANDS, "check fails", "conflict"],
    "committing": [*LANDS, "check fails"],
    "checking": [*LANDS, "check fails"],
    "after the check": LANDS,
    "merging again": ["target moves in the check"],
    "moving the branch": LANDS,
    "saving loose files": LANDS,
    "removing the worktree": LANDS,
    "undo: reopening the work": ["rewind", "revert"],
    "undo: moving the branch back": ["rewind"],
    "undo: making the revert": ["revert"],
    "undo: checking the revert": ["revert"],
    "undo: landing the revert": ["revert"],
}
WORK = f"""
for n in $(seq {FILES - 1}); do echo "$1" > code/file$n; done
if [ "$2" = commits ]; then git commit -q --no-verify -m "Part of $1" code; fi
echo "$1" > code/file0
rm -f code/new*
echo "$1" > "code/new$1"
mkdir -p results; echo "$1" > "results/$1"
"""


class Landings(Case):
    def test_a_killed_landing_or_undo_harms_nothing_and_can_be_repeated(self):
        Campaign(self, LandingSeries, size("LANDINGS", 3, 210)).run()


class LandingSeries(Series):
    PHASES = list(SITUATIONS)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        world = self.world
        self.repository = Repository(world)
        self.script = world.root / "work.sh"
        self.script.write_text(WORK)
        hook = self.repository.root / ".git/hooks/pre-commit"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text("#!/bin/sh\ntest -e README\n")
        hook.chmod(0o755)
        world.configure(worktrees={"setup": "mkdir -p results; echo made > results/by-set-up"})
        world.start()
        self.frontend, self.has_landed = None, False

    def kill_during(self, aim):
        situation = self.random.choice(SITUATIONS[aim])
        is_undo = situation in ("rewind", "revert")
        if not self.frontend or self.has_landed and not is_undo:
            self.begin_work()
        if is_undo:
            self.undo(situation, aim)
        else:
            self.land(situation, aim)
        self.check_repository()
        if self.has_landed:
            with self.promise("no half-made worktree is left"):
                assert not self.folder.exists(), "the work has landed, and its folder is there"
                self.repository.clear_worktrees(self.frontend)
                # It would refuse the next session of that name.
                branches = self.repository.git("branch", "--list", f"agentd/{NAME}*")
                assert not branches, f"the work has landed, and these are left: {branches}"

    def begin_work(self):
        repository, self.mark = self.repository, f"{self.random.getrandbits(32):08x}"
        self.world.hang_up()
        frontend = self.frontend = self.world.connect()
        opened = frontend.call("session/create", cwd=str(repository.root), worktree=NAME)
        frontend.join(opened, unattended=True)
        self.folder, self.has_landed = Path(frontend.snapshot["cwd"]), False
        self.prompts, self.entries = [], []
        names = [f"code/{path.name}" for path in (repository.root / "code").iterdir()]
        self.work = {name: None if "new" in name else f"{self.mark}\n" for name in names}
        self.work[f"code/new{self.mark}"] = f"{self.mark}\n"
        style = self.random.choice(["commits", "edits"])
        frontend.run(f"bash sh {self.script} {self.mark} {style}", skipVerify=True)
        assert read(self.folder, self.work) == self.work, "the agent has not done its work"

    def land(self, situation, aim):
        repository = self.repository
        if situation == "target moved":
            self.commit_something_else()
        elif situation == "check fails":
            repository.commit({"forbidden": f"code/new{self.mark}"})
        elif situation == "conflict":
            repository.commit({"code/file0": f"the person's {self.random.getrandbits(32)}\n"})
        elif situation == "target moves in the check":
            repository.gate.touch()
        phases = self.phases_of_landing(situation)
        self.before = repository.tip()
        reply = self.run_and_kill("session/land", phases, aim, skipRepair=True)

        is_there = repository.tip() != self.before
        if reply and reply["outcome"] == "landed":
            assert repository.tip() == reply["commit"], f"{reply} was acknowledged"
        if situation in ("check fails", "conflict"):
            assert not is_there, f"it has landed in spite of: {situation}"
            self.mend(situation)
        elif self.hit:
            self.go_on_after_crash(is_there)
        if self.hit or not is_there:
            landing = self.frontend.do("session/land", skipRepair=True)
            assert landing["outcome"] == ("already_landed" if is_there else "landed"), landing
        self.check_has_landed()

    def phases_of_landing(self, situation):
        earlier, frontend, repository = self.record(), self.frontend, self.repository
        checks, passes = self.count("checking"), self.count("passed")
        since = len(frontend.events)

        def has_changed(member):
            return self.record().get(member) != earlier.get(member)

        def is_announced():
            entries = (event["entry"] for event in frontend.seen("entry", since))
            return any(entry.get("customType") == "agentd.landing" for entry in entries)

        def phases():
            yield "merging", lambda: has_changed("savedAt")
            yield "changing the worktree", lambda: "moving" not in self.record()
            if situation == "conflict":
                return
            yield "committing", lambda: self.count("checking") > checks
            if situation == "target moves in the check":
                self.commit_something_else()
                self.before = repository.tip()
                repository.gate.unlink()
                yield "checking", lambda: self.count("passed") > passes
                yield "merging again", lambda: self.count("passed") > passes + 1
                return
            failures = self.count("failed")
            yield (
                "checking",
                lambda: self.count("passed") + self.count("failed") > passes + failures,
            )
            if situation == "check fails":
                return
            yield "after the check", lambda: has_changed("landing")
            yield "moving the branch", is_announced
            yield "saving loose files", lambda: self.record()["state"] == "removed"
            yield "removing the worktree", self.has_reply

        return phases()

    def mend(self, situation):
        """The landing has to fail again as it would have, and the person then removes the cause."""
        landing = self.frontend.do("session/land", skipRepair=True)
        expected = "conflict" if situation == "conflict" else "check_failed"
        assert (landing["outcome"], self.repository.tip()) == (expected, self.before), landing
        if situation == "check fails":
            self.repository.commit({"forbidden": "nothing"})
            return
        path = self.folder / "code/file0"
        sides = (self.repository.root / "code/file0").read_text(), self.work["code/file0"]
        assert all(side in path.read_text() for side in sides), path.read_text()
        path.write_text(self.work["code/file0"])

    def go_on_after_crash(self, is_there):
        """What a person may do before landing again."""
        if not is_there:
            with self.promise("the work is listed as unlanded"):
                state = self.listed_state()
                assert state == "unlanded", state
        chance = self.random.random()
        if chance < 0.2:
            self.commit_something_else()
        elif chance < 0.3 and not is_there:
            self.frontend.call("worktrees/remove", worktree=str(self.folder))

    def check_has_landed(self):
        self.has_landed = True
        self.without = self.files_before_the_landing()
        with self.promise("the agent's work is on the branch"):
            found = read(self.repository.root, self.work)
            assert found == self.work, f"{self.work} became {found}"
            self.found["landed files"] += len(found)
        with self.promise("the agent's ignored results are kept"):
            kept = self.folder.parent.glob(f".kept/{self.folder.name}/*/results/{self.mark}")
            places = [*kept, self.folder / "results" / self.mark]
            assert any(path.exists() for path in places), "it is in neither folder"
            self.found["ignored results"] += 1

    def files_before_the_landing(self):
        trailer = f"--grep=^Agentd-Session: {self.frontend.session}"
        commit = self.repository.git("log", "-1", "--format=%H", trailer).strip()
        return self.repository.git("ls-tree", "-r", f"{commit}^", "code")

    def undo(self, situation, aim):
        repository = self.repository
        if not self.has_landed:
            landing = self.frontend.do("session/land")
            assert landing["outcome"] == "landed", landing
            self.check_has_landed()
        if situation == "revert":
            self.commit_something_else()
        self.before = repository.tip()
        # The person may have committed after the last crash.
        is_rewind = self.before not in repository.their_commits
        reply = self.run_and_kill("session/unland", self.phases_of_undo(is_rewind), aim)

        is_undone = repository.tip() != self.before
        if reply:
            assert (reply["outcome"], is_undone) == ("undone", True), reply
        if self.hit:
            try:
                undoing = self.frontend.do("session/unland")
                assert undoing["outcome"] == "undone", undoing
            except Refused as refusal:
                if not (is_undone and refusal.kind == "not_found"):
                    raise
        self.has_landed = False
        with self.promise("the landing is off the branch"):
            found = repository.git("ls-tree", "-r", "main", "code")
            assert found == self.without, f"{self.without} became {found}"
        with self.promise("undone work is in the worktree, and listed as unlanded"):
            state = self.listed_state()
            assert (state, read(self.folder, self.work)) == ("unlanded", self.work), state
            self.found["undone files"] += len(self.work)

    def phases_of_undo(self, is_rewind):
        checks, passes = self.count("checking"), self.count("passed")
        phases = [("undo: reopening the work", lambda: "start" in self.record())]
        if is_rewind:
            return [*phases, ("undo: moving the branch back", self.has_reply)]
        return [
            *phases,
            ("undo: making the revert", lambda: self.count("checking") > checks),
            ("undo: checking the revert", lambda: self.count("passed") > passes),
            ("undo: landing the revert", self.has_reply),
        ]

    def run_and_kill(self, method, phases, aim, **params):
        """Returns the result, if that came before the kill."""
        frontend, world = self.frontend, self.world
        self.request = frontend.start(method, **params)
        if not self.follow(phases, aim, self.has_reply, self.kill_daemon):
            return frontend.result(self.request)
        world.restart()
        self.prompts += frontend.acknowledged()
        self.entries += frontend.announced()
        self.frontend = world.connect()
        opened = self.frontend.call("session/open", session=frontend.path)
        self.frontend.join(opened, unattended=True)
        with self.promise("the next daemon finishes a removal"):
            eventually("the removal has ended", lambda: "removal" not in self.record())
        self.check_no_process_is_left()
        self.check_repository()
        with self.promise("acknowledged prompts and announced entries are there"):
            stored = world.stored(self.frontend)
            stored.check_holds(self.entries)
            assert stored.prompts() == self.prompts, stored.prompts()
            self.found["acknowledged prompts"] += len(self.prompts)
            self.found["announced entries"] += len(self.entries)
        return frontend.result(self.request) if self.request in frontend.replies else None

    def check_repository(self):
        with self.promise("the branch is where it was, or at a commit that passed the check"):
            self.repository.check_target()
        with self.promise("the person's commits, files and index are intact"):
            self.repository.check_their_work()
            history = set(self.repository.git("rev-list", "main").split())
            assert self.repository.their_commits <= history, "a commit has left the branch"
        with self.promise("no lock of git's is left"):
            self.repository.check_no_lock_is_left()

    def commit_something_else(self):
        self.repository.commit({"notes": f"{self.random.getrandbits(64)}\n"})

    def listed_state(self):
        return self.repository.worktrees(self.frontend)[self.folder.name]["state"]

    def has_reply(self):
        return self.request in self.frontend.replies

    def count(self, word):
        return len(self.repository.marked(word))

    def record(self):
        path = self.folder.parent / ".records" / f"{self.folder.name}.json"
        return json.loads(path.read_text())
