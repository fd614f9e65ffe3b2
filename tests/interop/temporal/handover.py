"""Measures hand-overs. It runs only if named: `TESTS=handover.py tests/interop/run temporal`."""

import os
import time
from statistics import median

from fleet import Fleet, Hold, bash, eventually, mark
from mock_model import Message

ROUNDS = 5


class Handover(Fleet):
    def test_a_small_repository(self):
        self.measure(100)

    def test_a_large_repository(self):
        self.measure(20_000)

    def measure(self, files):
        """Each gap ends with the first request of the next session."""
        repository, clone = self.repository(), self.root / "shop"
        for number in range(files):
            (clone / str(number % 200)).mkdir(exist_ok=True)
            (clone / str(number % 200) / str(number)).write_text(os.urandom(2000).hex())
        self.git(clone, "add", ".")
        self.git(clone, "commit", "-qm", "Grow")
        self.git(clone, "push", "-q", repository, "main")
        begun, ended, holds = [], [], []

        def stamp(times, reply):
            return lambda _: times.append(time.monotonic()) or reply

        def plan(task):
            work = stamp(begun, bash(f"echo {task} >> log.txt"))
            if task == "last":
                return [work, lambda worker: holds[-1](worker)]
            return [work, mark(task), stamp(ended, Message("Done."))]

        self.play(plan)
        holds.append(Hold(self, mark("last")))
        self.job(*(f"t{number}" for number in range(ROUNDS)), "last")
        worker = self.worker("first")
        submitted = self.submit(
            f"file://{repository}", "--max-sessions", "99", "--max-restarts", "99"
        )
        holds[-1].reached()
        gaps = {"same worker": [b - a for a, b in zip(ended, begun[1:], strict=True)]}
        for number, how in enumerate(["terminate", "kill"] * ROUNDS):
            successor = self.worker(f"w{number}")
            eventually("a worker", lambda name=f"w{number}": "waiting" in self.log(name))
            holds.append(Hold(self, mark("last")))
            stopped = time.monotonic()
            getattr(worker, how)()
            holds[-1].reached()
            gaps.setdefault(how, []).append(begun[-1] - stopped)
            worker = successor
        holds[-1].released.set()
        self.outcome(submitted)
        print(files, "files:", {how: round(median(all), 2) for how, all in gaps.items()})
