"""One connection to the daemon, which keeps all that it hears in the order that it came."""

import contextlib
import itertools
import json
import os
import socket
import threading
import time

# In seconds. Only a hang uses it up, so it can be generous enough for a loaded machine.
PATIENCE = int(os.environ.get("PATIENCE", 90))
_tags = itertools.count()


class Refused(Exception):
    def __init__(self, error):
        self.kind, self.message = error.get("data", {}).get("kind"), error["message"]
        super().__init__(f"{self.kind}: {self.message}")


class Frontend:
    def __init__(self, path):
        self.socket = dial(path)
        self.heard = []  # Every message.
        self.events = []
        self.requests = {}  # By id: the method and its params.
        self.replies = {}
        self.session = self.path = self.seq = None
        self.is_open = True
        self._news = threading.Condition()
        self._ids = itertools.count(1)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._reader.join(PATIENCE)
        self.socket.close()

    def write(self, **message):
        self.socket.sendall(frame(**message))

    def send(self, method, **params):
        id = next(self._ids)
        self.requests[id] = method, params
        self.write(id=id, method=method, params=params)
        return id

    def result(self, id):
        reply = self.wait(f"the reply to {self.requests[id][0]}", lambda: self.replies.get(id))
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def call(self, method, **params):
        return self.result(self.send(method, **params))

    def start(self, method, **params):
        """Sends a request about this frontend's session."""
        return self.send(method, sessionId=self.session, **params)

    def do(self, method, **params):
        return self.result(self.start(method, **params))

    def join(self, opened, **params):
        self.session, self.path = opened["sessionId"], opened.get("path")
        self.snapshot = self.do("session/attach", **params)
        return self

    def prompt(self, order, **params):
        return self.do("session/prompt", text=tagged(order), **params)["runId"]

    def run(self, order, **params):
        return self.event("run_end", runId=self.prompt(order, **params))

    def seen(self, type, since=0):
        return [event for event in self.events[since:] if event["type"] == type]

    def event(self, type, since=0, **members):
        def find():
            return next((e for e in self.seen(type, since) if members.items() <= e.items()), None)

        return self.wait(f"{type} {members}", find)

    def announced(self):
        return [event["entry"] for event in self.seen("entry")]

    def acknowledged(self):
        """The text of each prompt that the daemon has accepted, and the run promised to it."""
        return {
            params["text"]: self.replies[id]["result"]["runId"]
            for id, (method, params) in self.requests.items()
            if method == "session/prompt" and "result" in self.replies.get(id, {})
        }

    def forget(self):
        with self._news:
            for record in self.heard, self.events, self.requests, self.replies:
                record.clear()

    def wait(self, what, find):
        with self._news:
            self._news.wait_for(lambda: find() or not self.is_open, PATIENCE)
            found = find()
        state = "nothing came" if self.is_open else "the connection ended"
        assert found, f"waited for {what}, but {state} after {str(self.heard[-3:])[:1500]}"
        return found

    def _read(self):
        with contextlib.suppress(OSError), self.socket.makefile("rb") as lines:
            for line in lines:
                if line.endswith(b"\n"):  # A killed daemon may leave half of one.
                    self._note(json.loads(line))
        with self._news:
            self.is_open = False
            self._news.notify_all()

    def _note(self, message):
        with self._news:
            self.heard.append(message)
            if isinstance(message, list):
                pass
            elif message.get("method") == "session/event":
                self.events.append(message["params"]["event"])
                self.seq = message["params"]["seq"]
            elif "method" not in message:
                if message.get("result", {}).get("resumed") is False:
                    self.seq = message["result"]["seq"]
                self.replies[message["id"]] = message
            self._news.notify_all()


def dial(path):
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def frame(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def tagged(order):
    """A prompt for the model in `model.py`, which no other prompt equals."""
    return f"p{next(_tags)}: {order}"


def eventually(what, find, pause=0.005):
    """For what no event tells of, such as a process's end."""
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, f"it never came about that {what}"
        time.sleep(pause)
    return found
