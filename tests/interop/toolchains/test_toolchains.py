"""Real work in the default sandbox needs no dialog: fetch, build, test, serve on loopback, commit.

Each home is new, so every cache has to be made. Go's module comes from a proxy of the test's own.
"""

import functools
import http.server
import json
import os
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path
from unittest import mock

from mock_model import Message
from world import CACHE, World, calling

# Each server answers one request on a free port, which it writes to the file `port`.
SERVE = "{} & until [ -s port ]; do sleep 0.05; done; curl -sS localhost:$(cat port); wait"
RUST = """use std::io::{Read, Write};
fn main() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::fs::write("port", listener.local_addr().unwrap().port().to_string()).unwrap();
    let mut peer = listener.accept().unwrap().0;
    let _ = peer.read(&mut [0; 999]);
    write!(peer, "HTTP/1.0 200 OK\\r\\n\\r\\nserved {}", itoa::Buffer::new().format(7)).unwrap();
}
#[test]
fn works() {}
"""
NODE = """const server = require("http").createServer((_, reply) => {
  reply.end(`served ${require("ms")("7ms")}`);
  server.close();
});
server.listen(0, () => require("fs").writeFileSync("port", `${server.address().port}`));
"""
PYTHON = """import pathlib, six, wsgiref.simple_server
def answer(_, start):
    start("200 OK", [])
    return [six.b("served 7")]
server = wsgiref.simple_server.make_server("127.0.0.1", 0, answer)
pathlib.Path("port").write_text(str(server.server_port))
server.handle_request()
"""
GO = """package main
import ("fmt"; "net"; "os"; "example.test/seven")
func main() {
    listener, _ := net.Listen("tcp", "127.0.0.1:0")
    os.WriteFile("port", fmt.Append(nil, listener.Addr().(*net.TCPAddr).Port), 0o644)
    peer, _ := listener.Accept()
    peer.Read(make([]byte, 999))
    fmt.Fprint(peer, "HTTP/1.0 200 OK\\r\\n\\r\\nserved ", seven.Value)
    peer.Close()
}
"""
GO_TEST = """package main
import "testing"
func TestWorks(t *testing.T) { t.TempDir() }
"""


class Toolchains(World):
    def setUp(self):
        # A real home is in no temporary folder.
        with mock.patch.object(tempfile, "tempdir", str(CACHE)):
            super().setUp()
        for name, value in os.environ.items():
            if any(part in name.upper() for part in ("CERT", "_CA_", "PROXY", "INDEX", "REGISTRY")):
                self.env[name] = value
        self.env |= {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        (self.root / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.test\n")

    def work(self, files, commands, server):
        """With bubblewrap if it is installed, and then with Landlock alone."""
        refusing = self.root / "bin/bwrap"
        refusing.parent.mkdir()
        self.env["PATH"] = f"{refusing.parent}:{self.env['PATH']}"
        for name in "first", "second":
            self.project = self.root / name
            for path, text in {**files, ".gitignore": "target\nnode_modules\n.venv\n"}.items():
                (self.project / path).parent.mkdir(parents=True, exist_ok=True)
                (self.project / path).write_text(text)
            lines = [
                "git init -q",
                *commands,
                SERVE.format(server),
                "git add -A && git commit -qm x",
            ]
            self.script(*(calling("bash", command=line) for line in lines), Message("done"))
            (self.home / "verify.json").write_text('{"enabled": false}')
            printed = self.output("agentctl", "run", "--standalone", "--json", "go")
            events = [json.loads(line)["event"] for line in printed.splitlines()]
            sent = self.model.requests[-1].json["messages"]
            results = "\n".join(it["content"] for it in sent if it["role"] == "tool")
            self.assertEqual([it for it in events if it["type"] == "dialog_open"], [])
            self.assertFalse(any(it.get("isError") for it in events), results)
            self.assertIn("served 7", results)
            self.assertNotIn("sandbox", results)
            self.assertEqual(self.output("git", "log", "--format=%s"), "x\n")
            refusing.write_text("#!/bin/sh\nexit 1\n")
            refusing.chmod(0o755)

    def test_rust(self):
        sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
        self.env["PATH"] = f"{sysroot}/bin:{self.env['PATH']}"
        manifest = '[package]\nname = "p"\nedition = "2021"\n[workspace]\n'
        files = {"Cargo.toml": manifest, "src/main.rs": RUST}
        self.work(files, ["cargo add itoa@1", "cargo build", "cargo test"], "cargo run -q")

    def test_node(self):
        scripts = {"build": "cp server.js built.js", "test": "node --test"}
        files = {
            "package.json": json.dumps({"scripts": scripts}),
            "server.js": NODE,
            "a.test.js": 'require("node:test")("works", () => require("ms"));',
        }
        commands = ["npm install --no-audit ms@2.1.3", "npm run build", "npm test"]
        self.work(files, [*commands, "rm -rf node_modules && npm ci --no-audit"], "node built.js")

    def test_python(self):
        files = {"server.py": PYTHON, "test_a.py": "def test_works(tmp_path): import six"}
        commands = [
            "python3 -m venv .venv && .venv/bin/pip install six pytest",
            ".venv/bin/python -m compileall -q server.py",
            ".venv/bin/pytest && rm -rf .pytest_cache __pycache__",
        ]
        self.work(files, commands, ".venv/bin/python server.py")

    def test_go(self):
        self.env["PATH"] = f"{CACHE}/go/bin:{self.env['PATH']}"
        self.env |= {"GOPROXY": self.go_proxy(), "GONOSUMDB": "*", "GOFLAGS": "-modcacherw"}
        self.env |= {"GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
        self.output("go", "telemetry", "off")
        files = {
            "go.mod": "module p\ngo 1.22\n",
            "main.go": GO,
            "main_test.go": GO_TEST,
        }
        self.work(files, ["go get example.test/seven@v1.0.0", "go build", "go test"], "./p")

    def go_proxy(self):
        served = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder := served / "example.test/seven/@v").mkdir(parents=True)
        (folder / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
        (folder / "v1.0.0.mod").write_text("module example.test/seven\n")
        with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as module:
            module.writestr("example.test/seven@v1.0.0/a.go", "package seven\nconst Value = 7\n")
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"
