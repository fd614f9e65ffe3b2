"""`run_tests` on real runners. In one file of each project two tests pass, one fails and one is
skipped. A second file has one more that passes."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from scripted import CACHE, run_calls

JAVASCRIPT = """
it("good one", () => {});
it("good two", () => {});
it("bad", () => { throw new Error("the cause"); });
it.skip("later", () => {});
"""
PYTHON = """
import pytest
def test_good_one(): pass
def test_good_two(): pass
def test_bad(): raise ValueError("the cause")
def test_later(): pytest.skip()
"""
GO = """package p
import "testing"
func Test_good_one(t *testing.T) {}
func Test_good_two(t *testing.T) {}
func Test_bad(t *testing.T) { t.Fatal("the cause") }
func Test_later(t *testing.T) { t.Skip() }
"""
RUST = """
#[test] fn good_one() {}
#[test] fn good_two() {}
#[test] fn bad() { panic!("the cause") }
#[test] #[ignore] fn later() {}
"""


class Runners(unittest.TestCase):
    def check(self, files, path, links=None):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (root / "project").mkdir()
        for name, text in files.items():
            (root / "project" / name).parent.mkdir(exist_ok=True)
            (root / "project" / name).write_text(text)
        for name, target in (links or {}).items():
            (root / "project" / name).parent.mkdir(exist_ok=True)
            (root / "project" / name).symlink_to(target)
        (root / "go/telemetry").mkdir(parents=True)
        (root / "go/telemetry/mode").write_text("off")
        env = os.environ | {
            "PATH": f"{CACHE}/go/bin:{os.environ['PATH']}",
            "XDG_CONFIG_HOME": str(root),
            "GOCACHE": str(CACHE / "go-cache"),
            "GOTOOLCHAIN": "local",
            "CGO_ENABLED": "0",
            "RUST_BACKTRACE": "0",
            "npm_config_update_notifier": "false",
        }
        asked = [{}, {"filter": "good"}, {"path": path}, {"path": path, "filter": "good"}]
        calls = [("run_tests", arguments) for arguments in asked]
        results, _, _ = run_calls(root, calls, tools=["tests"], env=env, mode="auto")
        whole, some, file, some_of_file = results
        report = whole["content"][0]["text"]
        self.assertEqual(
            whole["details"]["tests"], {"passed": 3, "failed": 1, "skipped": 1}, report
        )
        self.assertIn("the cause", report)
        self.assertLess(len(report), 2000, report)
        self.assertEqual((some["isError"], some["details"]["tests"]["passed"]), (False, 3), some)
        self.assertEqual(file["details"]["tests"], {"passed": 2, "failed": 1, "skipped": 1}, file)
        counts = some_of_file["details"]["tests"]
        self.assertEqual((counts["passed"], counts["failed"]), (2, 0), some_of_file)

    def javascript(self, script, imports=""):
        manifest = json.dumps({"scripts": {"test": script}})
        files = {"package.json": manifest, "a.test.js": imports + JAVASCRIPT}
        files["data.test.js"] = imports + 'it("good three", () => {});'
        # Runners write in `node_modules`, so that folder is the project's own.
        installed = (CACHE / "runners/node_modules").iterdir()
        links = {f"node_modules/{package.name}": package for package in installed}
        self.check(files, "a.test.js", links)

    def test_jest_told_to_watch(self):
        self.javascript("jest --watchAll")

    def test_vitest_which_watches_by_default(self):
        self.javascript("vitest --globals")

    def test_mocha(self):
        self.javascript("mocha '*.test.js'")

    def test_node(self):
        self.javascript("node --test", 'const { it } = require("node:test");')

    def test_pytest(self):
        files = {"pyproject.toml": "", "test_a.py": PYTHON, "test_b.py": "def test_good(): pass"}
        self.check(files, "test_a.py", {".venv": CACHE / "pytest"})

    def test_go(self):
        other = 'package p\nimport "testing"\nfunc Test_good_one_more(t *testing.T) {}\n'
        self.check({"go.mod": "module p\n", "a_test.go": GO, "b_test.go": other}, "a_test.go")

    def test_cargo(self):
        files = {
            "Cargo.toml": '[package]\nname = "p"\nedition = "2021"\n[workspace]\n',
            "src/lib.rs": "mod a;",
            "src/a.rs": RUST,
            "tests/b.rs": "#[test] fn good_three() {}",
        }
        self.check(files, "src/a.rs")
