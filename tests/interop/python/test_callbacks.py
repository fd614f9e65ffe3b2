"""Dialogs and tools: coroutines with the asyncio client, and plain functions with the other."""

import asyncio
import logging
import signal
import sys
from subprocess import PIPE
from unittest import mock

import rig
from agentd import Tool, cancellation
from mock_model import Message, ToolCall
from rig import Threaded, calling, until

STUCK_CLIENT = """
import signal, sys, threading
from agentd import Client, Tool

def stick(arguments):
    print(session.id, flush=True)
    threading.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with Client.connect() as client:
        session = client.create_session(sys.argv[1])
        session.register_tools([Tool("stick", "Never returns", stick)])
        session.run("go")
except KeyboardInterrupt:
    sys.exit(42)
"""


class Callbacks(rig.Rig):
    def callback(self, function):
        async def call(argument):
            return function(argument)

        return call

    def blocker(self, started, cancelled):
        async def block(_):
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        return block

    def relay(self, method):
        async def call(_):
            return str((await self.client.call(method))["pid"])

        return call

    async def test_the_callbacks_answer_decides_a_permission(self):
        self.script(*[calling("bash", command=f"touch {name}") for name in "ab"], Message("done"))
        answers = [{"optionId": "allow"}, {"optionId": "deny", "text": "not that one"}]
        answer = self.callback(lambda dialog: answers.pop(0))
        await (await self.session(ask=["bash"], on_dialog=answer)).run("go")
        self.assertEqual([path.name for path in self.project.iterdir()], ["a"])
        self.assertIn("not that one", self.results()[1])

    async def test_none_and_an_exception_leave_the_dialog_to_others(self):
        self.script()
        loop = asyncio.get_running_loop()
        logged = loop.create_future()
        session = await self.session(on_dialog=self.callback(lambda dialog: None))
        failing = await self.connect()
        await failing.open_session(session.id, on_dialog=self.callback(lambda dialog: 1 / 0))
        other = await self.connect()
        question = {"sessionId": session.id, "kind": "input", "title": "Name?"}
        handler = logging.Handler()
        handler.emit = lambda record: loop.call_soon_threadsafe(logged.set_result, record)
        with mock.patch.object(logging.getLogger("agentd"), "handlers", [handler]):
            asking = asyncio.create_task(other.call("dialog/open", question))
            self.assertIs((await logged).exc_info[0], ZeroDivisionError)
        late = await self.connect()
        await late.open_session(session.id, on_dialog=self.callback(lambda _: {"text": "Ada"}))
        self.assertEqual(await asking, {"reason": "answered", "answer": {"text": "Ada"}})

    async def test_a_dialog_that_closes_cancels_its_callback(self):
        self.script(calling("bash", command="true"))
        started, cancelled = asyncio.Event(), asyncio.Event()
        session = await self.session(ask=["bash"], on_dialog=self.blocker(started, cancelled))
        await session.prompt("go")
        await started.wait()
        await session.abort()
        await cancelled.wait()

    async def test_a_tools_text_reply_or_exception_reaches_the_model(self):
        callbacks = {
            "add": lambda arguments: str(arguments["a"] + 1),
            "reply": lambda _: {"text": "rich", "details": {"n": 1}},
            "raises": lambda _: 1 / 0,
            "exhausted": lambda _: next(iter(())),
            "nothing": lambda _: None,
            "unsendable": lambda _: {"details": object()},
            "huge": lambda _: "x" * (32 << 20),
        }
        self.script(Message(tool_calls=[ToolCall(n, {"a": 1}) for n in callbacks]), Message("ok"))
        session = await self.session()
        schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
        await session.register_tools(
            Tool(name, "A tool", self.callback(function), parameters=schema)
            for name, function in callbacks.items()
        )
        with self.assertLogs("agentd", "ERROR"):
            await session.run("go")
        expected = ["2", "rich", "ZeroDivision", "StopIteration", "neither", "JSON", "32 MiB"]
        for part, result in zip(expected, self.results(), strict=True):
            self.assertIn(part, result)
        events = await until(session, "run_end")
        errors = [event["isError"] for event in events if event["type"] == "tool_end"]
        self.assertEqual(sorted(errors), [False] * 2 + [True] * 5)

    async def test_a_callback_may_call_the_client(self):
        self.script(calling("pid"), Message("done"))
        session = await self.session()
        await session.register_tools([Tool("pid", "A tool", self.relay("initialize"))])
        await session.run("go")
        self.assertEqual(self.results(), [str(self.client.daemon["pid"])])

    async def test_an_abort_cancels_a_tool(self):
        self.script(calling("block"))
        started, cancelled = asyncio.Event(), asyncio.Event()
        session = await self.session()
        await session.register_tools([Tool("block", "A tool", self.blocker(started, cancelled))])
        running = asyncio.create_task(session.run("go"))
        await started.wait()
        await session.abort()
        await cancelled.wait()
        self.assertEqual((await running)["outcome"], "aborted")


class BlockingCallbacks(Callbacks):
    clients = Threaded()

    def callback(self, function):
        return function

    def blocker(self, started, cancelled):
        loop = asyncio.get_running_loop()

        def block(_):
            loop.call_soon_threadsafe(started.set)
            cancellation().wait()
            loop.call_soon_threadsafe(cancelled.set)

        return block

    def relay(self, method):
        return lambda _: str(self.client.inner.call(method)["pid"])

    async def test_a_coroutine_that_calls_the_blocking_client_fails_and_does_not_deadlock(self):
        self.script(calling("pid"), Message("done"))
        session = await self.session()
        relay = super().callback(self.relay("initialize"))
        await session.register_tools([Tool("pid", "A tool", relay)])
        await session.run("go")
        self.assertIn("use a plain function", self.results()[0])


class VanishingClients(rig.Rig):
    async def signalled_in_a_tool(self, number):
        self.script(calling("stick"), Message("carried on"))
        client = await self.connect()
        env = {**self.env, "PYTHONPATH": str(rig.PACKAGE / "src")}
        command = [sys.executable, "-B", "-c", STUCK_CLIENT, self.project]
        child = await asyncio.create_subprocess_exec(*command, env=env, stdout=PIPE)
        try:
            session = await client.open_session((await child.stdout.readline()).decode().strip())
        finally:
            child.send_signal(number)
            await child.wait()
        events = await until(session, "run_end")
        self.assertEqual([e["isError"] for e in events if e["type"] == "tool_end"], [True])
        self.assertEqual((events[-1]["outcome"], events[-1]["text"]), ("done", "carried on"))
        return child.returncode

    async def test_the_call_of_a_killed_client_fails_and_the_run_goes_on(self):
        self.assertEqual(await self.signalled_in_a_tool(signal.SIGKILL), -signal.SIGKILL)

    async def test_ctrl_c_ends_a_client_that_waits_with_a_callback_stuck(self):
        self.assertEqual(await self.signalled_in_a_tool(signal.SIGINT), 42)
