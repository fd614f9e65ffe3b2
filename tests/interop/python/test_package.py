"""The package as a user gets it: current, typed, built, installed and run."""

import inspect
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import agentd
import rig
from mock_model import HttpError, Message
from rig import PACKAGE, calling

TOOLS = Path(os.environ["INTEROP_CACHE"], "python/bin").resolve()

# With --strict, an `ignore` that is not needed is an error.
TYPED_USE = """
from typing import assert_type
from agentd import AsyncClient, Client, Extension, types

async def use(client: Client, other: AsyncClient) -> None:
    assert_type(client.call("daemon/status"), types.DaemonState)
    assert_type(await other.call("session/open", {"session": "s"}), types.Opened)
    client.call("session/open", {"sesion": "s"})  # type: ignore
    session = client.create_session(on_dialog=lambda dialog: {"optionId": "allow"}, mode="plan")
    session.run("go", maxTurns="many")  # type: ignore
    for event in session.events():
        if event["type"] == "snapshot":
            assert_type(event["snapshot"], types.Snapshot)
        elif event["type"] == "dialog_close" and event["reason"] == "answered":
            assert_type(event["answer"], types.Answer)
        elif event["type"] == "entry" and event["entry"]["type"] == "message":
            assert_type(event["entry"]["message"], types.Message)

async def extend(extension: Extension) -> None:
    assert_type(await extension.call("extension/state"), types.ExtensionState)
    assert_type(extension.flag("a", default="b").value, str)
    assert_type(extension.flag("a", default=False).value, bool)
    extension.on("toolCall")(lambda call: {"block": assert_type(call, types.CallHook)["name"]})
    extension.on("toolCall")(lambda call: {"blok": "no"})  # type: ignore
    extension.on("tool_call")  # type: ignore
"""


class Package(rig.Rig):
    def command(self, *words, status=0):
        done = subprocess.run(words, env=self.env, cwd=self.project, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def test_the_generated_types_are_current_and_stale_ones_are_noticed(self):
        self.command(sys.executable, PACKAGE / "generate.py", "--check")
        copy = shutil.copytree(PACKAGE, self.root / "clients/python")
        schemas = shutil.copytree(rig.ROOT / "schemas", self.root / "schemas")
        document = schemas / "openrpc.json"
        document.write_text(document.read_text().replace('"session/undo"', '"session/back"'))
        self.command(sys.executable, copy / "generate.py", "--check", status=1)

    def test_both_clients_have_the_same_surface(self):
        def surface(cls):
            members = {name: getattr(cls, name) for name in dir(cls) if name[0] != "_"}
            return {
                name: callable(member) and dict(inspect.signature(member).parameters)
                for name, member in members.items()
            }

        self.assertEqual(surface(agentd.Client), surface(agentd.AsyncClient))
        self.assertEqual(surface(agentd.Session), surface(agentd.AsyncSession))

    def test_the_wheel_installs_is_typed_and_runs_the_example(self):
        dist, venv = self.root / "dist", self.root / "venv"
        self.command(TOOLS / "python", "-m", "build", "--no-isolation", "--outdir", dist, PACKAGE)
        [wheel], [sdist] = dist.glob("*.whl"), dist.glob("*.tar.gz")
        self.command(sys.executable, "-m", "venv", "--without-pip", venv)
        python, pip = venv / "bin/python", [TOOLS / "pip", "--disable-pip-version-check"]
        self.command(*pip, "--python", python, "install", "--no-index", wheel)
        self.command(TOOLS / "mypy", "--strict", "--python-executable", python, "-c", TYPED_USE)

        example = self.root / "ask.py"
        with tarfile.open(sdist) as archive:
            [name] = [name for name in archive.getnames() if name.endswith("examples/ask.py")]
            example.write_bytes(archive.extractfile(name).read())
        (self.project / ".env").write_text("SECRET=hidden")
        self.script(calling("read", path=".env"), Message(["Hel", "lo"]), HttpError(400, "no good"))
        self.assertEqual(self.command(python, example, "Greet me").stdout, "Hello")
        self.assertNotIn("hidden", self.results()[0])
        self.assertIn("no good", self.command(python, example, "Again", status=1).stderr)
