"""Submitting, watching and cancelling, and what ends up on the branch and in the history."""

import base64
import json
import re
import subprocess

from fleet import BRANCH, KEY, Fleet, Hold, bash, diligent, eventually, mark
from mock_model import HttpError
from world import ROOT, free_port


class Jobs(Fleet):
    def test_the_branch_has_the_work_and_the_history_has_no_secret_and_no_text(self):
        commit = bash("env | grep -c TEMPORAL_ > seen.txt; git add .; git commit -m 'My own'")
        self.play(lambda task: [commit, *diligent(task)])
        repository = self.repository()
        self.worker("one")
        self.job("a", "b")
        [job] = self.outcome(self.submit(repository))

        subjects = self.git(repository, "log", "--format=%s", f"{BRANCH}~2").splitlines()
        self.assertEqual(subjects, ["Do b", "Do a", "Begin"])
        self.assertIn("2 of 2 tasks done", self.git(repository, "log", "-1", BRANCH))
        self.assertEqual(self.show(repository, "seen.txt"), "0")
        self.assertIn("a went well", self.model.briefs[1][1])
        self.assertAlmostEqual(job["cost"], 0.1)
        self.assertEqual(list((self.root / "one/.local/state/agentd-fleet").iterdir()), [])
        history = json.dumps(self.server.ask("workflow", "show", "-w", job["jobId"]))
        payloads = b"".join(
            map(base64.b64decode, re.findall(r'"data": "([^"]+)"', history))
        ).decode()
        self.assertIn("Migrate", payloads)
        self.assertNotRegex(history + payloads, f"{KEY}|went well")
        self.assertNotIn(KEY, self.git(repository, "log", "-p", BRANCH))

    def test_a_long_job_goes_on_in_a_new_run(self):
        self.play(lambda task: [mark(task)])
        self.worker("one")
        tasks = [{"id": f"t{number}", "description": "Think"} for number in range(26)]
        self.job(tasks=tasks)
        [job] = self.outcome(self.submit(self.repository()))
        events = self.server.ask("workflow", "show", "-w", job["jobId"])["events"]
        self.assertIn(
            "continuedExecutionRunId", events[0]["workflowExecutionStartedEventAttributes"]
        )
        self.assertLess(len(events), 30)
        self.assertEqual(self.model.sessions(), [task["id"] for task in tasks])

    def test_a_limit_stops_it_and_submitting_again_keeps_a_persons_commit(self):
        self.play()
        repository, clone = self.repository(), self.root / "shop"
        self.worker("one")
        self.job("a", "b")
        [job] = self.outcome(self.submit(repository, "--max-sessions", "1"), 3)
        self.assertEqual((job["status"], job["done"]), ("limit", 1))

        self.git(clone, "pull", "-q", repository, BRANCH)
        (clone / "README.md").write_text("Reviewed\n")
        self.git(clone, "commit", "-qam", "Review")
        self.outcome(self.submit(repository, "--max-sessions", "2"), 0)
        # The merge's first parent leads to the older checkpoint.
        self.git(clone, "pull", "-q", "--no-rebase", "--no-edit", repository, BRANCH)
        self.git(clone, "push", "-q", repository, f"HEAD:{BRANCH}")
        self.job("a", "b", "c")
        self.outcome(self.submit(repository, "--max-sessions", "9"))
        self.assertEqual(self.committed(repository), ["a", "b", "c"])
        self.assertEqual(
            self.git(repository, "diff", "--name-only", "main", BRANCH), "README.md\nlog.txt"
        )

    def test_a_file_added_by_force_a_tag_and_an_amended_report_all_count(self):
        force = bash("echo '*.lock' > .gitignore; git describe --tags > k.lock; git add -f k.lock")
        self.play(lambda task: [force, *diligent(task)] if task == "a" else diligent(task))
        repository, clone = self.repository(), self.root / "shop"
        self.git(repository, "tag", "v1")
        self.worker("one")
        self.job("a")
        self.outcome(self.submit(repository))
        self.git(clone, "pull", "-q", repository, BRANCH)
        (clone / "README.md").write_text("Amended\n")
        self.git(clone, "commit", "-qa", "--amend", "--no-edit")
        self.git(clone, "push", "-qf", repository, f"HEAD:{BRANCH}")
        self.job("a", "b")
        self.outcome(self.submit(repository))
        self.assertEqual(
            [self.show(repository, name) for name in ("k.lock", "README.md")], ["v1", "Amended"]
        )

    def test_a_worker_with_no_model_does_not_start(self):
        self.assertIn("no model is configured", self.finish(self.start("worker"), 1)[1])

    def test_a_false_claim_blocks_the_task_and_its_changes_become_a_patch(self):
        self.play(
            lambda task: [bash("echo x > wrong.txt"), mark(task)] if task == "a" else diligent(task)
        )
        repository = self.repository()
        self.worker("one")
        self.job("a", "b")
        [job] = self.outcome(self.submit(repository, "--max-attempts", "1"), 4)
        self.assertEqual(self.git(repository, "diff", "--name-only", "main", BRANCH), "log.txt")
        command = re.fullmatch(
            r"the changes of the blocked task a are in `git (.*)`", *job["warnings"]
        )
        self.assertIn("+++ b/wrong.txt", self.git(repository, *command[1].split()))

    def test_a_cancelled_job_ends_its_session_and_can_be_submitted_again(self):
        hold = Hold(self, mark("b"))
        self.play(lambda task: [bash("echo b >> log.txt"), hold] if task == "b" else diligent(task))
        repository = self.repository("stopped")
        self.job("a", "b")
        [id] = self.outcome(self.submit(repository, "--detach"))
        self.assertIn("running already", self.finish(self.submit(repository, "--detach"))[1])
        self.worker("one")
        hold.reached()
        eventually("the job to be listed", self.standing)
        self.finish(self.start("cancel", "job."))
        self.assertRegex(self.finish(self.start("watch", id), 130)[0], f"{id} +cancelled +1/2")
        self.assertEqual(self.show(repository, "log.txt"), "a")
        self.assertEqual(self.show(repository, "log.txt", "~"), "a\nb")
        [job] = self.outcome(self.submit(repository, "--fresh"))
        self.assertIn("unfinished work from before --fresh", job["warnings"][0])
        self.assertEqual(self.committed(repository), ["a", "a", "b"])

    def test_an_exhausted_quota_is_sat_out_if_asked(self):
        spent = [
            HttpError(429, '{"error": {"code": "insufficient_quota", "message": "No credit"}}')
        ] * 2
        self.play(lambda task: [spent.pop()] if spent else diligent(task))
        repository = self.repository()
        self.worker("one")
        self.job("a")
        [job] = self.outcome(self.submit(repository), 3)
        self.assertIn("No credit", job["reason"])
        self.outcome(self.submit(repository, "--resume-after", "1s"))
        self.assertEqual((spent, self.committed(repository)), ([], ["a"]))

    def test_a_branch_of_format_1_goes_on(self):
        self.play()
        repository = self.root / "old.git"
        self.git(self.root, "init", "-q", "--bare", repository)
        stream = (ROOT / "tests/fixtures/fleet-v1.fast-import").read_bytes()
        subprocess.run(
            ["git", "-C", repository, "fast-import", "--quiet"], input=stream, check=True
        )
        self.worker("one")
        self.job("a", "b")
        self.outcome(self.submit(repository))
        self.assertEqual(self.model.sessions(), ["b"])
        self.assertIn("a went well", self.model.briefs[0][1])
        self.assertEqual(self.show(repository, "log.txt"), "a\nhalf of b\nb")

    def test_a_branch_that_is_not_a_jobs_is_left_alone(self):
        self.play()
        repository = self.repository()
        self.worker("one")
        self.job("a")
        [job] = self.outcome(self.submit(repository, "--branch", "main"), 1)
        self.assertIn("is not a job's branch", job["reason"])
        self.assertEqual(self.git(repository, "log", "--format=%s", "main"), "Begin")

    def test_what_temporal_would_keep_or_git_would_misread_is_refused(self):
        self.job("a")
        for arguments, problem in [
            (["https://s3cret@git.example/a.git"], "no user, token or query"),
            (["ssh://git:s3cret@git.example/a.git"], "no user, token or query"),
            (
                ["/a.git", "--model", "m", "--base-url", "http://u:s3cret@llm.example"],
                "no password",
            ),
            (["/a.git", "--branch", "a b"], "cannot be the name of a branch"),
            (["/a.git", "--on-ask", "wait"], "deny or allow"),
            (["--", "--upload-pack=x"], "not a URL"),
        ]:
            _, errors = self.finish(self.submit(*arguments), 2)
            self.assertIn(problem, errors)
            self.assertNotIn("s3cret", errors)

    def test_an_unreachable_server_is_named(self):
        self.job("a")
        address = f"127.0.0.1:{free_port()}"
        for command in [
            ["submit", "job.json", "/a.git"],
            ["watch"],
            ["cancel", "job"],
            ["worker", "--without-model"],
        ]:
            _, errors = self.finish(self.start(*command, "--address", address), 1)
            self.assertRegex(errors, f"cannot reach Temporal at {address}: .*refused")
