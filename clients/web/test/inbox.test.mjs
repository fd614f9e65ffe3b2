// The inbox, and the forms that fill it: starting sessions and jobs. Also the trash and the plan.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  gate,
  gone,
  holds,
  pageTest,
  PHONE,
  promptsOf,
  shows,
  toolCall,
} from "./support/suite.mjs";
import { addModels, landThreeAgents, makeRepository, partsOf, write } from "./support/team.mjs";
import { dropAfter, holdBack } from "./support/tunnel.mjs";

pageTest("three agents go from prompt to landed", async (start, t) => {
  await landThreeAgents(t, await start());
});

pageTest("no dialog comes under a pointer that was aimed at another", async (start, t) => {
  const web = await start([], { files: { "a/file": "", "b/file": "", "c/file": "" } });
  const { page, client } = web;
  const { card, group } = partsOf(web);
  const removing = (name) => [toolCall("bash", { command: `rm -rf ${name}` }), "Done."];
  await addModels(t, web, { a: removing("a"), b: removing("b"), c: removing("c") });
  const ask = async (name) => {
    const model = `${name}/agent`;
    const session = await client.create({ cwd: ".", name: `Remove ${name}`, model });
    await session.prompt("go");
    return session;
  };
  const allow = (name) =>
    card(`Remove ${name}`).getByRole("button", { name: "Allow", exact: true });
  await page.goto(web.url);
  const first = await ask("a");
  await allow("a").waitFor();
  await ask("b");
  await allow("b").hover();
  const place = await allow("b").boundingBox();

  // The one above goes, and a new one comes.
  await first.abort();
  await ask("c");
  await shows(page.locator(".inbox-bar"), "2 updates");
  assert.deepEqual(await allow("b").boundingBox(), place);

  // Once the pointer leaves, the list catches up, and what has moved takes no click at first.
  const watch = await page.evaluateHandle(() => {
    const { promise, resolve } = Promise.withResolvers();
    new MutationObserver(() => {
      const button = document.querySelector('.of-blocked [aria-label="Remove c"] button');
      if (button) resolve(getComputedStyle(button).pointerEvents);
    }).observe(document.body, { childList: true, subtree: true });
    return { promise };
  });
  await page.mouse.move(0, 0);
  assert.equal(await watch.evaluate(({ promise }) => promise), "none");
  assert.deepEqual(await group("Waiting for you").locator("h3").allInnerTexts(), [
    "Remove b",
    "Remove c",
  ]);
  await card("Remove a", "Failed or interrupted").getByText("Stopped").waitFor();

  // Text that has missed its field answers nothing, on the dialog or on one of its buttons.
  for (const target of [card("Remove c").locator("dialog"), allow("c")]) {
    await allow("c").and(page.getByRole("button", { disabled: false })).waitFor();
    await target.focus();
    await page.keyboard.type("add 1 more\n");
  }
  assert.doesNotMatch(await card("Remove c").locator("footer").innerText(), /`/);

  await allow("b").dblclick();
  await card("Remove b", "Finished").getByRole("button", { name: "Clear from the inbox" }).click();
  await gone(card("Remove b"));
  assert.deepEqual(
    ["a", "b", "c"].filter((name) => existsSync(join(web.cwd, name))),
    ["a", "c"],
  );
});

pageTest("a refused start keeps what was typed, and leaves nothing behind", async (start, t) => {
  const web = await start(["Done."], { files: { file: "committed" } });
  const { page, button, modal, client } = web;
  const { field, card } = partsOf(web);
  const refuses = async (reason) => {
    await button("Start").click();
    await shows(modal.getByRole("alert"), reason);
    await holds(field("Task"), "Fix it");
  };
  await page.goto(web.url);
  await button("Start a session").click();
  await field("Task").fill("Fix it");
  await button("Attempts").click();
  await refuses("no git repository");
  await button("In a worktree").click();
  await field("Name").fill("Fix login");
  await field("Name").press("Enter");
  assert.equal(await modal.getByRole("status").innerText(), "");
  await refuses("no git repository");

  const git = await makeRepository(web);
  await git("branch", "agentd/fix-login");
  await refuses("agentd/fix-login already");
  await git("branch", "-d", "agentd/fix-login");
  web.write(web.home, "models.json", {});
  web.write(web.home, "settings.json", {});
  await button("Start").click();
  await shows(modal, "Set up a model");

  await addModels(t, web, {});
  web.write(web.home, "settings.json", { defaultProvider: "mock", defaultModel: "scripted" });
  web.write(web.cwd, "file", "not committed");
  await page.reload();
  await button("New session").last().click();
  await holds(field("Task"), "Fix it");
  await modal.getByLabel("Bring my uncommitted changes along").check();
  await dropAfter(page, "session/create", "session/prompt");
  await button("Start").dblclick();
  await shows(card("Fix login", "Finished"), "Done.");
  await web.list.getByRole("region", { name: "project" }).getByText("Fix login").waitFor();
  assert.deepEqual(web.model.requests.map(promptsOf), [["Fix it"]]);
  const { sessions } = await client.call("daemon/status");
  assert.equal(sessions.length, 1);
  const { worktrees } = await client.call("worktrees/list");
  assert.deepEqual(
    worktrees.filter(({ state }) => state !== "removed").map(({ branch }) => branch),
    ["agentd/fix-login"],
  );
  assert.equal(await git("-C", sessions[0].cwd, "status", "--porcelain"), " M file\n");
});

pageTest("on a phone the plan stays in view, and a deleted session comes back", async (start) => {
  const plan = (...statuses) =>
    toolCall("plan", {
      items: statuses.map((status, index) => ({ text: `Step ${index + 1}`, status })),
    });
  const pause = gate();
  const steps = [plan("completed", "in_progress"), [pause, plan("completed", "completed")]];
  const web = await start([...steps, "Done."], PHONE);
  const { page, client } = web;
  const { card, group, toInbox } = partsOf(web);
  const session = await client.create({ cwd: ".", name: "Planned", tools: ["+plan"] });
  await session.prompt("go");
  await page.goto(web.url);
  await shows(card("Planned", "Working"), /Plan 1\/2\s*Step 2/);
  await card("Planned").getByRole("link").tap();
  await group("Steps left").getByRole("button", { name: "Step 2" }).tap();
  await shows(group("Steps left").getByRole("listitem"), "Step 1");
  pause.open();
  await gone(group("Steps left"));
  await web.idle();

  await toInbox();
  await client.call("session/delete", { session: session.id });
  await page.getByRole("link", { name: "All sessions" }).tap();
  await page.getByRole("link", { name: "Trash" }).tap();
  await web.button("Restore").tap();
  await page.getByRole("main").getByRole("link", { name: "Planned" }).tap();
  await shows(web.transcript, "Done.");
});

pageTest("a job starts from typed tasks or a file, and asks in the inbox", async (start) => {
  const done = (id) => toolCall("mark_task", { id, status: "done" });
  const web = await start([toolCall("bash", { command: "rm -rf build" })], {
    files: { "job.json": { goal: "From a file", tasks: [{ id: "one", description: "Write it" }] } },
  });
  const { page, button, client } = web;
  const { field, card, group, toInbox } = partsOf(web);
  const git = await makeRepository(web);
  await page.goto(web.url);
  await button("New job").click();
  await field("Goal").fill("Tidy up");
  await web.modal.getByLabel("Tasks, one to a line").fill("- Remove the build\n\n2. Sweep");
  await button("In parallel").click();
  await field("Tasks at once").fill("1");
  for (const name of ["Goal", "Folder"]) await field(name).press("Enter");
  await field("Time limit, min").fill("2");
  await dropAfter(page, "job/run");
  await button("Start the job").click();
  await page.getByRole("heading", { name: "Sweep" }).waitFor();
  const job = await client.call("job/status", { job: page.url().split("/").at(-1) });
  assert.deepEqual(
    [job.tasks.map(({ description }) => description), job.limits.seconds, job.parallel],
    [["Remove the build", "Sweep"], 120, 1],
  );
  assert.equal((await client.call("job/list")).jobs.length, 1);
  await toInbox();
  await shows(group("Waiting for you"), "rm -rf build");
  await shows(card("Tidy up", "Unfinished jobs"), "waits for you");
  await client.call("job/cancel", { job: job.jobId });
  await gone(group("Unfinished jobs"));

  web.model.script.push([write("new", "text"), done("one")], "Done.");
  await button("New job").click();
  await button("From a file").click();
  await field("Job file").fill("job.json");
  await button("In the folder").click();
  await web.modal.getByLabel("Commit each finished task").check();
  const release = await holdBack(page, "job/run");
  await button("Start the job").click();
  await button("Cancel").click();
  await button("New job").click();
  assert.equal(await button("Start the job").isEnabled(), false);
  await release();
  await gone(web.modal);
  await shows(page.locator(".job h2"), "done");
  assert.equal(await git("show", "--format=", "--name-only"), "new\n");
});
