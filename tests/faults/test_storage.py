"""Disks that fill, a home that cannot be written, a ledger in ruins and a project that vanishes."""

import contextlib
import json
import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

from frontend import Refused, eventually, tagged
from world import Case, files_in, size

FULL = "No space left"


class Hardship(Case):
    def assert_recovers(self, frontend):
        """First in the same daemon, and then in the next."""
        self.assert_works(frontend)
        self.assert_nothing_lost(frontend)
        self.world.restart()
        returned = self.world.open(frontend.path)
        self.assertEqual(returned.snapshot.get("warnings", []), [])
        self.assert_works(returned)

    def assert_names(self, text, *parts):
        for part in parts:
            self.assertIn(str(part), text)

    def assert_undo_works(self, frontend):
        project = Path(frontend.snapshot["cwd"])
        before = files_in(project)
        frontend.run("bash echo to be undone > README")
        self.assertNotEqual(files_in(project), before)
        frontend.do("session/undo")
        self.assertEqual(files_in(project), before)

    def assert_works_without_ledger(self, frontend):
        """A new file is made with a warning, and an old one is replaced only after a yes."""
        project, since = Path(frontend.snapshot["cwd"]), len(frontend.events)
        before = files_in(project)
        self.assertEqual(frontend.run("bash seq 100000; echo works > made")["outcome"], "done")
        warning = frontend.event("notice", since, level="warning")
        self.assertIn("cannot be undone", warning["message"])
        for order in "bash rm README", 'call write {"path": "README", "content": "new"}':
            since = len(frontend.events)
            run = frontend.prompt(order)
            dialog = frontend.event("dialog_open", since)["dialog"]
            self.assertIn("README", str(dialog))
            frontend.do("dialog/answer", dialogId=dialog["dialogId"], optionId="deny")
            frontend.event("run_end", runId=run)
        self.assertEqual(files_in(project), before | {"made": b"works\n"})

    def assert_undo_is_refused(self, frontend):
        """With the files and the conversation as they were. Returns the error."""
        project = Path(frontend.snapshot["cwd"])
        before = files_in(project), self.world.stored(frontend).entries
        error = self.refused(frontend.do, "session/undo")
        self.assertEqual((files_in(project), self.world.stored(frontend).entries), before)
        return error


class FullDisk(Hardship):
    def mount(self, folder):
        """Moves the folder onto a small disk, which only the daemon's mount namespace has."""
        script = 'mount -t tmpfs -o size=2m tmpfs "$0" && echo mounted && exec cat'
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            self.skipTest("needs unshare and nsenter")
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        holder = self.enterContext(subprocess.Popen(command, text=True, **pipes))
        if (said := holder.stdout.readline().strip()) != "mounted":
            self.skipTest(f"cannot mount a tmpfs in a namespace: {said}")
        world = self.world
        world.launcher = ["nsenter", f"-t{holder.pid}", "-U", "-m", "--preserve-credentials"]
        world.mounts = Path(f"/proc/{holder.pid}/root")
        shutil.copytree(folder, world.outside(folder), dirs_exist_ok=True)
        self.ballast = world.outside(folder / "ballast")
        world.start()

    def fill(self):
        with self.assertRaisesRegex(OSError, FULL):
            self.ballast.write_bytes(bytes(4 << 20))

    def test_a_full_home_refuses_prompts_and_spares_a_session_stored_elsewhere(self):
        self.mount(self.world.home)
        victim, newcomer = self.world.session(), self.world.session()
        bystander = self.world.session(path=str(self.world.root / "elsewhere.jsonl"))
        victim.run("say before")
        self.fill()
        # Longer than what is left of the file's last page.
        for frontend in victim, newcomer:
            error = self.refused(frontend.prompt, "say " + "x" * 9000)
            self.assertEqual(error.kind, "storage")
            self.assert_names(error.message, FULL, self.world.home)
        self.assertIn(FULL, self.refused(victim.call, "session/clone", session=victim.path).message)
        self.assert_works_without_ledger(bystander)

        self.ballast.unlink()
        self.assert_works(newcomer)
        self.assert_nothing_lost(newcomer)
        left = {path.name for path in self.world.outside(self.world.home).glob("sessions/*/*")}
        self.assertEqual(left, {Path(frontend.path).name for frontend in (victim, newcomer)})
        self.assert_undo_works(bystander)
        self.assert_recovers(victim)

    def test_a_home_that_fills_in_mid_call_fails_the_run_and_keeps_the_queue(self):
        self.mount(self.world.home)
        frontend = self.world.session()
        run = frontend.prompt("bash until [ -e go ]; do sleep 0.01; done; seq 100000")
        frontend.event("tool_start", name="bash")
        frontend.prompt("say queued")
        self.fill()
        Path(frontend.snapshot["cwd"], "go").touch()
        end = frontend.event("run_end", runId=run)
        self.assertEqual(end["outcome"], "failed")
        self.assertIn(FULL, end["error"])
        self.assertEqual(len(frontend.do("queue/list")["prompts"]), 1)
        self.ballast.unlink()
        self.assert_undo_works(frontend)
        self.assert_recovers(frontend)

    def test_an_undo_that_cannot_save_what_it_replaces_changes_nothing(self):
        self.mount(self.world.home)
        project = self.world.project()
        frontend = self.world.session(project, path=str(self.world.root / "elsewhere.jsonl"))
        frontend.run("bash echo changed > README")
        self.fill()
        self.assertIn("full", self.assert_undo_is_refused(frontend).message)
        self.ballast.unlink()
        frontend.do("session/undo")
        self.assertEqual(files_in(project), {"README": b"A project.\n"})
        self.assert_recovers(frontend)

    def test_a_step_that_did_not_fit_is_reported_and_undo_says_what_it_leaves(self):
        self.mount(self.world.home)
        project, go = self.world.project(), self.world.root / "go"
        frontend = self.world.session(project, path=str(self.world.root / "elsewhere.jsonl"))
        run = frontend.prompt(f"bash seq 30000 > README; until [ -e {go} ]; do sleep 0.01; done")
        eventually("it is written", lambda: (project / "README").read_text().endswith("30000\n"))
        self.fill()
        go.touch()
        self.assertEqual(frontend.event("run_end", runId=run)["outcome"], "done")
        self.assertIn("cannot be undone", frontend.event("notice", level="warning")["message"])
        self.ballast.unlink()
        (project / "notes").write_text("mine\n")
        undone = frontend.do("session/undo")["files"]
        # Which of the two depends on how long the command went on after its start.
        if undone["skipped"]:
            self.assertIn("README", str(undone["skipped"]))
            self.assertTrue((project / "README").read_text().endswith("30000\n"))
        else:
            self.assertEqual((project / "README").read_text(), "A project.\n")
        self.assertEqual((project / "notes").read_text(), "mine\n")
        self.assert_recovers(frontend)

    def test_a_daemon_starts_on_a_full_home_and_shows_its_sessions(self):
        self.mount(self.world.home)
        frontend = self.world.session()
        frontend.run("say before")
        self.fill()
        self.world.restart()
        returned = self.world.open(frontend.path)
        self.assertEqual(returned.snapshot["entries"], frontend.announced())
        self.ballast.unlink()
        self.assert_recovers(returned)

    def test_a_restore_that_does_not_fit_leaves_a_file_with_hard_links_whole(self):
        project = self.world.project()
        (project / "large").write_bytes(self.random.randbytes(100_000))
        self.mount(project)
        file = self.world.outside(project / "large")
        file.with_name("link").hardlink_to(file)
        frontend = self.world.session(project)
        frontend.run("bash echo small > large")
        self.fill()
        (skipped,) = frontend.do("session/undo")["files"]["skipped"]
        self.assert_names(skipped, "large", FULL)
        self.assertEqual(file.read_bytes()[:20], b"small\n")

    def test_a_write_or_an_edit_that_does_not_fit_leaves_the_old_file(self):
        project = self.world.project()
        self.mount(project)
        frontend, large = self.world.session(project), "x" * 50_000
        self.fill()
        before = files_in(self.world.outside(project))
        edits = [{"oldText": "project", "newText": large}]
        for tool, change in ("write", {"content": large}), ("edit", {"edits": edits}):
            frontend.run(f"call {tool} {json.dumps({'path': 'README'} | change)}")
            result = self.world.stored(frontend).with_role("toolResult")[-1]["message"]
            self.assertTrue(result["isError"])
            self.assertIn(FULL, result["content"][0]["text"])
            self.assertTrue(files_in(self.world.outside(project)) == before, tool)
        self.assert_recovers(frontend)

    def test_a_restore_that_does_not_fit_says_so_and_can_be_made_again(self):
        project = self.world.project()
        (project / ".gitignore").write_text("ballast\n")
        (project / "large").write_bytes(large := self.random.randbytes(100_000))
        self.mount(project)
        frontend, file = self.world.session(project), self.world.outside(project / "large")
        frontend.run("bash echo small > large")
        prompt = self.world.stored(frontend).with_role("user")[0]["id"]
        self.fill()
        (skipped,) = frontend.do("session/goto", entry=prompt, files=True)["files"]["skipped"]
        self.assert_names(skipped, "large", FULL)
        self.assertEqual(file.read_bytes(), b"small\n")
        self.ballast.unlink()
        frontend.do("session/goto", entry=prompt, files=True)
        self.assertEqual(file.read_bytes(), large)
        self.assert_recovers(frontend)


class FailedWrites(Hardship):
    """A limit on the size of files needs no privilege, and can fail a write at any byte."""

    def limit(self, bytes):
        resource.prlimit(self.world.daemon.pid, resource.RLIMIT_FSIZE, (bytes, -1))

    def work(self, frontend):
        """Returns the errors that the frontend was told of."""
        errors, runs = [], set()
        for order, delivery in ("bash seq 50", "steer"), ("say a", "steer"), ("say b", "followUp"):
            try:
                runs.add(frontend.prompt(order, delivery=delivery))
            except Refused as error:
                errors.append(error.message)
        ends = [frontend.event("run_end", runId=run) for run in runs]
        try:
            frontend.do("session/compact")
        except Refused as error:
            errors.append(error.message)
        return errors + [end["error"] for end in ends if end["outcome"] != "done"]

    def test_whichever_write_fails_it_is_reported_and_nothing_is_lost(self):
        # Git would inherit the limit.
        self.world.configure(checkpoints={"enabled": False})
        self.world.start()
        frontend = self.world.session()
        frontend.run("say first")
        start = os.path.getsize(frontend.path)
        self.assertEqual(self.work(frontend), [])
        length = os.path.getsize(frontend.path) - start
        steps, failures = size("WRITES", 12, 300), 0
        for step in range(steps):
            room = int((step + self.random.random()) * length / steps)
            self.limit(os.path.getsize(frontend.path) + room)
            errors = self.work(frontend)
            self.limit(resource.RLIM_INFINITY)
            failures += bool(errors)
            for error in errors:
                self.assert_names(error, "File too large", frontend.path)
            self.assert_works(frontend)
            self.assert_nothing_lost(frontend)
        # The length varies with what was queued, so the last steps may have room for it all.
        self.assertGreater(failures, steps // 2)
        self.assert_recovers(frontend)


class ReadOnlyHome(Hardship):
    def setUp(self):
        super().setUp()
        if os.geteuid() == 0:
            # Root writes anywhere, unless it gives that up.
            launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
            probe = [*launcher, "sh", "-c", '! [ -w "$0" ]', self.world.log]
            self.world.log.chmod(0o400)
            if not shutil.which("setpriv") or subprocess.run(probe).returncode:
                self.skipTest("root cannot give up its right to write anywhere")
            self.world.log.chmod(0o600)
            self.world.launcher = launcher
        self.world.start()

    @contextlib.contextmanager
    def read_only(self):
        modes = {p: p.stat().st_mode for p in [self.world.home, *self.world.home.rglob("*")]}
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        try:
            yield
        finally:
            for path, mode in modes.items():
                path.chmod(mode)

    def test_a_new_session_is_refused_and_one_that_is_open_goes_on(self):
        running = self.world.session()
        running.run("say before")
        with self.read_only():
            newcomer = self.world.session()
            error = self.refused(newcomer.prompt, "say refused")
            self.assertEqual(error.kind, "storage")
            self.assert_names(error.message, "Permission denied", self.world.home)
            self.assert_works_without_ledger(running)
        self.assert_undo_works(running)
        self.assert_nothing_lost(running)
        self.assert_recovers(newcomer)

    def test_an_undo_that_cannot_open_the_ledger_changes_nothing(self):
        project = self.world.project()
        frontend = self.world.session(project, path=str(self.world.root / "elsewhere.jsonl"))
        frontend.run("bash echo changed > README")
        self.world.kill()
        with self.read_only():
            self.world.start()
            frontend = self.world.open(frontend.path)
            self.assertIn("Permission denied", self.assert_undo_is_refused(frontend).message)
        frontend.do("session/undo")
        self.assertEqual(files_in(project), {"README": b"A project.\n"})

    def test_a_daemon_that_starts_there_reads_sessions_and_says_why_it_cannot_continue_them(self):
        frontend = self.world.session()
        frontend.run("say before")
        self.world.kill()
        with self.read_only():
            self.world.start()
            reader = self.world.connect()
            log = reader.call("session/log", session=frontend.session)
            self.assertEqual(log["entries"], frontend.announced())
            error = self.refused(reader.call, "session/open", session=frontend.session)
            self.assert_names(error.message, "Permission denied", frontend.path)
            reader.join({"path": None} | reader.call("session/create", cwd="/", noSession=True))
            self.assert_works(reader)
        self.assert_recovers(self.world.open(frontend.path))


class RuinedLedger(Hardship):
    def setUp(self):
        super().setUp()
        self.world.start()
        self.project = self.world.project()
        self.frontend = self.world.session(self.project)
        self.frontend.run("bash echo changed > README")
        self.store = self.world.store(self.project)

    def damage(self, change):
        """While no daemon runs, and with all that the store has in its one file."""
        self.world.kill()
        with contextlib.closing(sqlite3.connect(self.store)) as store:
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        whole = self.store.read_bytes()
        self.store.write_bytes(damaged := change(whole))
        self.assertNotEqual(damaged, whole)
        self.world.start()
        self.frontend = self.world.open(self.frontend.path)

    def assert_starts_afresh(self):
        self.assertEqual(self.assert_undo_is_refused(self.frontend).kind, "not_found")
        self.assert_undo_works(self.frontend)
        self.assert_recovers(self.frontend)

    def test_one_that_is_deleted_under_the_daemon_starts_afresh(self):
        shutil.rmtree(self.world.home / "ledger")
        self.assert_starts_afresh()

    def test_one_whose_file_alone_is_deleted_starts_afresh(self):
        self.store.unlink()
        self.assert_starts_afresh()

    def test_one_that_is_emptied_starts_afresh(self):
        self.damage(lambda _: b"")
        self.assert_starts_afresh()

    @contextlib.contextmanager
    def deleted_in_mid_call(self):
        """The call is the store's second, and ends after the block."""
        frontend, go = self.frontend, self.world.root / "go"
        run = frontend.prompt(f"bash echo again > README; until [ -e {go} ]; do sleep 0.01; done")
        eventually("it is written", lambda: files_in(self.project) == {"README": b"again\n"})
        shutil.rmtree(self.world.home / "ledger")
        yield
        go.touch()
        self.assertEqual(frontend.event("run_end", runId=run)["outcome"], "done")

    def test_one_that_is_deleted_in_mid_call_is_reported(self):
        with self.deleted_in_mid_call():
            pass
        self.assertIn("cannot be undone", str(self.frontend.seen("notice")))
        self.assert_undo_works(self.frontend)
        self.assert_recovers(self.frontend)

    def test_a_call_from_before_the_deletion_harms_no_step_of_the_new_one(self):
        with self.deleted_in_mid_call():
            other = self.world.session(self.project)
            other.run("bash echo first > one")
            other.run("bash echo second > two")
        other.do("session/undo")
        self.assertEqual(files_in(self.project), {"README": b"again\n", "one": b"first\n"})

    def test_one_that_is_no_database_stops_no_work_and_can_be_deleted(self):
        self.damage(lambda whole: self.random.randbytes(len(whole)))
        self.assert_undo_is_refused(self.frontend)
        self.assert_works_without_ledger(self.frontend)
        shutil.rmtree(self.store.parent)
        self.assert_undo_works(self.frontend)
        self.assert_recovers(self.frontend)

    def test_one_that_is_cut_short_is_named_so_that_it_can_be_deleted(self):
        self.damage(lambda whole: whole[: len(whole) // 2])
        self.assert_names(self.assert_undo_is_refused(self.frontend).message, self.store.parent)

    def test_damaged_content_is_never_written_into_the_project(self):
        self.damage(lambda whole: whole.replace(b"A project.", b"A prXject."))
        with contextlib.suppress(Refused):
            undone = self.frontend.do("session/undo")["files"]
            self.assertIn("README", str(undone["skipped"]), files_in(self.project))
        self.assertEqual(files_in(self.project), {"README": b"changed\n"})


class Deleted(Hardship):
    def test_a_project_deleted_in_mid_run_is_named_and_only_the_sessions_own_work_comes_back(self):
        self.world.start()
        project = self.world.project()
        frontend, bystander = self.world.session(project), self.world.session()
        frontend.run("bash echo ours > made")
        answer = self.world.stored(frontend).entries[-1]["id"]
        since = len(frontend.events)
        run = frontend.prompt("bash while [ -e README ]; do sleep 0.01; done")
        frontend.event("tool_start", since, name="bash")
        frontend.prompt("bash echo too late")
        shutil.rmtree(project)
        frontend.event("run_end", runId=run)
        result = self.world.stored(frontend).with_role("toolResult")[-2]["message"]
        self.assertTrue(result["isError"])
        self.assertIn(str(project), result["content"][0]["text"])
        self.assertIn(str(project), self.refused(frontend.prompt, "say refused").message)
        first = self.world.stored(frontend).with_role("user")[0]["id"]
        error = self.refused(frontend.do, "session/goto", entry=first, files=True)
        self.assertIn(str(project), error.message)
        self.assertFalse(project.exists())
        self.assert_works(bystander)

        project.mkdir()
        frontend.do("session/goto", entry=first, files=True)
        self.assertEqual(files_in(project), {})
        frontend.do("session/goto", entry=answer, files=True)
        self.assertEqual(files_in(project), {"made": b"ours\n"})
        self.assert_recovers(frontend)

    def test_a_prompt_is_never_acknowledged_into_a_session_file_that_was_deleted(self):
        self.world.start()
        frontend = self.world.session()
        frontend.run("say before")
        shutil.rmtree(self.world.home / "sessions")
        text = tagged("say after")
        try:
            run = frontend.do("session/prompt", text=text)["runId"]
        except Refused as error:
            self.assertIn(frontend.path, error.message)
        else:
            frontend.event("run_end", runId=run)
            self.assert_recovers(frontend)
        self.assert_works(self.world.session())
