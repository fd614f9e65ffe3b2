"""The Python extensions of examples/extensions, each by what it does to a session."""

import subprocess

import rig
from extension_rig import ExtensionRig, badges, choosing, told
from mock_model import Message, ToolCall
from rig import calling, until

EXAMPLES = rig.ROOT / "examples/extensions"
COMMIT = "git -c user.name=a -c user.email=a@example.com commit --allow-empty -m"


def writing(*names):
    return Message(tool_calls=[ToolCall("write", {"path": n, "content": ""}) for n in names])


class ProtectBranch(ExtensionRig):
    path = EXAMPLES / "protect_branch.py"

    def setUp(self):
        super().setUp()
        self.shell(f"git init -b main && {COMMIT} first")

    def shell(self, line):
        options = {"cwd": self.project, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run(line, shell=True, check=True, **options).stdout.split()

    async def test_with_nobody_to_ask_changes_wait_for_another_branch(self):
        self.script(
            writing("new/early"),
            calling("bash", command=f"{COMMIT} early"),
            calling("bash", command="git switch -c topic"),
            writing("late"),
            calling("bash", command=f"{COMMIT} late"),
            Message("done"),
        )
        session = await self.load(self.path)
        await session.prompt("go", onAsk="allow")
        shown = list(dict.fromkeys(badges(await until(session, "run_end"))))
        self.assertEqual(shown, [("branch", "main (protected)"), ("branch", "topic")])
        self.assertIn("The branch main is protected", self.results()[0])
        self.assertEqual(self.shell("ls; git log --format=%s"), ["late", "late", "first"])

    async def test_an_answer_holds_for_one_call_or_for_the_branch(self):
        self.script(writing("a"), writing("b"), writing("c", "d"), writing("e"), Message("done"))
        choose = choosing("Allow once", "Refuse", "Allow on this branch")
        await (await self.load(self.path, on_dialog=choose)).run("go")
        self.assertEqual(self.shell("ls"), ["a", "c", "d", "e"])
        self.assertEqual([dialog["message"] for dialog in choose.asked[:2]], ["write a", "write b"])
        self.assertEqual(len(choose.asked), 3)

    async def test_the_flag_names_the_branches_and_a_file_goes_by_its_own_repository(self):
        self.shell("git init -b release/1 inner")
        self.script(writing("a", "inner/b", "@inner/c", "~/project/inner/d"), Message("done"))
        session = await self.load(self.path, {"protect": "trunk, release/*"})
        await session.run("go", onAsk="deny")
        self.assertEqual(self.shell("ls -d a inner/* 2>/dev/null || true"), ["a"])

    async def test_outside_a_repository_nothing_is_guarded_or_shown(self):
        self.shell("rm -r .git")
        self.script(writing("a"), Message("done"))
        session = await self.load(self.path, {"protect": "*"})
        await session.prompt("go", onAsk="deny")
        shown = [text for _, text in badges(await until(session, "run_end")) if text]
        self.assertEqual((shown, self.shell("ls")), ([], ["a"]))


class Todo(ExtensionRig):
    path = EXAMPLES / "todo.py"

    async def test_a_reminder_makes_the_model_finish(self):
        adding = Message(tool_calls=[ToolCall("todo", {"add": ["test"]})] * 2)
        closing = [calling("todo", done=numbers) for numbers in ([1, 3], [1, 2])]
        self.script(adding, Message("bye"), *closing, Message("finished"))
        session = await self.load(self.path)
        await session.prompt("go")
        events = await until(session, "run_end")
        self.assertEqual(events[-1]["text"], "finished")
        [_, reminder] = self.prompts()
        self.assertIn("1. [ ] test\n2. [ ] test", reminder)
        self.assertIn("there is no item 3", self.results()[2])
        self.assertEqual(self.results()[3], "1. [x] test\n2. [x] test")
        shown = [text for _, text in badges(events) if text]
        self.assertEqual(shown, ["0/1 done", "0/2 done", "2/2 done"])

    async def test_a_model_that_will_not_finish_is_reminded_twice_in_each_run(self):
        self.script(*[Message(f"no {number}") for number in range(1, 8)])
        session = await self.load(self.path)
        self.assertEqual(await told(session, "/todo the impossible"), "1. [ ] the impossible")
        self.assertEqual([await told(session, "go") for _ in range(2)], ["no 3", "no 6"])

    async def test_the_list_outlasts_the_daemon(self):
        self.script(calling("todo", add=["a", "b"], done=[1, 2]), Message("done"))
        session = await self.load(self.path)
        await session.run("go")
        await told(session, "/todo c")
        await self.client.close()
        self.stop_daemon()

        overrides = {"extensions": [str(self.path)]}
        session = await (await self.connect()).open_session(session.id, overrides=overrides)
        self.assertEqual(await told(session, "/todo"), "1. [x] a\n2. [x] b\n3. [ ] c")
        self.assertEqual(await told(session, "/todo done 3"), "1. [x] a\n2. [x] b\n3. [x] c")
        self.assertEqual(await told(session, "/todo clear"), "The list is empty.")

    async def test_the_list_follows_an_undo(self):
        first, second = calling("todo", add=["a"], done=[1]), calling("todo", add=["b"], done=[2])
        self.script(first, Message("one"), second, Message("two"))
        session = await self.load(self.path)
        await session.run("first")
        await session.run("second")
        await self.client.call("session/undo", {"sessionId": session.id})
        self.assertEqual(await told(session, "/todo"), "1. [x] a")
