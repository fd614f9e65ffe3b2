"""A real daemon in a folder of its own, with a scripted model, and both clients in one shape."""

import asyncio
import faulthandler
import fcntl
import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from agentd import AsyncClient, Client, Error, Session
from mock_model import MODEL_ID, Message, MockModel, ToolCall

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "clients/python"
BIN = Path(os.environ["AGENTD_BIN"]).resolve()
TEST_SECONDS = 120


class Rig(unittest.IsolatedAsyncioTestCase):
    clients = AsyncClient

    def setUp(self):
        signal.signal(signal.SIGALRM, self.give_up)
        signal.alarm(TEST_SECONDS)
        self.addCleanup(signal.alarm, 0)
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.project = self.root / "project"
        self.project.mkdir()
        self.env = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(self.root)}
        self.use_home(self.root / "home")
        self.addCleanup(self.stop_daemon)

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    def give_up(self, *_):
        """Ends the whole process, since a stuck thread would outlast an exception."""
        print(f"{self.id()} hangs", flush=True)
        faulthandler.dump_traceback()
        try:
            self.stop_daemon()
        finally:
            os._exit(1)

    def use_home(self, home):
        home.mkdir()
        self.home, self.socket = home, home / "agentd.sock"
        self.env["AGENTD_HOME"] = str(home)

    def script(self, *replies):
        self.model = self.enterContext(MockModel(replies))
        providers = {"mock": {"baseUrl": self.model.base_url, "models": [{"id": MODEL_ID}]}}
        (self.home / "models.json").write_text(json.dumps({"providers": providers}))

    def start_daemon(self):
        subprocess.run([BIN / "agentd", "stdio"], env=self.env, input=b"", check=True)

    def stop_daemon(self):
        if self.socket.exists():
            stop = [BIN / "agentctl", "daemon", "stop"]
            subprocess.run(stop, env=self.env, capture_output=True, check=True)
            self.wait_for_exit()

    def wait_for_exit(self):
        with open(f"{self.socket}.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)

    async def connect(self, **options):
        return await self.entered(self.clients.connect(**{"env": self.env, **options}))

    async def spawn(self, **options):
        return await self.entered(self.clients.spawn(env=self.env, **options))

    async def entered(self, opening):
        return await self.enterAsyncContext(await opening)

    async def session(self, **options):
        self.client = await self.connect()
        return await self.client.create_session(self.project, **options)

    async def fails(self, kind, awaitable):
        with self.assertRaises(Error) as caught:
            await awaitable
        self.assertEqual(caught.exception.kind, kind, caught.exception)
        return caught.exception

    def results(self):
        """What the model was last told of its tool calls."""
        messages = self.model.requests[-1].json["messages"]
        return [message["content"] for message in messages if message["role"] == "tool"]


class Threaded:
    """Gives the blocking client the shape of the other, so that one test covers both."""

    def __init__(self, inner=Client):
        self.inner = inner

    def __getattr__(self, name):
        member = getattr(self.inner, name)

        async def call(*arguments, **options):
            result = await asyncio.to_thread(member, *arguments, **options)
            return Threaded(result) if isinstance(result, Client | Session) else result

        return call if callable(member) else member

    async def __aenter__(self):
        return Threaded(self.inner.__enter__())

    async def __aexit__(self, *exception):
        await asyncio.to_thread(self.inner.__exit__, *exception)

    async def events(self):
        events = self.inner.events()
        while event := await asyncio.to_thread(next, events, None):
            yield event


def calling(name, **arguments):
    return Message(tool_calls=[ToolCall(name, arguments)])


async def until(session, kind):
    """The session's next events, up to and including one of this type."""
    events = []
    async for event in session.events():
        events.append(event)
        if event["type"] == kind:
            return events
    raise AssertionError(f"the events ended with no {kind}")


def streamed(events):
    return "".join(event["text"] for event in events if event["type"] == "text_delta")
