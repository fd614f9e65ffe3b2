"""A session file, read without the daemon's help, and what has to hold for it."""

import json
from pathlib import Path

from model import text_of


class Stored:
    def __init__(self, path):
        self.path, self.torn, lines = path, [], []
        for line in Path(path).read_bytes().splitlines():
            try:
                lines.append(json.loads(line))
            except ValueError:
                self.torn.append(line)
        assert lines and lines[0]["type"] == "session", f"{path} has no header"
        self.entries, self.by_id = lines[1:], {}
        for entry in self.entries:
            assert entry["id"] not in self.by_id, f"stored twice: {entry}"
            parent = entry["parentId"]
            assert parent is None or parent in self.by_id, f"its parent is missing: {entry}"
            self.by_id[entry["id"]] = entry

    def outline(self, leaf):
        return [role(e) or e.get("customType") or e["type"] for e in self.branch(leaf)[-12:]]

    def branch(self, leaf=None):
        branch = [leaf] if leaf else self.entries[-1:]
        while branch and branch[-1]["parentId"]:
            branch.append(self.by_id[branch[-1]["parentId"]])
        return branch[::-1]

    def with_role(self, wanted):
        return [entry for entry in self.entries if role(entry) == wanted]

    def prompts(self):
        return [text_of(entry["message"]) for entry in self.with_role("user")]

    def customs(self, type):
        return [entry for entry in self.entries if entry.get("customType") == type]

    def check_holds(self, announced):
        for entry in announced:
            found = self.by_id.get(entry["id"])
            assert found == entry, f"announced {entry!s:.500}, but stored {found!s:.500}"

    def check_pairs(self):
        """On no branch does the conversation go on past an open call, or answer one twice."""
        waiting, unanswered = {None: frozenset()}, set()
        for entry in self.entries:
            calls = waiting[entry["parentId"]]
            if role(entry) == "toolResult":
                call = entry["message"]["toolCallId"]
                assert call in calls, f"{entry['id']} is a result with no open call"
                calls -= {call}
                unanswered.discard(call)
            elif role(entry) in ("user", "assistant"):
                assert not calls, f"{set(calls)} have no result in {self.outline(entry)}"
                calls = calls_of(entry["message"])
                unanswered |= calls
            waiting[entry["id"]] = calls
        assert not unanswered, f"{unanswered} have no result"


def role(entry):
    return entry.get("message", {}).get("role")


def calls_of(message):
    if message["role"] == "user" or message["stopReason"] in ("error", "aborted"):
        return frozenset()
    return frozenset(part["id"] for part in message["content"] if part["type"] == "toolCall")
