"""A mixed load in batches. After each, the daemon is at rest and has to be as it was before."""

import os
import shutil
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crowd import Crowd
from frontend import PATIENCE
from model import HEAD
from world import SEED, Case, report, size

# The daemon remembers 1,024 unloaded sessions, which takes minutes to fill. Until that fits in the
# first third of the run, growth proves nothing.
MIN_SECONDS_FOR_MEMORY = 1200
MAX_GROWTH_MIB = 2
# A loaded session indexes all of its file, so one that stayed throughout would have to grow.
RESIDENT_BATCHES = 100
# The daemon keeps eight idle ledgers open, and more only as far as they were in use at once.
MAX_LEDGERS = 8 + 2
OF_A_STORE = ["ledger.db", "ledger.db-wal", "ledger.db-shm", "holder"]
WATCHER = "anon_inode:inotify"


class Soak(Case):
    def test_memory_and_descriptors_stay_flat(self):
        world, seconds = self.world, size("SOAK_SECONDS", 3, 1800)
        world.model.raw["rubbish"] = [HEAD, b"data: {{{\n\n"].copy
        world.start()
        # These two stay throughout, as an editor and a dashboard do.
        self.resident, watcher = world.session(), world.connect()
        watcher.call("daemon/watch")
        self.counts, self.bare = Counter(), None
        self.open_too_many_ledgers()
        samples, deadline = [], time.monotonic() + seconds
        while time.monotonic() < deadline or len(samples) < 3:
            try:
                if len(samples) % RESIDENT_BATCHES == 2:
                    self.change_resident()
                self.batch(f"{SEED} {len(samples)}")
                samples.append(self.rest())
            except Exception as error:
                error.add_note(f"SEED={SEED}, batch {len(samples)}")
                raise
            for frontend in self.resident, watcher:
                frontend.forget()
        report(f"{len(samples)} batches in {seconds} s", self.counts)

        # The first third is for warming up.
        third = len(samples) // 3
        thirds = [samples[:third], samples[third:-third], samples[-third:]]
        medians = {
            name: [round(statistics.median(sample[name] for sample in part), 1) for part in thirds]
            for name in samples[0]
        }
        is_long = seconds >= MIN_SECONDS_FOR_MEMORY
        report("at rest, by thirds" + ("" if is_long else " (too short to judge memory)"), medians)
        if is_long:
            self.assertLess(medians["MiB"][2] - medians["MiB"][1], MAX_GROWTH_MIB)
            self.assertLessEqual(medians["threads"][2], medians["threads"][1] + 4)

    def open_too_many_ledgers(self):
        """Or a short run would end below their limit, whether or not the daemon keeps to it."""
        for _ in range(MAX_LEDGERS + 1):
            frontend = self.world.session()
            frontend.run("bash sh /dev/null")  # As any script, it has the project watched.
            frontend.do("session/detach")
            frontend.close()
            self.settle("loaded sessions", lambda: self.loaded() - {self.resident.session})

    def change_resident(self):
        """Its connection stays."""
        self.resident.do("session/detach")
        self.resident.join(self.resident.call("session/create", cwd=self.resident.snapshot["cwd"]))

    def batch(self, seed):
        with ThreadPoolExecutor(2) as threads:
            work = [threads.submit(self.crowd, seed), threads.submit(self.errands)]
            self.assert_works(self.resident)
            # Else its context would grow, as it should.
            self.resident.do("session/compact")
            for counts in work:
                self.counts += counts.result()

    def crowd(self, seed):
        crowd = Crowd(self.world, seed, members=2)
        crowd.play(12)
        return crowd.check()

    def errands(self):
        frontend = self.world.session(tools=["+background", "+search"])
        for order in (
            "bash seq 30000",
            'call write {"path": "new/file", "content": "text"}',
            'call search_content {"pattern": "text"}',
            'call background {"command": "echo done"}',
            'call bash {"command": "sleep 600", "timeout": 0.01}',
        ):
            self.assertEqual(frontend.run(order)["outcome"], "done")
        self.assertEqual(frontend.run("raw rubbish")["outcome"], "failed")
        frontend.do("session/shell", command="echo mine")
        frontend.call("session/export", session=frontend.session, format="html")
        frontend.call("session/list")
        copy = self.world.connect()
        self.assert_works(copy.join(copy.call("session/clone", session=frontend.session)))
        return Counter({"runs done": 6, "runs failed": 1, "copies": 1})

    def rest(self):
        """Unloads the batch's sessions, clears their files away, and takes a sample."""
        world, resident = self.world, self.resident
        leaving = world.frontends[2:]
        del world.frontends[2:]
        for frontend in leaving:
            if frontend.is_open:
                frontend.do("session/detach")
            frontend.close()
        self.settle("loaded sessions", lambda: self.loaded() - {resident.session})
        self.settle("processes", lambda: world.tool_processes() or self.children())
        # The first batch opens what is opened once.
        self.bare = self.bare or self.beyond_ledgers()
        self.settle("descriptors", lambda: self.beyond_ledgers() - self.bare)
        self.settle(
            "ledgers too many", lambda: max(0, self.descriptors()["ledger.db"] - MAX_LEDGERS)
        )
        world.check()

        folders = [*world.root.glob("project-*"), *world.home.glob("sessions/*")]
        folders += [*world.home.glob("ledger/*/*"), world.home / "output"]
        for folder in set(folders) - {Path(resident.snapshot["cwd"]), Path(resident.path).parent}:
            shutil.rmtree(folder, ignore_errors=True)
        return {
            "MiB": world.memory("RssAnon") + world.memory("VmSwap"),
            "descriptors": self.descriptors().total(),
            "threads": len(os.listdir(f"/proc/{world.daemon.pid}/task")),
        }

    def settle(self, what, left):
        deadline = time.monotonic() + PATIENCE
        while found := left():
            assert time.monotonic() < deadline, f"{what} are left: {found}"
            time.sleep(0.01)

    def loaded(self):
        return {each["sessionId"] for each in self.resident.call("daemon/status")["sessions"]}

    def children(self):
        """Zombies too."""
        return [
            pid
            for task in Path(f"/proc/{self.world.daemon.pid}/task").iterdir()
            for pid in unless_gone((task / "children").read_text).split()
        ]

    def descriptors(self):
        """By kind, as in `socket`, or else by path."""
        links = Path(f"/proc/{self.world.daemon.pid}/fd").iterdir()
        targets = (str(unless_gone(link.readlink)) for link in links)
        names = ("resident" if to == str(self.resident.path) else to for to in targets if to)
        return Counter(map(kind_of, names))

    def beyond_ledgers(self):
        """The descriptors, less one store and at most one watcher for each open ledger."""
        held = self.descriptors()
        stores = held["ledger.db"]
        watchers = min(stores, held[WATCHER])
        return held - Counter(OF_A_STORE * stores + [WATCHER] * watchers)


def kind_of(target):
    if "/home/ledger/" in target:
        return "holder" if "/holders/" in target else Path(target.removesuffix(" (deleted)")).name
    return target if target == WATCHER else target.split(":")[0]


def unless_gone(read):
    try:
        return read()
    except OSError:
        return ""
