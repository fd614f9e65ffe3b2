"""The Rust client's package and example, and the shell sessions in the documentation."""

import asyncio
import re
import subprocess
import tarfile

from mock_model import Message
from proxy import Proxy
from world import BIN, ROOT, World, calling


def cargo(*arguments):
    subprocess.run(["cargo", *arguments, "--locked", "--quiet"], cwd=ROOT, check=True)


def block(page, language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    return next(one for one in blocks if holding in one)


class Rust(World):
    def test_the_crates_pack(self):
        crates = ["-p", "agentd-protocol", "-p", "agentd-client"]
        cargo("package", *crates, "--no-verify", "--allow-dirty", "--target-dir", self.root)
        with tarfile.open(next(self.root.glob("package/agentd-client-*.crate"))) as crate:
            names = {name.split("/", 1)[1] for name in crate.getnames()}
        self.assertLessEqual({"README.md", "src/lib.rs", "examples/ask.rs"}, names)

    def test_the_example_streams_the_answer_and_refuses_a_permission(self):
        cargo("build", "--workspace", "--examples")
        (self.project / "old").mkdir()
        self.script(calling("bash", command="rm -rf old"), Message(["It ", "stays"]))
        self.assertEqual(self.output(BIN / "examples/ask", "clean up"), "It stays")
        self.assertTrue((self.project / "old").exists())

    def test_a_wait_goes_on_when_its_reply_is_cut_off(self):
        cargo("build", "--workspace", "--examples")
        self.script(Message(["It ", "stays"]))
        self.output("agentctl", "daemon", "start")
        proxy = Proxy(self.root / "proxy.sock", self.home / "agentd.sock")
        proxy.cut_at = lambda sent: proxy.connections == 1 and "outcome" in sent.get("result", {})

        async def ask():
            command = ["env", f"AGENTD_SOCKET={proxy.path}", BIN / "examples/ask", "go"]
            async with proxy:
                return await asyncio.to_thread(self.output, *command)

        self.assertEqual((asyncio.run(ask()), proxy.connections), ("It stays", 2))


class Documentation(World):
    def test_the_socat_session_works_as_written(self):
        self.script(Message(["Hel", "lo"]))
        shown = self.output(
            "bash", "-euo", "pipefail", "-c", block("reference/protocol.md", "sh", "socat")
        )
        self.assertTrue(shown.endswith("Hello\ndone\n"), shown)

    def test_the_workflows_review_step_works_as_written(self):
        workflow = block("guides/ci.md", "yaml", "agentctl run")
        step = re.search(r"- name: Review\n.*?run: \|\n(.*?)\n      - ", workflow, re.S)[1]
        (self.project / ".github").mkdir()
        (self.project / ".github/review.schema.json").write_text(
            block("guides/ci.md", "json", "verdict")
        )
        commit = "git -c user.name=a -c user.email=a@example.com commit -qm"
        self.output("bash", "-ec", f"git init -q; git add .; {commit} 1; git branch origin/main")
        self.output("bash", "-ec", f"echo b > a; git add a; {commit} 2")
        self.script(Message('{"verdict": "approve", "findings": []}'))
        self.env |= {"BASE": "main", "RUNNER_TEMP": str(self.root)}
        self.output("bash", "-eo", "pipefail", "-c", step)
        self.assertEqual(
            (self.root / "review.json").read_text(), '{"verdict":"approve","findings":[]}\n'
        )
        self.assertIn(b"+b", self.model.requests[0].body)
