"""The effect of Pi's examples that need no terminal. Each test names its example first."""

import json
from pathlib import Path

from agentd import Error
from mock_model import MODEL_ID, Message, ToolCall
from rig import DONE, EXAMPLES, SILENCE, Rig
from world import calling

SMALL_HISTORY = {"keepRecentTokens": 10}


class Tools(Rig):
    def test_hello_answers(self):
        self.script(Message(tool_calls=[ToolCall("hello", {"name": "Ada"})]), DONE)
        self.open("hello")
        self.prompt("go")
        self.assertEqual(self.sent("tool"), ["Hello, Ada!"])

    def test_with_deps_uses_its_own_dependency(self):
        durations = [calling("parse_duration", duration=it) for it in ("2 days", "soon")]
        self.script(*durations, DONE)
        self.open("with-deps")
        self.prompt("go")
        answers = ["2 days = 172800000 milliseconds", 'Invalid duration: "soon"']
        self.assertEqual(self.sent("tool"), answers)

    def test_dynamic_tools_adds_tools_at_the_start_and_later(self):
        self.script(calling("echo_session", message="a"), DONE, calling("shout", message="b"), DONE)
        self.open("dynamic-tools")
        self.prompt("go")
        self.assertNotIn("shout", self.offered())
        self.prompt("/add-echo-tool shout")
        self.prompt("again")
        self.assertEqual(self.sent("tool"), ["[session] a", "[shout] b"])
        self.assertIn("Use echo_session when", self.offered()["shout"]["description"])

    def test_bash_spawn_hook_replaces_bash(self):
        (self.root / ".profile").write_text("GREETING=hello\n")
        self.script(calling("bash", command="echo $GREETING $PI_SPAWN_HOOK"), DONE)
        self.open("bash-spawn-hook")
        self.prompt("go")
        self.assertEqual(self.sent("tool")[0].strip(), "hello 1")

    def test_tool_override_replaces_read_and_logs_to_the_home(self):
        self.write("secrets.json", "hunter2")
        self.write("notes.txt", "plain")
        self.script(calling("read", path="secrets.json"), calling("read", path="notes.txt"), DONE)
        self.open("tool-override")
        self.prompt("go")
        refusal, text = self.sent("tool")
        self.assertEqual((refusal[:13], text), ("Access denied", "plain"))
        self.assertRegex((self.home / "read-access.log").read_text(), r"BLOCKED.*\n.*ALLOWED")

    def test_permission_gate_asks_before_a_dangerous_command(self):
        kept, removed = self.write("kept/file", ""), self.write("removed/file", "")
        self.script(*(calling("bash", command=f"rm -r {it}") for it in ("kept", "removed")), DONE)
        self.open("permission-gate")
        self.prompt("go", "No", "Yes", "allow")
        self.assertIn("Blocked by user", self.sent("tool")[0])
        self.assertEqual((kept.exists(), removed.exists()), (True, False))

    def test_permission_gate_blocks_when_nobody_could_be_asked(self):
        self.script(calling("bash", command="rm -r kept"), DONE)
        self.open("permission-gate", attended=False)
        self.prompt("go")
        self.assertIn("no UI for confirmation", self.sent("tool")[0])

    def test_protected_paths_blocks_a_write(self):
        paths = ["node_modules/a.js", "b.js"]
        self.script(*(calling("write", path=path, content="x") for path in paths), DONE)
        self.open("protected-paths")
        self.prompt("go")
        self.assertIn('Path "node_modules/a.js" is protected', self.sent("tool")[0])
        self.assertEqual([(self.project / path).exists() for path in paths], [False, True])


class Prompts(Rig):
    def test_pirate_changes_the_system_prompt_while_it_is_on(self):
        self.script(DONE, DONE, DONE)
        self.open("pirate")
        for text in ("one", "/pirate", "two", "/pirate", "three"):
            self.prompt(text)
        prompts = [self.system_prompt(request) for request in range(3)]
        self.assertEqual(["PIRATE MODE" in prompt for prompt in prompts], [False, True, False])
        self.assertTrue(prompts[1].startswith(prompts[0]))

    def test_claude_rules_lists_the_rules(self):
        self.write(".claude/rules/testing.md", "Test.")
        self.script(DONE)
        self.open("claude-rules")
        self.prompt("go")
        self.assertIn("- .claude/rules/testing.md", self.system_prompt())

    def test_prompt_customizer_adds_a_section_for_the_active_tools(self):
        self.script(DONE)
        self.open("prompt-customizer", tools=["bash"])
        self.prompt("go")
        self.assertRegex(self.system_prompt(), r"<tool_guidance>\n- Use `bash`.*\n</tool_guidance>")

    def test_system_prompt_header_shows_the_length(self):
        self.script(DONE)
        self.open("system-prompt-header")
        self.prompt("go")
        shown = [badge["text"] for badge in self.events("badge")]
        self.assertEqual(shown, [f"System: {len(self.system_prompt())} chars"])

    def test_dynamic_resources_brings_a_skill_and_a_template(self):
        self.script(DONE)
        self.open("dynamic-resources")
        self.prompt("/dynamic")
        self.assertIn(str(EXAMPLES / "dynamic-resources/SKILL.md"), self.system_prompt())
        template = (EXAMPLES / "dynamic-resources/dynamic.md").read_text()
        self.assertIn(template.strip().splitlines()[-1], self.sent("user")[0])

    def test_input_transform_rewrites_one_prompt_and_handles_another(self):
        self.script(DONE)
        self.open("input-transform")
        self.prompt("ping")
        self.assertEqual((self.notices(), self.model.requests), (["pong"], []))
        self.prompt("?quick why")
        self.assertEqual(self.sent("user"), ["Respond briefly in 1-2 sentences: why"])

    def test_input_transform_streaming_adds_the_diff(self):
        self.commit("one\n")
        self.write("file.txt", "two\n")
        self.script(DONE)
        self.open("input-transform-streaming")
        self.prompt("review the changes")
        self.assertRegex(self.sent("user")[0], r"uncommitted changes:\n```\nfile.txt \| 2")

    def test_inline_bash_expands_a_command(self):
        self.script(DONE)
        self.open("inline-bash")
        self.prompt("It is !{echo $((6 * 7))}.")
        self.assertEqual(self.sent("user"), ["It is 42."])

    def test_provider_payload_logs_the_request_and_the_status(self):
        log = self.write(".pi/provider-payload.log", "")
        self.script(DONE)
        self.open("provider-payload")
        self.prompt("go")
        payload, response, _ = log.read_text().split("\n\n")
        self.assertEqual(json.loads(payload), self.model.requests[0].json)
        self.assertRegex(response, r"^\[200\] .*text/event-stream")

    def test_send_user_message_prompts_the_model(self):
        self.script(Message("Four."))
        self.open("send-user-message")
        self.assertEqual(self.prompt("/ask Two and two?")["text"], "Four.")
        self.assertEqual(self.sent("user"), ["Two and two?"])

    def test_file_trigger_starts_a_run(self):
        trigger = Path("/tmp/agent-trigger.txt")
        try:
            trigger.touch(exist_ok=False)
        except FileExistsError:
            self.skipTest(f"{trigger} is in use")
        self.addCleanup(trigger.unlink)
        self.script(Message("On it."))
        self.open("file-trigger")
        self.until("notice", message=f"Watching {trigger}")
        trigger.write_text("run the tests")
        self.assertEqual(self.until("run_end")["text"], "On it.")
        self.assertEqual(self.sent("user"), ["External trigger: run the tests"])


class Commands(Rig):
    def test_bookmark_labels_the_last_reply(self):
        def labels():
            nodes = self.call("session/tree")["nodes"]
            return {node["preview"]: node["label"] for node in nodes if node.get("label")}

        self.script(DONE)
        self.open("bookmark")
        self.prompt("go")
        self.prompt("/bookmark here")
        self.assertEqual(labels(), {"done": "here"})
        self.prompt("/unbookmark")
        self.assertEqual(labels(), {})

    def test_session_name_sets_and_reads_the_name(self):
        self.open("session-name")
        self.prompt("/session-name Refactor")
        self.prompt("/session-name")
        self.assertEqual(self.notices(), ["Session named: Refactor", "Session: Refactor"])
        self.assertEqual([entry["name"] for entry in self.entries("session_info")], ["Refactor"])

    def test_commands_lists_commands_by_their_source(self):
        (self.home / "prompts").mkdir()
        (self.home / "prompts/review.md").write_text("Review it")
        self.open("commands")
        own = "/commands - List available slash commands"
        self.prompt("/commands", own, "yes")
        labels = [option["label"] for option in self.dialogs[0]["options"]]
        self.assertEqual(
            labels, ["--- Extensions ---", own, "--- Prompts ---", "/review - Review it"]
        )
        self.assertEqual(self.notices(), [str(EXAMPLES / "commands.ts")])

    def test_event_bus_carries_events(self):
        self.open("event-bus")
        self.prompt("/emit ahoy")
        heard = ["Event from event-bus-example: Session started", "Event from /emit command: ahoy"]
        self.assertEqual(self.notices(), heard)

    def test_timed_confirm_takes_an_answer_or_gives_up(self):
        self.open("timed-confirm")
        self.prompt("/timed", "yes")
        self.assertEqual(self.dialogs[0]["timeoutMs"], 5000)
        self.prompt("/timed-signal", SILENCE)
        self.assertEqual(
            self.notices()[::2], ["Confirmed by user!", "Dialog timed out (auto-cancelled)"]
        )
        self.assertEqual(len(self.events("dialog_close")), 2)

    def test_shutdown_command_asks_frontends_to_end_after_the_run(self):
        self.script(calling("deploy_and_exit", environment="staging"), DONE)
        self.open("shutdown-command")
        self.prompt("go")
        self.assertIn("Deploying to staging", self.events("tool_output")[0]["text"])
        self.assertEqual(self.events("quit"), [])
        self.until("quit")

    def test_reload_runtime_ends_the_run_and_reloads(self):
        self.script(calling("reload_runtime"))
        body = 'pi.on("session_start", ({ reason }, ctx) => ctx.ui.notify(reason));'
        self.open("reload-runtime", self.extension("witness", body))
        self.prompt("go")
        self.until("notice", message="reload")
        self.assertEqual(len(self.model.requests), 1)

    def test_model_status_shows_the_new_model(self):
        self.script(DONE)
        self.open("model-status")
        self.prompt("go")
        self.call("session/configure", model="mock/other")
        self.assertEqual(self.until("badge")["text"], "🤖 other")
        self.assertEqual(self.notices(), ["Model: mock/other"])


class Sessions(Rig):
    def assert_refused(self, method, **params):
        with self.assertRaises(Error) as refusal:
            self.call(method, **params)
        self.assertEqual(refusal.exception.kind, "cancelled")

    def last_prompt(self):
        return [it for it in self.entries("message") if it["message"]["role"] == "user"][-1]["id"]

    def test_confirm_destructive_can_stop_a_switch_and_a_fork(self):
        self.script(DONE)
        self.open("confirm-destructive")
        self.prompt("go")
        self.answers += ["no", "No, stay in current session", "Yes, create fork"]
        self.assert_refused("session/leave")
        self.assert_refused("session/fork", entry=self.last_prompt())
        self.assertEqual(self.call("session/fork", entry=self.last_prompt())["text"], "go")
        self.assertEqual(self.dialogs[0]["title"], "Clear session?")

    def test_dirty_repo_guard_stops_a_switch_while_there_are_changes(self):
        self.commit("one")
        self.script(DONE)
        self.open("dirty-repo-guard")
        self.prompt("go")
        self.call("session/leave")
        self.write("file.txt", "two")
        self.answers.append("No, let me commit first")
        self.assert_refused("session/leave")
        self.assertIn("1 uncommitted file(s)", self.dialogs[0]["title"])

    def test_git_merge_and_resolve_hands_conflicts_to_the_model(self):
        self.commit("base\n")
        self.git("switch", "--create", "upstream")
        self.commit("theirs\n")
        self.git("switch", "main")
        self.commit("ours\n")
        self.git("remote", "add", "origin", str(self.project))
        self.git("fetch", "origin")
        self.git("branch", "--set-upstream-to", "origin/upstream")
        resolve = calling("bash", command="echo both > file.txt && git commit -qam merged")
        self.script(DONE, resolve, Message("Resolved."))
        self.open("git-merge-and-resolve")
        self.assertEqual(self.prompt("go")["text"], "Resolved.")
        self.assertIn("with conflicts:\n\n  file.txt:1-5", self.sent("user")[1])

    def test_auto_commit_on_exit_commits(self):
        self.commit("one")
        self.script(calling("write", path="file.txt", content="two"), Message("Changed the file"))
        self.open("auto-commit-on-exit")
        self.prompt("go")
        self.output("agentctl", "daemon", "stop")
        self.assertEqual(self.git("log", "-1", "--format=%s"), "[pi] Changed the file")

    def test_project_trust_decides_in_place_of_the_built_in_dialog(self):
        self.write(".agentd/APPEND_SYSTEM.md", "The project speaks.")
        self.script(DONE)
        self.open("project-trust")
        self.answers.append("Trust this session")
        self.prompt("go")
        self.assertEqual(
            [it["title"] for it in self.dialogs], [f"Project trust for:\n{self.project}"]
        )
        self.assertIn("The project speaks.", self.system_prompt())

    def summary_requests(self):
        return [request for request in self.model.side_requests if request.method == "POST"]

    def test_custom_compaction_has_another_model_write_the_summary(self):
        self.script(Message("first " * 200), Message("second " * 20), compaction=SMALL_HISTORY)
        models = json.loads((self.home / "models.json").read_text())
        gemini = {"id": "gemini-2.5-flash", "api": "openai-completions"}
        gemini["baseUrl"] = self.model.base_url
        models["providers"]["google"] = models["providers"]["mock"] | {"models": [gemini]}
        (self.home / "models.json").write_text(json.dumps(models))
        self.open("custom-compaction")
        self.prompt("one")
        self.prompt("two")
        self.call("session/compact")
        [request] = self.summary_requests()
        self.assertEqual(request.json["model"], "gemini-2.5-flash")
        self.assertIn("[Assistant]: first first", request.body.decode())
        [entry] = self.entries("compaction")
        self.assertTrue(entry["summary"].startswith("Untitled"), entry)

    def test_trigger_compact_compacts_past_its_threshold(self):
        large = Message("second " * 20, input_tokens=101_000)
        self.script(Message("first " * 200), large, compaction=SMALL_HISTORY)
        self.open("trigger-compact")
        self.prompt("one")
        self.prompt("two")
        self.until("notice", message="Compaction completed")
        self.assertEqual(len(self.entries("compaction")), 1)
        self.assertEqual(self.summary_requests()[0].json["model"], MODEL_ID)

    def test_trigger_compact_compacts_on_its_command(self):
        self.script(Message("first " * 200), Message("second " * 20), compaction=SMALL_HISTORY)
        self.open("trigger-compact")
        for text in ("one", "two", "/trigger-compact keep the port"):
            self.prompt(text)
        self.assertEqual(self.notices()[-1], "Compaction completed")
        self.assertIn("keep the port", self.summary_requests()[0].body.decode())
