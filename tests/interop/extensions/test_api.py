"""The parts of Pi's API that its examples leave out."""

from mock_model import MODEL_ID, Message
from rig import DONE, SILENCE, Rig
from world import calling

TELL = "const tell = (ctx, ...values) => ctx.ui.notify(JSON.stringify(values));"


class Api(Rig):
    def load(self, body, **options):
        self.open(self.extension("probe", body, TELL), **options)

    def command(self, body, **options):
        self.load(
            f'pi.registerCommand("probe", {{ async handler(_, ctx) {{ {body} }} }});', **options
        )

    def test_a_read_sees_the_write_just_before_it(self):
        self.command("""
            const log = ctx.sessionManager;
            const before = log.getEntries().length;
            pi.appendEntry("note", { text: "é".repeat(200_000) });
            const { id, data } = log.getLeafEntry();
            tell(ctx, log.getEntries().length - before, data.text === "é".repeat(200_000));
            pi.setLabel(id, "mark");
            pi.setSessionName("named");
            tell(ctx, log.getLabel(id), pi.getSessionName());
            pi.setActiveTools(["read", "unknown"]);
            pi.setThinkingLevel("high");
            tell(ctx, pi.getActiveTools(), pi.getThinkingLevel());
            pi.registerCommand("later", { handler() {} });
            tell(ctx, pi.getCommands().map(({ name }) => name).sort());
            pi.sendMessage({ customType: "aside", content: "psst" });
            tell(ctx, log.buildSessionProjection().messages.at(-1).customType);
        """)
        self.prompt("/probe")
        told = [[1, True], ["mark", "named"], [["read"], "high"], [["later", "probe"]], ["aside"]]
        self.assertEqual(self.told(), told)

    def test_the_model_the_level_and_the_tools_hold_for_the_next_request(self):
        self.script(DONE)
        self.command("""
            const first = ctx.model.id;
            const other = ctx.modelRegistry.find("mock", "other");
            tell(ctx, first, await pi.setModel(other), ctx.model.id);
            pi.setThinkingLevel("low");
            pi.setActiveTools(["read"]);
            pi.sendUserMessage("go");
        """)
        self.prompt("/probe")
        self.assertEqual(self.told(), [[MODEL_ID, True, "other"]])
        request = self.model.requests[0].json
        self.assertEqual((request["model"], request["reasoning_effort"]), ("other", "low"))
        self.assertEqual(list(self.offered()), ["read"])

    def test_each_change_of_the_model_or_the_level_is_told_once(self):
        self.script(DONE)
        self.load("""
            pi.on("model_select", ({ model, previousModel }, ctx) => {
                tell(ctx, previousModel.id, model.id);
                pi.setThinkingLevel("low");
            });
            pi.on("thinking_level_select", ({ level }, ctx) => tell(ctx, level));
        """)
        self.prompt("go")
        self.call("session/configure", model="mock/other")
        for told in (f'["{MODEL_ID}","other"]', '["low"]'):
            self.assertEqual(self.until("notice")["message"], told)

    def test_flags_and_settings_are_read(self):
        self.script(retry={"maxRetries": 7})
        body = """
            pi.registerFlag("loud", { type: "boolean" });
            pi.registerFlag("name", { type: "string", default: "nobody" });
            pi.registerCommand("probe", { handler(_, ctx) {
                const { retry } = pi.getSettings();
                tell(ctx, pi.getFlag("loud"), pi.getFlag("name"), retry.maxRetries);
            } });
        """
        self.load(body, flags={"loud": True})
        self.prompt("/probe")
        self.assertEqual(self.told(), [[True, "nobody", 7]])

    def test_the_events_of_a_run_come_in_order(self):
        names = """
            session_start input before_agent_start agent_start
            turn_start context tool_call tool_result turn_end
            turn_start context turn_end agent_end agent_before_settle agent_settled
        """
        order = names.split()
        self.script(calling("bash", command="true"), DONE)
        self.load(f"""
            for (const name of new Set({order})) pi.on(name, ({{ type }}, ctx) => tell(ctx, type));
            pi.on("turn_end", (event, ctx) => tell(ctx, event.turnIndex, event.toolResults.length));
            pi.on("agent_end", (end, ctx) => tell(ctx, ...end.messages.map(({{ role }}) => role)));
        """)
        self.prompt("go")
        self.assertEqual([told[0] for told in self.told() if len(told) == 1], order)
        roles = ["user", "assistant", "toolResult", "assistant"]
        self.assertEqual([told for told in self.told() if len(told) > 1], [[0, 1], [1, 0], roles])

    def test_messages_and_executions_are_watched(self):
        self.script(calling("bash", command="printf hi"), Message(["do", "ne"]))
        self.load("""
            const seen = [];
            let streamed;
            pi.on("message_update", ({ message }) => void (streamed = message.content[0].text));
            pi.on("message_end", ({ message }) => void seen.push(message.role));
            pi.on("tool_execution_start", ({ args }) => void seen.push(args.command));
            pi.on("tool_execution_end", ({ result }) => void seen.push(result.content[0].text));
            pi.on("agent_settled", (_, ctx) => tell(ctx, streamed, seen));
        """)
        self.prompt("go")
        seen = ["system", "user", "assistant", "printf hi", "hi", "toolResult", "assistant"]
        self.assertEqual(self.told(), [["done", seen]])

    def test_payloads_that_are_changed_in_place_are_sent_back(self):
        self.script(calling("bash", command="printf one"), DONE)
        self.load("""
            pi.on("tool_call", ({ input }) => void (input.command += "; printf two"));
            pi.on("tool_result", ({ content }) => ({ content: `${content[0].text}three` }));
            pi.on("before_provider_headers", ({ headers }) => void (headers["x-probe"] = "yes"));
            pi.on("before_provider_request", ({ payload }) => ({ ...payload, seed: 7 }));
            pi.on("context", ({ messages }) => void (messages[0].content = "rewritten"));
            pi.on("before_agent_start", ({ systemPromptOptions }) => {
                systemPromptOptions.appendSystemPrompt += "Be brief.";
                return { message: { customType: "hint", content: "a hint" } };
            });
        """)
        self.prompt("go")
        request = self.model.requests[1]
        self.assertEqual((request.headers["x-probe"], request.json["seed"]), ("yes", 7))
        self.assertEqual("\n".join(self.sent("user")), "rewritten\na hint")
        self.assertEqual(self.sent("tool"), ["onetwothree"])
        self.assertIn("<addendum>\nBe brief.\n</addendum>", self.system_prompt())

    def test_arguments_are_prepared_before_the_gate_and_then_coerced_and_checked(self):
        self.script(calling("double", old="21"), calling("double", old="many"), DONE)
        body = """
            pi.registerTool({
                name: "double",
                description: "Doubles",
                parameters: { type: "object", properties: { n: { type: "number" } } },
                prepareArguments: ({ old }) => ({ n: old }),
                execute: async (_, { n }) => ({ content: [{ type: "text", text: `${n + n}` }] }),
            });
        """
        self.load(body, mode="ask")
        self.prompt("go", "allow", "allow")
        self.assertRegex(self.dialogs[0]["message"], r"\bn\W+21")
        doubled, refusal = self.sent("tool")
        self.assertEqual(doubled, "42")
        self.assertIn("Validation failed", refusal)

    def test_an_abort_reaches_a_tool_and_ends_the_agent(self):
        self.script(calling("wait"))
        self.load("""
            let ended;
            pi.registerTool({
                name: "wait",
                description: "Waits",
                parameters: { type: "object" },
                async execute(_id, _args, signal, onUpdate, ctx) {
                    onUpdate({ content: "waiting" });
                    const { killed } = await pi.exec("sleep", ["600"], { signal });
                    tell(ctx, killed, await settled);
                },
            });
            const settled = new Promise((resolve) => {
                pi.on("agent_end", () => void (ended = true));
                pi.on("agent_settled", ({ aborted }) => resolve([ended, aborted]));
            });
        """)
        self.session.prompt("go")
        self.until("tool_output")
        self.session.abort()
        self.assertEqual(self.until("notice")["message"], "[true,[true,true]]")

    def test_a_handler_can_abort_the_run(self):
        self.load('pi.on("turn_start", (_, ctx) => { ctx.abort(); ctx.isIdle(); });')
        self.prompt("go", outcome="aborted")
        self.assertEqual((self.model.requests, self.notices()), ([], []))

    def test_a_draft_before_settling_continues_the_run(self):
        self.script(DONE, Message("checked"))
        self.load("""
            const off = pi.on("agent_before_settle", () => {
                off();
                const check = { type: "custom_message", customType: "check", content: "Check it" };
                return { entries: [{ type: "custom", customType: "mark" }, check], continue: true };
            });
        """)
        self.assertEqual(self.prompt("go")["text"], "checked")
        self.assertEqual(self.sent("user"), ["go", "Check it"])
        self.assertIn("mark", [entry["customType"] for entry in self.entries("custom")])

    def test_a_message_that_wants_no_answer_waits_for_the_next_prompt(self):
        self.script(DONE, DONE)
        self.load("""
            const off = pi.on("turn_start", () => {
                off();
                pi.sendMessage({ customType: "aside", content: "psst" }, { deliverAs: "nextTurn" });
            });
        """)
        self.assertEqual(self.prompt("one")["turns"], 1)
        self.until("queue")
        self.prompt("two")
        self.assertEqual("\n".join(self.sent("user")), "one\npsst\ntwo")

    def test_a_message_sent_while_idle_passes_the_input_handlers(self):
        self.script(DONE)
        self.load("""
            pi.on("session_start", (_, ctx) => void setTimeout(() => {
                pi.sendUserMessage("go");
                ctx.isIdle();
            }));
            pi.on("input", (it, ctx) => ({ action: "transform", text: it.source + ctx.hasUI }));
        """)
        self.until("run_end")
        self.assertEqual((self.sent("user"), self.notices()), (["extensiontrue"], []))

    def test_a_command_moves_in_the_tree_with_a_summary_of_its_own(self):
        self.script(Message("first"), Message("second"), DONE)
        self.load("""
            pi.registerCommand("back", { async handler(_, ctx) {
                const replies = ctx.sessionManager.getBranch().filter((it) => it.message?.usage);
                tell(ctx, await ctx.navigateTree(replies[0].id, { summarize: true }));
            } });
            pi.on("session_before_tree", ({ preparation }) => {
                const left = preparation.entriesToSummarize.filter((it) => it.message);
                return { summary: { summary: `left ${left.length} behind` } };
            });
            pi.on("session_tree", ({ summaryEntry }, ctx) => tell(ctx, summaryEntry.summary));
        """)
        for text in ("one", "two", "/back", "three"):
            self.prompt(text)
        self.assertEqual(self.told(), [["left 2 behind"], [{"cancelled": False}]])
        self.assertEqual(self.sent("assistant"), ["first"])

    def test_a_command_in_mid_run_can_wait_for_its_end(self):
        self.script(DONE)
        self.load("""
            pi.on("turn_start", (_, ctx) => ctx.ui.input("Hold"));
            pi.registerCommand("wait", { async handler(_, ctx) {
                tell(ctx, ctx.isIdle());
                await ctx.waitForIdle();
                tell(ctx, ctx.isIdle());
            } });
        """)
        self.answers.append(SILENCE)
        self.session.prompt("go")
        dialog = self.until("dialog_open")["dialog"]
        self.session.prompt("/wait")
        self.assertEqual(self.until("notice")["message"], "[false]")
        self.call("dialog/answer", dialogId=dialog["dialogId"], cancelled=True)
        self.assertEqual(self.until("notice")["message"], "[true]")

    def test_exec_gives_the_output_and_the_code_whatever_the_program_does(self):
        self.command("""
            const sh = (script, options) => pi.exec("sh", ["-c", script], options);
            for (const { stdout, code, killed, truncated } of [
                await sh("printf hi; exit 3"),
                await sh("exec sleep 600", { timeout: 1 }),
                await sh("exec yes", { maxBuffer: 1 }),
                await pi.exec("no-such-program", []),
            ]) tell(ctx, stdout, code, killed, truncated);
        """)
        self.prompt("/probe")
        ended = [["hi", 3, False, False], ["", 143, True, False], ["", 143, True, True]]
        self.assertEqual(self.told(), [*ended, ["", 1, False, False]])

    def test_odd_declarations_cost_the_others_nothing(self):
        self.script(DONE)
        self.load("""
            pi.registerTool({ name: "bare", parameters: {}, execute() {} });
            pi.registerTool({ name: "union", parameters: { anyOf: [{ type: "object" }] } });
            pi.registerTool({ name: "off", parameters: { type: "object" }, defaultActive: false });
            pi.registerCommand("help", { handler() {} });
            pi.registerCommand("two words", { handler() {} });
            pi.registerCommand("ünï:cöde.x", { handler() {} });
            pi.registerFlag("--odd flag", {});
        """)
        self.prompt("go")
        self.assertEqual({"bare", "union", "off"} & set(self.offered()), {"bare", "union"})

    def test_commands_that_share_a_name_are_numbered(self):
        body = 'pi.registerCommand("same", {{ handler: (_, ctx) => ctx.ui.notify("{}") }});'.format
        self.open(self.extension("a", body("a")), self.extension("b", body("b")))
        self.prompt("/same:2")
        self.assertEqual(self.notices(), ["b"])
