// Takes Pi's own RpcClient through every command, and prints what came of each step.
//
//   node frontend.mjs FOLDER_WITH_NODE_MODULES SCRIPT_TO_START
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [root, cliPath] = process.argv.slice(2);
const folder = join(root, "node_modules/@earendil-works/pi-coding-agent");
const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
const { RpcClient } = await import(pathToFileURL(join(folder, manifest.exports["."].import)).href);

const pi = new RpcClient({ cliPath, provider: "mock", model: "bench-model", args: ["--offline"] });
const steps = {};
const step = async (name, work) => (steps[name] = await work.then((data) => data ?? null, () => "refused"));
const next = (type) => new Promise((resolve) => pi.onEvent((event) => event.type === type && resolve()));

await pi.start();
await step("fresh", pi.getState());
await step("no text", pi.getLastAssistantText());
await step("run", pi.promptAndWait("first"));
await step("text", pi.getLastAssistantText());
await step("messages", pi.getMessages());
await step("models", pi.getAvailableModels());
await step("unknown model", pi.setModel("mock", "bench"));
await step("set model", pi.setModel("mock", "other"));
await step("cycle model", pi.cycleModel());
await step("levels", pi.getAvailableThinkingLevels());
await step("set level", pi.setThinkingLevel("low"));
await step("cycle level", pi.cycleThinkingLevel());
await step("steering", pi.setSteeringMode("all"));
await step("follow-ups", pi.setFollowUpMode("all"));
await step("auto compaction", pi.setAutoCompaction(false));
await step("name", pi.setSessionName("Tidy"));
await step("bash", pi.bash("echo hi; exit 3"));

const [started, settled] = [next("tool_execution_start"), pi.collectEvents()];
await step("prompt", pi.prompt("second"));
await started;
await step("busy", pi.prompt("no behaviour"));
await step("steer", pi.steer("steering"));
await step("follow up", pi.followUp("following"));
await step("working", pi.getState());
await step("clear", pi.clearQueue());
await pi.steer("kept");
await pi.bash("touch go");
await step("steered", settled);

const [retrying, gaveUp] = [next("auto_retry_start"), pi.waitForIdle()];
await pi.prompt("third");
await retrying;
await step("abort retry", pi.abortRetry());
await gaveUp;
await step("auto retry", pi.setAutoRetry(false));
await step("failure", pi.promptAndWait("fourth"));
await step("abort", pi.abort());
await step("abort bash", pi.abortBash());

await step("stats", pi.getSessionStats());
await step("entries", pi.getEntries());
await step("since", pi.getEntries(steps.entries.entries.at(-2).id));
await step("since unknown", pi.getEntries("nope"));
await step("tree", pi.getTree());
await step("commands", pi.getCommands());
await step("export", pi.exportHtml("out.html"));
await step("fork messages", pi.getForkMessages());
await step("state", pi.getState());
await step("fork", pi.fork(steps["fork messages"][1].entryId));
await step("forked", pi.getMessages());
await step("clone", pi.clone());
await step("new", pi.newSession(steps.state.sessionFile));
await step("empty", pi.getMessages());
await step("nothing to compact", pi.compact());
await step("switch", pi.switchSession(steps.state.sessionFile));
await step("switched", pi.getState());
await step("compact", pi.compact("keep it short"));
await pi.stop();
process.stdout.write(JSON.stringify(steps));
