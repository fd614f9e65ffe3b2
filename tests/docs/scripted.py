"""The servers that the manual's commands talk to: a model that plays a script, and a collector."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from model import Handler, problems, reply, text_of

TOKENS = 2000
SUMMARY = """\
## Goal
The user wants the shop's tests to pass.

## Progress
The agent has read the code and changed it, and the tests now pass. Nothing is left to do.
"""


class Server(ThreadingHTTPServer):
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ScriptedModel(Server):
    """`script` maps words of a prompt to the replies to it, each a text or a `call`.

    The model answers any other prompt with a sentence, and calls no tool.
    """

    def __init__(self, script, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.unplayed, self.invalid = script, set(script), []
        self.ids = itertools.count()

    def answer(self, request):
        self.invalid += problems(request["messages"])
        step = self.next_step(request["messages"])
        if isinstance(step, str):
            return reply([{"content": step}], tokens=TOKENS)
        call = {"index": 0, "id": f"call{next(self.ids)}", "function": step}
        return reply([{"tool_calls": [call]}], "tool_calls", tokens=TOKENS)

    def next_step(self, messages):
        if text_of(messages[0]).startswith("You write the handover"):
            return SUMMARY
        played = 0
        for message in reversed(messages):
            if message["role"] == "assistant":
                played += 1
            if message["role"] != "user":
                continue
            for words, steps in self.script.items():
                if words in text_of(message) and played < len(steps):
                    if played == len(steps) - 1:
                        self.unplayed.discard(words)
                    return steps[played]
        return "There is nothing to change."


class Collector(Server):
    """Takes OpenTelemetry's exports on their usual port."""

    def __init__(self):
        super().__init__(("127.0.0.1", 4318), Export)
        self.has_trace = threading.Event()


class Export(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        if self.path == "/v1/traces" and b"invoke_agent" in body:
            self.server.has_trace.set()

    def log_message(self, *_):
        pass


def call(name, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def edit(path, old, new):
    return call("edit", path=path, edits=[{"oldText": old, "newText": new}])
