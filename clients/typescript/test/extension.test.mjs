// Native extensions, started by the real daemon.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setUp, until } from "./support/daemon.mjs";
import { toolCall } from "./support/model.mjs";

const example = join(import.meta.dirname, "../../../examples/extensions/format.mjs");

/** A file that runs `body`, a function of the extension, in its own process. */
function write({ root }, body) {
  const path = join(root, "extension.mjs");
  const lines = [
    "#!/usr/bin/env node",
    `import { Extension } from "${import.meta.resolve("agentd-client/extension")}";`,
    "const extension = new Extension();",
    `(${body})(extension);`,
    "extension.run();",
  ];
  writeFileSync(path, lines.join("\n"));
  return path;
}

async function start(t, script, extension, { flags, onDialog } = {}) {
  const daemon = await setUp(t, script);
  const path = typeof extension === "string" ? extension : write(daemon, extension);
  const overrides = { extensions: [path], flags };
  const session = await (await daemon.connect()).create({ cwd: ".", overrides }, { onDialog });
  const run = async (text) => (await session.prompt(text), until(session, "run_end"));
  const sent = (role) =>
    daemon.model.requests
      .at(-1)
      .messages.flatMap((message) => (message.role === role ? [message.content] : []))
      .filter((content) => !content.startsWith("<environment>"));
  return { ...daemon, session, run, sent };
}

const ofType = (events, type) => events.filter((event) => event.type === type);
const notices = (events) => ofType(events, "notice").map(({ message }) => message);

test("a tool answers, shows output and reads a flag, and printing disturbs nothing", async (t) => {
  const script = [toolCall("greet", { name: "Ada" }), toolCall("fail"), "ok"];
  const body = (extension) => {
    const greeting = extension.flag("greeting");
    const parameters = { type: "object", properties: { name: { type: "string" } } };
    const call = ({ name }, _, show) => {
      console.log("a line");
      process.stdout.write("half a line");
      show("thinking");
      return extension.state().then(() => `${greeting()}, ${name}`);
    };
    extension.tool({ name: "greet", description: "Greets", parameters, call });
    extension.tool({ name: "fail", description: "Fails", call: () => Promise.reject("broken") });
  };
  const { run, sent } = await start(t, script, body, { flags: { greeting: "Ahoy" } });
  const events = await run("go");
  assert.deepEqual(sent("tool"), ["Ahoy, Ada", "broken"]);
  assert.equal(ofType(events, "tool_output")[0].text, "thinking");
  assert.deepEqual(notices(events), []);
});

test("hooks change the prompt, and block a call by answering or by throwing", async (t) => {
  const touch = (name) => toolCall("bash", { command: `touch ${name}` });
  const names = ["blocked", "thrown", "made"];
  const { run, sent, cwd } = await start(t, [...names.map(touch), "ok"], (extension) => {
    extension.on("input", ({ text }) => ({ text: text.toUpperCase() }));
    extension.on("toolCall", ({ arguments: { command } }) => {
      if (command.includes("thrown")) throw new Error("broken");
      if (command.includes("blocked")) return { block: "Not that one." };
    });
  });
  await run("go");
  assert.deepEqual(sent("user"), ["GO"]);
  assert.match(sent("tool")[0], /Not that one/);
  assert.deepEqual(
    names.filter((name) => existsSync(join(cwd, name))),
    ["made"],
  );
});

test("a command asks, stores, sets a badge and prompts the model", async (t) => {
  const answers = [{ optionId: "yes" }, { optionId: "2" }, { text: "Ada" }, { cancelled: true }];
  const body = (extension) => {
    const { dialogs } = extension;
    const run = async (args) => {
      await extension.store("answers", [
        await dialogs.confirm("Sure?"),
        await dialogs.select("Which?", ["red", "green"]),
        await dialogs.input("Who?"),
        await dialogs.editor("What?"),
      ]);
      await extension.badge("survey", "taken");
      await extension.send(`Thank ${args}`);
      return `idle: ${(await extension.state()).isIdle}`;
    };
    extension.command({ name: "survey", run });
  };
  const { run, sent } = await start(t, ["ok"], body, { onDialog: () => answers.shift() });
  const events = await run("/survey them");
  const stored = events.find(({ entry }) => entry?.customType === "answers").entry;
  assert.deepEqual(stored.data, [true, "green", "Ada", null]);
  assert.deepEqual(ofType(events, "badge"), [{ type: "badge", key: "survey", text: "taken" }]);
  assert.deepEqual(sent("user"), ["Thank them"]);
  assert.match(JSON.stringify(events), /idle: true/);
});

test("a signal closes a dialog", async (t) => {
  const body = (extension) => {
    extension.on("input", async () => {
      const controller = new AbortController();
      await extension.watch(({ type }) => type === "dialog_open" && controller.abort());
      return { text: `${await extension.dialogs.confirm("Sure?", { signal: controller.signal })}` };
    });
  };
  const { run, sent } = await start(t, ["ok"], body, { onDialog: () => {} });
  await run("go");
  assert.deepEqual(sent("user"), ["false"]);
});

test("what is registered or removed later holds from the next request on", async (t) => {
  const { run, model } = await start(t, [toolCall("once"), "ok"], (extension) => {
    extension.on("beforeRun", () => {
      const remove = extension.tool({ name: "once", description: "d", call: () => (remove(), "") });
    });
  });
  await run("go");
  const offers = ({ tools }) => tools.some((tool) => tool.function.name === "once");
  assert.deepEqual(model.requests.map(offers), [true, false]);
});

const waiters = {
  hook: (extension) => {
    extension.on("toolCall", async (_, signal) => {
      signal.onabort = () => extension.notify("aborted");
      await extension.notify("waiting");
      await new Promise(() => {});
    });
  },
  tool: (extension) => {
    const call = async (_, signal) => {
      signal.onabort = () => extension.notify("aborted");
      await extension.notify("waiting");
      await new Promise(() => {});
    };
    extension.tool({ name: "read", description: "Waits", call });
  },
};
for (const [name, body] of Object.entries(waiters)) {
  test(`an abort reaches the signal of a ${name}`, async (t) => {
    const args = name === "hook" ? { path: "a" } : {};
    const { session } = await start(t, [toolCall("read", args)], body);
    await session.prompt("go");
    assert.deepEqual(notices(await until(session, "notice")), ["waiting"]);
    await session.abort();
    assert.deepEqual(notices(await until(session, "notice")), ["aborted"]);
  });
}

test("it exits when its input closes, though a timer is running", async (t) => {
  const path = write(await setUp(t), () => setInterval(() => {}, 1000));
  const child = spawn(process.execPath, [path]);
  t.after(() => child.kill());
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
});

test("the example formats what is written, and tells the model of a change or a failure", async (t) => {
  const files = { "it's $odd.txt": "b\na\n", "sorted.txt": "a\nb\n", "bad.txt": "" };
  const calls = Object.entries(files).map(([path, content]) =>
    toolCall("write", { path, content }),
  );
  const format = 'f() { [ -s "$1" ] || { echo empty >&2; exit 1; }; sort -o "$1" "$1"; }; f';
  const { run, sent, cwd } = await start(t, [...calls, "ok"], example, { flags: { format } });
  await run("go");
  assert.equal(readFileSync(join(cwd, "it's $odd.txt"), "utf8"), "a\nb\n");
  const remarks = sent("tool").map((text) => /The formatter [^.]*/.exec(text)?.[0]);
  assert.deepEqual(remarks, [
    "The formatter changed the file",
    undefined,
    "The formatter failed: empty",
  ]);
});
