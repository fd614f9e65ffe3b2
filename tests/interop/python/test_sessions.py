"""Reaching a daemon, calling it and reading its events, with each client."""

import asyncio
import os
from unittest import mock

import rig
from agentd import _inbox, _transport
from mock_model import Message
from rig import Threaded, calling, streamed, until


class Sessions(rig.Rig):
    async def test_each_transport_runs_a_prompt_in_the_clients_environment(self):
        self.script(*[calling("bash", command="echo $WORD"), Message(["Do", "ne"])] * 3)
        self.start_daemon()
        self.env["NOT_TEXT"] = os.fsdecode(b"\xff")
        ways = {
            "socket": self.connect,
            "bridge": self.spawn,
            "private": lambda: self.spawn(standalone=True),
        }
        for self.env["WORD"], way in ways.items():
            session = await (await way()).create_session(self.project)
            end = await session.run("go", onAsk="allow")
            self.assertEqual((end["outcome"], end["text"]), ("done", "Done"))
            self.assertEqual([result.strip() for result in self.results()], [self.env["WORD"]])
            events = await until(session, "run_end")
            self.assertEqual((streamed(events), events[-1]), ("Done", end))

    async def test_the_daemon_starts_on_demand_and_only_a_private_one_ends_with_its_client(self):
        private = await self.spawn(standalone=True)
        await private.close()
        with self.assertRaises(ProcessLookupError):
            os.kill(private.daemon["pid"], 0)
        await self.fails("closed", self.connect(start=False))
        shared = await self.connect()
        await shared.close()
        self.assertEqual((await self.spawn()).daemon["pid"], shared.daemon["pid"])

    async def test_a_long_home_has_its_socket_where_the_daemon_puts_it(self):
        self.use_home(self.root / ("é" * 60))
        self.socket = _transport.socket_path(self.env)
        self.start_daemon()
        await self.connect(start=False)
        self.assertFalse(self.socket.is_relative_to(self.root))
        self.stop_daemon()
        for leftover in self.socket.parent.glob(f"{self.socket.name}.*"):
            leftover.unlink()

    async def test_a_daemon_of_another_user_is_refused(self):
        self.start_daemon()
        with mock.patch("os.geteuid", return_value=os.geteuid() + 1):
            self.assertIn("another user", str(await self.fails("closed", self.connect())))

    async def test_a_daemon_that_cannot_start_says_why(self):
        missing = await self.fails("closed", self.connect(program=self.root / "absent"))
        self.assertIn("cannot run", missing.message)
        self.env["AGENTD_HOME"] = "/dev/null/home"
        self.env["AGENTD_SOCKET"] = str(self.socket)
        self.assertIn("/dev/null/home", str(await self.fails("closed", self.connect())))

    async def test_errors_carry_code_kind_and_message(self):
        client = await self.connect()
        error = await self.fails("not_found", client.open_session("nowhere"))
        self.assertEqual(error.code, -32001)
        self.assertIn("nowhere", error.message)
        await self.fails("method_not_found", client.call_raw("no/such"))
        with mock.patch("agentd._client.PROTOCOL_VERSION", 999):
            await self.fails("version", self.connect())

    async def test_big_and_odd_text_passes_and_too_big_a_message_is_refused(self):
        self.script()
        session = await self.session()
        big = "x\u2028😀" * 2_500_000
        await session.prompt(f"{big}\\\ud800", hold=True)
        queued = (await self.client.call("queue/list", {"sessionId": session.id}))["prompts"]
        self.assertTrue(queued[0]["text"] == f"{big}\\\ufffd")
        await self.fails("limit", session.prompt("x" * (32 << 20)))
        self.assertEqual(len((await session.abort())["prompts"]), 1)

    async def test_run_returns_for_commands_and_for_a_prompt_that_joins_a_run(self):
        self.script(calling("bash", command="true"), Message("first"), Message("second"))
        session = await self.session(ask=["bash"], on_dialog=lambda dialog: None)
        self.assertTrue((await session.run("/name one"))["runId"])
        first = await session.prompt("go")
        dialog = (await until(session, "dialog_open"))[-1]["dialog"]
        beside = await session.run("/name two")
        self.assertEqual(beside["runId"], "")
        self.assertIn("two", beside["text"])
        with self.assertRaises(ValueError):
            await session.run("later", hold=True)
        joined = asyncio.create_task(session.run("more"))
        await until(session, "queue")
        ids = {"sessionId": session.id, "dialogId": dialog["dialogId"]}
        await self.client.call("dialog/answer", {**ids, "optionId": "allow"})
        end = await joined
        self.assertEqual((end["runId"], end["text"]), (first["runId"], "second"))

    async def test_prompts_with_the_same_text_that_share_a_run_get_their_own_ends(self):
        self.script(calling("bash", command="true"), *map(Message, ["zero", "one", "two"]))
        session = await self.session(ask=["bash"], on_dialog=lambda dialog: None)
        await session.prompt("go")
        dialog = (await until(session, "dialog_open"))[-1]["dialog"]
        runs = []
        for _ in range(2):
            runs.append(asyncio.create_task(session.run("continue")))
            await until(session, "queue")
        ids = {"sessionId": session.id, "dialogId": dialog["dialogId"]}
        await self.client.call("dialog/answer", {**ids, "optionId": "allow"})
        self.assertEqual([end["text"] for end in await asyncio.gather(*runs)], ["one", "two"])

    async def test_dropped_events_are_reported_once_and_the_latest_are_kept(self):
        self.script()
        with mock.patch.object(_inbox, "MAX_UNREAD", 3):
            session = await self.session()
        for message in "abcde":
            await self.client.call("session/notify", {"sessionId": session.id, "message": message})
        await self.client.call("queue/list", {"sessionId": session.id})
        await self.client.close()
        self.assertIn("2 events", str(await self.fails("limit", until(session, "notice"))))
        self.assertEqual([event["message"] async for event in session.events()], list("cde"))
        await self.fails("closed", session.prompt("late"))

    async def test_detaching_ends_the_waiting_and_the_session_opens_again(self):
        self.script(calling("bash", command="true"))
        async with await self.session(ask=["bash"], on_dialog=lambda dialog: None) as session:
            running = asyncio.create_task(session.run("go"))
            await until(session, "dialog_open")
            with self.assertRaises(ValueError):
                await self.client.open_session(session.id)
        await self.fails("closed", running)
        again = await self.client.open_session(session.id)
        self.assertEqual(again.snapshot["status"], "blocked")

    async def test_deleting_a_session_ends_its_events(self):
        session = await self.session()
        await self.client.call("session/delete", {"session": session.id})
        self.assertEqual([event["type"] async for event in session.events()], ["notice", "deleted"])


class BlockingSessions(Sessions):
    clients = Threaded()
