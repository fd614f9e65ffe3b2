"""A provider that stalls or sends rubbish, and frontends that do not read."""

import itertools
import json
import time

from frontend import PATIENCE, dial, frame
from model import HEAD, STALL, chunk, reply
from world import Case, size, slow

WORD = chunk({"content": "partial "})
HALF_A_CALL = chunk(
    {"tool_calls": [{"index": 0, "id": "half", "function": {"name": "bash", "arguments": '{"co'}}]}
)


def trickle(piece):
    yield HEAD
    while True:
        yield piece
        time.sleep(0.01)


STALLS = {
    "no head": lambda: [STALL],
    "half a head": lambda: [HEAD[:20], STALL],
    "no body": lambda: [HEAD, STALL],
    "in the text": lambda: [HEAD, WORD, STALL],
    "in a call": lambda: [HEAD, HALF_A_CALL, STALL],
    "only keep-alives": lambda: trickle(b": ping\n\n"),
    "only empty deltas": lambda: trickle(chunk({})),
    "a line with no end": lambda: trickle(b"data: "),
    "in an error's body": lambda: [b"HTTP/1.1 500 Oops\r\nContent-Length: 99\r\n\r\n{", STALL],
}
# What the error says, and what causes it.
RUBBISH = [
    ("connection closed", []),
    ("invalid HTTP", [b"220 ready\r\n\r\n"]),
    ("check the base URL", [b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Sign in</p>"]),
    ("ended before it began", [HEAD]),
    ("broke off", [HEAD[:-2] + b"Transfer-Encoding: chunked\r\n\r\nzz\r\nwhat"]),
    ("undecodable", [HEAD, WORD, b"data: {{{{\n\n"]),
    ("invalid utf-8", [HEAD, WORD, b"data: \xff\xfe\x00\xc3\n\n"]),
    ("undecodable", [HEAD, b'data: {"choices":{"delta":7}}\n\n']),
    ("undecodable", [HEAD, b"data: " + b"[" * 100_000 + b"\n\n"]),
    ("no finish reason", [HEAD, WORD, HALF_A_CALL]),
    ("HTTP 400", [b"HTTP/1.1 400 Bad\r\n\r\n" + bytes(range(256)) * 400]),
]


class Peers(Case):
    def setUp(self):
        super().setUp()
        self.world.start()

    def hold_bystander(self):
        self.bystander = self.world.session()
        self.bystander.prompt("hold")
        self.bystander.event("text_delta")

    def assert_bystander_finishes(self):
        self.world.model.release.set()
        self.assertEqual(self.bystander.event("run_end")["text"], "held and released")
        self.assert_nothing_lost(self.bystander)

    def assert_fails_clearly(self, frontend, end, cause):
        self.assertEqual((end["outcome"], "providerFault" in end), ("failed", True), end)
        self.assertRegex(end["error"], cause)
        self.assertLess(len(end["error"]), 2500)
        self.assertEqual(frontend.seen("tool_start"), [])

    def test_a_provider_that_stalls_anywhere_times_out(self):
        self.world.model.raw = STALLS
        self.hold_bystander()
        self.world.configure(httpIdleTimeoutMs=200)
        frontends = {name: self.world.session() for name in STALLS}
        runs = {name: frontend.prompt(f"raw {name}") for name, frontend in frontends.items()}
        self.world.configure()
        for name, frontend in frontends.items():
            with self.subTest(name):
                end = frontend.event("run_end", runId=runs[name])
                self.assert_fails_clearly(frontend, end, "httpIdleTimeoutMs|HTTP 500")
                self.assert_works(frontend)
                self.assert_nothing_lost(frontend)
        self.assert_bystander_finishes()

    def test_rubbish_from_a_provider_fails_one_run_and_never_goes_back_to_it(self):
        self.hold_bystander()
        frontend = self.world.session()
        for cause, pieces in RUBBISH:
            with self.subTest(cause):
                self.world.model.raw["rubbish"] = pieces.copy
                self.assert_fails_clearly(frontend, frontend.run("raw rubbish"), cause)
                self.assert_works(frontend)
                self.assertNotIn("partial", json.dumps(self.world.model.latest["messages"]))
        self.assert_nothing_lost(frontend)
        self.assert_bystander_finishes()

    def test_a_stream_damaged_at_random_leaves_the_session_valid(self):
        self.hold_bystander()
        for number in range(size("STREAMS", 15, 2000)):
            if number % 30 == 0:
                frontend = self.world.session(tools=["read"])
            damaged = self.damaged_stream()
            self.world.model.raw["damaged"] = [HEAD, damaged].copy
            end = frontend.run("raw damaged")
            self.assertIn(end["outcome"], ("done", "failed"), damaged)
            self.assertNotIn("hit a bug", end.get("error", ""), damaged)
            self.assert_works(frontend)
            self.assertEqual(self.world.model.invalid, [], damaged)
            self.assert_nothing_lost(frontend)
        self.assert_bystander_finishes()

    def damaged_stream(self):
        odd = [None, -1, 2**70, 1.5, "", " ", "\ud800", [], {}, True]

        def maybe(value):
            return self.random.choice(odd) if self.random.random() < 0.1 else value

        deltas = [{"content": maybe("Looking.")}]
        for index in range(2):
            function = {"name": maybe("read"), "arguments": maybe('{"path":"README"}')}
            call = {"index": maybe(index), "id": maybe(f"c{index}"), "function": maybe(function)}
            deltas.append({"tool_calls": [maybe(call)]})
        _, *chunks = reply(deltas, maybe("tool_calls"), maybe(100))
        stream = b"".join(piece * self.random.choice([0, 2, *[1] * 10]) for piece in chunks)
        at = self.random.randrange(len(stream) + 1)
        flipped = stream[:at] + self.random.randbytes(1) + stream[at + 1 :]
        return self.random.choice([stream, stream, stream[:at], flipped])

    def test_a_frontend_that_never_reads_holds_up_no_run_and_can_catch_up(self):
        self.hold_bystander()
        frontend = self.world.session()
        deaf = self.enterContext(dial(self.world.socket))
        deaf.settimeout(PATIENCE)
        attach = {"sessionId": frontend.session, "dialogs": True}
        deaf.sendall(frame(id=1, method="session/attach", params=attach))
        lines = self.enterContext(deaf.makefile("rb"))
        seq = json.loads(lines.readline())["result"]["seq"]

        run = frontend.prompt("bash mkdir asked")
        dialog = frontend.event("dialog_open")["dialog"]["dialogId"]
        for _ in range(300):
            frontend.do("session/notify", message="x" * 60_000)
        frontend.do("dialog/answer", dialogId=dialog, optionId="allow")
        self.assertEqual(frontend.event("run_end", runId=run)["outcome"], "done")

        # It is told why, unless it has let the time to flush go by too.
        rest = list(lines)
        self.assertLess(len(rest), 300)
        if rest[-1].endswith(b"\n") and "error" in (last := json.loads(rest[-1])):
            self.assertIn("too far behind", last["error"]["message"])
        snapshot = self.world.connect().call("session/attach", afterSeq=seq, **attach)
        self.assertEqual(snapshot["entries"], frontend.announced())
        self.assert_nothing_lost(frontend)
        self.assert_bystander_finishes()

    @slow
    def test_a_frontend_that_asks_and_never_reads_costs_bounded_memory(self):
        self.hold_bystander()
        frontend = self.world.session()
        frontend.run("say " + "x" * 200_000)
        before = self.world.memory("VmHWM")
        deaf = self.enterContext(dial(self.world.socket))
        deaf.settimeout(PATIENCE)
        ask = frame(id=1, method="session/entries", params={"sessionId": frontend.session})
        # The replies would be 2 GB. Writing fails once the daemon has hung up.
        with self.assertRaises(ConnectionError):
            for line in itertools.repeat(ask, 10_000):
                deaf.sendall(line)
        self.assertLess(self.world.memory("VmHWM") - before, 64)
        self.assert_works(frontend)
        self.assert_bystander_finishes()
