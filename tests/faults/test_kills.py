"""SIGKILL at random moments. Kills come in series on one session, so that damage could add up."""

import os
import random
import time
from collections import Counter

from frontend import eventually, tagged
from model import text_of
from stored import Stored, role
from world import SEED, Case, World, differing, files_in, report, size

PHASES = ["streaming", "tools", "compaction", "forking", "restoring"]
SERIES = 10
FILES = 100
COMMANDS = [
    "sleep 600",
    "sleep 0.02",
    "sleep 600 & sleep 600 | cat",
    "sleep 600 >/dev/null 2>&1 &",
    "timeout 600 sleep 600",
    "trap '' TERM; sleep 600",
    "for n in $(seq 6000); do echo $n; sleep 0.1; done",
]


class Kills(Case):
    def test_nothing_acknowledged_or_announced_is_lost_to_a_kill(self):
        wanted, hits, checked = size("KILLS", 10, 1000), Counter(), Counter()
        # A kill may land beside its phase. Only those that hit one count, and each needs one.
        for number in range(wanted + 20):
            missed = [phase for phase in PHASES if not hits[phase]]
            has_enough = sum(hits[phase] for phase in PHASES) >= wanted
            if has_enough and not missed:
                break
            aims = missed if has_enough else PHASES * (SERIES // len(PHASES))
            with World() as world:
                series = Series(world, random.Random(f"{SEED} {number}"))
                for aim in series.random.sample(aims, len(aims)):
                    try:
                        hits[series.kill_during(aim)] += 1
                    except Exception as error:
                        error.add_note(f"SEED={SEED}, series {number}, aiming at {aim}")
                        raise
                checked += series.counts()
        report(f"{hits.total()} kills, by the phase that they hit", hits)
        report("found again afterwards", checked)
        self.assertEqual((has_enough, missed), (True, []))

    def test_a_command_that_cleared_its_environment_does_not_outlive_the_restart(self):
        self.world.start()
        self.world.session().prompt("bash env -i sleep 600; true")
        processes = self.world.tool_processes
        eventually("it runs", lambda: ["sleep", "600"] in processes().values())
        self.world.restart()
        self.world.check_no_process_is_left()


class Series:
    def __init__(self, world, random):
        self.world, self.random, self.project = world, random, world.project()
        self.calls = self.project / "calls.log"
        self.prompts, self.entries, self.copies, self.opened = [], [], [], set()
        self.queued, self.diary = 0, ""
        (self.project / ".gitignore").write_text("calls.log\n")
        self.calls.touch()
        world.start()
        self.frontend = world.session(self.project)
        self.frontend.run("say hello")

    def counts(self):
        return Counter(
            {
                "acknowledged prompts": len(self.prompts),
                "of them still queued": self.queued,
                "announced entries": len(self.entries),
                "session files": len(self.opened),
            }
        )

    def kill_during(self, aim):
        """Returns the phase that the kill did hit."""
        hit = getattr(self, aim)()
        self.check_next_run()
        return hit

    def streaming(self):
        since = self.begin("stream 60")
        if self.random.random() < 0.8:
            self.frontend.event("text_delta", since)
        return self.crash_with_prompts_waiting(since)

    def tools(self):
        mark = self.random.getrandbits(64)
        since = self.begin(f"bash echo {mark} >> calls.log; {self.random.choice(COMMANDS)}")
        self.frontend.event(self.random.choice(["tool_call_delta", *["tool_start"] * 4]), since)
        return self.crash_with_prompts_waiting(since)

    def compaction(self):
        self.frontend.run("stream 10")
        since = len(self.frontend.events)
        if self.random.random() < 0.5:
            self.begin("heavy")
        else:
            self.frontend.start("session/compact")
        self.frontend.event("compaction_start", since)
        return self.crash_with_prompts_waiting(since)

    def forking(self):
        frontend = self.frontend
        frontend.run("say " + "a long prompt makes a long copy " * 4000)
        frontend.run("say fork here")
        source = {"session": frontend.session}
        entry = self.world.stored(frontend).with_role("user")[-1]["id"]
        method, params = self.random.choice(
            [("session/fork", source | {"entry": entry}), ("session/clone", source)]
        )
        began = time.monotonic()
        self.copies.append(frontend.call(method, **params)["path"])
        took, folder = time.monotonic() - began, os.path.dirname(frontend.path)
        before = set(os.listdir(folder))
        request = frontend.send(method, **params)
        frontend.call("daemon/status")  # Requests start in order, so the copying has begun.
        if self.random.random() < 0.5:
            eventually("the copy appears", lambda: set(os.listdir(folder)) != before, pause=0)
            took = 0.001
        self.crash(within=took)
        # A copy is whole or not there, even if nobody was told of it.
        for name in set(os.listdir(folder)) - before:
            if name.endswith(".jsonl"):
                assert Stored(f"{folder}/{name}").entries == Stored(self.copies[-1]).entries, name
        if request not in frontend.replies:
            return "forking"
        self.copies.append(frontend.result(request)["path"])
        return "idle"

    def restoring(self):
        frontend, before = self.frontend, self.rewrite_files(self.project)
        staged = self.rewrite_files(self.world.root / "staged")
        script = self.world.root / "rewrite.sh"
        script.write_text("rm part?/*; cp -r ../staged/. .; echo changed >> README\n")
        frontend.run(f"bash sh {script}")
        target = self.world.stored(frontend).with_role("user")[-1]["id"]
        present = self.rewrite_files(self.project)  # By hand, so that the ledger has none of it.
        # Force takes back what the script changed. A file that only the person made stays.
        old = {name: data for name, data in present.items() if name not in staged} | before
        since, known = len(frontend.events), len(self.world.stored(frontend).entries)
        request = frontend.start("session/goto", entry=target, files=True, force=True)
        if self.random.random() < 0.8:
            name = self.random.choice(sorted(n for n in before if "/" in n and n in present)[:40])
            path = self.project / name
            eventually(f"{name} is restored", lambda: path.read_bytes() == old[name], pause=0)
            self.crash(within=0.002)
        else:
            frontend.event("status", since, status="working")
            self.crash(within=0.05)

        found, written = self.files(), self.world.stored(frontend).entries[known:]
        for name in old.keys() & present.keys():
            assert found.get(name) in (old[name], present[name]), f"{name} is damaged"
        if request in frontend.replies:
            assert found == old, f"the restore was acknowledged: {differing(found, old)}"
        if found == present:
            return "saving before a restore"
        assert written, "files were overwritten before the way back was stored"
        if self.random.random() < 0.7:
            self.frontend.do("session/undo")
        else:
            self.frontend.run("bash echo work goes on >> README")
            self.frontend.do("session/goto", entry=written[0]["id"], files=True)
        assert self.files() == present, f"not brought back: {differing(self.files(), present)}"
        return "restoring" if found != old else "after a restore"

    def files(self):
        return files_but_logs(self.project)

    def rewrite_files(self, folder):
        for number in range(FILES):
            path = folder / f"part{number % 4}" / f"file{number}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if self.random.random() < 0.9:
                # The zero makes it binary, so that no merge mixes two versions.
                path.write_bytes(b"\0" + self.random.randbytes(self.random.randint(8, 4000)))
        return files_but_logs(folder)

    def begin(self, order):
        since = len(self.frontend.events)
        self.frontend.start("session/prompt", text=tagged(order))
        return since

    def crash_with_prompts_waiting(self, since):
        frontend = self.frontend
        for _ in range(self.random.randint(0, 3)):
            delivery = self.random.choice(["steer", "followUp"])
            frontend.start("session/prompt", text=tagged("stream 5"), delivery=delivery)
        if self.random.random() < 0.5:
            frontend.call("daemon/status")  # By then the prompts are acknowledged.
        self.crash(within=0.015)
        return phase_after(frontend.events[since:])

    def crash(self, within):
        time.sleep(self.random.uniform(0, within))
        self.world.kill()
        self.prompts += self.frontend.acknowledged()
        self.entries += self.frontend.announced()
        self.diary += f"crashed after {len(self.entries)} entries\n"
        (self.project / "diary.log").write_text(self.diary)
        self.world.start()
        self.frontend = self.world.open(self.frontend.path)

        stored, snapshot = self.world.stored(self.frontend), self.frontend.snapshot
        stored.check_holds(self.entries)
        self.waiting = [prompt["text"] for prompt in snapshot["queue"]]
        self.queued += len(set(self.waiting) & set(self.prompts))
        lost = set(self.prompts) - set(stored.prompts()) - set(self.waiting)
        assert not lost, f"acknowledged and lost: {lost!s:.500}"
        assert snapshot["status"] == "idle", "a restart started a run"
        self.check_files_open()
        self.world.check_no_process_is_left()

    def check_files_open(self):
        paths = {str(path) for path in self.world.home.glob("sessions/*/*.jsonl")}
        listed = {session["path"] for session in self.frontend.call("session/list")["sessions"]}
        assert {self.frontend.path, *self.copies} <= paths == listed, (paths, listed)
        for path in paths - self.opened:
            leaf = self.world.open(path).snapshot["entries"][-1]
            assert leaf == Stored(path).entries[-1], f"{path} opens at {leaf}"
        self.opened |= paths

    def check_next_run(self):
        end = self.frontend.run("say back")
        assert (end["outcome"], end["text"]) == ("done", "back"), end
        sent = "\n".join(map(text_of, self.world.model.latest["messages"]))
        stored = self.world.stored(self.frontend)
        for text in self.waiting:
            assert text in sent and text in stored.prompts(), f"never delivered: {text}"
        stored.check_pairs()
        calls = self.calls.read_text().split()
        assert len(calls) == len(set(calls)), f"a call ran twice: {calls}"
        assert (self.project / "diary.log").read_text() == self.diary, "the person's file changed"
        self.world.check()


def phase_after(events):
    """What the daemon was doing, by the last that it said."""
    phase, calls = "idle", set()
    for event in events:
        match event["type"]:
            case "text_delta" | "tool_call_delta":
                phase = "streaming"
            case "tool_start":
                calls.add(event["callId"])
            case "tool_end":
                calls.discard(event["callId"])
            case "compaction_start":
                phase = "compaction"
            case "run_start" | "compaction_end":
                phase = "between steps"
            case "entry" if role(event["entry"]) == "assistant":
                phase = "between steps"
            case "status" if event["status"] == "idle":
                phase = "idle"
    return "tools" if calls else phase


def files_but_logs(folder):
    return {name: data for name, data in files_in(folder).items() if not name.endswith(".log")}
