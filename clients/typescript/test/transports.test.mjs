// Each way to a daemon, and what goes wrong on the way.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { connectWebSocket } from "agentd-client";
import { WebSocket } from "ws";
import { recorder, setUp, textOf, until } from "./support/daemon.mjs";
import { toolCall } from "./support/model.mjs";
import { webSocketRelay } from "./support/relay.mjs";

const overWebSocket = (options) => async (daemon, t) =>
  daemon.own(await connectWebSocket((await webSocketRelay(t, daemon)).url, options));

const transports = {
  "the socket": (daemon) => daemon.connect(),
  "a bridge": (daemon) => daemon.spawn(),
  "a private daemon": (daemon) => daemon.spawn({ standalone: true }),
  "the global WebSocket": overWebSocket(),
  "a given WebSocket": overWebSocket({ WebSocket }),
};

for (const [name, open] of Object.entries(transports)) {
  test(`a run with a tool goes over ${name}`, async (t) => {
    const daemon = await setUp(t, [toolCall("ping"), ["a\u2028b", "\r\n🦀"]]);
    const session = await (await open(daemon, t)).create({ cwd: daemon.cwd });
    await session.register([{ name: "ping", description: "Pings.", call: () => "pong" }]);
    const end = await session.run("go");
    assert.deepEqual([end.outcome, end.text], ["done", "a\u2028b\r\n🦀"]);
    assert.equal(daemon.model.requests[1].messages.at(-1).content, "pong");
    const events = await until(session, "run_end");
    assert.deepEqual([events[0].type, textOf(events), events.at(-1)], ["run_start", end.text, end]);
  });
}

test("sessions get the client's folder and environment, not the daemon's", async (t) => {
  const daemon = await setUp(t, [toolCall("bash", { command: "echo $MARK $PWD" }), "ok"]);
  await daemon.start();
  const client = await daemon.connect({ env: { ...daemon.env, MARK: "mine", UNSET: undefined } });
  await (await client.create({ cwd: "." })).run("go");
  assert.equal(daemon.model.requests[1].messages.at(-1).content.trim(), `mine ${daemon.cwd}`);
});

test("a WebSocket is sent only the version, and its token stays out of errors", async (t) => {
  const daemon = await setUp(t);
  const relay = await webSocketRelay(t, daemon);
  daemon.own(await connectWebSocket(relay.url));
  assert.deepEqual(relay.received[0].params, { protocolVersion: 1 });
  const refused = await connectWebSocket(`${relay.url}-not`).catch((error) => error);
  assert.match(refused.message, /^cannot connect to 127.0.0.1:\d+;/);
  assert.doesNotMatch(refused.message, /secret/);
});

test("a WebSocket that is closing is sent nothing, and the call fails", async (t) => {
  const daemon = await setUp(t);
  let socket;
  class Kept extends WebSocket {
    constructor(url) {
      super(url);
      socket = this;
    }
  }
  const client = await overWebSocket({ WebSocket: Kept, reconnect: "never" })(daemon, t);
  const send = t.mock.method(socket, "send");
  socket.close();
  await assert.rejects(client.call("daemon/status"), { kind: "closed" });
  assert.equal(send.mock.callCount(), 0);
});

test("clients that race start one daemon", async (t) => {
  const daemon = await setUp(t);
  const clients = await Promise.all([daemon.connect(), daemon.connect(), daemon.spawn()]);
  assert.equal(new Set(clients.map((client) => client.daemon.pid)).size, 1);
});

test("a private daemon is gone when its client has closed", async (t) => {
  const daemon = await setUp(t);
  const client = await daemon.spawn({ standalone: true });
  await client.close();
  assert.throws(() => process.kill(client.daemon.pid, 0), { code: "ESRCH" });
  assert.ok(!existsSync(daemon.socket));
  await assert.rejects(client.call("daemon/status"), { kind: "closed" });
});

test("a home that is too long for a socket is found where the daemon puts it", async (t) => {
  const daemon = await setUp(t, [], { homeName: "é".repeat(60) });
  daemon.env.AGENTD_HOME = `${daemon.cwd}/.././/${"é".repeat(60)}/`;
  const { daemon: info } = await daemon.spawn();
  assert.deepEqual((await daemon.connect({ start: false })).daemon, info);
  assert.ok(!existsSync(daemon.socket));
});

test("a daemon that cannot be had is an error that says why", async (t) => {
  const daemon = await setUp(t);
  await assert.rejects(daemon.connect({ start: false }), { kind: "closed", message: /no daemon/ });
  const program = join(daemon.root, "program");
  for (const open of [daemon.connect, daemon.spawn]) {
    await assert.rejects(open({ program }), { kind: "config", message: /cannot run/ });
  }
  writeFileSync(program, "#!/bin/sh\necho no room >&2; exit 3\n", { mode: 0o700 });
  for (const open of [daemon.connect, daemon.spawn]) {
    await assert.rejects(open({ program }), { message: /status 3: no room$/ });
  }
  const env = { ...daemon.env, AGENTD_SOCKET: join(daemon.root, "x".repeat(103)) };
  await assert.rejects(daemon.connect({ env }), { kind: "config", message: /shorten/ });
});

test("a socket that another user owns or could replace is refused", async (t) => {
  const daemon = await setUp(t);
  await daemon.start();
  const other = process.geteuid() + 1;
  const { mock } = t.mock.method(process, "geteuid", () => other);
  await assert.rejects(daemon.connect(), { kind: "config", message: /belongs to another user/ });
  mock.restore();
  chmodSync(daemon.home, 0o777);
  await assert.rejects(daemon.connect(), { kind: "config", message: /could replace/ });
});

test("a message of 30 MB goes both ways, and a longer one fails alone", async (t) => {
  const daemon = await setUp(t);
  const session = await (await daemon.connect()).create({ cwd: "." });
  const text = "€".repeat(10_000_000);
  await assert.rejects(session.prompt(text + text), { kind: "limit" });
  await session.prompt(text, { hold: true });
  assert.ok((await until(session, "queue")).at(-1).prompts[0].text === text);
});

test("half a surrogate pair is sent as a replacement character", async (t) => {
  const daemon = await setUp(t);
  const session = await (await daemon.connect()).create({ cwd: "." });
  await session.prompt("🦀 \ud83e \\ud83e \\\udd80", { hold: true });
  assert.equal((await session.abort())[0].text, "🦀 \ufffd \\ud83e \\\ufffd");
});

/** Stands in for a later release. It writes a byte at a time, and `extra` follows the snapshot. */
async function laterDaemon(t, extra) {
  const daemon = await setUp(t);
  const responses = recorder();
  const server = createServer((socket) => {
    socket.on("error", () => {});
    socket.on("data", async (line) => {
      const { id, method, error } = JSON.parse(line);
      if (!method) return responses.add(error);
      const messages = [{ id, result: { sessionId: "S", seq: 1 } }];
      if (method === "session/attach") messages.push(...extra);
      const lines = messages.map((each) => `${JSON.stringify({ jsonrpc: "2.0", ...each })}\n`);
      for (const byte of Buffer.from(lines.join("")))
        await setImmediate(socket.write(Buffer.of(byte)));
      if (messages.at(-1).id === null) socket.end();
    });
  });
  const path = join(daemon.root, "later.sock");
  await once(server.listen(path), "listening");
  t.after(() => server.close());
  const env = { AGENTD_SOCKET: path };
  const client = await daemon.connect({ env, start: false, reconnect: "never" });
  return { responses, session: await client.create({ cwd: "." }) };
}

test("unknown events pass through, and unknown requests are refused", async (t) => {
  const event = { type: "weather", sky: "🌧️ é" };
  const { session, responses } = await laterDaemon(t, [
    { method: "later/notification" },
    { method: "session/event", params: { sessionId: "S", seq: 2, event } },
    { id: "x", method: "later/request" },
  ]);
  assert.deepEqual(await until(session, "weather"), [event]);
  assert.equal((await responses.next()).code, -32601);
});

test("what the daemon says before it hangs up is the error", async (t) => {
  const { session } = await laterDaemon(t, [
    { id: null, error: { code: -32007, message: "slow" } },
  ]);
  await assert.rejects(session.events().next(), { kind: "closed", message: "slow" });
});

test("a side that does not speak JSON-RPC ends the connection", async (t) => {
  const { session } = await laterDaemon(t, [{ jsonrpc: "1.0" }]);
  await assert.rejects(session.events().next(), { kind: "parse" });
});
