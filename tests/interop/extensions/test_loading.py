"""Which of Pi's examples load, and what an extension may import."""

from pathlib import Path

from rig import DONE, Rig
from world import calling

HEADLESS = """
    auto-commit-on-exit bash-spawn-hook bookmark claude-rules commands confirm-destructive
    custom-compaction dirty-repo-guard dynamic-resources dynamic-tools event-bus file-trigger
    git-checkpoint git-merge-and-resolve hello inline-bash input-transform-streaming
    input-transform model-status permission-gate pirate project-trust prompt-customizer
    protected-paths provider-payload reload-runtime send-user-message session-name
    shutdown-command system-prompt-header timed-confirm tool-override trigger-compact with-deps
"""
# `gondolin` is one of these too, but it needs a virtual machine.
DECORATED = """
    debug-provider plan-mode rpc-demo ssh status-line structured-output titlebar-spinner
    truncated-tool widget-placement
"""


class Loading(Rig):
    def inspect(self, *paths):
        scope = {"cwd": str(self.project), "overrides": {"extensions": list(map(str, paths))}}
        listed = self.connect().call_raw("extensions/list", scope)["extensions"]
        names = (Path(info["path"].removesuffix("/index.ts")).stem for info in listed)
        return dict(zip(names, listed, strict=True))

    def assert_all_load(self, names):
        listed = self.inspect(*map(self.example, names))
        errors = {name: info.get("error") for name, info in listed.items()}
        self.assertEqual(errors, dict.fromkeys(names))
        for info in listed.values():
            self.assertTrue(info["isPi"] and info["hooks"] + info["tools"] + info["commands"], info)
        return listed

    def test_the_examples_that_need_no_terminal_load(self):
        listed = self.assert_all_load(HEADLESS.split())
        self.assertEqual(len(listed), 34)
        pirate = listed["pirate"]
        self.assertEqual(
            (pirate["hooks"], pirate["commands"]), (["before_agent_start"], ["pirate"])
        )

    def test_the_examples_that_only_decorate_a_terminal_load(self):
        self.assertEqual(self.assert_all_load(DECORATED.split())["plan-mode"]["flags"], ["plan"])

    def test_those_also_get_through_a_run_without_a_fault(self):
        self.script(calling("bash", command="echo hi"), DONE)
        self.open(*DECORATED.split())
        self.prompt("go")
        self.assertEqual(self.sent("tool")[0].strip(), "hi")
        complaints = [it["message"] for it in self.events("notice") if it["level"] != "info"]
        self.assertEqual([text for text in complaints if "unsupported" not in text], [])
        self.assertIn("status-demo", [badge["key"] for badge in self.events("badge")])

    def test_plan_mode_takes_its_flag_and_withholds_the_tools_that_write(self):
        self.script(calling("bash", command="touch made"), DONE)
        self.open("plan-mode", flags={"plan": True})
        self.prompt("go")
        self.assertEqual({"read", "edit", "write"} & set(self.offered()), {"read"})
        self.assertIn("Plan mode: command blocked", self.sent("tool")[0])

    def test_listing_fires_no_event(self):
        body = 'pi.on("session_start", () => writeFileSync("started", ""));'
        path = self.extension("eager", body, 'import { writeFileSync } from "node:fs";')
        self.assertEqual(self.inspect(path)["eager"]["hooks"], ["session_start"])
        self.assertFalse((self.project / "started").exists())

    def test_each_failure_to_load_is_listed_beside_what_did_load(self):
        (self.root / "bare.ts").write_text("export const answer = 42;")
        listed = self.inspect(
            self.root / "bare.ts",
            self.extension("syntax", "const = ;"),
            self.extension("lacking", "absent();", 'import absent from "absent";'),
            self.extension("misnamed", 'pi.registerTool({ name: "two words", parameters: {} });'),
            self.extension("hasty", 'pi.appendEntry("early");'),
            self.example("pirate"),
        )
        self.assertNotIn("error", listed.pop("pirate"))
        reasons = {
            "bare": "default export is not a function",
            "syntax": "Unexpected token",
            "lacking": "Cannot find module 'absent'",
            "misnamed": 'tool name "two words"',
            "hasty": "no session while an extension loads",
        }
        for name, reason in reasons.items():
            self.assertIn(reason, listed[name]["error"])

    def test_the_former_names_of_the_packages_work(self):
        imports = """
            import { Type } from "@sinclair/typebox";
            import { StringEnum } from "@mariozechner/pi-ai";
            import { visibleWidth } from "@mariozechner/pi-tui";
        """
        body = """
            pi.registerTool({
                name: "measure",
                description: "Measures",
                parameters: Type.Object({ word: StringEnum(["four"]) }),
                execute: async (_, { word }) => ({ content: `${visibleWidth(word)}` }),
            });
        """
        self.script(calling("measure", word="four"), DONE)
        self.output("agentctl", "run", "-e", self.extension("old", body, imports), "go")
        self.assertEqual(self.sent("tool"), ["4"])
