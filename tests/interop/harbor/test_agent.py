"""Harbor runs tasks with the agent in clients/harbor."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from trials import AGENT, ENVIRONMENT, KEY, MODEL, Trials

# isort: split
from harbor.agents.factory import AgentFactory
from harbor.models.trial.config import AgentConfig
from mock_model import HttpError, Message, MockModel
from mock_tls import Authority
from stand_in import StandIn
from world import BIN, PATIENCE, calling, free_port

DONE = Message("Done.")
NO_RETRIES = {"retry": {"enabled": False}}


def bash(command):
    return calling("bash", command=command)


def refusal(status, code):
    return HttpError(status, json.dumps({"error": {"message": "no", "code": code}}))


class Running(Trials):
    def test_one_command_solves_a_task_and_reports_its_tokens_and_cost(self):
        task = self.task(verifier='test "$(cat /app/answer)" = 42')
        with MockModel([calling("write", path="answer", content="42"), DONE]) as model:
            command = [Path(sys.executable).with_name("harbor"), "run", "--path", task]
            command += ["--agent", AGENT, "--model", MODEL, "--effort", "high"]
            command += ["--env", ENVIRONMENT, "--base-url", model.base_url, "--jobs-dir", "jobs"]
            env = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{Path(__file__).parent}"}
            done = subprocess.run(
                command, cwd=self.root, env=env, capture_output=True, text=True, timeout=PATIENCE
            )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        [trial] = self.root.glob("jobs/*/task-*")
        result = json.loads((trial / "result.json").read_text())
        self.assertIsNone(result["exception_info"])
        self.assertEqual(result["verifier_result"]["rewards"], {"reward": 1})
        request = model.requests[0].json
        self.assertEqual((request["model"], request["reasoning"]["effort"]), ("gpt-5.5", "high"))

        trajectory = self.valid(trial / "agent/trajectory.json")
        self.assertEqual(result["agent_info"]["version"], trajectory["agent"]["version"])
        used = result["agent_result"]
        tokens = {"n_input_tokens": 200, "n_cache_tokens": 0, "n_output_tokens": 20}
        self.assertEqual({name: used[name] for name in tokens}, tokens)
        self.assertGreater(used["cost_usd"], 0)
        self.assertEqual(used["model_usage"], {MODEL: tokens | {"cost_usd": used["cost_usd"]}})
        self.assertEqual(used["metadata"]["outcome"], "done")

    def test_the_instruction_stays_text_and_the_key_reaches_only_the_model(self):
        os.environ["ANTHROPIC_API_KEY"] = "of-another-provider"
        instruction = "/mode plan --help @x '\"; touch /app/a # $(touch /app/b) `touch /app/c` é\n"
        instruction += "x" * 200_000
        task = self.task(
            instruction,
            "test ! -e a; test ! -e b; test ! -e c; test ! -e /installed-agent/*/*/auth.json",
        )
        result = self.trial(task, [bash("env; cat $AGENTD_HOME/auth.json"), DONE])
        self.assert_solved(result)
        first, second = self.model.requests
        self.assertEqual(first.headers["authorization"], f"Bearer {KEY}")
        self.assertIn(json.dumps(instruction), json.dumps(first.json["input"]))
        self.assertIn(b"AI_AGENT=agentd", second.body)

        seen = [second.body.decode(), *StandIn.commands]
        seen += [path.read_text() for path in self.logs.parent.rglob("*") if path.is_file()]
        for secret in (KEY[-10:], "of-another-provider"):
            self.assertEqual([text[:200] for text in seen if secret in text], [])

    def test_nothing_asks_or_is_confined_and_a_tasks_files_do_not_configure_the_agent(self):
        files = {
            "old/file": "",
            ".git/HEAD": "ref: refs/heads/main\n",
            ".agentd/settings.json": json.dumps({"permissions": {"deny": ["bash"]}}),
        }
        script = [
            bash("rm -rf old && echo x >/etc/service.conf"),
            calling("write", path=".git/hooks/post-receive", content="x"),
            DONE,
        ]
        verifier = "test ! -e old; test -s /etc/service.conf; test -s .git/hooks/post-receive"
        self.assert_solved(self.trial(self.task(verifier=verifier, files=files), script))

    def test_servers_outlive_the_run_and_one_that_exits_does_not_wake_the_model(self):
        ports = [free_port(), free_port()]
        serve = [f"python3 -m http.server --bind 127.0.0.1 {port}" for port in ports]
        script = [
            calling("enable_tools", groups=["background"]),
            calling("background", command=serve[0], server=True),
            calling("background", command="until test -e quit; do sleep 0.05; done", server=True),
            bash(f"{serve[1]} &"),
            DONE,
            bash("touch woken"),
        ]
        verifier = f"""
            for port in {ports[0]} {ports[1]}; do
              until exec 3<>/dev/tcp/127.0.0.1/$port; do test $SECONDS -lt 30; sleep 0.1; done
              printf 'GET /Dockerfile HTTP/1.0\\r\\n\\r\\n' >&3
              [[ $(cat <&3) = *'FROM scratch'* ]]
            done
            touch quit
            set +x
            until [[ $(cat /logs/agent/sessions/*) = *agentd.outcome*agentd.outcome* ]]; do
              test $SECONDS -lt 30; sleep 0.1
            done
        """
        self.assert_solved(self.trial(self.task(verifier=verifier), script))
        self.assertEqual(len(self.model.requests), 5)

    def test_a_timeout_stops_the_work_and_still_reports_it(self):
        script = [bash("echo $$ >pid; sleep 100"), DONE]
        task = self.task(verifier="test -s pid; test ! -e /proc/$(cat pid)", timeout=8)
        result = self.trial(task, script)
        self.assert_error(result, "AgentTimeoutError", "timed out")
        self.assert_rewarded(result)
        self.assertEqual((result.agent_result.n_input_tokens, len(self.model.requests)), (100, 1))
        self.assertGreater(result.agent_result.cost_usd, 0)
        last = self.valid(self.logs / "trajectory.json")["steps"][-1]
        self.assertEqual(last["observation"]["results"][0]["extra"], {"is_error": True})

    def test_an_image_with_no_authorities_gets_the_hosts_and_an_unknown_cost_stays_unknown(self):
        authority = Authority.create(self.root / "tls")
        os.environ["SSL_CERT_FILE"] = str(authority.certificate)
        result = self.trial(self.task(), [DONE], authority.server, model="in-house")
        self.assert_solved(result)
        [request] = self.model.requests
        self.assertEqual(
            (request.path, request.json["model"]), ("/v1/chat/completions", "in-house")
        )
        used = result.agent_result
        self.assertEqual((used.n_input_tokens, used.cost_usd), (100, None))

    def test_options_describe_the_model_and_close_the_web(self):
        fetch = calling("web_fetch", url=f"http://127.0.0.1:{free_port()}/")
        result = self.trial(
            self.task(),
            [fetch, DONE],
            # As a pattern, this would choose one of OpenAI's own models.
            model="openai/gpt",
            model_entry={"cost": {"input": 5000, "output": 0}},
            config={"defaultTools": ["+web"]},
            disable_web_search=True,
        )
        self.assert_solved(result)
        self.assertEqual(result.agent_result.cost_usd, 1)
        last = self.model.requests[1].json
        self.assertEqual(last["model"], "gpt")
        self.assertIn("forbidden by the rule web_fetch", last["input"][-1]["output"])


class Endings(Trials):
    def test_a_failing_check_a_limit_and_a_model_that_loops_are_no_errors(self):
        broken = [calling("write", path="a.py", content="def ("), DONE, DONE]
        cases = [
            ("unverified", broken, {}),
            ("limit", [bash("true"), DONE], {"max_turns": 1}),
            ("failed", [bash("false")] * 30, {}),
        ]
        for outcome, script, options in cases:
            with self.subTest(outcome):
                result = self.trial(self.task(files={"requirements.txt": ""}), script, **options)
                self.assert_solved(result)
                self.assertEqual(result.agent_result.metadata["outcome"], outcome)

    def test_a_wrong_key_is_an_error_that_says_so(self):
        os.environ["ANTHROPIC_API_KEY"] = "a-revoked-key"
        script = [refusal(401, "authentication_error")]
        result = self.trial(self.task(), script, model="anthropic/claude-sonnet-5-5")
        self.assert_error(result, "AgentAuthenticationError", "has ended as failed")
        [request] = self.model.requests
        sent = (request.path, request.headers["x-api-key"], request.json["model"])
        self.assertEqual(sent, ("/v1/messages", "a-revoked-key", "claude-sonnet-5-5"))

    def test_a_providers_failure_is_an_error_of_its_kind(self):
        cases = [
            ("ApiUsageLimitError", refusal(429, "insufficient_quota")),
            ("ApiRateLimitError", refusal(429, "rate_limit_exceeded")),
        ]
        for kind, reply in cases:
            with self.subTest(kind):
                result = self.trial(self.task(), [reply], config=NO_RETRIES)
                self.assert_error(result, kind, "has ended as failed")

    def test_a_crash_is_an_error_and_what_was_spent_is_reported(self):
        result = self.trial(self.task(), [bash("kill -KILL $PPID"), DONE])
        self.assert_error(result, "NonZeroAgentExitCodeError", "agentctl:")
        self.assertEqual(result.agent_result.n_input_tokens, 100)
        self.valid(self.logs / "trajectory.json")

    def test_a_run_that_cannot_start_is_an_error_with_its_cause(self):
        result = self.trial(self.task(), [], model="in-house", max_cost=1)
        self.assert_error(
            result, "NonZeroAgentExitCodeError", "price of custom/in-house is unknown"
        )


class Setup(Trials):
    def archive(self, members):
        path = self.root / "agentd.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(f"agentd-0.1.0/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return str(path)

    def test_what_is_missing_is_named_before_any_container_starts(self):
        launchers = {"bin/agentd": b"#!/bin/sh", "bin/agentctl": b"#!/bin/sh"}
        cases = [
            ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5", {}),
            ("--model PROVIDER/MODEL", None, {}),
            ("--base-url", "in-house", {}),
            ("has neither agentd nor bin/agentd", MODEL, {"binaries": str(self.root)}),
            ("No such file", MODEL, {"binaries": str(self.root / "absent.tar.gz")}),
            ("no whole tar archive", MODEL, {"binaries": __file__}),
            ("is not a Linux program", MODEL, {"binaries": self.archive(launchers)}),
            ("plain JSON", MODEL, {"config": __file__}),
            ("max_turns", MODEL, {"max_turns": 0}),
        ]
        for words, model, options in cases:
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                config = AgentConfig(import_path=AGENT, model_name=model, kwargs=options)
                AgentFactory.run_preflight(config)
        os.environ["PATH"] = str(self.root)
        with self.assertRaisesRegex(ValueError, "no agentd on PATH"):
            AgentFactory.run_preflight(AgentConfig(import_path=AGENT, model_name=MODEL))

    def test_binaries_that_do_not_run_in_the_container_are_an_error_that_says_so(self):
        foreign = b"\x7fELF" + bytes(100)
        archive = self.archive({"bin/agentd": foreign, "bin/agentctl": foreign})
        result = self.trial(self.task(), [], binaries=archive)
        self.assert_error(result, "RuntimeError", "do not run in the task's container")

    def test_the_programs_come_from_an_archives_bin_and_have_to_be_of_the_version_asked_for(self):
        # Any program that prints a version will do.
        program = Path("/usr/bin/cat").read_bytes()
        members = {"bin/agentd": program, "bin/agentctl": program, "completions/agentctl": b"#"}
        for binaries in (self.archive(members), str(BIN)):
            result = self.trial(self.task(), [], binaries=binaries, version="99")
            self.assert_error(result, "RuntimeError", "and not 99")
