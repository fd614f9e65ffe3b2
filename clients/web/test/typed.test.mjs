// What has been typed is never lost, changed or sent twice.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gate, gone, holds, pageTest, promptsOf, shows, toolCall } from "./support/suite.mjs";
import { excuseDrops, holdBack, tunnel } from "./support/tunnel.mjs";

pageTest("a prompt on a stalled connection stays in view, and arrives once", async (start, t) => {
  const web = await start(["One.", "Two.", "Three.", "Four.", "Five."]);
  const { page, transcript } = web;
  const line = await tunnel(t, web.url);
  await page.clock.install();
  const session = await web.open({}, line.url);
  const outbox = page.getByRole("region", { name: "Not yet delivered" });
  const sendStalled = async (text, answer) => {
    await web.say(text);
    await shows(outbox, text);
    await page.clock.fastForward(2000);
    await page.clock.fastForward(20_000);
    await shows(transcript, answer);
    await gone(outbox);
    await web.idle();
  };
  line.stall();
  await sendStalled("never arrived", "One.");
  line.mute();
  await sendStalled("never acknowledged", "Two.");

  line.stall();
  await web.say("cut off by a reload");
  await shows(outbox, "cut off");
  await page.reload();
  await holds(web.composer, "cut off by a reload");
  await web.composer.press("Enter");
  await shows(transcript, "Three.");
  await web.idle();

  // The page gives up on two prompts, of which the daemon has the first.
  line.mute();
  await web.say("arrived unseen");
  for await (const { type, text } of session.events()) {
    if (type === "run_end" && text === "Four.") break;
  }
  line.stall();
  await web.say("lost");
  line.cut();
  await shows(page.getByRole("status"), "Reconnecting");
  await page.clock.fastForward(6000);
  await shows(outbox, /Unconfirmed\s*arrived unseen\s*Unconfirmed\s*lost/);
  await web.composer.fill("newer");
  line.mend();
  await page.clock.fastForward(5000);
  await holds(web.composer, "lost\n\nnewer");
  await gone(outbox);
  await web.composer.press("Enter");
  await shows(transcript, "Five.");
  assert.deepEqual(promptsOf(web.model.requests.at(-1)), [
    "never arrived",
    "never acknowledged",
    "cut off by a reload",
    "arrived unseen",
    "lost\n\nnewer",
  ]);
  excuseDrops(web.faults);
});

pageTest("a session with no model keeps its draft, though the daemon forgets it", async (start) => {
  const web = await start([], { settings: { defaultProvider: null, defaultModel: null } });
  const { page, client, composer } = web;
  writeFileSync(join(web.home, "models.json"), "{}");
  await client.create({ cwd: "." });
  const other = await client.create({ cwd: ".", name: "Other" });
  const session = await client.create({ cwd: ".", name: "First", interactive: true });
  await page.goto(`${web.url}#/session/${session.id}`);
  await web.say("A long first prompt");
  await session.detach();
  await web.button("Cancel").click();
  const visit = async (name) => {
    await web.list.getByRole("link", { name }).click();
    await page.getByRole("heading", { name, level: 1 }).waitFor();
  };
  await visit("Other");
  // The empty session with no name is another frontend's.
  assert.equal(await web.list.getByRole("listitem").count(), 2);
  await visit("First");
  await holds(composer, "A long first prompt");

  await visit("Other");
  await other.detach();
  await page.goto("about:blank");
  // As the daemon does a minute after the page has gone.
  await client.call("session/delete", { session: session.id });
  await page.goto(web.url);
  await visit("First");
  await holds(composer, "A long first prompt");
});

pageTest("an empty session that is made again has the settings that it had", async (start) => {
  const web = await start();
  const { page, button } = web;
  const session = await web.open({ mode: "plan", model: "mock/unpriced" });
  await web.composer.fill("A draft");
  await button("Session actions").click();
  await web.option("Delete").click();
  await shows(web.modal, "deleted for good");
  await page.goto("about:blank");
  await web.client.call("session/delete", { session: session.id });
  await page.goto(`${web.url}#/session/${session.id}`);
  await holds(web.composer, "A draft");
  for (const name of ["Mode: plan", "Model: unpriced"]) await button(name).waitFor();
});

pageTest("a correction to a plan reaches the model before any execution", async (start) => {
  const web = await start(["Plan one", "Plan two", "Plan three", "Plan four"], {
    files: { ".agentd/prompts/shorter.md": "Make it shorter" },
  });
  const { button, transcript, question } = web;
  await web.open({ mode: "plan", trust: true });
  const words = question.getByLabel("Say what to revise");
  const corrects = async (plan, correction) => {
    await shows(transcript, plan);
    assert.equal(promptsOf(web.model.requests.at(-1)).at(-1), correction);
    await holds(words, "");
  };
  await web.say("plan it");
  await words.fill("use SQLite");
  await button("Execute").click();
  await shows(question.getByRole("alert"), "only with “Revise”");
  await web.page.reload();
  await holds(words, "use SQLite");
  await button("Revise").click();
  await corrects("Plan two", "use SQLite");
  await web.say("and add tests");
  await corrects("Plan three", "and add tests");
  await web.say("/shorter");
  await corrects("Plan four", "Make it shorter");

  await words.fill("one more thing");
  await button("Cancel").click();
  await holds(web.composer, "one more thing");
  await button("Mode: plan").waitFor();
});

pageTest("completing changes only its own word, and Enter sends what was typed", async (start) => {
  const web = await start([[gate()]], { files: { "calc.py": "", "README.md": "" } });
  const { composer, option } = web;
  await web.open();
  await composer.fill("explain this");
  await composer.press("Home");
  await composer.pressSequentially("@calc");
  await option("calc.py").waitFor();
  await composer.press("Tab");
  await holds(composer, "@calc.py explain this");

  // A longer list comes between the arrow and Enter.
  await composer.fill("@");
  await option("README.md").waitFor();
  const release = await holdBack(web.page, "files/complete");
  await composer.press("a");
  await gone(option("README.md"));
  await composer.press("ArrowDown");
  await release();
  await option("README.md").waitFor();
  await composer.press("Enter");
  await holds(composer, "@calc.py ");

  await composer.fill("/mode");
  await option(/^\/model/).waitFor();
  await composer.press("Enter");
  await shows(web.transcript.locator(".note"), "default");
  await composer.fill("tell @me");
  await option("README.md").waitFor();
  await composer.press("Enter");
  await shows(web.transcript.locator(".prompt"), /^tell @me$/);
});

pageTest("an undo shows its files first, and its prompts do not pile up", async (start) => {
  const write = (path, content) => toolCall("write", { path, content });
  const script = ["One", [write("old.txt", "changed\n"), write("new.txt", "new\n")], "Two"];
  const web = await start(script, { files: { "old.txt": "old\n" } });
  const { modal, button, composer } = web;
  const session = await web.open();
  for (const text of ["first", "second"]) await session.run(text);
  const menu = async (name) => {
    await button("Session actions").click();
    await web.option(name).click();
  };
  const confirm = (name) => modal.getByRole("button", { name, exact: true }).click();
  await composer.fill("mine");

  // Esc comes while the files are being looked at again.
  await menu("Undo");
  await shows(modal, "old.txt");
  const release = await holdBack(web.page, "session/preview");
  await confirm("Undo");
  await web.page.keyboard.press("Escape");
  await menu("Rename");
  await release();
  await button("Cancel").click();
  assert.equal(web.read("old.txt"), "changed\n");

  await menu("Undo");
  await shows(modal.getByRole("region", { name: "Restores" }), "old.txt");
  await shows(modal.getByRole("region", { name: "Deletes" }), "new.txt");
  await shows(modal.locator("blockquote"), "second");
  web.write(web.cwd, "old.txt", "by hand\n");
  await confirm("Undo");
  await shows(modal.getByRole("listitem"), "old.txtclash");
  assert.equal(await modal.locator("button:focus").count(), 0);
  assert.equal(web.read("old.txt"), "by hand\n");
  await confirm("Force");
  await holds(composer, "second\n\nmine");
  assert.equal(web.read("old.txt"), "old\n");

  await menu("Undo");
  await shows(modal, "No file will change");
  await confirm("Undo");
  await holds(composer, "first\n\nmine");
  await menu("Redo");
  await confirm("Redo");
  await holds(composer, "mine");
});

pageTest("an edited summary is discarded only when the user says so", async (start) => {
  const script = ["One. ".repeat(200), "Two. ".repeat(200), "A summary."];
  const web = await start(script, { settings: { compaction: { keepRecentTokens: 100 } } });
  const { modal, button } = web;
  const session = await web.open();
  for (const text of ["first", "second"]) await session.run(text);
  await button(/^Context/).click();
  await button("Compact…").click();
  await button("Draft a summary").click();
  const summary = modal.getByRole("textbox", { name: "Summary" });
  await summary.fill("Corrected.");
  for (const key of ["Escape", "Escape", "Control+k"]) await web.page.keyboard.press(key);
  await button("Keep writing").click();
  await holds(summary, "Corrected.");
  await button("Cancel").click();
  await button("Discard").click();
  await gone(modal);
});
