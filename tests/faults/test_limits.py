"""Input far past docs/reference/limits.md, to a daemon with less memory than the input."""

import contextlib
import itertools
import json
import os
import resource

from frontend import PATIENCE, dial, eventually, frame
from model import HEAD, chunk, reply
from world import Case, slow

MIB = 1 << 20
CAP = 384 * MIB
HUGE = 512 * MIB


class Capped(Case):
    def setUp(self):
        super().setUp()
        self.world.start()
        resource.prlimit(self.world.daemon.pid, resource.RLIMIT_DATA, (CAP, CAP))
        self.project = self.world.project()
        self.frontend = self.world.session(self.project)
        self.frontend.run("say before")

    def tearDown(self):
        self.world.check()
        self.assert_works(self.frontend)
        self.assert_works(self.world.session())

    def assert_limit(self, named, request, *arguments, **params):
        message = self.refused(request, *arguments, **params).message
        self.assertRegex(message, named)
        self.assertLess(len(message), 2000)


class Messages(Capped):
    def answer_to(self, pieces):
        """The error for one line, after which the connection has to go on."""
        with dial(self.world.socket) as connection, connection.makefile("rb") as lines:
            connection.settimeout(PATIENCE)
            for piece in pieces:
                connection.sendall(piece)
            connection.sendall(b"\n" + frame(id="next", method="daemon/status"))
            answer = lines.readline()
            self.assertTrue(answer, "the daemon hung up")
            self.assertIn("result", json.loads(lines.readline()))
        self.assertLess(len(answer), 2000)
        return json.loads(answer)["error"]["message"]

    def test_a_line_longer_than_memory(self):
        def pieces():
            # The daemon's own CPU time, which the machine's load leaves alone.
            for _ in range(HUGE // MIB):
                self.assertLess(self.world.cpu_seconds(), 15, "skipping is slow")
                yield b"x" * MIB

        self.assertIn("32 MiB", self.answer_to(pieces()))

    def test_params_nested_nearly_a_million_deep(self):
        start = b'{"jsonrpc":"2.0","id":1,"method":"session/create","params":{"cwd":"/",'
        nest = b'"overrides":{"settings":{"a":' + b"[" * 900_000 + b"]" * 900_000 + b"}}}}"
        self.assertRegex(self.answer_to([start, nest]), "recursion limit|128")

    def test_a_batch_of_a_million_messages(self):
        self.assertIn("256", self.answer_to([b"[", b"{}," * MIB, b"{}]"]))

    @slow
    def test_a_batch_that_fills_a_message_with_tiny_values(self):
        self.assertIn("256", self.answer_to([b"[", b"0," * 15 * MIB, b"0]"]))

    @slow
    def test_a_schema_that_fills_a_message_with_tiny_values(self):
        params = {"sessionId": self.frontend.session, "text": "go", "outputSchema": {"enum": "@"}}
        start, end = frame(id=1, method="session/prompt", params=params).strip().split(b'"@"')
        self.assertRegex(self.answer_to([start, b"[", b"0," * 15 * MIB, b"0]", end]), "most|limit")

    def test_too_much_in_a_request(self):
        tools = [{"name": f"tool{n}", "description": "A tool."} for n in range(5000)]
        options = [{"id": str(n), "label": "One"} for n in range(20_000)]
        images = [{"data": "AAAA", "mimeType": "image/png"}] * 5000
        for named, method, params in [
            ("64 KiB|65536", "session/notify", {"message": "x" * 2 * MIB}),
            ("200", "session/rename", {"name": "x" * MIB}),
            ("20 images", "session/prompt", {"text": "go", "images": images}),
            ("256 KiB", "session/prompt", {"text": "go", "outputSchema": {"title": "x" * MIB}}),
            ("128", "tools/register", {"tools": tools}),
            ("1,?000", "dialog/open", {"kind": "select", "title": "Which?", "options": options}),
        ]:
            with self.subTest(f"{method}: {named}"):
                self.assert_limit(named, self.frontend.do, method, **params)

    def test_a_flood_of_prompts_fills_the_queue_and_no_more(self):
        self.flood(count=200, text="say", fit=100)

    @slow
    def test_a_flood_of_large_prompts_fills_the_queue_and_no_more(self):
        self.flood(count=HUGE // (5 * MIB), text="x" * 5 * MIB, fit=6)

    def flood(self, count, text, fit):
        frontend = self.frontend
        run = frontend.prompt("hold")
        frontend.event("text_delta", text="held")
        frontend.do("session/detach")  # Each `queue` event repeats every prompt.
        for _ in range(fit):
            frontend.prompt(text)
        for _ in range(count - fit):
            self.assert_limit("100 prompts or 32 MiB", frontend.prompt, text)
        self.assertEqual(len(frontend.do("session/abort")["prompts"]), fit)
        snapshot = frontend.do("session/attach", limit=1)
        if "run" in snapshot:
            frontend.event("run_end", runId=run)

    def test_more_connections_than_allowed(self):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard < 2048:
            self.skipTest("needs 2,048 descriptors")
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for pid in 0, self.world.daemon.pid:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (hard, hard))
        descriptors = f"/proc/{self.world.daemon.pid}/fd"
        with contextlib.ExitStack() as stack:
            *_, last = [stack.enter_context(dial(self.world.socket)) for _ in range(1200)]
            last.settimeout(PATIENCE)
            self.assertRegex(json.loads(last.recv(4096))["error"]["message"], "1,?024")
            self.assert_works(self.frontend)
        eventually("they are closed", lambda: len(os.listdir(descriptors)) < 100)


class Replies(Capped):
    def assert_fails(self, named, pieces):
        self.world.configure(retry={"enabled": False})
        self.world.model.raw["flood"] = lambda: pieces
        end = self.frontend.run("raw flood")
        self.assertEqual(end["outcome"], "failed")
        self.assertRegex(end["error"], named)
        self.assertLess(len(end["error"]), 2500)

    @slow
    def test_endless_text(self):
        self.assert_fails("16 MiB", endless(HEAD, chunk({"content": "x" * 65536})))

    def test_one_endless_line(self):
        self.assert_fails(r"\d+ MiB", endless(HEAD + b"data: ", b"x" * MIB))

    def test_an_endless_error(self):
        self.assert_fails("HTTP 400", endless(b"HTTP/1.1 400 Bad\r\n\r\n", b"x" * MIB))

    def test_endless_tool_calls(self):
        function = {"name": "bash", "arguments": '{"command":"touch ran"}'}
        calls = ({"index": n, "id": f"c{n}", "function": function} for n in range(100_000))
        self.assert_fails("128", reply(({"tool_calls": [call]} for call in calls), "tool_calls"))
        self.assertFalse((self.project / "ran").exists())


class Files(Capped):
    def result_of(self, tool, on_ask="deny", **arguments):
        self.assertEqual(
            self.frontend.run(f"call {tool} {json.dumps(arguments)}", onAsk=on_ask)["outcome"],
            "done",
        )
        result = self.world.stored(self.frontend).with_role("toolResult")[-1]["message"]
        self.assertLess(len(result["content"][0]["text"]), 52 * 1024)
        return result["isError"], result["content"][0]["text"]

    def test_huge_files_for_the_tools(self):
        grow(self.project / "huge.txt", b"some text\n" * 10_000)
        grow(self.project / "huge.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
        edits = [{"oldText": "some", "newText": "more"}]
        edited = self.result_of("edit", on_ask="allow", path="huge.txt", edits=edits)
        self.assertRegex(str(edited), "True.*16 MiB")
        self.assertRegex(str(self.result_of("read", path="huge.png")), "True.*20 MiB")
        self.assertRegex(str(self.result_of("read", path="huge.txt")), "False.*offset")
        # The ledger cannot save it, so replacing it takes a yes.
        self.assertTrue(self.result_of("write", path="huge.txt", content="small")[0])
        self.assertGreaterEqual((self.project / "huge.txt").stat().st_size, HUGE)
        self.assertFalse(
            self.result_of("write", on_ask="allow", path="huge.txt", content="small")[0]
        )

    @slow
    def test_a_command_that_prints_more_than_memory(self):
        is_error, text = self.result_of(
            "bash", command=f"yes 0123456789 | head -c {HUGE}; echo end"
        )
        self.assertEqual((is_error, "end" in text[-500:]), (False, True))
        (saved,) = (self.world.home / "output").iterdir()
        self.assertLessEqual(saved.stat().st_size, 65 * MIB)

    def test_huge_configuration(self):
        grow(self.world.home / "settings.json", b"{")
        grow(self.project / "AGENTS.md", b"Be brief.\n")
        self.assert_works(self.frontend)
        notices = str(self.frontend.seen("notice"))
        self.assertRegex(notices, "settings.json[^}]*4 MiB")
        self.assertRegex(notices, "AGENTS.md[^}]*256 KiB")

    def test_a_huge_job(self):
        call, file = self.frontend.call, self.project / "job.json"
        grow(file, b'{"goal": "')
        self.assert_limit("1 MiB", call, "job/run", file=str(file), cwd=str(self.project))
        tasks = [{"id": f"t{n}", "description": "Work"} for n in range(10_000)]
        file.write_text(json.dumps({"goal": "All", "tasks": tasks}))
        self.assert_limit("1,?000", call, "job/run", file=str(file), cwd=str(self.project))

    def test_a_huge_header(self):
        grow(file := self.project / "session.jsonl", b'{"type":"session","id":"')
        self.assert_limit("not a session", self.frontend.call, "session/open", session=str(file))

    @slow
    def test_a_huge_line_in_a_session_file_is_skipped(self):
        other = self.world.session()
        other.run("say kept")
        grow(file := self.project / "session.jsonl", self.world.outside(other.path).read_bytes())
        other.call("session/delete", session=other.session)
        self.assert_limit("128 MiB", other.call, "session/export", session=str(file))
        opened = self.world.open(file)
        self.assertEqual(opened.snapshot["entries"], other.announced())
        self.assertIn("damaged", opened.snapshot["warnings"][0])


def endless(start, piece):
    return itertools.chain([start], itertools.repeat(piece, HUGE // len(piece)))


def grow(path, start):
    """The rest is a hole, which takes no room on the disk."""
    path.write_bytes(start)
    os.truncate(path, HUGE)
