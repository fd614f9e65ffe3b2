"""Real Pi and agentd on the same session files."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from mock_model import MODEL_ID, HttpError, Message, MockModel, ToolCall

MODULES = Path(os.environ["INTEROP_CACHE"], "pi")
AGENTCTL = Path(os.environ["AGENTD_BIN"], "agentctl")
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
        self.assertEqual(said(model.requests[3]), whole[:5])
        self.assertEqual(said(model.requests[5]), whole)
        prompts = [request.json["messages"][0]["content"] for request in model.requests]
        self.assertNotIn(prompts[0][:60], prompts[3])
        self.assertEqual(prompts[5], prompts[0])
        self.assertEqual(len(list(home.glob("sessions/*/*.jsonl"))), 1)
