"""Files as people and Windows save them have the same effect as clean ones."""

import itertools
import json
from pathlib import Path

from world import Case

WORDS = "naïve 日本語 🦀"


def crlf(text):
    return text.replace("\n", "\r\n")


ANY_TEXT = {
    "a UTF-8 BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: crlf(text).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "UTF-16, as PowerShell writes it": lambda text: crlf("\ufeff" + text).encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
JSON_LINES = ANY_TEXT | {
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \t\n\n")).encode(),
}
JSON = JSON_LINES | {
    "comments": lambda text: ("/* mine */\n" + text.replace("\n", ' // it\'s "so"\n')).encode(),
    "a last comment": lambda text: (text + "// the end").encode(),
    "trailing commas": lambda text: text.replace("\n}", ",\n}").encode(),
}


def pretty(value):
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


class Encodings(Case):
    def setUp(self):
        super().setUp()
        self.project = self.world.project()
        self.world.start()

    def assert_alike(self, spellings, files, observe, *signs):
        """`signs` show that the clean files had their effect."""

        def saved(spell):
            for path, text in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(spell(text))
            return observe()

        clean = saved(str.encode)
        for sign in signs:
            self.assertIn(sign, str(clean))
        for name, spell in spellings.items():
            with self.subTest(name):
                self.assertEqual(saved(spell), clean)

    def test_json_configuration(self):
        home, own = self.world.home, self.project / ".agentd"
        provider = {"baseUrl": self.world.model.url, "models": [{"id": "second"}]}
        files = {
            home / "models.json": {"providers": {"mock": provider}},
            home / "settings.json": {"defaultModel": "mock/second"},
            home / "auth.json": {"mock": {"type": "api_key", "key": "not-a-real-key"}},
            home / "trust.json": {str(self.project): True},
            home / "mcp.json": {"mcpServers": {"spare": {"command": "true", "enabled": False}}},
            own / "settings.json": {"shellCommandPrefix": f"# {WORDS}"},
            own / "verify.json": {"command": f"echo checked {WORDS}"},
        }

        def observe():
            self.world.restart()  # Or the last good version would stand in.
            frontend, model = self.world.session(self.project), self.world.model
            self.assert_works(frontend)
            names = "config/show", "verify/show", "mcp/list"
            reports = [frontend.call(name, cwd=str(self.project)) for name in names]
            return reports, model.latest["model"], model.key, frontend.seen("notice")

        texts = {path: pretty(value) for path, value in files.items()}
        signs = "mock/second", "Bearer not-a-real-key", "spare", f"# {WORDS}", f"checked {WORDS}"
        self.assert_alike(JSON, texts, observe, *signs)

    def test_instructions_skills_and_templates(self):
        home = self.world.home
        files = {
            self.project / "AGENTS.md": f"Rules:\n{WORDS}\n",
            home / "APPEND_SYSTEM.md": f"Appended\n{WORDS}\n",
            home / "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\nDo.\n",
            home / "prompts/greet.md": f"---\ndescription: Greets\n---\nGreet $1\n{WORDS}\n",
        }

        def observe():
            frontend = self.world.session(self.project)
            frontend.event(
                "run_end", runId=frontend.do("session/prompt", text="/greet Ada")["runId"]
            )
            return self.world.model.latest["messages"], frontend.seen("notice")

        self.assert_alike(ANY_TEXT, files, observe, "Rules", "Appended", "Tidies up", "Greet Ada")

    def test_job_files(self):
        file, frontend = self.project / "job.json", self.world.connect()
        mark = 'p0: call mark_task {"id": "one", "status": "done"}'
        task = {"id": "one", "description": f"{WORDS}\n{mark}\n", "verify": "true"}
        files = {file: pretty({"goal": WORDS, "tasks": [task]})}
        files[self.project / "NOTES.md"] = f"A seed of {WORDS}\n"

        self.world.configure(checkpoints={"enabled": False}, describeEnvironment=False)
        frontend.call("daemon/watch")
        numbers = itertools.count()

        def observe():
            own = file.rename(file.with_stem(f"job{next(numbers)}"))  # One file is one job.
            submitted = frontend.call("job/run", file=str(own), cwd=str(self.project))
            id = submitted["job"]["jobId"]

            def ended():
                news = (message.get("params", {}) for message in frontend.heard)
                return [
                    job for job in news if job.get("jobId") == id and job["status"] != "running"
                ]

            job = frontend.wait("the job's end", ended)[0]
            first = self.world.model.latest["messages"][1]
            return job["status"], job["goal"], first, submitted["warnings"]

        self.assert_alike(ANY_TEXT, files, observe, "('done'", f"A seed of {WORDS}")
        rest = {name: spell for name, spell in JSON.items() if name not in ANY_TEXT}
        self.assert_alike(rest, {file: files[file]}, observe, "('done'")

    def test_session_files(self):
        frontend = self.world.session(self.project)
        frontend.run(f"bash echo {WORDS}")
        self.world.kill()
        file = Path(frontend.path)

        def observe():
            """Continues it, and reads it once more, as an append has to suit the file too."""
            self.world.start()
            try:
                listed = self.world.connect().call("session/list")["sessions"]
                first = self.world.open(file)
                first.event("run_end", runId=first.do("session/prompt", text="More.")["runId"])
                self.world.restart()
                second = self.world.open(file).snapshot
            finally:
                self.world.kill()
            self.assertEqual(second["entries"], first.snapshot["entries"] + first.announced())
            warnings = first.snapshot.get("warnings"), second.get("warnings")
            return len(listed), first.snapshot["entries"], self.world.model.latest, warnings

        self.assert_alike(JSON_LINES, {file: file.read_text()}, observe, WORDS)
