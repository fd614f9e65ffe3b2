"""Runs tool calls through a real daemon, one to a reply."""

import json
import os
from pathlib import Path

from frontend import Frontend
from mock_model import MODEL_ID, Message, MockModel, ToolCall

CACHE = Path(os.environ["INTEROP_CACHE"])
AGENTD = Path(os.environ["AGENTD_BIN"], "agentd")


def run_calls(root, calls, answer=None, prompt="go", **options):
    """Returns the stored results, the events and the model. `answer` answers a dialog."""
    script = [Message(tool_calls=[ToolCall(*call)]) for call in calls] + [Message("done")]
    home, project = root / "home", root / "project"
    home.mkdir(exist_ok=True)
    project.mkdir(exist_ok=True)
    with MockModel(script) as model, Frontend(AGENTD, home) as frontend:
        providers = {"mock": {"baseUrl": model.base_url, "models": [{"id": MODEL_ID}]}}
        (home / "models.json").write_text(json.dumps({"providers": providers}))
        session = frontend.call("session/create", cwd=str(project), **options)["sessionId"]
        frontend.call("session/attach", sessionId=session, dialogs=True)
        frontend.call("session/prompt", sessionId=session, text=prompt)
        events = []
        for message in frontend.until_run_end():
            if message["method"] == "dialog/ask":
                frontend.send(id=message["id"], result=answer(message["params"]))
            else:
                events.append(message["params"]["event"])
    stored = [event.get("entry", {}).get("message", {}) for event in events]
    return [message for message in stored if message.get("role") == "toolResult"], events, model
