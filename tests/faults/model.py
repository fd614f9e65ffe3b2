"""A chat-completions server that obeys the latest prompt, and notes each invalid request.

It keeps no script, so runs may be cut short, repeated and mixed at will. The orders:

    say [WORDS]       an answer at once
    stream COUNT      that many words, a millisecond apart
    bash COMMAND      a call, and beside it a `read`
    call TOOL JSON    any call
    heavy             an answer whose usage fills the window, so that a compaction follows
    hold              one word, and the rest once `release` is set
    raw NAME          the bytes that `raw[NAME]` yields, in place of an HTTP response

As the judge of attempts, it picks the last one that it is shown.
"""

import contextlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WINDOW = 10_000_000
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
ORDER = re.compile(r"^p\d+: (\w+) ?(.*)$", re.MULTILINE)
CANDIDATE = re.compile(r'<attempt number="(\d+)">')
# In place of bytes: say nothing more until the daemon hangs up.
STALL = object()


class Model(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.invalid, self.raw = [], {}
        self.latest = self.key = None
        self.release = threading.Event()
        self._calls = itertools.count()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def answer(self, request):
        messages = request["messages"]
        self.invalid += problems(messages)
        if text_of(messages[0]).startswith("You write the handover"):
            return reply(words(25))
        if text_of(messages[0]).startswith("Several agents were given"):
            last = CANDIDATE.findall(text_of(messages[-1]))[-1]
            return reply(itertools.chain(words(15), [{"content": f"\nWinner: {last}"}]))
        self.latest = request
        orders = ORDER.findall(text_of(messages[-1])) if messages[-1]["role"] == "user" else []
        match orders[-1] if orders else ("say", ""):
            case "say", text:
                return reply([{"content": text[:100] or "fine"}])
            case "stream", count:
                return reply(words(int(count)))
            case "bash", command:
                return self._call(("bash", {"command": command}), ("read", {"path": "README"}))
            case "call", call:
                name, arguments = call.split(" ", 1)
                return self._call((name, json.loads(arguments)))
            case "heavy", _:
                return reply(words(3), tokens=WINDOW - 100)
            case "hold", _:
                return reply(self._held())
            case "raw", name:
                return self.raw[name]()
        self.invalid.append(f"an unknown order: {orders[-1]}")
        return []

    def _held(self):
        yield {"content": "held"}
        self.release.wait()
        yield {"content": " and released"}

    def _call(self, *calls):
        deltas = []
        for index, (name, arguments) in enumerate(calls):
            text, id = json.dumps(arguments), f"call{next(self._calls)}"
            first = {"id": id, "function": {"name": name, "arguments": text[:9]}}
            rest = {"function": {"arguments": text[9:]}}
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in (first, rest)]
        return reply(deltas, "tool_calls")


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:  # The daemon was killed, or the run aborted.
            return
        self.server.key = self.headers["Authorization"]
        for piece in self.server.answer(json.loads(body)):
            if piece is STALL:
                self.rfile.read()
            else:
                self.wfile.write(piece)

    def log_message(self, *_):
        pass


def problems(messages):
    """What a strict provider would refuse the conversation for."""
    found, waiting = [], []
    for message in messages:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                found.append(f"a result with no call: {message['tool_call_id']}")
            continue
        if waiting:
            found.append(f"calls with no result: {waiting}")
        calls = message.get("tool_calls", [])
        waiting = [call["id"] for call in calls]
        if not calls and not text_of(message).strip():
            found.append(f"an empty message of the {role}")
        if len(set(waiting)) < len(waiting):
            found.append(f"an id that is used twice: {waiting}")
        for call in calls:
            if not is_object(call["function"]["arguments"]):
                found.append(f"arguments that are no object: {call}")
    if waiting or messages[-1]["role"] not in ("user", "tool"):
        found.append(f"nothing to answer, or no result for {waiting}")
    return found


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def words(count):
    for number in range(count):
        yield {"content": f"word{number} "}
        time.sleep(0.001)


def chunk(delta, finish=None, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice], **more})}\n\n".encode()


def reply(deltas, finish="stop", tokens=100):
    yield HEAD
    yield from map(chunk, deltas)
    usage = {"prompt_tokens": tokens, "completion_tokens": 10}
    yield chunk({}, finish, usage=usage) + b"data: [DONE]\n\n"
