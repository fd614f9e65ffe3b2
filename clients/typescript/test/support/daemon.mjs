// A real daemon for one test: a temporary home, a project folder and a scripted model.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { connect, spawn } from "agentd-client/node";
import { startModel } from "./model.mjs";

export const execute = promisify(execFile);

/** The daemon starts on demand. Everything is stopped and removed when the test `t` ends. */
export async function setUp(t, script = [], { homeName = "home" } = {}) {
  const bin = resolve(process.env.AGENTD_BIN ?? "");
  assert.ok(existsSync(join(bin, "agentd")), "set AGENTD_BIN to the folder that has agentd");
  const root = realpathSync(mkdtempSync(join(tmpdir(), "agentd-ts-")));
  const [home, cwd] = [join(root, homeName), join(root, "project")];
  for (const folder of [home, cwd]) mkdirSync(folder, { mode: 0o700 });
  const model = await startModel(script);
  const providers = { mock: { baseUrl: model.baseUrl, models: [{ id: "scripted" }] } };
  writeFileSync(join(home, "models.json"), JSON.stringify({ providers }));

  const env = { PATH: bin + delimiter + process.env.PATH, HOME: root, AGENTD_HOME: home };
  const clients = [];
  const own = (client) => (clients.push(client), client);
  const stop = () => execute("agentctl", ["daemon", "stop"], { env });
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await stop();
    model.close();
    rmSync(root, { recursive: true });
  });
  return {
    root,
    home,
    cwd,
    env,
    model,
    socket: join(home, "agentd.sock"),
    /** Has the client closed when the test ends. */
    own,
    stop,
    start: async () => (await connect({ env })).close(),
    connect: async (options) => own(await connect({ env, cwd, ...options })),
    spawn: async (options) => own(await spawn({ env, cwd, ...options })),
  };
}

/** A session's events up to and including the first of this type. */
export async function until(session, type) {
  const events = [];
  for await (const event of session.events()) {
    events.push(event);
    if (event.type === type) return events;
  }
  assert.fail(`the events ended before ${type}`);
}

export const textOf = (events) =>
  events.flatMap((event) => (event.type === "text_delta" ? [event.text] : [])).join("");

/** Collects the values that `add` is called with. `next` waits for the first one not yet taken. */
export function recorder() {
  const all = [];
  let [taken, added] = [0, Promise.withResolvers()];
  return {
    all,
    add(value) {
      all.push(value);
      added.resolve();
      added = Promise.withResolvers();
    },
    async next() {
      while (taken === all.length) await added.promise;
      return all[taken++];
    },
  };
}
