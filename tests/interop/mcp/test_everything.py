"""The protocol's reference server, over both transports."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from scripted import CACHE, run_calls

SERVER = str(CACHE / "mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js")


def answer(dialog):
    if dialog["kind"] == "select":
        return {"optionId": dialog["options"][0]["id"]}
    return {"text": "" if "left empty" in dialog["message"] else "Ann"}


class Everything(unittest.TestCase):
    def drive(self, entry):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (root / "home").mkdir()
        (root / "home/mcp.json").write_text(json.dumps({"mcpServers": {"all": entry}}))
        cases = [
            ("echo", {"message": "é\u2028😀"}, "é\u2028😀"),
            ("get_sum", {"a": 2, "b": 3}, "5"),
            ("get_structured_content", {"location": "Chicago"}, "temperature"),
            ("get_resource_links", {"count": 1}, "[Resource demo://"),
            ("read_resource", {}, "demo://resource/dynamic/text/{resourceId}"),
            ("read_resource", {"uri": "demo://resource/dynamic/text/1"}, "Resource 1"),
            ("trigger_long_running_operation", {"duration": 6, "steps": 12}, "completed"),
            ("trigger_elicitation_request", {}, "Name: Ann"),
            ("get_tiny_image", {}, ""),
            ("get_sum", {"a": "two"}, "nvalid"),
        ]
        calls = [(f"mcp__all__{name}", arguments) for name, arguments, _ in cases]
        calls.insert(0, ("enable_tools", {"groups": ["mcp:all"]}))
        results, _, model = run_calls(root, calls, answer, prompt="/mcp:all:args-prompt Paris")

        self.assertIn("Paris", model.requests[0].json["messages"][-1]["content"])
        self.assertIn("mcp__all__echo", results[0]["content"][0]["text"])
        for (_, _, expected), result in zip(cases, results[1:], strict=True):
            self.assertIn(expected, result["content"][0]["text"])
        self.assertEqual([result["isError"] for result in results], [False] * 10 + [True])
        self.assertEqual(results[-2]["content"][1]["mimeType"], "image/png")

    # The long operation outlasts the timeout, and gets by on its progress.
    def test_stdio(self):
        self.drive({"command": "node", "args": [SERVER, "stdio"], "timeout": 5})

    def test_streamable_http(self):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        shim = Path(__file__).with_name("loopback.mjs")
        server = subprocess.Popen(
            ["node", "--import", shim, SERVER, "streamableHttp"],
            env=os.environ | {"PORT": str(port)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        self.assertTrue(any(b"listening" in line for line in server.stderr))
        self.drive({"url": f"http://127.0.0.1:{port}/mcp", "timeout": 5})
