// Sessions, runs, events and the status feed on a connection that holds.
import assert from "node:assert/strict";
import { test } from "node:test";
import { AgentdError } from "agentd-client";
import { recorder, setUp, textOf, until } from "./support/daemon.mjs";
import { gate } from "./support/model.mjs";

test("the daemon's errors carry a code, a kind and a message", async (t) => {
  const client = await (await setUp(t)).connect();
  const error = await client.open({ session: "absent" }).catch((error) => error);
  assert.ok(error instanceof AgentdError);
  assert.deepEqual([error.code, error.kind], [-32001, "not_found"]);
  assert.match(error.message, /absent/);
});

test("prompts that share a run get their own ends, even with the same text", async (t) => {
  const pause = gate();
  const daemon = await setUp(t, [["one", pause], "two", "three"]);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const runs = [session.run("first"), session.run("continue"), session.run("continue")];
  while ((await until(session, "queue")).at(-1).prompts.length < 2);
  pause.open();
  const ends = await Promise.all(runs);
  const shared = (await until(session, "run_end")).at(-1);
  const expected = ["one", "two", "three"].map((text) => ({ ...shared, text }));
  assert.deepEqual(ends, expected);
});

test("run returns for a command, idle or beside a run, and refuses a held prompt", async (t) => {
  const daemon = await setUp(t, [["one", gate()]]);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const idle = await session.run("/name first");
  assert.match(idle.text, /first/);
  await assert.rejects(session.run("later", { hold: true }), { message: /held/ });
  const running = session.run("go");
  await until(session, "text_delta");
  const beside = await session.run("/name second");
  assert.deepEqual([beside.runId, beside.outcome], ["", "done"]);
  assert.match(beside.text, /second/);
  await session.prompt("queued");
  assert.equal((await session.abort())[0].text, "queued");
  assert.equal((await running).outcome, "aborted");
});

test("a detach ends the events and fails a waiting run, which goes on", async (t) => {
  const pause = gate();
  const daemon = await setUp(t, [["one", pause, "two"]]);
  const client = await daemon.connect();
  const session = await client.create({ cwd: "." });
  await assert.rejects(client.open({ session: session.id }), { kind: "busy" });
  const failed = assert.rejects(session.run("go"), { kind: "closed" });
  await until(session, "text_delta");
  const unanswered = assert.rejects(session.run("more"), { kind: "closed" });
  await Promise.all([session.detach(), failed, unanswered]);
  assert.deepEqual(await Array.fromAsync(session.events()), []);
  await assert.rejects(session.prompt("go"), { kind: "closed" });

  const again = await client.open({ session: session.id });
  assert.equal(again.snapshot.run.reply.text, "one");
  await session.detach();
  pause.open();
  assert.equal(textOf(await until(again, "run_end")), "two");
});

test("deleting a session ends its events", async (t) => {
  const client = await (await setUp(t)).connect();
  const session = await client.create({ cwd: "." });
  await client.call("session/delete", { session: session.id });
  const types = await Array.fromAsync(session.events(), (event) => event.type);
  assert.deepEqual(types, ["notice", "deleted"]);
});

test("many sessions share a connection and keep their events apart", async (t) => {
  const client = await (await setUp(t)).connect();
  const sessions = await Promise.all(Array.from({ length: 20 }, () => client.create({ cwd: "." })));
  await Promise.all(sessions.splice(0, 10).map((session) => session.detach()));
  for (const { id } of sessions)
    await client.call("session/notify", { sessionId: id, message: id });
  await client.close();
  for (const session of sessions) {
    const notice = { type: "notice", level: "info", message: session.id };
    assert.deepEqual(await Array.fromAsync(session.events()), [notice]);
  }
});

test("too many unread events give way to a snapshot, and run still returns", async (t) => {
  const daemon = await setUp(t, ["one", "two"]);
  const client = await daemon.connect();
  const session = await client.create({ cwd: "." });
  const notify = () => client.call("session/notify", { sessionId: session.id, message: "." });
  for (let sent = 0; sent < 100_000; sent += 1000) {
    await Promise.all(Array.from({ length: 1000 }, notify));
  }
  const end = await session.run("go");
  const { value } = await session.events().next();
  assert.deepEqual([value.type, value.snapshot.lastRun.runId], ["snapshot", end.runId]);
  await session.run("again");
  assert.equal(textOf(await until(session, "run_end")), "two");
});

test("a watcher gets the list, then each change, until it is stopped", async (t) => {
  const client = await (await setUp(t)).connect();
  const [seen, other] = [recorder(), recorder()];
  const stop = await client.watch((sessions, changed) => seen.add({ sessions, changed }));
  assert.deepEqual(await seen.next(), { sessions: [], changed: undefined });
  const session = await client.create({ cwd: "." });
  const { sessions, changed } = await seen.next();
  assert.deepEqual([sessions, changed.sessionId], [[changed], session.id]);

  await client.watch(other.add);
  stop();
  await client.call("session/delete", { session: session.id });
  while ((await other.next()).length > 0);
  assert.equal(seen.all.length, 2);
});
