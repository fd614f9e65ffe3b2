// Whole sessions: the list, what can be done to one, its tree, and what it has cost.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { prompt, reply, writeSession } from "./support/history.mjs";
import { gate, gone, holds, pageTest, shows, toolCall, usage } from "./support/suite.mjs";

const figuresOf = (within) =>
  within
    .locator(".figures > div")
    .evaluateAll((all) =>
      Object.fromEntries(all.map((one) => [...one.children].map((part) => part.textContent))),
    );

pageTest(
  "a session starts in a completed folder, and is listed under it with its status",
  async (start) => {
    const pause = gate();
    const web = await start([[pause, "ok"]]);
    const { page, list } = web;
    web.write(web.root, "elsewhere/file", "");
    await web.open({ name: "First" });
    await page.keyboard.press("Escape");
    await page.keyboard.press("n");
    await web.modal.getByRole("combobox").fill(join(web.root, "else"));
    await web.option("elsewhere").click();
    await web.button("Start").click();
    await gone(page.getByRole("heading", { name: "First" }));
    await web.say("Second one");
    const item = list
      .getByRole("region", { name: "elsewhere" })
      .getByRole("link", { name: "Second one" });
    await item.getByRole("img", { name: "working" }).waitFor();
    pause.open();
    await item.getByRole("img", { name: "idle" }).waitFor();
    await page.keyboard.press("Control+k");
    await page.keyboard.type("first\n");
    await page.getByRole("heading", { name: "First" }).waitFor();
  },
);

pageTest("a session is renamed, exported, cloned, forked, deleted and restored", async (start) => {
  const web = await start(["One", "Two"]);
  const { page, button, transcript, client } = web;
  const session = await web.open();
  for (const text of ["first", "second"]) await session.run(text);
  const menu = async (name) => {
    await button("Session actions").click();
    await web.option(name).click();
  };
  const stored = async () => (await client.call("session/list")).sessions.length;

  await menu("Rename");
  await page.keyboard.type("Original\n");
  await web.list.getByRole("link", { name: "Original" }).waitFor();

  await menu("Export");
  await page.getByLabel("JSONL").check();
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  assert.equal(download.suggestedFilename(), `${session.id}.jsonl`);
  assert.equal(
    readFileSync(await download.path(), "utf8"),
    (await client.call("session/export", { session: session.id })).content,
  );

  await menu("Clone");
  await page.getByRole("heading", { name: /^Original \(/ }).waitFor();
  await shows(transcript, "Two");
  await menu("Fork");
  await web.option("second").click();
  await shows(page.locator(".toast"), "fork");
  await holds(web.composer, "second");
  assert.deepEqual(await transcript.locator(".reply").allInnerTexts(), ["One"]);
  assert.equal(await stored(), 3);

  await menu("Delete");
  await button("Move to trash").click();
  await button("Undo").waitFor();
  await gone(web.list.getByRole("listitem").nth(2));
  assert.equal(await stored(), 2);
  await button("Undo").click();
  await shows(transcript, "One");

  await client.call("session/delete", { session: page.url().split("/").at(-1) });
  await shows(page.getByRole("alert"), "in the trash");
});

pageTest(
  "the tree is filtered, labelled, compared, and gone to with or without files",
  async (start) => {
    const write = (content) => toolCall("write", { path: "cache.txt", content });
    const web = await start([
      "Where?",
      write("memory\n"),
      "Kept in memory",
      write("sqlite\n"),
      "Kept in SQLite",
    ]);
    const { page, button, client } = web;
    const session = await web.open();
    for (const text of ["add a cache", "in memory"]) await session.run(text);
    await client.call("session/undo", { sessionId: session.id });
    await session.run("in a database");
    const node = (name) => page.getByRole("treeitem", { name });
    const openTree = () => page.getByRole("link", { name: "Tree" }).click();

    await openTree();
    await node("Kept in SQLite").waitFor();
    await button("Prompts").click();
    await gone(node("Kept in SQLite"));
    const shape = await page
      .getByRole("treeitem")
      .evaluateAll((all) =>
        all.map((row) => [
          row.querySelector(".gist").textContent,
          row.ariaLevel,
          [...row.querySelectorAll("path")].map((line) => line.classList[0]),
        ]),
      );
    assert.deepEqual(shape, [
      ["add a cache", "1", ["active"]],
      ["in memory", "2", ["left", "active"]],
      ["in a database", "2", ["active"]],
    ]);

    await node("in memory").click();
    await page.keyboard.press("d");
    await node("in a database").click();
    await button("Compare with marked").click();
    await shows(web.modal.locator(".removed"), "memory");
    await shows(web.modal.locator(".added"), "sqlite");
    await page.keyboard.press("Escape");

    await button("Messages").click();
    await node("Kept in memory").click();
    await page.keyboard.press("l");
    await page.keyboard.type("too slow\n");
    await node("too slow").waitFor();
    await page.keyboard.press("d");
    await page.keyboard.press("End");
    await page.keyboard.press("d");
    await shows(web.modal.locator(".removed"), "memory");
    await shows(
      web.modal.getByRole("region", { name: "cache.txt", exact: true }).locator(".added"),
      "sqlite",
    );
    await page.keyboard.press("Escape");

    await page.getByRole("searchbox").fill("slow");
    await gone(node("add a cache"));
    await button("Go here").click();
    await shows(web.transcript, "Kept in memory");
    assert.equal(web.read("cache.txt"), "sqlite\n");
    await button("Undo").click();
    await shows(web.transcript, "Kept in SQLite");

    await openTree();
    await node("too slow").click();
    await button("Go here with files").click();
    await shows(web.modal.getByRole("region", { name: "Restores" }), "cache.txt");
    assert.equal(web.read("cache.txt"), "sqlite\n");
    await button("Go there").click();
    await shows(web.transcript, "Kept in memory");
    assert.equal(web.read("cache.txt"), "memory\n");

    await page.getByText("Restored: cache.txt.").waitFor();
    web.write(web.root, "project/cache.txt", "mine\n");
    await button("Undo").click();
    await shows(web.modal.getByRole("listitem"), "cache.txtclash");
    assert.equal(web.read("cache.txt"), "mine\n");
    await button("Force").click();
    await shows(web.transcript, "Kept in SQLite");
    assert.equal(web.read("cache.txt"), "sqlite\n");
  },
);

pageTest(
  "the meter opens into the breakdown, and an unknown price is never zero",
  async (start) => {
    const web = await start([
      ["ok", usage(64_000, 48_000, 1000)],
      ["ok", usage(1000, 0, 10)],
    ]);
    const meter = web.button(/^Context/);
    await (await web.open()).run("go");
    await shows(meter, "51%$0.0875% cached");
    await meter.click();
    await web.button(/^Tools/).click();
    await shows(web.modal.locator(".unfolded p"), /^bash \d+$/);
    assert.deepEqual(await figuresOf(web.modal), {
      Cost: "$0.08",
      "Cache hit rate": "75%",
      "Tokens in": "64k",
      "Tokens out": "1k",
    });
    await web.button("Close").click();
    await (await web.open({ model: "mock/unpriced" })).run("go");
    await shows(meter, "cost unknown");
    assert.doesNotMatch(await meter.innerText(), /\$/);

    web.model.script.push("A reply with no count of its tokens");
    await (await web.open()).run("go");
    await shows(meter, /%cost unknown$/);
  },
);

pageTest("usage is charted by day", async (start) => {
  const web = await start();
  const spend = (days, cost, model = "scripted") =>
    reply("ok", {
      model,
      usage: { input: 250, cacheRead: 750, cost },
      timestamp: Date.now() - days * 86_400_000,
    });
  const messages = [
    prompt("go"),
    spend(5, { total: 4 }),
    spend(3, { total: 1 }),
    spend(1, { unknown: true }, "unpriced"),
  ];
  writeSession(web, { id: "past", cwd: web.cwd, name: "Past", messages });
  await web.page.goto(`${web.url}#/usage`);
  const days = web.page.getByRole("img", { name: /cost/ });
  await days.first().waitFor();
  const bars = await days.evaluateAll((all) =>
    all.map((day) => [
      /cost (\S+),/.exec(day.ariaLabel)[1],
      day.lastChild.style.height || day.lastChild.className,
    ]),
  );
  assert.deepEqual(bars, [
    ["$4.00", "100%"],
    ["$1.00", "25%"],
    ["unknown", "unknown"],
  ]);
  assert.deepEqual(await figuresOf(web.page), {
    Cost: "$5.00 + unknown",
    "Cache hit rate": "75%",
    Tokens: "3k",
    Requests: "3",
  });
});

pageTest("the theme follows the system until one is chosen, which then lasts", async (start) => {
  const { page, url, button, option } = await start([], { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
  await page.goto(url);
  assert.equal(await isDark(), true);
  await button("Theme").click();
  await option("Light").click();
  await page.reload();
  assert.equal(await isDark(), false);
});
