"""SIGKILL while the ledger records a call or restores files. A person writes after each crash.

Where the moment matters, the daemon is held there by a lock that it has to take anyway.
"""

import contextlib
import fcntl
import json
import os
import shlex
import sqlite3
import subprocess
import time
from pathlib import Path

from frontend import eventually
from stored import role
from world import Case, differing, files_in, size

ROUNDS = size("ROUNDS", 1, 20)
FOLDERS = 4
# With over 200 clean tracked files, the ledger leaves their content to git until they change.
FEW, MANY = 40, 240
# For so long after a crash, a change to a file that the call names still counts as the call's.
LEEWAY_SECONDS = 1
DRAFTS = ".agentd-*"
# For a kill that has to land in a moment that no lock can hold.
TRIES = 50


class Crash(Case):
    def setUp(self):
        super().setUp()
        self.world.start()

    def begin(self, count=FEW, is_repository=False):
        """A new project and session. `old` has the files, and `mine` what the person adds."""
        self.project, self.mine = self.world.project(), {}
        self.names = sorted(f"part{n % FOLDERS}/file{n}" for n in range(count))
        for name in self.names:
            (self.project / name).parent.mkdir(exist_ok=True)
            (self.project / name).write_bytes(text(name, "old"))
        if is_repository:
            self.git("init")
            time.sleep(0.02)  # A file as new as the index does not count as clean.
            self.git("add", "--all")
            self.git("commit", "--message=Start")
        self.old = self.files()
        self.frontend = self.world.session(self.project)

    def git(self, *arguments):
        env = {"PATH": os.environ["PATH"], "HOME": self.world.root / "user"}
        argv = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
        subprocess.run(argv, cwd=self.project, env=env, check=True, capture_output=True)

    def files(self):
        return {n: data for n, data in files_in(self.project).items() if not n.startswith(".git/")}

    def person_adds_to(self, *names):
        for name in names:
            line = f"the person's {self.random.getrandbits(64)}\n".encode()
            with (self.project / name).open("ab") as file:
                file.write(line)
            self.mine[name] = self.mine.get(name, b"") + line

    def with_mine(self, files):
        return files | {name: files.get(name, b"") + lines for name, lines in self.mine.items()}

    def assert_files(self, wanted):
        self.assertEqual(differing(self.files(), self.with_mine(wanted)), [])

    def reopen(self):
        self.world.start()
        self.frontend = self.world.open(self.frontend.path)

    def undo(self):
        """Returns the files that it says it left alone."""
        self.undone = self.frontend.do("session/undo").get("files", {})
        return {line.split(": ")[0] for line in self.undone.get("skipped", [])}

    def result_of_bash(self):
        results = (e for e in self.world.stored(self.frontend).branch() if role(e) == "toolResult")
        return next(entry["id"] for entry in results if entry["message"]["toolName"] == "bash")

    def script(self, lines):
        """A command that names no file of the project, and so claims all that changes in it."""
        path = self.project.with_suffix(".sh")
        path.write_text("\n".join(["set -e", *lines, ""]))
        return f"bash sh {path}"

    def changing(self, names):
        """The lines of a script that rewrites these files, and what it makes of them."""
        new = {name: text(name, "new") for name in names}
        return [f"printf %s {shlex.quote(new[name].decode())} > {name}" for name in names], new

    def wait_for_pulse(self):
        """Until the daemon has lived to see all that has changed so far."""
        since, pulses = time.time() + 0.02, self.world.store(self.project).parent / "holders"
        eventually("a pulse", lambda: any(p.stat().st_mtime > since for p in pulses.iterdir()))

    @contextlib.contextmanager
    def holding_folder(self, name):
        """No daemon writes there meanwhile. Yields a function that waits for ours to try."""
        folder, fds = self.project / name, Path(f"/proc/{self.world.daemon.pid}/fd")

        def is_waiting():
            with contextlib.suppress(OSError):
                return any(fd.readlink() == folder for fd in fds.iterdir())

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield lambda: eventually(f"the daemon waits for {name}", is_waiting)
        finally:
            os.close(descriptor)

    def holding_store(self):
        """No step is recorded until this is closed."""
        store = sqlite3.connect(self.world.store(self.project), timeout=60, isolation_level=None)
        store.execute("BEGIN IMMEDIATE")
        return contextlib.closing(store)

    def kill_when(self, is_due, request):
        """Says whether the kill came before the moment had passed."""
        replies = self.frontend.replies
        eventually("the moment comes or passes", lambda: is_due() or request in replies, pause=0)
        self.world.kill()
        return bool(is_due())


class Calls(Crash):
    def file_call(self, tool, name):
        edits = [{"oldText": "old of", "newText": "new of"}]
        change = {"edits": edits} if tool == "edit" else {"content": text(name, "new").decode()}
        return f"call {tool} {json.dumps({'path': name} | change)}"

    def kill_between_write_and_step(self, tool, name):
        """Begins a session, and again if the kill came too late."""

        def is_written():
            path = self.project / name
            return path.exists() and path.read_bytes() == text(name, "new")

        for _ in range(TRIES):
            self.begin()
            with contextlib.ExitStack() as locks:
                with self.holding_folder("part0") as arrival:
                    self.frontend.prompt(self.file_call(tool, name))
                    arrival()
                    # `write` needs the store on its way, to see whether the file is stale.
                    if tool == "edit":
                        locks.enter_context(self.holding_store())
                eventually("it is written", is_written, pause=0)
                self.world.kill()
            if not self.world.stored(self.frontend).customs("agentd.step"):
                return
            self.world.start()
        self.fail(f"none of {TRIES} kills came before the step")

    def test_a_file_tool_that_has_written_and_has_no_step_yet_can_be_undone(self):
        for tool, name in ("edit", "part0/file0"), ("write", "part0/file0"), ("write", "part0/a/b"):
            self.kill_between_write_and_step(tool, name)
            self.person_adds_to("part0/file4", "part0/notes")
            self.reopen()
            self.assert_files(self.old | {name: text(name, "new")})
            self.assertEqual(self.undo(), set())
            self.assert_files(self.old)
            self.assertFalse((self.project / "part0/a").exists())
            self.frontend.do("session/redo")
            self.assert_files(self.old | {name: text(name, "new")})
            self.assert_works(self.frontend)

    def test_what_the_person_adds_to_the_very_file_is_named_and_left_alone(self):
        name = "part0/file0"
        self.begin()
        self.kill_between_write_and_step("edit", name)
        time.sleep(LEEWAY_SECONDS + 0.05)
        self.person_adds_to(name)
        self.reopen()
        self.assertEqual(self.undo(), {name})
        self.assert_files(self.old | {name: text(name, "new")})

    def test_what_the_person_adds_at_once_to_a_file_that_was_never_written_is_not_lost(self):
        # Within the leeway it may be taken for the call's, and must then be there to recover.
        name = "part0/file0"
        self.begin()
        with self.holding_folder("part0") as arrival:
            self.frontend.prompt(self.file_call("write", name))
            arrival()
            self.world.kill()
        self.person_adds_to(name)
        self.reopen()
        self.assert_files(self.old)
        if self.undo() != {name}:
            self.assertEqual(self.undone["written"], [name])
            self.frontend.do("session/recover", entry=self.undone["savedAs"])
        self.assert_files(self.old)

    def test_a_spelt_out_command_is_undone_and_claims_nothing_but_its_targets(self):
        self.begin()
        (self.project / ".gitignore").write_text("*.log\n")
        (self.project / "kept.log").write_text("ignored\n")
        old = self.files()
        command = "echo new > part0/file0; rm part1/file1; mv part2/file2 part2/moved"
        self.frontend.prompt(f"bash {command}; echo new > kept.log; echo new > last; sleep 600")
        eventually("it sleeps", lambda: ["sleep", "600"] in self.world.tool_processes().values())
        self.person_adds_to("part0/file4")
        self.wait_for_pulse()
        changed = self.files()
        self.world.kill()
        self.person_adds_to("part3/file3", "notes")
        self.reopen()
        self.assertEqual(self.undo(), set())
        self.assert_files(old)
        self.frontend.do("session/redo")
        self.assert_files(changed | {"part0/file4": old["part0/file4"]})
        self.assert_works(self.frontend)

    def test_a_script_in_a_plain_folder(self):
        for _ in range(ROUNDS):
            self.begin()
            self.kill_in_mid_script()

    def test_a_script_in_a_repository_whose_files_are_not_copied_ahead(self):
        for _ in range(ROUNDS):
            self.begin(MANY, is_repository=True)
            self.kill_in_mid_script(is_repository=True)

    def kill_in_mid_script(self, is_repository=False):
        """The daemon sees the first half. The kill comes somewhere around the second."""
        half = len(self.names) // 2
        (gone, shared, *early), (*late, spared) = self.names[:half], self.names[half:]
        first, new = self.changing([shared, *early, "part0/added"])
        second, newer = self.changing(late)
        waits, go, done = (self.project.with_suffix(end) for end in (".waits", ".go", ".done"))
        gate = [f": > {waits}", f"until [ -e {go} ]; do sleep 0.01; done"]
        paced = [f"{line}; sleep {0.2 / len(second):.4f}" for line in second]
        order = self.script([*first, f"rm {gone}", *gate, *paced, f": > {done}", "sleep 600"])
        self.frontend.prompt(order)
        eventually("the first half is done", waits.exists)
        self.wait_for_pulse()
        if is_repository:
            with contextlib.closing(sqlite3.connect(self.world.store(self.project))) as store:
                copies = store.execute("SELECT 1 FROM contents WHERE data = ?", [self.old[spared]])
                self.assertEqual(copies.fetchall(), [], "the files were copied ahead")
        go.touch()
        time.sleep(self.random.uniform(0, 0.3))
        self.world.kill()
        eventually("the orphan has done its writing", done.exists)
        self.person_adds_to(shared, spared, "notes")
        if is_repository:
            self.git("commit", "--all", "--message=Whatever is there")
        self.reopen()
        changed = {name: data for name, data in (self.old | new | newer).items() if name != gone}
        self.assert_files(changed)

        left = self.undo()
        self.assertEqual(left - set(late), set(self.mine))
        self.assert_files(self.old | {name: changed[name] for name in left & changed.keys()})
        self.frontend.do("session/redo")
        self.assert_files(changed)

        # Force takes the unproven changes too, and the person's among them come back.
        self.assert_works(self.frontend)
        forced = self.frontend.do("session/revert", entry=self.result_of_bash(), force=True)
        self.assertEqual(differing(self.files(), self.old), [])
        self.frontend.do("session/recover", entry=forced["savedAs"], paths=list(self.mine))
        self.assert_files(self.old | {shared: changed[shared]})

    def test_a_step_whose_entry_was_never_written_is_undone_and_merges(self):
        # The session file only grows, so cutting it gives what a kill just there would leave.
        name = "part0/file0"
        for is_script, is_torn in (False, False), (True, False), (True, True):
            self.begin()
            lines, new = self.changing(self.names if is_script else [name])
            self.frontend.run(self.script(lines) if is_script else self.file_call("edit", name))
            self.world.kill()
            path = Path(self.frontend.path)
            whole = path.read_bytes()
            at = whole.index(b'"agentd.step"')
            path.write_bytes(whole[: at if is_torn else whole.rindex(b"\n", 0, at) + 1])
            self.person_adds_to(name, "notes")
            self.reopen()
            changes = self.frontend.call("session/changes", session=self.frontend.session)
            self.assertEqual({file["path"] for file in changes["files"]}, set(new))
            self.assertEqual(self.undo(), set())
            self.assert_files(self.old)
            self.frontend.do("session/redo")
            self.assert_files(self.old | new)
            self.assert_works(self.frontend)


class Restores(Crash):
    def test_undo(self):
        # A second undo is the way back, and so no way to finish the first.
        self.break_off("undo", ["undo", "recover"])

    def test_redo(self):
        self.break_off("redo", ["undo", "recover", "again"])

    def test_goto(self):
        self.break_off("goto", ["undo", "recover", "again"])

    def test_revert(self):
        self.break_off("revert", ["undo", "recover", "again"])

    def test_recover(self):
        # It is no part of the conversation, which is what undo goes back in.
        self.break_off("recover", ["recover", "again"])

    def break_off(self, kind, ways_on):
        for way_on in ways_on * ROUNDS:
            start, goal, params = self.prepare(kind)
            self.person_adds_to("part1/file1", "part3/file3")
            with self.holding_folder(self.random.choice(["part2", "part3"])) as arrival:
                self.frontend.start(f"session/{kind}", **params)
                arrival()
                self.world.kill()
            found, start_now, goal_now = self.files(), self.with_mine(start), self.with_mine(goal)
            self.assertEqual(
                set(differing(found, start_now)) & set(differing(found, goal_now)), set()
            )
            self.assertNotIn(found, (start_now, goal_now), "the restore was not broken off")

            # One that the restore has reached, one that it has not, and one that is new.
            self.person_adds_to("part1/file5", "part3/file7", "notes")
            self.reopen()
            replaced = self.frontend.call("session/replaced", session=self.frontend.session)
            broken = replaced["restores"][0]
            self.assertEqual(broken["kind"], kind)
            with self.subTest(way_on):
                match way_on:
                    case "undo":
                        self.assertEqual(self.undo(), set())
                    case "recover":
                        self.frontend.do("session/recover", entry=broken["entryId"])
                    case "again":
                        self.frontend.do(f"session/{kind}", **params)
                self.assert_files(goal if way_on == "again" else start)
                self.assert_works(self.frontend)

    def prepare(self, kind):
        """Returns the files that the restore starts from, those that it aims at, and its params."""
        self.begin()
        gone, *rest = self.names
        lines, _ = self.changing([*rest, "part0/new/added"])
        self.frontend.run(self.script([f"rm {gone}", "mkdir part0/new", *lines]))
        changed = self.files()
        if kind in ("redo", "recover"):
            self.undo()
            return self.old, changed, {"entry": self.undone["savedAs"]} if kind == "recover" else {}
        prompt = self.world.stored(self.frontend).with_role("user")[0]["id"]
        params = {
            "goto": {"entry": prompt, "files": True},
            "revert": {"entry": self.result_of_bash()},
        }
        return changed, self.old, params.get(kind, {})


class LargeFiles(Crash):
    """Writing one takes long enough for a kill to land inside, if not at the first try."""

    def kill_in_mid_undo(self, is_due, is_linked=False):
        """Returns the files that the undo started from."""
        for _ in range(TRIES):
            self.begin(FOLDERS)
            self.large = self.project / "large"
            self.large.write_bytes(bytes(8 << 20))
            if is_linked:
                self.project.with_suffix(".link").hardlink_to(self.large)
            self.frontend.run("bash echo small > large")
            changed = self.files()
            is_hit = self.kill_when(is_due, self.frontend.start("session/undo"))
            self.person_adds_to("notes")
            self.reopen()
            if is_hit:
                return changed
        self.fail(f"none of {TRIES} kills landed inside the write")

    def test_no_half_written_draft_stays_in_the_project(self):
        changed = self.kill_in_mid_undo(lambda: any(self.project.glob(DRAFTS)))
        self.assertEqual(self.undo(), set())
        self.assert_files(changed)

    def test_a_file_with_hard_links_that_was_half_written_in_place_is_made_whole(self):
        whole = len("small\n"), 8 << 20
        changed = self.kill_in_mid_undo(lambda: self.large.stat().st_size not in whole, True)
        self.assertEqual(self.undo(), set())
        self.assert_files(changed)
        self.assertTrue(self.large.samefile(self.project.with_suffix(".link")))


def text(name, version):
    """Long enough for a change to its first line to merge with a line added at its end."""
    return "".join([f"{version} of {name}\n", *(f"line {n}\n" for n in range(8))]).encode()
