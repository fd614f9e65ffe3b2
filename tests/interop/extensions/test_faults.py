"""An extension that fails costs neither the session nor the extension beside it."""

import json

from rig import DONE, SILENCE, Rig
from world import calling

TIMEOUT_MS = 4000
GOOD = 'pi.on("input", ({ text }) => ({ action: "transform", text: `${text}!` }));'


class Faults(Rig):
    def run_beside_a_good_one(self, body, imports=""):
        """Returns the notices. Only what `-e` names has to load, so both are in the settings."""
        paths = [self.extension("bad", body, imports), self.extension("good", GOOD)]
        self.script(DONE, extensions=list(map(str, paths)), extensionTimeoutMs=TIMEOUT_MS)
        self.open()
        self.prompt("go")
        self.assertEqual(self.sent("user"), ["go!"])
        return self.notices()

    def test_what_it_registered_before_failing_to_load_does_not_count(self):
        body = 'pi.on("input", () => ({ action: "handled" })); throw new Error("no licence");'
        [notice] = self.run_beside_a_good_one(body)
        self.assertRegex(notice, "bad.ts.*no licence")

    def test_one_that_never_finishes_loading(self):
        [notice] = self.run_beside_a_good_one("return new Promise(() => {});")
        self.assertRegex(notice, "bad.ts.*did not finish")

    def test_one_with_too_many_tools(self):
        body = "for (let n = 0; n < 200; n++) pi.registerTool({ name: `t${n}`, parameters: {} });"
        [notice] = self.run_beside_a_good_one(body)
        self.assertRegex(notice, "bad.ts.*at most 128 tools")

    def test_a_handler_that_throws_is_reported_to_the_session_and_to_doctor(self):
        [notice] = self.run_beside_a_good_one('pi.on("input", () => { throw new Error("oops"); });')
        self.assertRegex(notice, "bad.ts.*input: oops")
        self.assertIn("input: oops", json.dumps(self.call("config/check")))

    def test_a_handler_that_never_returns(self):
        [notice] = self.run_beside_a_good_one('pi.on("input", () => new Promise(() => {}));')
        self.assertRegex(notice, "bad.ts.*input: it did not finish")

    def test_a_handler_in_an_endless_loop(self):
        [notice] = self.run_beside_a_good_one('pi.on("input", () => { for (;;); });')
        self.assertRegex(notice, "bad.ts.*input: it did not finish")

    def test_errors_that_nothing_catches(self):
        notices = self.run_beside_a_good_one("""
            pi.on("session_start", () => new Promise((resolve) => {
                Promise.reject(new Error("rejected"));
                setTimeout(() => { setTimeout(resolve); throw new Error("thrown"); });
            }));
        """)
        self.assertRegex("\n".join(notices), "bad.ts.*rejected\n.*bad.ts.*thrown$")

    def test_nothing_that_it_or_its_children_print_reaches_the_protocol(self):
        imports = 'import { execSync } from "child_process"; import { writeSync } from "fs";'
        body = """
            console.log("loading");
            pi.on("input", () => {
                process.stdout.write("half a line");
                writeSync(1, "and more");
                execSync("cat; printf child", { stdio: "inherit" });
            });
        """
        self.assertEqual(self.run_beside_a_good_one(body, imports), [])

    def test_a_failed_tool_call_handler_blocks_the_call(self):
        self.script(calling("bash", command="touch made"), DONE)
        self.open(self.extension("bad", 'pi.on("tool_call", () => { throw new Error("oops"); });'))
        self.prompt("go")
        self.assertIn("bad.ts failed to check this call: oops", self.sent("tool")[0])
        self.assertFalse((self.project / "made").exists())

    def test_time_in_a_dialog_does_not_count(self):
        body = f"""
            pi.on("input", async (_, ctx) => {{
                const answer = await ctx.ui.confirm("Sure?", "", {{ timeout: {TIMEOUT_MS + 200} }});
                return {{ action: "transform", text: `${{answer}}` }};
            }});
        """
        self.script(DONE, extensionTimeoutMs=TIMEOUT_MS)
        self.open(self.extension("patient", body))
        self.prompt("go", SILENCE)
        self.assertEqual((self.sent("user"), self.notices()), (["false"], []))

    def test_an_unsupported_call_is_accepted_and_reported_once(self):
        notices = self.run_beside_a_good_one("""
            pi.registerShortcut("ctrl+x", {});
            pi.registerShortcut("ctrl+y", {});
            pi.on("turn_start", (_, { ui }) => {
                ui.setWidget("a", []);
                ui.setWidget("b", []);
                ui.notify(ui.theme.fg("accent", ui.theme.bold("went on")));
            });
        """)
        report = "bad.ts: {} is unsupported in agentd, and has no effect".format
        self.assertEqual(
            notices, [report("pi.registerShortcut"), report("ui.setWidget"), "went on"]
        )
