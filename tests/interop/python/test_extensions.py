"""`Extension`, in a process that the daemon starts."""

import asyncio
import json
import subprocess
import sys
from subprocess import PIPE

import rig
from extension_rig import ExtensionRig, badges, notice, told
from mock_model import Message, ToolCall
from rig import calling, until


class Registering(ExtensionRig):
    async def test_the_example_of_the_docs_blocks_a_force_push_only(self):
        pushes = [f"echo push {option} > {name}" for option, name in (("--force", "a"), ("", "b"))]
        self.script(*[calling("bash", command=push) for push in pushes], Message("done"))
        example = self.example_in(rig.ROOT / "docs/guides/extensions.md")
        command = ["agentctl", "run", "-e", example, "go"]
        subprocess.run(command, env=self.env, cwd=self.project, input=b"", capture_output=True)
        self.assertIn("Force pushes are not allowed here.", self.results()[0])
        self.assertEqual([path.name for path in self.project.iterdir()], ["b"])

    async def test_the_example_of_the_readme_asks_sends_and_answers(self):
        self.script(calling("ticket"), Message("fixed"))
        path = self.example_in(rig.PACKAGE / "README.md")
        session = await self.load(path, {"team": "web"}, on_dialog=lambda _: {"optionId": "yes"})
        self.assertEqual(await told(session, "/fix Be brief."), "fixed")
        self.assertEqual(self.prompts(), ["Fix the open ticket. Be brief."])
        self.assertEqual(self.results(), ["web: login is slow"])

    async def test_all_that_is_registered_is_listed(self):
        self.script()
        (self.root / "greet.md").write_text("Greet them")
        (self.root / "SKILL.md").write_text("---\nname: knit\ndescription: Knits\n---\nKnit.")
        session = await self.load(
            self.extension("""
            extension.on("turnEnd")(print)
            extension.tool("look", "Looks")(str)
            extension.command("echo", "Echoes", argument_hint="TEXT")(str)
            extension.flag("loud", default=False)
            extension.add_prompts(os.path.expanduser("~/greet.md"))
            extension.add_skills(os.path.expanduser("~/SKILL.md"))
            """)
        )
        self.assertEqual(await told(session, "/echo one two"), "one two")
        scope = {"session": session.id}
        [listed] = (await self.client.call("extensions/list", scope))["extensions"]
        names = [listed[kind] for kind in ("hooks", "tools", "commands", "flags")]
        self.assertEqual(names, [["turnEnd"], ["look"], ["echo"], ["loud"]])
        commands = (await self.client.call("commands/list", scope))["commands"]
        hints = {command["name"]: command.get("argumentHint") for command in commands}
        self.assertEqual(hints["echo"], "TEXT")
        self.assertLessEqual({"greet", "skill:knit"}, hints.keys())

    async def test_a_flag_has_its_default_or_a_value_of_the_same_type(self):
        self.script()
        path = self.extension("""
            defaults = {"a": "x", "b": "x", "c": False, "d": False, "e": True}
            flags = [extension.flag(name, default=value) for name, value in defaults.items()]
            extension.command("flags")(lambda _: repr([flag.value for flag in flags]))
            """)
        session = await self.load(path, {"b": "y", "d": True, "e": "false"})
        self.assertEqual(await told(session, "/flags"), "['x', 'y', False, True, False]")
        for flags, complaint in ({"a": True}, "needs a value"), ({"c": "huh"}, "true or false"):
            end = await (await self.load(path, flags)).run("go")
            self.assertIn(complaint, end["error"])

    async def test_what_a_handler_registers_or_removes_holds_from_the_next_request(self):
        self.script(calling("first"), calling("second"), Message("done"))
        session = await self.load(
            self.extension("""
            @extension.tool("first", "A plain function")
            def first(_):
                extension.remove(first)
                extension.tool("second", "A coroutine")(second)
                return "one"

            async def second(_):
                extension.remove(second)
                extension.tool("third", "Is not called")(str)
                return "two"
            """)
        )
        await session.run("go")
        ours = {"first", "second", "third"}
        offered = [{t["function"]["name"] for t in r.json["tools"]} for r in self.model.requests]
        self.assertEqual([names & ours for names in offered], [{"first"}, {"second"}, {"third"}])
        self.assertEqual(self.results(), ["one", "two"])

    async def test_a_later_registration_that_is_refused_is_reported(self):
        self.script()
        path = self.extension("""
            @extension.command("add")
            def add(_):
                extension.add_prompts(*map(str, range(1000)))
            """)
        session = await self.load(path)
        await session.prompt("/add")
        self.assertRegex(await notice(session), "registration was refused.*at most")

    def test_a_mistake_in_the_file_says_what_to_do(self):
        mistakes = {
            "": "agentctl run -e",
            "extension.on('tool_call')": "toolCall",
            "extension.on('input')(str); extension.on('input')(repr)": "has a handler already",
            "extension.flag('a', default='').value": "do this in a handler",
        }
        for body, advice in mistakes.items():
            command = [sys.executable, self.extension(body)]
            done = subprocess.run(command, env=self.env, stdin=subprocess.DEVNULL, stderr=PIPE)
            self.assertIn(advice, done.stderr.decode().splitlines()[-1])


class Handlers(ExtensionRig):
    async def test_hooks_of_either_kind_change_what_passes(self):
        self.script(calling("bash", command="echo old"), Message("done"))
        path = self.extension("""
            extension.on("input")(lambda prompt: {"text": prompt["text"].upper()})

            @extension.on("toolCall")
            async def change(call):
                return {"arguments": {"command": call["arguments"]["command"] + " and new"}}
            """)
        await (await self.load(path)).run("go")
        self.assertEqual((self.prompts(), self.results()[0].strip()), (["GO"], "old and new"))

    async def test_a_guard_that_fails_or_answers_nonsense_blocks_the_call(self):
        self.script(*[calling("write", path=name, content="") for name in "abc"], Message("done"))
        path = self.extension("""
            @extension.on("toolCall")
            def guard(call):
                return {"a": False, "c": None}[call["arguments"]["path"]]
            """)
        await (await self.load(path)).run("go")
        self.assertEqual([path.name for path in self.project.iterdir()], ["c"])
        self.assertIn("returned a bool", self.results()[0])
        self.assertIn("KeyError: 'b'", self.results()[1])

    async def test_a_plain_handler_that_blocks_holds_up_no_other(self):
        self.script(Message(tool_calls=[ToolCall("meet", {})] * 2), Message("done"))
        path = self.extension("""
            both = threading.Barrier(2)
            extension.tool("meet", "Waits for another call")(lambda _: str(both.wait()))
            """)
        await (await self.load(path)).run("go")
        self.assertEqual(sorted(self.results()), ["0", "1"])

    async def test_an_abort_cancels_each_kind_of_handler(self):
        self.script(calling("block"), calling("read", path="a"))
        session = await self.load(
            self.extension("""
            async def block(_):
                try:
                    await extension.notify("started")
                    await asyncio.Event().wait()
                finally:
                    await extension.notify("cancelled")

            @extension.command("block")
            def plain(_):
                loop = extension.wait(running_loop())
                extension.wait(extension.notify("started"))
                cancellation().wait()
                asyncio.run_coroutine_threadsafe(extension.notify("cancelled"), loop)

            async def running_loop():
                return asyncio.get_running_loop()

            extension.tool("block", "Never returns")(block)
            extension.on("toolCall")(lambda call: block(call) if call["name"] == "read" else None)
            """)
        )
        for prompt in "the tool", "the hook", "/block":
            running = asyncio.create_task(session.run(prompt))
            self.assertEqual(await notice(session), "started")
            await session.abort()
            self.assertEqual(await notice(session), "cancelled")
            self.assertEqual((await running)["outcome"], "aborted")

    async def test_a_hook_that_times_out_has_its_thread_freed(self):
        self.script(Message("done"))
        (self.home / "settings.json").write_text(json.dumps({"extensionTimeoutMs": 2000}))
        session = await self.load(
            self.extension("""
            freed = threading.Event()

            @extension.on("input")
            def stick(_):
                try:
                    extension.wait(asyncio.Event().wait())
                except Error:
                    freed.set()

            extension.command("freed")(lambda _: str(freed.wait()))
            """)
        )
        self.assertEqual(await told(session, "go"), "done")
        self.assertEqual(await told(session, "/freed"), "True")


class Requests(ExtensionRig):
    DIALOGS = """
        @extension.command("ask")
        async def ask(_):
            return repr([
                await extension.confirm("Sure?"),
                await extension.select("Which?", ["allow", "deny"]),
                await extension.input("Name?", "Ada"),
                await extension.editor("Notes?", "a\\nb"),
            ])
        """

    async def test_each_dialog_gives_its_answer(self):
        def answer(dialog):
            if options := dialog.get("options"):
                return {"optionId": options[dialog["kind"] == "select"]["id"]}
            return {"text": f"{dialog['kind']} {dialog['prefill']}"}

        self.script()
        session = await self.load(self.extension(self.DIALOGS), on_dialog=answer)
        expected = [True, "deny", "input Ada", "editor a\nb"]
        self.assertEqual(await told(session, "/ask"), repr(expected))

    async def test_a_dialog_that_no_person_answers_grants_nothing(self):
        self.script()
        path = self.extension(self.DIALOGS)
        session = await self.load(path, on_dialog=lambda _: {"cancelled": True})
        for options in {}, {"onAsk": "allow"}:
            end = await session.run("/ask", **options)
            self.assertEqual(end["text"], "[False, None, None, None]")

    async def test_to_cancel_a_question_closes_its_dialog(self):
        self.script()
        session = await self.load(
            self.extension("""
            @extension.command("ask")
            async def ask(_):
                events = await extension.events()
                asking = asyncio.create_task(extension.confirm("Sure?"))
                while (await anext(events))["type"] != "dialog_open":
                    pass
                asking.cancel()
            """),
            on_dialog=lambda _: None,
        )
        await session.prompt("/ask")
        self.assertTrue((await until(session, "dialog_close"))[-1]["answer"]["cancelled"])

    async def test_a_tool_shows_output_sets_a_badge_and_reads_the_state(self):
        self.script(calling("work"), Message("done"))
        session = await self.load(
            self.extension("""
            @extension.tool("work", "Works")
            def work(_):
                extension.wait(extension.output("half way"))
                extension.wait(extension.badge("job", "busy"))
                extension.wait(extension.badge("job", None))
                return extension.wait(extension.state())["sessionId"]
            """)
        )
        await session.prompt("go")
        events = await until(session, "run_end")
        self.assertEqual([e["text"] for e in events if e["type"] == "tool_output"], ["half way"])
        self.assertEqual(badges(events), [("job", "busy"), ("job", None)])
        self.assertEqual(self.results(), [session.id])

    async def test_stored_data_is_read_back_in_order_across_pages(self):
        self.script()
        path = self.extension("""
            @extension.command("fill")
            async def fill(_):
                for number in range(40):
                    await extension.store("odd" if number % 2 else "even", [number, "x" * 500_000])
                session = extension.launch["sessionId"]
                page = await extension.call("session/log", {"session": session})
                return repr((page["hasMore"], [n for n, _ in await extension.stored("odd")]))
            """)
        expected = (True, list(range(1, 40, 2)))
        self.assertEqual(await told(await self.load(path), "/fill"), repr(expected))

    async def test_events_reach_an_extension_that_asks_for_them(self):
        self.script(Message(["Hel", "lo"]))
        session = await self.load(
            self.extension("""
            @extension.on("sessionStart")
            async def attach(_):
                await extension.events()

            @extension.command("heard")
            async def heard(_):
                text = ""
                async for event in await extension.events():
                    if event["type"] == "text_delta":
                        text += event["text"]
                    elif event["type"] == "run_end":
                        return text
            """)
        )
        await session.run("go")
        self.assertEqual(await told(session, "/heard"), "Hello")

    async def test_waiting_in_the_wrong_way_fails_and_does_not_deadlock(self):
        self.script()
        session = await self.load(
            self.extension("""
            @extension.command("blocks")
            async def blocks(_):
                extension.wait(extension.state())

            extension.command("loops")(lambda _: asyncio.run(extension.state()))
            """)
        )
        self.assertIn("use await", (await session.run("/blocks"))["error"])
        self.assertIn("use extension.wait", (await session.run("/loops"))["error"])


class Stdio(ExtensionRig):
    """With no daemon, which would skip a stray line and kill a process that stays."""

    async def test_stdout_has_only_messages_and_the_end_of_input_ends_a_stuck_process(self):
        path = self.extension("""
            print("loading", flush=True)

            @extension.command("noise")
            def noise(_):
                print("printed")
                subprocess.run("cat; echo child", shell=True)
                extension.wait(extension.notify("stuck"))

            extension.command("stick")(lambda _: threading.Event().wait())
            """)
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        child = await asyncio.create_subprocess_exec(sys.executable, path, env=self.env, **pipes)
        requests = [("extension/start", {"sessionId": "s", "flags": {}})] + [
            ("command/run", {"callId": name, "name": name, "arguments": ""})
            for name in ("stick", "noise")
        ]
        for id, (method, params) in enumerate(requests, 1):
            child.stdin.write(json.dumps({"id": id, "method": method, "params": params}).encode())
            child.stdin.write(b"\n")
        first, second = [json.loads(await child.stdout.readline()) for _ in range(2)]
        self.assertEqual((first["id"], second["method"]), (1, "session/notify"))
        child.stdin.close()
        self.assertEqual(await child.communicate(), (b"", b"loading\nprinted\nchild\n"))
        self.assertEqual(child.returncode, 0)
