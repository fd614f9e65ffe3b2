// Connections that drop, and daemons that restart.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connectWebSocket } from "agentd-client";
import { recorder, setUp, textOf, until } from "./support/daemon.mjs";
import { gate, toolCall } from "./support/model.mjs";
import { socketRelay, webSocketRelay } from "./support/relay.mjs";

/** A session through a relay, and a witness on it whose connection holds. */
async function setUpRelayed(t, script, { options, overWebSocket } = {}) {
  const daemon = await setUp(t, script);
  const relay = await (overWebSocket ? webSocketRelay : socketRelay)(t, daemon);
  const states = recorder();
  const connection = { reconnect: "forever", onState: states.add };
  const client = overWebSocket
    ? daemon.own(await connectWebSocket(relay.url, connection))
    : await relay.connect(connection);
  const session = await client.create({ cwd: daemon.cwd }, options);
  const direct = await daemon.connect();
  const witness = await direct.open({ session: session.id });
  assert.equal(await states.next(), "connected");
  const reach = async (state) => assert.equal(await states.next(), state);
  const cut = (onRefused) => (relay.cut(onRefused), reach("reconnecting"));
  const mend = () => (relay.mend(), reach("connected"));
  return { daemon, client, session, direct, witness, cut, mend };
}

for (const overWebSocket of [false, true]) {
  const name = overWebSocket ? "WebSocket" : "socket";
  test(`a ${name} that is cut in mid-stream resumes with no gap or repeat`, async (t) => {
    const [first, second] = [gate(), gate()];
    const script = [["a", first, "b", second, "c"]];
    const { session, witness, cut, mend } = await setUpRelayed(t, script, { overWebSocket });
    const running = session.run("go");
    const [seen, expected] = [
      await until(session, "text_delta"),
      await until(witness, "text_delta"),
    ];
    for (const [pause, type] of [
      [first, "text_delta"],
      [second, "run_end"],
    ]) {
      await cut();
      pause.open();
      expected.push(...(await until(witness, type)));
      await mend();
      seen.push(...(await until(session, type)));
    }
    assert.deepEqual(seen, expected);
    assert.deepEqual([textOf(seen), await running], ["abc", expected.at(-1)]);
  });
}

test("a call under way fails and is not repeated, and none waits for the connection", async (t) => {
  const { client, session, witness, cut, mend } = await setUpRelayed(t);
  const pending = client.call("dialog/open", { sessionId: session.id, kind: "input", title: "?" });
  const failed = assert.rejects(pending, { kind: "closed", message: /may or may not/ });
  await until(witness, "dialog_open");
  await Promise.all([cut(), failed, until(witness, "dialog_close")]);
  await assert.rejects(session.prompt("go"), { kind: "closed", message: /not sent/ });
  await mend();
  await client.call("session/notify", { sessionId: session.id, message: "back" });
  assert.deepEqual(
    (await until(witness, "notice")).map((event) => event.type),
    ["notice"],
  );
});

test("a drop aborts the callbacks; then dialogs are asked again and tools are back", async (t) => {
  const script = [toolCall("mine"), "failed", toolCall("mine"), "ok"];
  const [asked, called] = [recorder(), recorder()];
  const secondTime = (signals, result) => (_, signal) => {
    signals.add(signal);
    return signals.all.length > 1 ? result : new Promise(() => {});
  };
  const options = { onDialog: secondTime(asked, { text: "late" }) };
  const { daemon, session, direct, witness, cut, mend } = await setUpRelayed(t, script, {
    options,
  });
  await session.register([{ name: "mine", description: ".", call: secondTime(called, "back") }]);
  const resolution = direct.call("dialog/open", {
    sessionId: session.id,
    kind: "input",
    title: "?",
  });
  await session.prompt("go");
  const signals = [await asked.next(), await called.next()];
  await cut();
  assert.ok(signals.every((signal) => signal.aborted));
  assert.equal((await until(witness, "tool_end")).at(-1).isError, true);
  await until(witness, "run_end");
  await mend();
  assert.equal((await resolution).answer.text, "late");
  await session.run("again");
  assert.equal(daemon.model.requests.at(-1).messages.at(-1).content, "back");
});

test("after a restart come a snapshot, the fresh list and the environment", async (t) => {
  const daemon = await setUp(t, ["one", toolCall("bash", { command: "echo $MARK" }), "two"]);
  await daemon.start();
  const [states, lists] = [recorder(), recorder()];
  const env = { ...daemon.env, MARK: "mine" };
  const client = await daemon.connect({ env, reconnect: "forever", onState: states.add });
  const [session, unsaved] = [await client.create({ cwd: "." }), await client.create({ cwd: "." })];
  await session.run("first");
  await client.watch((sessions, changed) => changed || lists.add(sessions));
  assert.equal((await lists.next()).length, 2);
  const { pid } = client.daemon;
  await daemon.stop();
  await daemon.start();

  const { snapshot } = (await until(session, "snapshot")).at(-1);
  assert.equal(snapshot.entries.at(-1).message.content[0].text, "one");
  assert.deepEqual(
    (await lists.next()).map((state) => state.sessionId),
    [session.id],
  );
  await assert.rejects(until(unsaved, "snapshot"), { kind: "not_found" });
  assert.notEqual(client.daemon.pid, pid);
  await session.run("second");
  assert.equal(textOf(await until(session, "run_end")), "two");
  assert.equal(daemon.model.requests[2].messages.at(-1).content.trim(), "mine");
  await client.close();
  assert.deepEqual(states.all, ["connected", "reconnecting", "connected", "closed"]);
});

test("a watcher of jobs gets each change, and is told when it may have missed some", async (t) => {
  const done = toolCall("mark_task", { id: "a", status: "done" });
  const daemon = await setUp(t, [done, "ok"]);
  const job = { goal: "Ship", tasks: [{ id: "a", description: "Pack" }] };
  writeFileSync(join(daemon.cwd, "job.json"), JSON.stringify(job));
  const client = await daemon.connect({ reconnect: "forever" });
  const [seen, stopped] = [recorder(), recorder()];
  await client.watchJobs(seen.add);
  (await client.watchJobs(stopped.add))();
  assert.equal(await seen.next(), undefined);
  await daemon.stop();
  await daemon.start();
  assert.equal(await seen.next(), undefined);

  await client.call("job/run", { file: "job.json" });
  while ((await seen.next()).status !== "done");
  assert.deepEqual([seen.all.at(-1)], (await client.call("job/list")).jobs);
  assert.deepEqual(stopped.all, [undefined]);
});

test("a run that ended in a gap returns its end if it was stored, else fails", async (t) => {
  for (const keepOutcome of [true, false]) {
    const pause = gate();
    const { daemon, session, witness, cut, mend } = await setUpRelayed(t, [["one", pause]]);
    const running = session.run("go", { keepOutcome }).catch((error) => error);
    await until(session, "text_delta");
    await cut();
    pause.open();
    await until(witness, "run_end");
    await daemon.stop();
    await daemon.start();
    await mend();
    if (keepOutcome) assert.equal((await running).text, "one");
    else assert.match((await running).message, /ended while the connection was down/);
  }
});

test("a queued run that later runs pushed out of the replay still returns its end", async (t) => {
  const [first, last] = [gate(), gate()];
  const script = [["one", first], "two", "three", ["four", last]];
  const { session, witness, cut, mend } = await setUpRelayed(t, script);
  await witness.prompt("first");
  const running = session.run("queued");
  await until(session, "queue");
  await cut();
  first.open();
  await until(witness, "run_end");
  await witness.run("third");
  await witness.prompt("fourth");
  await mend();
  await until(session, "snapshot");
  assert.equal((await running).text, "two");
  last.open();
});

test("a daemon that was stopped stays so, and the client gives up", async (t) => {
  const daemon = await setUp(t);
  const states = recorder();
  const client = await daemon.connect({
    onState: (state, error) => states.add([state, error?.kind]),
  });
  const session = await client.create({ cwd: "." });
  await daemon.stop();
  await assert.rejects(until(session, "snapshot"), { kind: "closed", message: /no daemon/ });
  const expected = [
    ["connected", undefined],
    ["reconnecting", "closed"],
    ["closed", "closed"],
  ];
  assert.deepEqual(states.all, expected);
  assert.ok(!existsSync(daemon.socket));
});

test("a run fails when its daemon is killed", async (t) => {
  const daemon = await setUp(t, [["one", gate()]]);
  const client = await daemon.spawn({ standalone: true });
  const session = await client.create({ cwd: "." });
  const running = session.run("go");
  await until(session, "text_delta");
  process.kill(client.daemon.pid, "SIGKILL");
  await assert.rejects(running, { kind: "closed", message: /SIGKILL/ });
});

test("reconnecting for ever outlasts the brief attempts", async (t) => {
  const { client, cut } = await setUpRelayed(t);
  const refusals = recorder();
  await cut(refusals.add);
  for (let attempt = 0; attempt < 7; attempt++) await refusals.next();
  assert.equal(client.state, "reconnecting");
});
