"""Real Pi and agentd on the same session files."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from frontend import Frontend, RpcError
from mock_model import MODEL_ID, HttpError, Message, MockModel, ToolCall

MODULES = Path(os.environ["INTEROP_CACHE"], "pi")
AGENTCTL = Path(os.environ["AGENTD_BIN"], "agentctl")
AGENTD = AGENTCTL.with_name("agentd")
ORACLE = Path(__file__).with_name("oracle.mjs")
FIXTURES = Path(__file__).parents[2] / "fixtures"
SEEDS = int(os.environ.get("SEEDS", 12))
STEPS = 40
PI = MODULES / "node_modules/.bin/pi"


def configure(home, model, **settings):
    provider = {
        "baseUrl": model.base_url,
        "api": "openai-completions",
        "apiKey": "none",
        "models": [{"id": MODEL_ID}],
    }
    (home / "models.json").write_text(json.dumps({"providers": {"mock": provider}}))
    defaults = {"defaultProvider": "mock", "defaultModel": MODEL_ID, "retry": {"baseDelayMs": 1}}
    (home / "settings.json").write_text(json.dumps(defaults | settings))


def pi_contexts(*paths):
    done = subprocess.run(["node", ORACLE, MODULES, *paths], check=True, capture_output=True)
    return json.loads(done.stdout)


def random_replies(rng, count):
    for number in range(count):
        text = f"reply {number} é\u2028😀 " + "word " * rng.choice([1, 30, 300])
        call = ToolCall(*rng.choice([("bash", {"command": "seq 200"}), ("read", {"path": "none"})]))
        yield rng.choice(
            [Message(text)] * 4 + [Message(text, [call] * rng.randint(1, 2))] * 2 + [HttpError(503)]
        )


class SameContext(unittest.TestCase):
    maxDiff = 4000

    def step(self, rng, frontend, session):
        """Does one random thing, and returns the session to go on with."""
        on = {"sessionId": session["sessionId"]}
        nodes = frontend.call("session/tree", **on, filter="all")["nodes"]
        prompts = [node["id"] for node in nodes if node["kind"] == "user"]
        weights = {"prompt": 8, "goto": 3, "compact": 3, "label": 2, "shell": 1, "undo": 1}
        weights |= {"rename": 1, "fork": 1, "clone": 1, "copy": 1}
        [action] = rng.choices(list(weights), list(weights.values())) if prompts else ["prompt"]
        self.done.add(action)
        match action:
            case "prompt":
                frontend.call("session/attach", **on)
                frontend.run(on["sessionId"], "prompt " + "text " * rng.randint(1, 100))
                frontend.call("session/detach", **on)
            case "goto":
                entry = rng.choice(nodes)["id"]
                frontend.call("session/goto", **on, entry=entry, summarize=rng.random() < 0.5)
            case "compact":
                self.done.add(frontend.call("session/compact", **on)["result"])
            case "label":
                label = rng.choice(["", "a", "b"])
                frontend.call("session/label", **on, entry=rng.choice(nodes)["id"], label=label)
            case "shell":
                frontend.call("session/shell", **on, command="echo hi", hidden=rng.random() < 0.5)
            case "undo":
                try:
                    frontend.call("session/undo", **on)
                except RpcError as error:
                    self.assertIn("nothing to undo", str(error))
            case "rename":
                frontend.call("session/rename", **on, name=f"name {rng.random()}")
            case "fork":
                return frontend.call("session/fork", **on, entry=rng.choice(prompts))
            case "clone" | "copy":
                if action == "clone":
                    copy = frontend.call("session/clone", **on)
                else:
                    copy = frontend.call("session/create", cwd=session["cwd"], fork=on["sessionId"])
                contexts = [
                    frontend.call("session/context", session=s["path"]) for s in (session, copy)
                ]
                self.assertEqual(*contexts)
                return copy
        return session

    def test_pi_rebuilds_our_context_after_random_work(self):
        self.done = set()
        for seed in range(SEEDS):
            rng = random.Random(seed)
            with (
                self.subTest(seed=seed),
                tempfile.TemporaryDirectory() as home,
                tempfile.TemporaryDirectory() as project,
                MockModel(random_replies(rng, 400)) as model,
                Frontend(AGENTD, Path(home)) as frontend,
            ):
                # A reserve of nearly the whole window makes compactions happen by themselves too.
                compaction = {"keepRecentTokens": 150, "strategy": ["summary", "hybrid"][seed % 2]}
                compaction["reserveTokens"] = [16_384, 127_500, 126_500][seed % 3]
                configure(Path(home), model, compaction=compaction)
                session, seen = frontend.call("session/create", cwd=project), {}
                for _ in range(STEPS):
                    session = self.step(rng, frontend, session)
                    context = frontend.call("session/context", session=session["sessionId"])
                    seen[session["path"]] = context["messages"]
                self.assertEqual(pi_contexts(*seen), list(seen.values()))
        self.assertLessEqual({"summarized", "goto", "label", "fork", "clone", "copy"}, self.done)

    def test_pi_reads_old_versions_as_we_do(self):
        for name in ("session-v1.jsonl", "session-v2.jsonl", "session-v3.jsonl"):
            with tempfile.TemporaryDirectory() as home, Frontend(AGENTD, Path(home)) as frontend:
                ours = frontend.call("session/context", session=str(FIXTURES / name))["messages"]
                self.assertEqual(pi_contexts(FIXTURES / name), [ours])


class TakingTurns(unittest.TestCase):
    def test_each_continues_the_others_session(self):
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        project = self.enterContext(tempfile.TemporaryDirectory())
        env = {"AGENTD_HOME": str(home), "PI_CODING_AGENT_DIR": str(home), "PI_OFFLINE": "1"}
        env |= {"PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        call = Message(tool_calls=[ToolCall("bash", {"command": "echo é"})])
        script = [HttpError(503), call, Message("one"), call, Message("two"), Message("three")]
        with MockModel(script) as model:
            configure(home, model)
            for command in (
                [AGENTCTL, "run", "--standalone", "first"],
                [PI, "--print", "--continue", "second"],
                [AGENTCTL, "run", "--standalone", "--continue", "third"],
            ):
                options = {"cwd": project, "env": os.environ | env, "stdin": subprocess.DEVNULL}
                subprocess.run(command, check=True, timeout=120, capture_output=True, **options)

        def said(request):
            texts = (message["content"] or "" for message in request.json["messages"][1:])
            return [text if isinstance(text, str) else text[0]["text"] for text in texts]

        whole = ["first", "", "é\n", "one", "second", "", "é\n", "two", "third"]
        # The note on the environment is stored after its prompt, and we send it first.
        note = said(model.requests[0])[0]
        self.assertEqual(said(model.requests[3]), ["first", note, *whole[1:5]])
        self.assertEqual(said(model.requests[5]), [note, *whole])
        prompts = [request.json["messages"][0]["content"] for request in model.requests]
        self.assertNotIn(prompts[0][:60], prompts[3])
        self.assertEqual(prompts[5], prompts[0])
        self.assertEqual(len(list(home.glob("sessions/*/*.jsonl"))), 1)
