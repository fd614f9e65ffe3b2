"""`agentd acp`, driven by ACP's own SDK and by acpx."""

import json
import signal
import threading
from pathlib import Path

from agentd import Client
from mock_model import HttpError, Message, Raw, ToolCall
from world import CACHE, PATIENCE, World, calling

EDITOR = ["node", Path(__file__).with_name("editor.mjs"), CACHE / "acp"]
ACPX = [CACHE / "acp/node_modules/.bin/acpx", "--agent", "agentd acp", "--ttl", "60"]


def thinking(text):
    delta = {"reasoning_content": "hm", "content": text}
    usage = {"prompt_tokens": 90, "completion_tokens": 10}
    chunk = {"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage}
    return Raw(f"data: {json.dumps(chunk)}\n\n".encode())


class Acp(World):
    def test_every_message_to_the_sdk_fits_the_schema(self):
        (self.project / "a.txt").write_text("one\n")
        (self.home / "verify.json").write_text('{"command": "echo checked"}')
        self.script(
            HttpError(503, "busy"),
            calling("edit", path="a.txt", edits=[{"oldText": "one", "newText": "ONE"}]),
            calling("write", path="new/b.txt", content="b\n"),
            calling("ask_user", question="Which port?", options=[]),
            calling("bash", command="echo begun; sleep 0.3; echo ended"),
            thinking("All done"),
            calling("write", path="c.txt", content="c\n"),
            HttpError(400, "out of luck"),
            Message("Back"),
            retry={"baseDelayMs": 1},
        )
        checked = json.loads(self.output(*EDITOR, "everything"))
        methods = """CancelRequestNotification CloseSessionResponse CreateElicitationRequest
            DeleteSessionResponse Error InitializeResponse ListSessionsResponse LoadSessionResponse
            NewSessionResponse PromptResponse ReadTextFileRequest RequestPermissionRequest
            ResumeSessionResponse SetSessionConfigOptionResponse SetSessionModeResponse
            WriteTextFileRequest"""
        updates = """agent_message_chunk agent_thought_chunk available_commands_update
            config_option_update current_mode_update notice session_info_update tool_call
            tool_call_update usage_update user_message_chunk"""
        self.assertEqual(checked, methods.split() + updates.split())
        self.assertEqual((self.project / "new/b.txt").read_text(), "b\n")
        self.assertFalse((self.project / "c.txt").exists())

    def test_acpx_runs_once_and_its_policy_decides(self):
        remove = [calling("bash", command="rm -rf old"), Message("Finished")]
        self.script(*remove, *remove)
        (self.project / "old").mkdir()
        denying = self.start(*ACPX, "--deny-all", "exec", "go")
        self.assertIn("Finished", denying.communicate(timeout=PATIENCE)[0])
        self.assertTrue((self.project / "old").exists())
        shown = self.output(*ACPX, "--approve-all", "--format", "quiet", "exec", "go")
        self.assertEqual((shown.strip(), (self.project / "old").exists()), ("Finished", False))

    def test_acpx_keeps_a_session_that_agentctl_continues(self):
        self.script(calling("write", path="a", content="x"), *map(Message, ["One", "Two", "Three"]))
        self.output(*ACPX, "sessions", "new")
        self.assertIn("One", self.output(*ACPX, "--approve-all", "first"))
        self.output(*ACPX, "set", "model", "mock/other")
        self.assertIn("Two", self.output(*ACPX, "second"))
        self.output(*ACPX, "sessions", "close")
        self.assertEqual(self.output("agentctl", "run", "-c", "third"), "Three\n")
        last = self.model.requests[-1].json
        prompts = [one["content"] for one in last["messages"] if one["role"] == "user"]
        self.assertEqual((prompts, last["model"]), (["first", "second", "third"], "other"))
        self.assertEqual((self.project / "a").read_text(), "x")

    def test_an_editor_a_python_client_and_agentctl_share_one_session(self):
        signal.alarm(PATIENCE)
        self.addCleanup(signal.alarm, 0)
        folders = ["by-python", "by-agentctl", "by-editor"]
        steps = [
            Message([name, "… "], [ToolCall("bash", {"command": f"rm -rf {name}"})])
            for name in folders
        ]
        self.script(*steps, Message(["All ", "gone"]))
        for name in folders:
            (self.project / name).mkdir()
        editor = self.start(*EDITOR, "shared")
        id = json.loads(editor.stdout.readline())
        terminal = self.start("agentctl", "attach", id, "--json")
        terminal.stdout.readline()
        all_were_asked = threading.Event()

        def answer(dialog):
            if "by-python" in dialog["title"] and all_were_asked.wait(PATIENCE):
                return {"optionId": "allow"}

        client = self.enterContext(Client.connect(env=self.env))
        session = client.open_session(id, on_dialog=answer)
        editor.stdin.write("go\n")
        shown = []
        while not shown or shown[-1]["type"] != "run_end":
            shown.append(json.loads(terminal.stdout.readline())["event"])
            title = shown[-1].get("dialog", {}).get("title", "")
            if "by-python" in title:
                all_were_asked.set()
            elif "by-agentctl" in title:
                dialog = {"sessionId": id, "dialogId": shown[-1]["dialog"]["dialogId"]}
                self.output(
                    "agentctl", "call", "dialog/answer", json.dumps(dialog | {"optionId": "deny"})
                )
        events = session.events()
        received = [next(events)]
        while received[-1]["type"] != "run_end":
            received.append(next(events))

        text = "by-python… by-agentctl… by-editor… All gone"
        in_editor = {"text": text, "dialogs": ["withdrawn", "withdrawn", "answered"]}
        self.assertEqual(json.loads(editor.stdout.readline()), in_editor)
        for seen in shown, received:
            self.assertEqual("".join(e["text"] for e in seen if e["type"] == "text_delta"), text)
            closed = [e["answer"]["optionId"] for e in seen if e["type"] == "dialog_close"]
            self.assertEqual(closed, ["allow", "deny", "allow"])
        self.assertEqual([path.name for path in self.project.iterdir()], ["by-agentctl"])
