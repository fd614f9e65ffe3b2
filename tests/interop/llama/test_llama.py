"""agentctl against a real llama-server.

The model is too small to finish a task, so this checks the protocol and never the work.
"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from llama_server import PATIENCE_S, serving, wait_for

AGENTCTL = Path(os.environ["AGENTD_BIN"], "agentctl")
TEMPLATE = Path(__file__).with_name("smollm2-tools.jinja")


def by_number(lines):
    """Events with each run of text deltas joined, since frontends may get them merged."""
    events = []
    for line in map(json.loads, lines):
        event = line["event"]
        if event["type"].endswith("_delta") and events and events[-1][1]["type"] == event["type"]:
            event["text"] = events.pop()[1]["text"] + event["text"]
        events.append((line["seq"], event))
    return events


class Llama(unittest.TestCase):
    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, stdin=subprocess.DEVNULL, **options))
        self.addCleanup(process.terminate)
        return process

    def ctl(self, *arguments):
        options = {"cwd": self.project, "env": self.env, "stdin": subprocess.DEVNULL}
        done = subprocess.run(
            [AGENTCTL, *arguments], stdout=subprocess.PIPE, timeout=PATIENCE_S, **options
        )
        return done.returncode, done.stdout.decode().splitlines()

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.project = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.env = {**os.environ, "AGENTD_HOME": str(self.home)}
        self.url = self.enterContext(serving("SmolLM2-360M-Instruct", TEMPLATE, "smollm2", 60))
        self.addCleanup(self.ctl, "daemon", "stop")

    def test_chat_completions(self):
        self.round_trip("openai-completions")

    def test_responses(self):
        self.round_trip("openai-responses")

    def test_messages(self):
        self.round_trip("anthropic-messages")

    def round_trip(self, api):
        """A call runs and its result is accepted, and a second frontend sees the same events."""
        (self.project / "notes.txt").write_text("The door code is 4721.\n")
        _, [created] = self.ctl("call", "session/create", '{"cwd": "."}')
        session = json.loads(created)["sessionId"]
        watched = self.home / "watched"
        with watched.open("wb") as output:
            self.start(AGENTCTL, "attach", "--json", session, env=self.env, stdout=output)
        wait_for("attach gets its snapshot", watched.read_text)

        server = ("--base-url", f"{self.url}/v1", "--api", api, "--model", "smollm2")
        prompt = "Call the read function with path notes.txt."
        limits = ("--tools", "read", "--max-turns", "2")
        code, lines = self.ctl("run", "--json", "--session", session, *server, *limits, prompt)
        wait_for("attach sees the end", lambda: "run_end" in watched.read_text())

        events = by_number(lines)
        # The choice of tools is stored before the run starts.
        (_, choice), *of_run = by_number(watched.read_text().splitlines()[1:])
        self.assertEqual(choice["entry"]["customType"], "agentd.mode")
        self.assertEqual(of_run, events)
        stored = [e["entry"].get("message", {}) for _, e in events if e["type"] == "entry"]
        replies = [message for message in stored if message.get("role") == "assistant"]
        results = [message for message in stored if message.get("role") == "toolResult"]
        self.assertIn(code, (0, 3))
        self.assertEqual(results[0]["content"][0]["text"], "The door code is 4721.\n")
        self.assertEqual([reply.get("errorMessage") for reply in replies], [None, None])
        self.assertGreater(replies[1]["usage"]["cacheRead"], replies[0]["usage"]["input"] // 2)
        self.assertGreater(sum("_delta" in line for line in lines), 4)
        totals = [reply["usage"]["totalTokens"] for reply in replies]
        self.assertEqual(events[-1][1]["usage"]["totalTokens"], sum(totals))
