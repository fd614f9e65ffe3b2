"""Connections that drop and daemons that restart, with each client."""

import asyncio
import os
import signal
from unittest import mock

import rig
from agentd import Tool
from mock_model import Message
from proxy import Proxy
from rig import Threaded, calling, streamed, until


def event_of(message):
    return message.get("params", {}).get("event", {})


class Reconnecting(rig.Rig):
    async def proxied(self, **options):
        self.start_daemon()
        self.proxy = await self.enterAsyncContext(Proxy(self.root / "proxy.sock", self.socket))
        env = {**self.env, "AGENTD_SOCKET": str(self.proxy.path)}
        self.client = await self.connect(env=env, start=False)
        return await self.client.create_session(self.project, **options)

    async def blocked_in_a_run(self, **options):
        """Returns the session and the task of its `run`, with the connection cut and held."""
        session = await self.proxied(ask=["bash"], on_dialog=lambda dialog: None)
        running = asyncio.create_task(session.run("go", **options))
        await until(session, "dialog_open")
        self.proxy.gate.clear()
        await self.proxy.cut()
        return session, running

    async def test_a_stream_that_is_cut_again_and_again_has_no_gap_and_no_repeat(self):
        words = [f"{number} " for number in range(300)]
        self.script(Message(words))
        session = await self.proxied()
        direct = await (await self.connect()).open_session(session.id)
        cuts = ["text_delta", "turn_end", "run_end"]
        self.proxy.cut_at = lambda m: cuts[:1] == [event_of(m).get("type")] and cuts.pop(0)
        end = await session.run("go")
        events, uncut = await until(session, "run_end"), await until(direct, "run_end")
        self.assertEqual((self.proxy.connections, streamed(events)), (4, "".join(words)))
        self.assertEqual(
            [event for event in events if event["type"] != "text_delta"],
            [event for event in uncut if event["type"] != "text_delta"],
        )
        self.assertEqual(end, uncut[-1])

    async def test_tools_and_open_dialogs_are_served_after_a_cut(self):
        self.script(calling("bash", command="true"), calling("word"), Message("done"))
        session = await self.proxied(ask=["bash"], on_dialog=lambda _: {"optionId": "allow"})
        await session.register_tools([Tool("word", "A tool", lambda _: "still here")])
        self.proxy.cut_at = lambda m: self.proxy.connections == 1 and "dialogId" in str(m)
        await session.run("go")
        self.assertEqual((self.proxy.connections, self.results()[1]), (2, "still here"))

    async def test_a_call_under_way_fails_and_is_not_repeated(self):
        self.script()
        session = await self.proxied()
        self.proxy.cut_at = lambda message: "queued" in message.get("result", {})
        await self.fails("closed", session.prompt("once", hold=True))
        self.assertEqual([p["text"] for p in (await session.abort())["prompts"]], ["once"])

    async def test_unknown_events_and_fields_pass_through(self):
        self.script()
        session = await self.proxied()
        novel = {"type": "novel", "extra": ["\ud800\u2028"]}
        self.proxy.alter = lambda message: event_of(message).update(novel) or message
        await self.client.call("session/notify", {"sessionId": session.id, "message": "hi"})
        self.assertEqual((await until(session, "novel"))[-1]["extra"], novel["extra"])

    async def test_a_restart_yields_a_snapshot_with_the_end_that_run_waits_for(self):
        self.script(calling("bash", command="true"), Message("again"))
        session, running = await self.blocked_in_a_run(keepOutcome=True)
        self.stop_daemon()
        self.start_daemon()
        self.proxy.gate.set()
        snapshot = (await until(session, "snapshot"))[-1]["snapshot"]
        end = {"type": "run_end", **snapshot["lastRun"]}
        self.assertEqual((end, snapshot), (await running, session.snapshot))
        self.assertEqual((await session.run("more"))["text"], "again")
        self.assertEqual(streamed(await until(session, "run_end")), "again")

    async def test_run_fails_if_its_end_was_lost_with_the_daemon(self):
        self.script(calling("bash", command="true"))
        _, running = await self.blocked_in_a_run()
        os.kill(self.client.daemon["pid"], signal.SIGKILL)
        self.wait_for_exit()
        self.start_daemon()
        self.proxy.gate.set()
        self.assertIn("while the connection was down", str(await self.fails("closed", running)))

    async def test_run_goes_on_waiting_if_the_snapshot_shows_its_run(self):
        self.script(calling("bash", command="true"))
        session, running = await self.blocked_in_a_run()
        other = await self.connect()
        for _ in range(200):  # More than is kept for replay.
            await other.call("session/notify", {"sessionId": session.id, "message": "x" * 60_000})
        self.proxy.gate.set()
        await until(session, "snapshot")
        await session.abort()
        self.assertEqual((await running)["outcome"], "aborted")

    async def test_a_session_that_cannot_be_resumed_fails_alone(self):
        self.script(Message("kept"))
        lost = await self.proxied()
        kept = await self.client.create_session(self.project)
        self.proxy.gate.clear()
        await self.proxy.cut()
        await (await self.connect()).call("session/delete", {"session": lost.id})
        self.proxy.gate.set()
        await self.fails("not_found", until(lost, "run_end"))
        self.assertEqual((await kept.run("go"))["text"], "kept")

    async def test_a_stopped_daemon_stays_stopped(self):
        self.script()
        self.enterContext(mock.patch("agentd._link.BACKOFF", (0.01, 0.01)))
        session = await self.session()
        self.stop_daemon()
        await self.fails("closed", until(session, "run_end"))
        await self.fails("closed", self.client.call("daemon/status"))
        self.assertFalse(self.socket.exists())

    async def test_run_fails_when_a_private_daemon_dies(self):
        self.script(calling("bash", command="true"))
        client = await self.spawn(standalone=True)
        session = await client.create_session(self.project, ask=["bash"], on_dialog=lambda _: None)
        running = asyncio.create_task(session.run("go"))
        await until(session, "dialog_open")
        os.kill(client.daemon["pid"], signal.SIGKILL)
        await self.fails("closed", running)


class BlockingReconnecting(Reconnecting):
    clients = Threaded()
