// Dialogs and tools: what the daemon asks of a client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { recorder, setUp, until } from "./support/daemon.mjs";
import { toolCall } from "./support/model.mjs";

const never = new Promise(() => {});
const aborted = (signal) => signal.aborted || once(signal, "abort");
const results = (events) =>
  events.map((event) => event.entry?.message).filter((message) => message?.role === "toolResult");
const question = (session) => ({ sessionId: session.id, kind: "confirm", title: "Sure?" });

test("the callback's answer decides a permission", async (t) => {
  const touch = (name) => toolCall("bash", { command: `touch ${name}` });
  const daemon = await setUp(t, [touch("yes"), touch("no"), "ok"]);
  const onDialog = async ({ message }) => ({ optionId: /yes/.test(message) ? "allow" : "deny" });
  const session = await (await daemon.connect()).create({ cwd: ".", mode: "ask" }, { onDialog });
  assert.equal((await session.run("go")).denied.length, 1);
  assert.ok(existsSync(join(daemon.cwd, "yes")) && !existsSync(join(daemon.cwd, "no")));
});

const leavers = {
  "returns nothing": () => {},
  throws: () => assert.fail("broken"),
  "is still thinking": () => never,
};
for (const [name, leave] of Object.entries(leavers)) {
  test(`a callback that ${name} leaves the dialog to others, and is aborted`, async (t) => {
    const daemon = await setUp(t);
    const [client, other, signals] = [await daemon.connect(), await daemon.connect(), recorder()];
    const onDialog = (_, signal) => (signals.add(signal), leave());
    const session = await client.create({ cwd: "." }, { onDialog });
    const resolution = client.call("dialog/open", question(session));
    const signal = await signals.next();
    // The second round trip follows whatever the callback caused to be sent.
    await client.call("daemon/status").then(() => client.call("daemon/status"));
    assert.ok(!signal.aborted);
    await other.open({ session: session.id }, { onDialog: () => ({ optionId: "no" }) });
    assert.deepEqual(await resolution, { reason: "answered", answer: { optionId: "no" } });
    await aborted(signal);
  });
}

test("an answer that does not fit is reported", async (t) => {
  const client = await (await setUp(t)).connect();
  const session = await client.create({ cwd: "." }, { onDialog: () => ({ optionId: "maybe" }) });
  const resolution = client.call("dialog/open", question(session));
  const { dialogId, error } = (await until(session, "dialog_rejected")).at(-1);
  assert.match(error.message, /still open/);
  await client.call("dialog/answer", { sessionId: session.id, dialogId, optionId: "yes" });
  assert.equal((await resolution).answer.optionId, "yes");
});

test("a tool's string, reply or throw is the call's result", async (t) => {
  const calls = [toolCall("add", { a: 2 }), toolCall("rich"), toolCall("broken"), toolCall("huge")];
  const daemon = await setUp(t, [calls, "ok"]);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const parameters = { type: "object", properties: { a: { type: "number" } } };
  await session.register([
    { name: "add", description: ".", parameters, call: ({ a }) => String(a + 1) },
    { name: "rich", description: ".", call: async () => ({ text: "rich", details: { n: 1 } }) },
    { name: "broken", description: ".", call: () => assert.fail("out of order") },
    { name: "huge", description: ".", call: () => "x".repeat(33 << 20) },
  ]);
  const refused = session.register([{ name: "bash", description: ".", call: () => "" }]);
  await assert.rejects(refused, { kind: "invalid_params" });
  await session.prompt("go");
  const [add, rich, broken, huge] = results(await until(session, "run_end"));
  assert.deepEqual([add.content[0].text, add.isError], ["3", false]);
  assert.deepEqual([rich.content[0].text, rich.details], ["rich", { n: 1 }]);
  assert.deepEqual([broken.isError, huge.isError], [true, true]);
  assert.match(broken.content[0].text, /out of order/);
  assert.match(huge.content[0].text, /send less/);
});

test("an abort reaches a running tool", async (t) => {
  const daemon = await setUp(t, [toolCall("wait")]);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const signals = recorder();
  const call = (_, signal) => (signals.add(signal), never);
  await session.register([{ name: "wait", description: ".", call }]);
  const running = session.run("go");
  const signal = await signals.next();
  assert.ok(!signal.aborted);
  await session.abort();
  await aborted(signal);
  assert.equal((await running).outcome, "aborted");
});

test("when a tool's process is killed, the call fails and the run ends", async (t) => {
  const daemon = await setUp(t, [toolCall("wait"), "carried on"]);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const code = `
    import { connect } from "agentd-client/node";
    const session = await (await connect()).open({ session: process.argv[1] });
    const call = () => new Promise(() => console.log("called"));
    await session.register([{ name: "wait", description: ".", call }]);
    await session.prompt("go");`;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", code, session.id], {
    cwd: import.meta.dirname,
    env: daemon.env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => child.kill());
  await once(child.stdout, "data");
  child.kill("SIGKILL");
  const events = await until(session, "run_end");
  assert.equal(results(events)[0].isError, true);
  assert.deepEqual([events.at(-1).outcome, events.at(-1).text], ["done", "carried on"]);
  assert.ok(!daemon.model.requests[1].tools.some((tool) => tool.function.name === "wait"));
});
