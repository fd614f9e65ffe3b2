// A task from its first prompt to a second branch, and what the conversation shows on the way.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  failure,
  gate,
  gone,
  holds,
  pageTest,
  promptsOf,
  shows,
  thinking,
  toolCall,
} from "./support/suite.mjs";

/** `agentctl attach`, with a way to wait for what it prints. */
function attach(t, { env }, id) {
  const child = spawn("sh", ["-c", 'exec agentctl attach "$0" 2>&1', id], { env });
  t.after(() => child.kill());
  const chunks = on(child.stdout.setEncoding("utf8"), "data", { close: ["end"] });
  let printed = "";
  return {
    async prints(pattern) {
      while (!pattern.test(printed)) {
        const { value, done } = await chunks.next();
        assert.ok(!done, `it ended without ${pattern}:\n${printed}`);
        printed += value[0];
      }
    },
    leave: () => (child.stdin.end("/quit\n"), once(child, "exit")),
  };
}

pageTest(
  "a task is done, approved beside the CLI, reloaded in mid-stream and branched",
  async (start, t) => {
    const pause = gate();
    const script = [
      toolCall("write", { path: "greet.py", content: "print('hello')\n" }),
      toolCall("bash", { command: "rm -rf build" }),
      ["The first half, ", pause, "and the second."],
      "Another way.",
    ];
    const web = await start(script, { files: { "build/old": "" } });
    const { page, transcript, question, composer, button } = web;
    await page.goto(web.url);
    await button("Start a session").click();
    await button("Start").click();
    await web.say("Write a greeter");

    await shows(question, "rm -rf build");
    const cli = attach(t, web, page.url().split("/").at(-1));
    await cli.prints(/Allow bash\?[^]*rm -rf build/);
    assert.ok(existsSync(join(web.cwd, "build")));
    await button("Allow").click();
    await gone(question);
    await cli.prints(/The first half/);
    assert.ok(!existsSync(join(web.cwd, "build")));
    assert.equal(web.read("greet.py"), "print('hello')\n");

    await shows(transcript, "The first half,");
    await composer.fill("half typed");
    await page.reload();
    await shows(transcript, "The first half,");
    await holds(composer, "half typed");
    pause.open();
    await web.idle();
    assert.deepEqual(await transcript.locator(".reply").allInnerTexts(), [
      "The first half, and the second.",
    ]);
    await cli.leave();

    await composer.fill("");
    await button("Edit on a new branch").click();
    await holds(composer, "Write a greeter");
    await gone(transcript.locator(".reply"));
    await web.say("Write a farewell");
    await shows(transcript, "Another way.");
    assert.deepEqual(promptsOf(web.model.requests.at(-1)), ["Write a farewell"]);
    await page.getByRole("link", { name: "Tree" }).click();
    await shows(page.locator(".node.left"), "Write a greeter");
    await shows(page.locator(".node.active"), "Write a farewell");
  },
);

pageTest("a reply is Markdown with highlighted code, and its thinking is folded", async (start) => {
  const text =
    "# Plan\n\n1. **bold** &amp; `a<b`\n\n| k |\n|---|\n| v |\n\n```rust\nfn main() {}\n```";
  const web = await start([[thinking("First line.\n\nSecond thought."), text]]);
  const { transcript } = web;
  await (await web.open()).run("go");
  await shows(transcript.getByRole("cell"), "v");
  await transcript.getByRole("heading", { name: "Plan" }).waitFor();
  assert.equal(
    await transcript.getByRole("listitem").innerHTML(),
    "<strong>bold</strong> &amp; <code>a&lt;b</code>",
  );
  assert.deepEqual(await transcript.locator("pre .hl-keyword").allInnerTexts(), ["fn"]);
  await shows(transcript.locator(".row[data-key]"), "Plan");
  assert.doesNotMatch(await transcript.innerText(), /Second thought/);
  await web.button(/^Thinking First/).click();
  await shows(transcript, "Second thought.");
});

pageTest("a tool's output shows while it runs, and an edit shows as a diff", async (start) => {
  const command = "echo $((6 * 7)) so far; until [ -s ../go ]; do sleep 0.02; done; cat ../go";
  const edit = { path: "q.sql", edits: [{ oldText: "-- old", newText: "++ new" }] };
  const web = await start([toolCall("bash", { command }), toolCall("edit", edit), "ok"], {
    files: { "q.sql": "SELECT 1;\n-- old\n" },
  });
  await web.open({ mode: "auto" });
  await web.say("go");
  await shows(web.transcript.locator(".output"), "42 so far");
  await web.transcript.getByRole("img", { name: "Running" }).waitFor();
  web.write(web.root, "go", "released");
  await shows(web.button(/^edit/), "+1 −1");
  const lines = web.transcript.locator(".diff > div");
  assert.deepEqual(
    await lines.evaluateAll((all) =>
      all.map((line) => [line.className, ...[...line.children].map((cell) => cell.textContent)]),
    ),
    [
      ["same", "1", "1", "", "SELECT 1;"],
      ["removed", "2", "", "−", "-- old"],
      ["added", "", "2", "+", "++ new"],
    ],
  );
  await web.button(/^bash/).click();
  await shows(web.transcript.locator(".output"), "released");
});

pageTest("a retry shows while it is waited for, and a failed run says why", async (start) => {
  const settings = { retry: { baseDelayMs: 60_000 } };
  const web = await start([failure(503, "overloaded"), failure(400, "bad request here")], {
    settings,
  });
  await web.open();
  await web.say("go");
  await shows(web.transcript.locator(".activity"), /Retry 1 of 3.*overloaded/);
  await web.button("Stop").click();
  await gone(web.transcript.locator(".activity"));
  await web.say("again");
  await shows(web.transcript.locator(".note.error"), "bad request here");
});

pageTest("a check shows its failure, and then that it passed", async (start) => {
  const write = (content) => toolCall("write", { path: "state", content });
  const web = await start([write("broken"), "done", write("good"), "fixed"]);
  web.write(web.home, "verify.json", {
    command: "grep good state || { echo still $(cat state); exit 1; }",
  });
  await web.open();
  await web.say("go");
  await shows(web.transcript, "Check passed");
  assert.match(
    (await web.transcript.locator(".check").allInnerTexts()).join(),
    /^Check failed[^]*still broken[^]*Check passed/,
  );
});

pageTest("the plan and the receipt are plain text, and outlast a reload", async (start) => {
  const items = [
    { text: "Write <b>it</b>", status: "completed" },
    { text: "Test it", status: "pending" },
  ];
  const web = await start([
    toolCall("plan", { items }),
    toolCall("write", { path: "<i>.txt", content: "x" }),
    toolCall("bash", { command: "false" }),
    "All tests pass.",
  ]);
  await web.open({ tools: ["+plan"] });
  await web.say("go");
  const receipt = web.transcript.locator(".receipt");
  const isAllShown = async () => {
    await shows(receipt, "1 file changed · 1 command run · no check ran");
    const lines = await receipt.locator("dd").allInnerTexts();
    assert.deepEqual(lines.slice(0, 2), ["<i>.txt (new)", "false (failed)"]);
    const steps = web.transcript.getByRole("list", { name: "Plan" }).getByRole("listitem");
    assert.deepEqual(await steps.allTextContents(), ["● Write <b>it</b>", "○ Test it"]);
  };
  await isAllShown();
  await web.page.reload();
  await isAllShown();
});

pageTest("a subagent can be watched while it works, and its answer is shown", async (start) => {
  const pause = gate();
  const web = await start([
    toolCall("subagent", { tasks: ["Find the port"] }),
    ["Looking. ", pause, "It is 8080."],
    "ok",
  ]);
  const { page, transcript } = web;
  await web.open({ tools: ["+subagents"], name: "Parent" });
  await web.say("go");
  await web.list.locator("li li").getByRole("img", { name: "working" }).waitFor();
  await transcript.getByRole("link").click();
  await shows(transcript, "Looking.");
  await page.getByRole("link", { name: "for Parent" }).click();
  await web.button(/^subagent/).waitFor();
  pause.open();
  await web.idle();
  await web.button(/^subagent/).click();
  await shows(transcript.locator(".answer"), /explorer Find the port.*done.*It is 8080\./);
  await transcript.getByRole("link").click();
  await shows(transcript.getByRole("article", { name: "You" }), "Find the port");
});

pageTest(
  "a summary is previewed, corrected and then unfolds in the conversation",
  async (start) => {
    const script = [
      "One. ".repeat(200),
      "Two. ".repeat(200),
      "We changed src/invented.rs today.",
      "ok",
    ];
    const web = await start(script, { settings: { compaction: { keepRecentTokens: 100 } } });
    const { modal, button, transcript } = web;
    const session = await web.open();
    for (const text of ["first", "second"]) await session.run(text);
    await button(/^Context/).click();
    await button("Compact…").click();
    await button("Draft a summary").click();
    await shows(modal.locator(".unverified"), "src/invented.rs");
    await modal
      .getByLabel("Summary", { exact: true })
      .fill("Corrected, but for src/other.rs alone.");
    await button("Use this summary").click();
    await gone(modal);
    await button(/^Summary of earlier messages.*1 unverified term/).click();
    await shows(transcript.locator(".summary .markdown"), "Corrected, but");
    await session.run("third");
    assert.match(promptsOf(web.model.requests.at(-1))[0], /Corrected, but/);
  },
);

pageTest("what a model or a tool says is never live, and loads nothing", async (start) => {
  // A port of the test's own, so that a slip would reach nothing else.
  const web = await start();
  const bait = web.model.baseUrl;
  const html = `<img src="${bait}/a.png" onerror="alert(1)"><script>alert(2)</script><iframe src="${bait}"></iframe>`;
  const markdown = [
    html,
    `<div>${html}</div>`,
    `Inline <b onclick="alert(3)">bold</b> ![pixel](${bait}/b.png) ![drawn](data:image/svg+xml,%3Csvg/%3E)`,
    `[run](javascript:alert(4)) [mixed](JaVaScRiPt:alert(5)) [coded](&#106;avascript:alert(6)) [near](/rpc) [far](//127.0.0.1/)`,
    `[fine](${bait}/page) <mailto:a@example.com>`,
    `\`\`\`html\n${html}\n\`\`\``,
  ].join("\n\n");
  web.write(web.cwd, "page.html", html);
  const calls = [
    toolCall("bash", { command: "cat page.html; exit 1" }),
    toolCall("write", { path: "<i>.html", content: html }),
  ];
  const bottomless = `${">".repeat(3000)} deep`;
  web.model.script.push([thinking(html), bottomless, ...calls], [markdown, "\n\nThe end."]);
  await (await web.open({ name: html.slice(0, 60) })).run(html);
  await shows(web.transcript.locator(".row[data-key]"), "The end.");
  await web.button(/^Thinking </).click();

  await shows(web.transcript, "deep");
  for (const part of [".prompt", ".thinking .markdown", ".output", ".diff", ".literal", ".code"]) {
    await shows(web.transcript.locator(part), "<script>alert(2)</script>");
  }
  assert.equal(
    await web.page.locator("body :is(img, script, iframe, b, i, [onclick], [onerror])").count(),
    0,
  );
  const links = await web.transcript
    .locator("a")
    .evaluateAll((all) => all.map((link) => [link.href, link.rel]));
  const expected = [`${bait}/b.png`, `${bait}/page`, "mailto:a@example.com"];
  assert.deepEqual(
    links,
    expected.map((href) => [href, "noopener noreferrer"]),
  );
});
