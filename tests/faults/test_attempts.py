"""SIGKILL in `run --attempts`, from the making of the worktrees to the winner's last check."""

from pathlib import Path

from frontend import tagged
from phases import Campaign, Series
from repository import FILES, Repository, read
from world import Case, size

NAMES = [f"code/file{number}" for number in range(FILES)]
# Each attempt writes its worktree's name. Where $2 does not exist yet, the attempt that is the
# first to make it goes on to fail the check.
WORK = f"""
for name in {" ".join(NAMES)}; do echo "$AGENTD_WORKTREE" > $name; done
if (set -C; : > "$2") 2>/dev/null; then echo README > forbidden; fi
echo "worked $AGENTD_WORKTREE" >> "$1"
"""


class Attempts(Case):
    def test_killed_attempts_lose_no_work_and_can_be_repeated(self):
        Campaign(self, AttemptSeries, size("ATTEMPTS", 2, 203)).run()


class AttemptSeries(Series):
    PHASES = [
        "storing the prompt",
        "making the worktrees",
        "working",
        "checking",
        "storing the attempts",
        "removing the worktrees",
        "judging",
        "applying the winner",
        "checking the winner",
    ]

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.repository = Repository(self.world)
        self.script, self.loser = self.world.root / "work.sh", self.world.root / "loser"
        self.script.write_text(WORK)
        self.world.start()

    def kill_during(self, aim):
        repository, world = self.repository, self.world
        world.hang_up()
        frontend = self.frontend = world.session(repository.root)
        if self.random.random() < 0.8:
            frontend.run("say hello")
        self.before, tip = self.files(), repository.tip()
        # A judge is asked only if two pass.
        self.count, has_loser = self.random.choice([(2, False), (2, False), (3, True)])
        since = self.begin(has_loser)

        def has_ended():
            return frontend.seen("run_end", since)

        if self.follow(self.phases(since), aim, has_ended, self.kill_daemon):
            world.restart()
            self.check_no_process_is_left()
            self.check_repository(tip)
            self.check_after_crash(frontend, has_ended())
            self.count = 2
            since = self.begin(has_loser=False)
        with self.promise("repeating the command applies a winner"):
            end = self.frontend.event("run_end", since)
            assert (end["outcome"], end["verified"]) == ("done", True), end
            assert self.files() in map(work_of, self.workers()), self.files()
        self.check_repository(tip)
        with self.promise("no half-made worktree is left"):
            repository.clear_worktrees(self.frontend)

    def begin(self, has_loser):
        self.repository.marks.write_text("")
        self.loser.touch()
        if has_loser:
            self.loser.unlink()
        self.prompt = tagged(f"bash sh {self.script} {self.repository.marks} {self.loser}")
        since = len(self.frontend.events)
        self.frontend.start("session/prompt", text=self.prompt, attempts={"count": self.count})
        return since

    def phases(self, since):
        def has_entry(type, words=""):
            entries = (event["entry"] for event in self.frontend.seen("entry", since))
            return any(entry.get("customType") == type and words in str(entry) for entry in entries)

        def are_worktrees_gone():
            return not any(self.repository.root.glob(".git/worktrees/*"))

        def has_notice(words):
            return any(words in event["message"] for event in self.frontend.seen("notice", since))

        yield "storing the prompt", lambda: has_entry("agentd.attempt")
        yield "making the worktrees", lambda: has_entry("agentd.attempt", "on the branches")
        yield "working", lambda: self.repository.marked("checking")
        yield "checking", lambda: has_notice(") has ")
        yield "storing the attempts", lambda: has_entry("agentd.attempts")
        yield "removing the worktrees", are_worktrees_gone
        yield "judging", lambda: has_entry("agentd.restore")
        yield "applying the winner", lambda: has_notice("is applied")
        yield "checking the winner", lambda: self.frontend.seen("run_end", since)

    def check_after_crash(self, killed, has_ended):
        """`killed` is the frontend that heard the killed daemon."""
        world = self.world
        if not Path(killed.path).exists():
            with self.promise("acknowledged prompts are there"):
                assert not killed.acknowledged(), "the session has no file"
            self.frontend = world.session(self.repository.root)
            return
        self.frontend = world.open(killed.path)
        stored = world.stored(self.frontend)
        notes = [str(note["content"]) for note in stored.customs("agentd.attempt")]
        with self.promise("acknowledged prompts are there"):
            for prompt in killed.acknowledged():
                assert any(prompt in text for text in stored.prompts() + notes), f"lost: {prompt}"
                self.found["acknowledged prompts"] += 1
        with self.promise("announced entries are there"):
            stored.check_holds(killed.announced())
            self.found["announced entries"] += len(killed.announced())
        with self.promise("the winner is applied, or one undo takes it back"):
            self.take_winner_back(stored, has_ended)
        with self.promise("each attempt's work is in a listed worktree or in the session's tree"):
            if records := stored.customs("agentd.attempts"):
                self.check_work_in_tree(records[0]["data"]["attempts"])
            else:
                self.check_work_in_worktrees(notes)

    def take_winner_back(self, stored, has_ended):
        found, winners = self.files(), [work_of(name) for name in self.workers()]
        assert found in winners or not has_ended, f"the run had ended, and the files are {found}"
        for name, text in found.items():
            assert any(text == files[name] for files in [self.before, *winners]), f"{name}: {text}"
        if stored.customs("agentd.restore"):
            self.frontend.do("session/undo")
        assert self.files() == self.before, f"{self.before} became {self.files()}"

    def check_work_in_tree(self, attempts):
        taken = []
        for attempt in attempts:
            self.frontend.do("session/goto", entry=attempt["entryId"], files=True)
            taken.append(self.files())
            self.frontend.do("session/undo")
        lost = [name for name in self.workers() if work_of(name) not in taken]
        assert not lost, f"no branch has the work of {lost}"
        self.found["attempts in the tree"] += len(taken)

    def check_work_in_worktrees(self, notes):
        listed = self.repository.worktrees(self.frontend)
        for name in self.workers():
            assert any(f"agentd/{name}" in note for note in notes), f"no note names {name}"
            assert name in listed, f"{name} has worked, and only these are listed: {list(listed)}"
            assert read(listed[name]["path"], NAMES) == work_of(name), listed[name]
            self.found["attempts in their worktrees"] += 1

    def check_repository(self, tip):
        with self.promise("the branch is where it was"):
            assert self.repository.tip() == tip
        with self.promise("the person's files and index are intact"):
            self.repository.check_their_work(apart_from="code")
        with self.promise("no lock of git's is left"):
            self.repository.check_no_lock_is_left()

    def files(self):
        return read(self.repository.root, NAMES)

    def workers(self):
        """The worktrees in which the latest prompt's work has been done."""
        return self.repository.marked("worked")


def work_of(worktree):
    return dict.fromkeys(NAMES, f"{worktree}\n")
