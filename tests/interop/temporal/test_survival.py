"""Workers, servers and remotes that fail."""

import signal

from fleet import BRANCH, Fleet, Hold, bash, diligent, eventually, mark


class Survival(Fleet):
    def holding(self, task):
        """The task's first session is held after it has changed a file."""
        hold = Hold(self, mark(task))
        once = bash(f"grep -qx {task} log.txt || echo {task} >> log.txt")
        self.play(lambda id: [once, hold] if id == task else diligent(id))
        return hold

    def test_four_jobs_outlast_a_killed_worker_and_a_restarted_server(self):
        hold = Hold(self, mark("b"))
        self.play(lambda task: [bash("echo b >> log.txt"), hold] if task == "b" else diligent(task))
        repositories = [self.repository(f"r{number}") for number in range(4)]
        self.job("a", "b", "c")
        listed = "\ufeff# Ours\r\n\r\n" + "".join(f"{path}  # a note\r\n" for path in repositories)
        (self.root / "list.txt").write_text(listed)
        self.worker("one")
        self.worker("two")
        submitted = self.submit("--list", "list.txt")

        self.workers[hold.reached()].kill()
        self.server.kill()
        self.server.start()

        jobs = self.outcome(submitted)
        self.assertEqual([(job["status"], job["done"]) for job in jobs], [("done", 3)] * 4)
        for repository in repositories:
            self.assertEqual(self.committed(repository), ["a", "b", "c"])
            self.assertEqual(self.show(repository, "log.txt"), "a\nb\nc")
            self.assertEqual(self.git(repository, "diff", "--name-only", "main", BRANCH), "log.txt")
        self.assertTrue(any(self.checkpoint(one)["spent"]["recoveries"] for one in repositories))

    def test_a_stale_worker_cannot_overwrite_the_one_that_took_over(self):
        stale, fresh = Hold(self, mark("a")), Hold(self, mark("a"))
        sign = lambda worker: bash(f"echo a > log.txt; echo {worker} > by.txt")  # noqa: E731
        self.play(lambda _: [sign, lambda worker: (stale if worker == "one" else fresh)(worker)])
        repository, one = self.repository(), self.worker("one")
        self.job("a")
        submitted = self.submit(repository)
        stale.reached()
        one.send_signal(signal.SIGSTOP)
        self.worker("two")
        fresh.reached()

        one.send_signal(signal.SIGCONT)
        stale.released.set()
        eventually("the refusal", lambda: "somebody else has pushed" in self.log("one"))
        fresh.released.set()
        self.outcome(submitted)
        self.assertEqual(
            (self.committed(repository), self.show(repository, "by.txt")), (["a"], "two")
        )

    def test_a_step_that_is_repeated_after_its_push_does_no_work(self):
        hold, repository, one = self.holding("a"), self.repository(), self.worker("one")
        self.job("a", "b")
        submitted = self.submit(repository)
        hold.reached()
        self.hook(repository, "post-receive", f'rm "$0"; kill -9 {one.pid}')
        hold.released.set()
        one.wait()
        self.worker("two")
        self.outcome(submitted)
        self.assertEqual(self.model.sessions(), ["a", "b"])
        self.assertEqual(self.committed(repository), ["a", "b"])

    def test_a_stopped_worker_hands_its_unfinished_work_over(self):
        hold = Hold(self, mark("a"))
        begin = lambda worker: bash(f"echo a > log.txt; echo {worker} >> by.txt")  # noqa: E731
        self.play(lambda _: [begin, hold])
        repository, one = self.repository(), self.worker("one")
        self.job("a")
        submitted = self.submit(repository)
        hold.reached()
        one.terminate()
        self.assertEqual(one.wait(), 0)
        self.assertEqual(self.git(repository, "diff", "main", BRANCH), "")
        self.worker("two")
        self.outcome(submitted)
        self.assertEqual(self.show(repository, "by.txt"), "one\ntwo")
        self.assertEqual(self.committed(repository), ["a"])

    def test_a_rejected_push_is_shown_and_its_work_outlasts_the_worker(self):
        hold, repository, one = self.holding("a"), self.repository(), self.worker("one")
        self.job("a")
        submitted = self.submit(repository)
        hold.reached()
        hook = self.hook(repository, "pre-receive", "echo closed for the holidays; exit 1")
        hold.released.set()
        reason = eventually("the reason", lambda: self.standing()[0]["reason"])
        self.assertRegex(reason, f"cannot push {BRANCH} .*closed for the holidays")

        one.kill()
        hook.unlink()
        self.worker("one")
        self.outcome(submitted)
        self.assertEqual((self.model.sessions(), self.committed(repository)), (["a"], ["a"]))

    def test_a_job_whose_push_is_rejected_can_be_cancelled_and_its_work_is_taken_up_later(self):
        hold, repository, _ = self.holding("a"), self.repository(), self.worker("one")
        self.job("a")
        submitted = self.submit(repository)
        hold.reached()
        hook = self.hook(repository, "pre-receive", "exit 1")
        hold.released.set()
        eventually("the rejection", lambda: "cannot push" in self.log("one"))
        self.finish(self.start("cancel", "job."))
        self.assertIn("The work is kept", self.outcome(submitted, 130)[0]["reason"])
        hook.unlink()
        self.outcome(self.submit(repository))
        self.assertEqual((self.model.sessions(), self.committed(repository)), (["a"], ["a"]))

    def test_a_repository_that_cannot_be_used_fails_alone_and_costs_nothing(self):
        self.play()
        self.worker("one", sessions=4)
        good, closed = self.repository("good"), self.repository("closed")
        self.hook(closed, "pre-receive", "echo read only; exit 1")
        self.job("a")
        jobs = self.outcome(self.submit(self.root / "absent.git", closed, good), 1)
        self.assertEqual([job["status"] for job in jobs], ["paused", "paused", "done"])
        self.assertRegex(jobs[0]["reason"], "^cannot clone .*absent.git .*on the worker")
        self.assertRegex(jobs[1]["reason"], "^cannot push .*read only")
        self.assertEqual(self.model.sessions(), ["a"])

    def hook(self, repository, name, script):
        path = repository / "hooks" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path
