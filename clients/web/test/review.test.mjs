// A session's changes: comments, rejecting, the outcomes of a landing, and attempts side by side.
import assert from "node:assert/strict";
import { gone, holds, pageTest, PHONE, shows, toolCall } from "./support/suite.mjs";
import { addModels, edit, makeRepository, partsOf, write } from "./support/team.mjs";
import { dropAfter, holdBack } from "./support/tunnel.mjs";

const LINES = Array.from({ length: 30 }, (_, index) => `let v${index + 1};\n`).join("");

pageTest("comments keep to their lines, and what is rejected can come back", async (start) => {
  const script = [
    [edit("a.js", "let v2;\n", ""), edit("a.js", "let v25;", "const last = 1;")],
    "Done.",
    edit("a.js", "let v1;\n", "// One\n// Two\nlet v1;\n"),
    "Done.",
  ];
  const web = await start(script, { files: { "a.js": LINES }, ...PHONE });
  const { page, button } = web;
  const { main, group, tab } = partsOf(web);
  const line = (text) => main.locator(".line", { hasText: text });
  const draft = main.getByRole("textbox", { name: "Comment" });
  const session = await web.open();
  await session.run("go");
  await tab("Changes").tap();
  await shows(line("const last").locator(".hl-keyword"), "const");
  const numbers = (text) => line(text).locator(".gutter span").allInnerTexts();
  assert.deepEqual(
    [await numbers("v2;"), await numbers("v3;"), await numbers("v25;"), await numbers("last")],
    [["2", ""], ["3", "2"], ["25", ""], ["", "24"]],
  );

  await button("Comment on line 1").focus();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.type("Keep this");
  await page.keyboard.press("Control+Enter");
  await shows(main.getByRole("article"), "Keep this");

  await line("const last").locator("code").tap();
  await draft.fill("Half");
  await tab("Conversation").tap();
  await page.reload();
  await tab("Changes").tap();
  await holds(draft, "Half");
  await draft.press("End");
  await session.run("move the lines");
  await line("// Two").waitFor();
  await page.keyboard.type(" written");
  await button("Add comment").tap();
  await button("Send 2 comments").waitFor();
  const { comments } = await web.client.call("review/show", { session: session.id });
  assert.deepEqual(
    comments.map(({ line, old = false, quote, text }) => [line, old, quote, text]),
    [
      [2, true, "let v2;", "Keep this"],
      [26, false, "const last = 1;", "Half written"],
    ],
  );
  await button("Remove comment").first().tap();
  await button("Send 1 comment").waitFor();

  const changed = web.read("a.js");
  // A tap this soon and this near to the last would be the second of a double tap.
  await button("Reject hunk").first().click();
  await gone(line("// Two"));
  assert.equal(web.read("a.js"), LINES.replace("let v25;", "const last = 1;"));
  await group("Rejected").getByRole("button", { name: "Bring back" }).tap();
  await gone(group("Rejected"));
  assert.equal(web.read("a.js"), changed);
  await main.locator(".line.added", { hasText: "// Two" }).waitFor();

  web.write(web.cwd, "a.js", changed.replace("last = 1", "last = 2"));
  const release = await holdBack(page, "review/reject");
  await button("Reject file").tap();
  await line("// One").locator("code").tap();
  await page.keyboard.type("Still");
  await release();
  await shows(page.locator(".toast"), "in the way");
  await page.keyboard.type(" typing");
  await holds(draft, "Still typing");
  await button("See why").tap();
  await page.getByRole("button", { name: "Force", disabled: false }).waitFor();
  await page.keyboard.type(" \n");
  await shows(web.modal, "in the way");
  assert.match(web.read("a.js"), /last = 2/);
  await button("Force").tap();
  await shows(group("Rejected"), "a.js");
  assert.match(web.read("a.js"), /let v25;/);
});

pageTest("a half-written comment on a brace moves to no other brace", async (start) => {
  const block = (name) => `function ${name}() {\n  return "${name}";\n}\n`;
  const blocks = (...names) => write("a.js", names.map(block).join(""));
  const script = [blocks("a", "b"), "Done.", blocks("z", "a", "b"), "Done.", blocks("z", "b")];
  const web = await start([...script, "Done."]);
  const { main, tab } = partsOf(web);
  const session = await web.open();
  await session.run("write");
  await tab("Changes").click();
  await web.button("Comment on line 3").click();
  await web.page.keyboard.type("Ends too soon");
  await session.run("add one above");
  await main.locator('.line:has([aria-label="Comment on line 6"]) + div textarea').waitFor();
  // An edit by hand comes with no event, and the comment still finds its line.
  const text = web.read("a.js");
  web.write(web.cwd, "a.js", `// By hand\n${text}`);
  await web.button("Add comment").click();
  await gone(main.locator("textarea"));
  await shows(main.locator('.line:has([aria-label="Comment on line 6"]) + div'), "Ends too soon");
  await web.button("Comment on line 6").click();
  await web.page.keyboard.type("And another");
  web.write(web.cwd, "a.js", text);
  await session.run("remove it");
  await shows(main, "This line has changed since you began.");
});

pageTest("hundreds of files keep the page small, and each can be reached", async (start) => {
  const command = "seq 20000 | split -l 50 -d -a 3 - file";
  const web = await start([toolCall("bash", { command }), "Done."]);
  const { group, tab } = partsOf(web);
  await (await web.open({ mode: "auto" })).run("go");
  await tab("Changes").click();
  await shows(group("Changes"), "400 files changed");
  await web.button("Go to a file").click();
  await web.page.keyboard.type("file380\n");
  await group("file380").getByRole("button", { name: "Comment on line 50" }).waitFor();
  assert.ok((await web.page.locator(".line").count()) < 1000);
});

pageTest("a landing shows its check, failures and files left out, and is undone", async (start) => {
  const files = {
    ".gitignore": "*.log\n",
    "package.json": { scripts: { test: "true" } },
  };
  const web = await start([[write("new.js", "1\n"), write("run.log", "2\n")], "Done."], { files });
  const { button, modal } = web;
  const { bar, field, group, tab } = partsOf(web);
  const git = await makeRepository(web);
  const session = await web.open({ worktree: "work" });
  await session.run("Add a file");
  await tab("Changes").click();

  await button("Land…").click();
  await modal.getByLabel("Commit message").fill("My words");
  await modal.getByText("Check and repair").click();
  const waits = "echo Checking it; until test -f go; do sleep 0.05; done; rm go";
  await field("Another check").fill(`${waits}; ! test -f new.js`);
  await modal.getByLabel("back to the agent once").uncheck();
  await button("Land").click();
  await shows(bar.locator(".output"), "Checking it");
  web.write(session.snapshot.cwd, "go", "");
  await shows(bar, "It did not pass, so main is unchanged");

  await button("Land…").click();
  await holds(field("Another check"), `${waits}; ! test -f new.js`);
  await field("Another check").fill("");
  await button("As a pull request").click();
  await button("Push and open").click();
  await shows(bar.getByRole("alert"), /remote|gh/);

  await button("Land…").click();
  await holds(modal.getByLabel("Commit message"), "My words");
  await button("Push and open").waitFor();
  await button("On main").click();
  await button("Land").click();
  await shows(bar, "Left out: run.log");
  assert.equal(await git("show", "--format=%s", "--name-only"), "My words\n\nnew.js\n");

  // A run that the bar did not see takes the place of the outcome.
  await tab("Conversation").click();
  web.model.script.push("Nothing to add.");
  await session.run("Any more?");
  await shows(web.transcript, "Nothing to add.");
  await web.idle();
  await tab("Changes").click();
  await button("Land…").waitFor();
  assert.doesNotMatch(await bar.innerText(), /Landed on main/);

  await web.page.reload();
  await button("Undo the landing…").click();
  await button("Take it off main").click();
  await shows(bar, "Taken off main again");
  assert.equal(await git("log", "--format=%s"), "Begin\n");

  await button("Land…").click();
  await button("Land").click();
  await button("Include…").click();
  await modal.getByLabel("run.log").check();
  await button("Land").click();
  await gone(button("Include…"));
  await shows(bar, "Landed on main");
  assert.equal(await git("ls-files", "*.log"), "run.log\n");

  // The reply is lost, and the bar still comes to say how the work stands.
  web.model.script.push([write("more.js", "3\n"), write("other.js", "4\n")], "Done.");
  await session.run("Add another");
  await shows(bar, /Verified\s*Not on main yet/);
  await button("Reject file").last().click();
  await shows(bar, /Not (checked|verified)\s*Not on main yet/);
  await dropAfter(web.page, "session/land");
  await button("Land…").click();
  await button("Land").click();
  await shows(bar, "since it was last landed");
  await gone(bar.getByRole("alert"));

  web.model.script.push(write("new.js", "theirs\n"), "Done.");
  await session.run("Change it");
  web.write(web.cwd, "new.js", "mine\n");
  await git("commit", "--all", "--message", "Mine");
  await shows(bar, "Not on main yet");
  await button("Land…").click();
  await button("Land").click();
  await shows(bar, "Conflict markers are still in new.js");
  await shows(group("new.js").locator(".tag"), "conflict");
});

pageTest("attempts stand side by side, and another can be taken", async (start, t) => {
  const files = { "package.json": { scripts: { test: "! grep -q wrong answer" } }, answer: "\n" };
  const web = await start([], { files });
  const { page, button } = web;
  const { field, card } = partsOf(web);
  await makeRepository(web);
  await addModels(t, web, {
    good: [write("answer", "right\n"), "It is right."],
    poor: [write("answer", "wrong\n"), ...Array(8).fill("It may do.")],
  });
  await page.goto(web.url);
  await button("Start a session").click();
  await field("Task").fill("Answer");
  await button("Attempts").click();
  await field("How many").selectOption("2");
  await field("Attempt 1").selectOption("poor/agent");
  await field("Attempt 2").selectOption("good/agent");
  await button("Start").click();
  await card("Answer", "Finished").getByRole("link", { name: "Answer" }).click();
  await shows(web.transcript, /Receipt[^]*That was an attempt[^]*Receipt/);
  await page.getByRole("link", { name: "Compare" }).click();

  await shows(card("Attempt 1"), /poor\/agent.*Not verified[^]*It may do\.[^]*wrong/);
  await shows(card("Attempt 2"), /good\/agentAppliedVerified[^]*It is right\.[^]*right/);
  const tops = () => page.locator(".attempt").evaluateAll((all) => all.map((one) => one.offsetTop));
  assert.equal(new Set(await tops()).size, 1);
  await page.setViewportSize(PHONE.viewport);
  assert.equal(new Set(await tops()).size, 2);
  assert.equal(web.read("answer"), "right\n");

  await button("Take this one").click();
  await button("Go there").click();
  await page.getByRole("link", { name: "Compare" }).click();
  await shows(card("Attempt 1"), "Applied");
  assert.equal(web.read("answer"), "wrong\n");
});
