// An editor made of ACP's own SDK. It fails on any message of the agent's that ACP's schema rejects.
//
//   node editor.mjs FOLDER_WITH_NODE_MODULES SCENARIO
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [modules, scenario] = process.argv.slice(2);
const require = createRequire(join(modules, "index.js"));
const sdk = require.resolve("@agentclientprotocol/sdk");
const acp = await import(pathToFileURL(sdk).href);
const schema = require(join(modules, "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"));
const ajv = new (require("ajv/dist/2020").default)({ strict: false, validateFormats: false });
ajv.addSchema(schema, "acp");

const asked = new Map();
const checked = new Set();

/** The schema's top level takes any params for any method, so each goes to its own definition. */
function validate(message) {
  const method = message.method ?? asked.get(message.id);
  const isResponse = message.method === undefined;
  const fits = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === isResponse;
  const name = message.error ? "Error" : Object.entries(schema.$defs).find(fits)?.[0];
  assert.ok(name, `ACP has no such message: ${JSON.stringify(message)}`);
  const value = message.error ?? (isResponse ? message.result : message.params);
  for (const [type, part] of [["acp", message], [`acp#/$defs/${name}`, value]]) {
    assert.ok(ajv.validate(type, part), `${ajv.errorsText()} in ${JSON.stringify(message)}`);
  }
  checked.add(value.update?.sessionUpdate ?? name);
}

function tap(see) {
  return new TransformStream({
    transform(message, next) {
      try {
        see(message);
      } catch (error) {
        console.error(error);
        process.exit(1);
      }
      next.enqueue(message);
    },
  });
}

const agent = spawn("agentd", ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const wire = acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout));
const sent = tap(({ id, method }) => method && asked.set(id, method));
sent.readable.pipeTo(wire.writable).catch(() => {});
const stream = { writable: sent.writable, readable: wire.readable.pipeThrough(tap(validate)) };

const cwd = process.cwd();
const print = (value) => console.log(JSON.stringify(value));
const select = (optionId) => ({ outcome: { outcome: "selected", optionId } });
const words = (text) => [{ type: "text", text }];
const buffers = new Map();
let updates = [];
let onPermission = () => select("allow");
const said = (kind) => updates.filter((one) => one.sessionUpdate === kind).map((one) => one.content.text).join("");

const scenarios = {
  async everything(call) {
    const { sessionId, modes } = await call("session/new", { cwd, mcpServers: [] });
    const prompt = async (text) => (await call("session/prompt", { sessionId, prompt: words(text) })).stopReason;
    assert.equal(modes.currentModeId, "default");
    await call("session/set_mode", { sessionId, modeId: "ask" });
    await call("session/set_config_option", { sessionId, configId: "thinking", value: "low" });

    buffers.set(join(cwd, "a.txt"), "one\nunsaved\n");
    assert.equal(await prompt("work"), "end_turn");
    assert.equal(buffers.get(join(cwd, "a.txt")), "ONE\nunsaved\n");
    assert.equal(said("agent_message_chunk"), "All done");
    assert.ok(updates.findLast((one) => one.sessionUpdate === "usage_update").cost.amount > 0);
    assert.equal(await prompt("/name Tidy"), "end_turn");

    onPermission = async (request) => {
      await request.agent.notify("session/cancel", { sessionId });
      await new Promise((resolve) => request.signal.addEventListener("abort", resolve));
      return { outcome: { outcome: "cancelled" } };
    };
    assert.equal(await prompt("more"), "cancelled");
    await assert.rejects(prompt("fail"), /out of luck/);

    const { sessions } = await call("session/list", { cwd });
    assert.deepEqual(sessions.map((one) => [one.sessionId, one.title]), [[sessionId, "Tidy"]]);
    await call("session/close", { sessionId });
    await assert.rejects(prompt("closed"), { code: -32002 });
    updates = [];
    const loaded = await call("session/load", { sessionId, cwd, mcpServers: [] });
    assert.deepEqual([said("user_message_chunk"), loaded.modes.currentModeId], ["workmorefail", "ask"]);
    updates = [];
    await call("session/resume", { sessionId, cwd });
    assert.equal(await prompt("again"), "end_turn");
    assert.deepEqual([said("user_message_chunk"), said("agent_message_chunk")], ["", "Back"]);
    await call("session/delete", { sessionId });
    assert.deepEqual((await call("session/list", {})).sessions, []);
    print([...checked].sort());
  },

  /** Prints its session, prompts on a line of input, and answers only the last of three dialogs. */
  async shared(call) {
    const { sessionId } = await call("session/new", { cwd, mcpServers: [] });
    print(sessionId);
    await new Promise((resolve) => process.stdin.once("data", resolve));
    const dialogs = [];
    onPermission = async ({ signal }) => {
      if (dialogs.length === 2) return dialogs.push("answered") && select("allow");
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      return dialogs.push("withdrawn") && { outcome: { outcome: "cancelled" } };
    };
    await call("session/prompt", { sessionId, prompt: words("go") });
    print({ text: said("agent_message_chunk"), dialogs });
    process.stdin.destroy();
  },
};

await acp
  .client({ name: "test" })
  .onNotification("session/update", ({ params }) => void updates.push(params.update))
  .onRequest("session/request_permission", (request) => onPermission(request))
  .onRequest("elicitation/create", () => ({ action: "accept", content: { text: "8080" } }))
  .onRequest("fs/read_text_file", ({ params }) => ({ content: buffers.get(params.path) ?? readFileSync(params.path, "utf8") }))
  .onRequest("fs/write_text_file", ({ params }) => {
    buffers.set(params.path, params.content);
    writeFileSync(params.path, params.content);
    return {};
  })
  .connectWith(stream, async (context) => {
    const fs = { readTextFile: true, writeTextFile: true };
    const clientCapabilities = { fs, elicitation: { form: {} }, session: { notices: {} } };
    await context.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    await scenarios[scenario]((method, params) => context.request(method, params));
  });
agent.stdin.end();
