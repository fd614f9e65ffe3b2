"""Pi's own RpcClient takes the same steps with real Pi and with `agentd pi-rpc`."""

import json
import shutil
from itertools import groupby
from pathlib import Path

from mock_model import HttpError, Message
from world import CACHE, World, calling

HERE = Path(__file__).parent
PI = (CACHE / "pi/node_modules/.bin/pi").resolve()


def pick(record, *keys):
    return {key: record.get(key) for key in keys}


def conversation(messages):
    """Each program has a system prompt and words of its own, so those are left out."""
    return [
        (one["role"], one["content"] if one["role"] == "user" else one.get("stopReason"))
        for one in messages
        if one["role"] != "system"
    ]


def outline(events):
    """Each event's type and members. How output is cut into pieces is a matter of timing.

    Pi has no receipt, which we send as a notice.
    """
    kept = [
        (event["type"], sorted(event), sorted(event.get("assistantMessageEvent", {}).items())[-1:])
        for event in events
        if event["type"] not in ("tool_execution_update", "thinking_level_changed", "queue_update")
        and not (event.get("method") == "notify" and "files changed" in event["message"])
        and event.get("message", {}).get("role") != "system"
    ]
    return [key for key, _ in groupby(kept)]


def state(data):
    varying = ("model", "sessionFile", "sessionId", "messageCount")
    return sorted(data), data["model"]["id"], pick(data, *(data.keys() - varying))


def model(data):
    return pick(data, "id", "provider", "api", "reasoning", "input", "contextWindow", "cost")


def depth(nodes):
    return max((1 + depth(node["children"]) for node in nodes), default=0)


# What has to be alike in a step. Any other step has to be alike as a whole.
VIEWS = {
    **dict.fromkeys(["fresh", "working", "state", "switched"], state),
    **dict.fromkeys(["run", "steered", "failure"], outline),
    **dict.fromkeys(["messages", "forked", "empty"], conversation),
    "models": lambda models: [model(one) for one in models],
    "set model": model,
    "cycle model": lambda data: data | {"model": model(data["model"])},
    "stats": lambda data: (sorted(data), pick(data, "userMessages", "toolCalls", "toolResults")),
    "entries": lambda data: data["entries"][-1]["id"] == data["leafId"],
    "since": lambda data: [entry["id"] for entry in data["entries"]] == [data["leafId"]],
    "tree": lambda data: (sorted(data), sorted(data["tree"][0]), depth(data["tree"]) > 15),
    "commands": lambda all: [pick(one, "name", "source") for one in all if one["name"] == "fix"],
    "fork messages": lambda messages: [one["text"] for one in messages],
    "compact": lambda data: (sorted(data), "The gist" in data["summary"]),
}


class Rpc(World):
    maxDiff = None

    def steps(self, script):
        for folder in self.home, self.project:
            shutil.rmtree(folder)
            folder.mkdir()
        (self.home / "prompts").mkdir()
        (self.home / "prompts/fix.md").write_text("Fix it")
        self.script(
            calling("bash", command="echo one"),
            Message(["Do", "ne"]),
            calling("bash", command="until [ -e go ]; do sleep 0.05; done"),
            Message("Steered " + "word " * 400),
            HttpError(503, "busy"),
            HttpError(503, "busy"),
            *[Message("The gist")] * 2,
            retry={"baseDelayMs": 60_000},
            compaction={"keepRecentTokens": 1},
        )
        self.env |= {"PI_CODING_AGENT_DIR": str(self.home), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        steps = json.loads(self.output("node", HERE / "frontend.mjs", CACHE / "pi", script))
        self.assertTrue((self.project / "out.html").exists())
        return steps

    def test_every_command_gives_what_pi_gives(self):
        theirs, ours = self.steps(PI), self.steps(HERE / "agentd.mjs")
        self.assertEqual((ours["text"], list(ours)), ("Done", list(theirs)))
        refused = ["unknown model", "busy", "since unknown", "nothing to compact"]
        self.assertEqual([name for name in ours if ours[name] == "refused"], refused)
        for name in theirs:
            with self.subTest(name):
                view = VIEWS.get(name, lambda whole: whole)
                self.assertEqual(view(ours[name]), view(theirs[name]))
