// The library as its users get it: packed and installed, or bundled for a browser.
import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import { build } from "esbuild";
import { execute, setUp } from "./support/daemon.mjs";
import { toolCall } from "./support/model.mjs";
import { webSocketRelay } from "./support/relay.mjs";

const library = join(import.meta.dirname, "..");

test("the tarball installs, its types hold and its example runs", async (t) => {
  const { root, cwd, env, model } = await setUp(t, [toolCall("clock"), ["It is ", "late."]]);
  const npm = (folder, ...args) =>
    execute("npm", [...args, "--offline", "--no-update-notifier"], { cwd: folder, env });
  const packed = await npm(library, "pack", "--json", "--pack-destination", root);
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  await npm(cwd, "install", "--no-audit", join(root, JSON.parse(packed.stdout)[0].filename));

  const example = "node_modules/agentd-client/examples/ask.mjs";
  const { stdout } = await execute(process.execPath, [example, "What time is it?"], { cwd, env });
  assert.equal(stdout, "It is late.");
  assert.match(model.requests[1].messages.at(-1).content, /^\d{4}-\d\d-\d\dT/);

  copyFileSync(join(import.meta.dirname, "consumer.ts"), join(cwd, "consumer.ts"));
  const tsc = fileURLToPath(import.meta.resolve("typescript/bin/tsc"));
  const args = [tsc, "--strict", "--noEmit", "--module", "nodenext", "consumer.ts"];
  await execute(process.execPath, args, { cwd }).catch((error) => assert.fail(error.stdout));
});

test("the main entry bundles for a browser, and runs with none of Node's globals", async (t) => {
  const daemon = await setUp(t, ["hello"]);
  const { outputFiles } = await build({
    stdin: { contents: 'export * from "agentd-client";', resolveDir: library },
    bundle: true,
    platform: "browser",
    globalName: "agentd",
    write: false,
  });
  const web = {
    WebSocket,
    URL,
    TextEncoder,
    AbortController,
    queueMicrotask,
    setTimeout,
    clearTimeout,
  };
  const { connectWebSocket } = runInNewContext(`${outputFiles[0].text}; agentd`, web);
  const client = daemon.own(await connectWebSocket((await webSocketRelay(t, daemon)).url));
  const session = await client.create({ cwd: daemon.cwd });
  assert.equal((await session.run("go")).text, "hello");
});
