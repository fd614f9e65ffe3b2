"""Random interleavings of what several frontends can do to one session."""

from collections import Counter

from crowd import Crowd
from world import SEED, Case, report, size

STEPS = 30
KINDS = ["runs done", "runs aborted", "tool calls", "compactions", "moves", "dialogs"]


class Interleavings(Case):
    def test_every_run_ends_once_and_every_frontend_ends_with_the_same_transcript(self):
        self.world.start()
        wanted, counts = size("INTERLEAVINGS", 5, 500), Counter()
        for number in range(wanted + 20):
            if number >= wanted and all(counts[kind] for kind in KINDS):
                break
            try:
                crowd = Crowd(self.world, f"{SEED} {number}")
                crowd.play(STEPS)
                counts += crowd.check() + Counter(interleavings=1)
                self.world.check()
            except Exception as error:
                error.add_note(f"SEED={SEED}, interleaving {number}")
                raise
            self.world.hang_up()
        report(f"3 frontends, {STEPS} steps each", counts)
        self.assertEqual([kind for kind in KINDS if not counts[kind]], [])

    def test_calls_left_open_by_a_move_get_results_whatever_comes_next(self):
        self.world.start()
        for following in "prompt", "summary", "compaction", "command":
            with self.subTest(following):
                frontend = self.world.session()
                frontend.run("stream 20")
                frontend.run("bash true")
                calls = self.world.stored(frontend).with_role("assistant")[1]["id"]
                frontend.do("session/goto", entry=calls, summarize=following == "summary")
                if following == "compaction":
                    frontend.do("session/compact")
                if following == "command":
                    frontend.do("session/shell", command="true")
                self.assert_works(frontend)
                self.assert_nothing_lost(frontend)
