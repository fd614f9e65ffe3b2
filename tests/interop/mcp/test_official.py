"""Servers made with the protocol's own SDK: the stateless revision, and OAuth."""

import json
import urllib.request
from pathlib import Path

from scripted import run_calls
from world import CACHE, World, free_port

SERVER = ["node", str(Path(__file__).with_name("official.mjs")), str(CACHE / "mcp-sdk")]


def answer(dialog):
    if dialog["kind"] == "select":
        return {"optionId": dialog["options"][0]["id"]}
    return {"text": "Ann"}


class Official(World):
    def serve(self, kind):
        port = free_port()
        server = self.start(*SERVER, kind, str(port), str(free_port()))
        self.assertEqual(server.stdout.readline(), "ready\n")
        self.configure(url=f"http://127.0.0.1:{port}/mcp")

    def configure(self, **entry):
        servers = {"s": entry | {"exposure": "direct"}}
        (self.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    def results(self, *calls):
        results, _, _ = run_calls(self.root, calls, answer)
        return [result["content"][0]["text"] for result in results]

    def assert_stateless_works(self):
        results = self.results(("mcp__s__sum", {"numbers": "[2, 3]"}), ("mcp__s__greet", {}))
        self.assertEqual(results, ["5", "Hello, Ann"])

    def test_stateless_over_stdio(self):
        self.configure(command="node", args=[*SERVER[1:], "stdio"])
        self.assert_stateless_works()

    def test_stateless_over_http(self):
        self.serve("stateless")
        self.assert_stateless_works()

    def test_login(self):
        self.serve("guarded")
        [server] = json.loads(self.output("agentctl", "mcp", "list", "--connect", "--json"))[
            "servers"
        ]
        self.assertIn("agentctl mcp login s", server["error"])

        login = self.start("agentctl", "mcp", "login", "s", "--json")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with browser.open(json.loads(login.stdout.readline())["url"]) as page:
            self.assertIn(b"close this page", page.read())
        self.assertIn("logged in", json.loads(login.stdout.readline())["message"])
        self.assertEqual(self.results(("mcp__s__secret", {})), ["let in"])
