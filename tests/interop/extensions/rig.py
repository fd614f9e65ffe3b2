"""A session with some of Pi's extensions, and a person who answers its dialogs from a list."""

import json
import shutil
import signal
import textwrap

from agentd import Client
from mock_model import Message
from world import CACHE, PATIENCE, World

MODULES = CACHE / "pi"
EXAMPLES = MODULES / "node_modules/@earendil-works/pi-coding-agent/examples/extensions"
DONE = Message("done")
# In place of an answer: the dialog stays open.
SILENCE = object()


class Rig(World):
    def setUp(self):
        super().setUp()
        signal.signal(signal.SIGALRM, lambda *_: self.fail(f"it hangs, after {self.seen}"))
        signal.alarm(PATIENCE)
        self.addCleanup(signal.alarm, 0)
        self.env["AGENTD_PI_MODULES"] = str(MODULES)
        self.seen, self.dialogs, self.answers = [], [], []
        self.script()

    def example(self, name):
        if name == "with-deps":
            copy = shutil.copytree(EXAMPLES / name, self.root / name)
            shutil.copytree(CACHE / name / "node_modules", copy / "node_modules")
            return copy
        return EXAMPLES / name if (EXAMPLES / name).is_dir() else EXAMPLES / f"{name}.ts"

    def extension(self, name, body, imports=""):
        """One of our own, whose default export has this body."""
        path = self.root / f"{name}.ts"
        path.write_text(f"{imports}\nexport default function (pi) {{\n{textwrap.dedent(body)}\n}}")
        return path

    def connect(self):
        self.client = self.enterContext(Client.connect(env=self.env))
        return self.client

    def open(self, *extensions, attended=True, flags=None, **options):
        """Each extension is a path, or the name of one of Pi's examples."""
        paths = [str(self.example(it) if isinstance(it, str) else it) for it in extensions]
        self.session = self.connect().create_session(
            self.project,
            on_dialog=self.answer if attended else None,
            overrides={"extensions": paths, "flags": flags or {}},
            **options,
        )

    def answer(self, dialog):
        self.dialogs.append(dialog)
        answer = self.answers.pop(0) if self.answers else None
        if answer is SILENCE:
            return None
        for option in dialog.get("options", []):
            if answer in (option["id"], option["label"]):
                return {"optionId": option["id"]}
        return {"cancelled": True} if answer is None else {"text": answer}

    def call(self, method, **params):
        return self.client.call_raw(method, {"sessionId": self.session.id} | params)

    def prompt(self, text, *answers, outcome="done"):
        """Returns the run's end, with its events in `seen`."""
        self.answers += answers
        end = self.until("run_end", runId=self.session.prompt(text)["runId"])
        self.assertEqual(end["outcome"], outcome, self.seen)
        return end

    def until(self, type, **members):
        for event in self.session.events():
            self.seen.append(event)
            if event["type"] == type and members.items() <= event.items():
                return event
        self.fail(f"the events ended before {type}")

    def events(self, type):
        return [event for event in self.seen if event["type"] == type]

    def notices(self):
        return [event["message"] for event in self.events("notice")]

    def told(self):
        """What extensions have said with `notify(JSON.stringify(…))`."""
        return [json.loads(notice) for notice in self.notices() if notice[0] in "[{"]

    def entries(self, type):
        return [entry for entry in self.call("session/log")["entries"] if entry["type"] == type]

    def sent(self, role, request=-1):
        """The texts that the model got in this role."""
        messages = self.model.requests[request].json["messages"]
        roles = {"system", "developer"} if role == "system" else {role}
        return [text_of(message["content"]) for message in messages if message["role"] in roles]

    def system_prompt(self, request=-1):
        return "\n".join(self.sent("system", request))

    def offered(self, request=-1):
        tools = self.model.requests[request].json["tools"]
        return {tool["function"]["name"]: tool["function"] for tool in tools}

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def git(self, *arguments):
        return self.output("git", *arguments).strip()

    def commit(self, text):
        """Gives `file.txt` this text, in a repository that is made if need be."""
        (self.root / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.git("init", "--initial-branch", "main")
        self.write("file.txt", text)
        self.git("add", "file.txt")
        self.git("commit", "--message", text)


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""
