// Fifty restarts of the daemon under ten working sessions, an editor, a terminal and the page.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { textOf, until } from "../../typescript/test/support/daemon.mjs";
import { gate, pageTest, shows, toolCall } from "./support/suite.mjs";
import { addModels, makeRepository, write } from "./support/team.mjs";

const RESTARTS = 50;
const NAMES = Array.from({ length: 10 }, (_, index) => `agent${index}`);
const STEPS = Array.from({ length: RESTARTS }, (_, step) => step);

/** Every tenth step is a command, which asks first every other time. The others write a file. */
function callOf(name, step) {
  const turn = step + NAMES.indexOf(name);
  if (turn % 10 !== 0) return write(`${name}/${step}.txt`, `${step}\n`);
  const asks = turn % 20 === 0 ? `touch ${name}.asked && ` : "";
  return toolCall("bash", { command: `${asks}echo ${step} >> ${name}.log` });
}

const wordsOf = (name) => STEPS.map((step) => `${name} takes step ${step}.`);

/** An editor on `agentd acp`, which allows what it is asked to and collects what the agent says. */
function startEditor(t, { env, cwd }, model) {
  const stdio = ["pipe", "pipe", "inherit"];
  const agent = spawn("agentd", ["acp", "--model", model], { env, cwd, stdio });
  t.after(() => agent.kill());
  const send = (message) =>
    agent.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const replies = [];
  const editor = {
    said: "",
    permissions: 0,
    call: (method, params) =>
      new Promise((resolve) => send({ id: replies.push(resolve) - 1, method, params })),
  };
  createInterface({ input: agent.stdout }).on("line", (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === undefined) replies[id](result ?? error);
    if (params?.update?.sessionUpdate === "agent_message_chunk") {
      editor.said += params.update.content.text;
    }
    if (method === "session/request_permission") {
      editor.permissions++;
      const { optionId } = params.options.find(({ kind }) => kind === "allow_once");
      setTimeout(() => send({ id, result: { outcome: { outcome: "selected", optionId } } }), 300);
    }
  });
  return editor;
}

pageTest("fifty restarts cost no run, repeat no command and split no transcript", async (start, t) => {
  const web = await start([], {
    settings: { permissions: { ask: ["bash(touch *)"] }, defaultTools: ["+background"] },
    files: { ".env": "API_KEY=sk-live-0123456789abcdef\n", ".gitignore": ".env\n", "mine.md": "" },
  });
  await makeRepository(web);
  web.write(web.cwd, "mine.md", "Not committed\n");
  // Each step's reply stays in mid-stream until its restart has been asked for.
  const gates = STEPS.map(gate);
  const finish = join(web.root, "finish");
  const scriptOf = (name) => [
    toolCall("background", {
      command: `echo begun >> ${name}.slow; until [ -e ${finish} ]; do sleep 0.2; done; exit 3`,
    }),
    ...STEPS.map((step) => [wordsOf(name)[step], gates[step], callOf(name, step)]),
    "Waiting.",
    "All done.",
  ];
  const models = await addModels(t, web, Object.fromEntries(NAMES.map((it) => [it, scriptOf(it)])));

  const editor = startEditor(t, web, "agent0/agent");
  await editor.call("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await editor.call("session/new", { cwd: web.cwd, mcpServers: [] });
  const sessions = [await web.client.open({ session: sessionId })];
  const onDialog = () => sleep(300, { optionId: "allow" });
  for (const name of NAMES.slice(1)) {
    sessions.push(await web.client.create({ cwd: ".", model: `${name}/agent` }, { onDialog }));
  }
  await web.page.goto(`${web.url}#/session/${sessionId}`);
  await web.page.getByRole("button", { name: /^Mode:/ }).waitFor();
  const prompt = [{ type: "text", text: "Work" }];
  const inEditor = editor.call("session/prompt", { sessionId, prompt });
  const inTerminal = web.agentctl("run", "--on-ask=allow", "--session", sessions[1].id, "Work");
  inTerminal.child.stdin.end();
  await Promise.all(sessions.slice(2).map((session) => session.prompt("Work")));
  const heard = Promise.all(sessions.map((session) => until(session, "run_end")));

  const eventually = async (holds) => {
    while (!(await holds())) await sleep(20, undefined, { signal: t.signal });
  };
  const asked = () => Object.values(models).map(({ requests }) => requests.length);
  const isRestartWaiting = async () =>
    (await web.client.call("daemon/status", {})).restartWaitsFor?.length > 0;
  for (const step of STEPS) {
    await eventually(() => Math.max(...asked()) >= step + 2);
    const restarting = web.agentctl("daemon", "restart");
    await eventually(isRestartWaiting);
    gates[step].open();
    await restarting;
  }
  await eventually(() => Math.min(...asked()) >= RESTARTS + 2);
  web.write(web.root, "finish", "");

  const log = readFileSync(join(web.home, "daemon.log"), "utf8");
  assert.equal(log.match(/ restarted /g).length, RESTARTS);
  assert.doesNotMatch(log, /WARN|ERROR/);
  for (const [index, events] of (await heard).entries()) {
    const name = NAMES[index];
    const { outcome, turns, text } = events.at(-1);
    assert.deepEqual([outcome, turns, text], ["done", RESTARTS + 3, "All done."]);
    assert.equal(textOf(events), `${wordsOf(name).join("")}Waiting.All done.`);
    const commands = STEPS.filter((step) => callOf(name, step).name === "bash");
    assert.equal(web.read(`${name}.log`), commands.map((step) => `${step}\n`).join(""));
    assert.equal(web.read(`${name}.slow`), "begun\n");
    assert.match(JSON.stringify(models[name].requests.at(-1).messages.at(-1)), /Exit status 3/);

    const entries = events.filter(({ type }) => type === "entry").map(({ entry }) => entry);
    const stored = readFileSync(sessions[index].snapshot.path, "utf8").trim().split("\n");
    assert.deepEqual(entries, stored.slice(-entries.length).map((line) => JSON.parse(line)));
    assert.ok(entries.every(({ message }) => !message?.isError));
  }
  assert.equal((await inEditor).stopReason, "end_turn");
  const inOrder = (text) => text.match(/agent0 takes step \d+\.|All done\./g);
  assert.deepEqual(inOrder(editor.said), [...wordsOf("agent0"), "All done."]);
  assert.equal(editor.permissions, 3);
  await shows(web.transcript, "All done.");
  assert.deepEqual(inOrder(await web.transcript.innerText()), inOrder(editor.said));
  assert.equal((await inTerminal).stdout, "All done.\n");
  assert.equal(web.read("mine.md"), "Not committed\n");
});
