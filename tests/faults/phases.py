"""Aims kills at the phases of an operation, counts where they fall, and gathers what breaks.

A kill comes at a random part of the time that its phase took when it last ran to its end. So the
kills follow the speed of the build and of the machine. A phase's first run only times it.
"""

import contextlib
import itertools
import random
import time
import traceback
from collections import Counter, defaultdict, deque

from frontend import PATIENCE
from world import SEED, World, report

KILLS_IN_A_WORLD = 10
TRIES_AT_A_PHASE = 20
POLL = 0.001
BESIDE = "between or after the phases"


class Series:
    """Kills that follow each other in one world, so that damage could add up.

    A subclass has `PHASES`, and `kill_during(aim)`, which begins the operation, hands its phases
    to `follow`, and then tests each of the promises in a `promise` block.
    """

    def __init__(self, campaign, world, random):
        self.campaign, self.world, self.random = campaign, world, random
        self.found = campaign.found
        self.hit, self.children, self.is_damaged = None, set(), False

    def follow(self, phases, aim, has_ended, strike):
        """Returns whether it has killed, which `strike` does and says.

        `phases` yields each phase's name as it begins, with a function that says if it is over.
        """
        durations, part = self.campaign.durations, self.random.random()
        self.hit, moment = None, None
        for name, is_over in phases:
            began = time.monotonic()
            if name == aim and name in durations:
                moment = began + part * durations[name]
            while not is_over() and not has_ended():
                now = time.monotonic()
                assert now < began + PATIENCE, f"it never got beyond {name}"
                if moment and now >= moment:
                    return self._count(strike(), BESIDE if is_over() else name)
                time.sleep(min(POLL, moment - now) if moment else POLL)
            if is_over():
                durations[name] = time.monotonic() - began
        return self._count(moment is not None and strike(), BESIDE)

    def kill_daemon(self):
        self.children = self.world.children()
        self.world.daemon.kill()
        return True

    def check_no_process_is_left(self):
        with self.promise("no process is left"):
            self.world.check_no_process_is_left(self.children)

    @contextlib.contextmanager
    def promise(self, words):
        """One that is broken fails the test at its end, so that it does not hide the others."""
        try:
            yield
        except Exception as error:
            self.is_damaged = True
            self.campaign.note_broken(words, self.hit, error)

    def _count(self, has_killed, phase):
        if has_killed:
            self.hit = phase
            self.campaign.hits[phase] += 1
        return has_killed


class Campaign:
    """Takes the phases in turn, in a seeded order. A phase that is aimed at has to be hit."""

    def __init__(self, case, series_type, wanted):
        self.case, self.series_type = case, series_type
        order = case.random.sample(series_type.PHASES, len(series_type.PHASES))
        self.aims = deque(itertools.islice(itertools.cycle(order), wanted))
        self.durations, self.hits, self.found = {}, Counter(), Counter()
        self.tries, self.broken, self.place = Counter(), defaultdict(list), None

    def run(self):
        number = 0
        while self.aims:
            with World() as world:
                choices = random.Random(f"{SEED} {self.case.id()} {number}")
                self._run_series(self.series_type(self, world, choices), number)
            number += 1
        report(f"{self.hits.total()} kills, by the phase that they hit", self.hits)
        report("found again afterwards", self.found)
        if self.broken:
            self.case.fail("\n\n".join(map(self._describe, self.broken)))
        self.case.assertEqual([aim for aim in self.tries if not self.hits[aim]], [])

    def note_broken(self, words, phase, error):
        story = f"{self.place}:\n{''.join(traceback.format_exception(error))}"
        self.broken[words, phase or "no kill"].append(story)

    def _run_series(self, series, number):
        earlier_kills = self.hits.total()
        for step in range(KILLS_IN_A_WORLD):
            aim = self.aims.popleft()
            self.place = f"SEED={SEED}, series {number}, step {step}, aiming at {aim}"
            self.tries[aim] += 1
            series.hit = None
            with series.promise("the next command works"):
                series.kill_during(aim)
                series.world.check()
            if not self.hits[aim] and self.tries[aim] < TRIES_AT_A_PHASE:
                self.aims.append(aim)
            if series.is_damaged and self.hits.total() == earlier_kills:
                self.aims.clear()  # It fails even with no kill, so more kills would show nothing.
            if series.is_damaged or not self.aims:
                return

    def _describe(self, key):
        (words, phase), stories = key, self.broken[key]
        return f"BROKEN {len(stories)} times in {phase}: {words}. First with {stories[0]}"
