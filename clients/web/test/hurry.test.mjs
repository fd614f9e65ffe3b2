// A user in a hurry: keys and clicks that come before the page has been read do nothing unmeant.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { gate, gone, holds, pageTest, promptsOf, shows, toolCall } from "./support/suite.mjs";

const ready = (button) =>
  button.and(button.page().getByRole("button", { disabled: false })).waitFor();

/** The second click comes when the page has answered the first, as a person's does. */
async function doubleClick(button, answered) {
  await button.click();
  await answered();
  const { mouse } = button.page();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

pageTest("typing answers no question and is no shortcut, wherever the focus is", async (start) => {
  const risky = toolCall("bash", { command: "rm -rf build" });
  const web = await start([risky, risky, "Done."], { files: { "build/old": "" } });
  const { composer, button } = web;
  const { keyboard } = web.page;
  await web.open();
  const types = async (text) => {
    await keyboard.type(text);
    await holds(composer, text);
    await composer.fill("");
  };
  await composer.fill("go");
  await button("Send").click();
  await ready(button("Allow"));
  await types("add 1 more");
  await composer.blur();
  await types("1 more note");
  await web.transcript.click();
  await types("note 1");

  // The question that was answered leaves the focus on the body, and another takes its place.
  await keyboard.press("Escape");
  await keyboard.press("3");
  await shows(button(/^bash/), "denied");
  await ready(button("Allow"));
  await types("1 or none");
  assert.ok(existsSync(join(web.cwd, "build")));
  await keyboard.press("Escape");
  await keyboard.press("1");
  await shows(web.transcript, "Done.");
  assert.ok(!existsSync(join(web.cwd, "build")));
  await types("now the tests");
});

pageTest("a slow summary shows, can be stopped, and takes the user nowhere", async (start) => {
  const pause = gate();
  const web = await start(["One", "Two", [gate()], [pause, "What was tried."]]);
  const { page, button, composer } = web;
  await web.client.create({ cwd: ".", name: "Other" });
  const session = await web.open();
  for (const text of ["first", "second"]) await session.run(text);
  const summarise = async () => {
    await page.getByRole("link", { name: "Tree" }).click();
    await page.getByRole("treeitem", { name: "One" }).click();
    await page.getByLabel("Summarise the branch").check();
    await button("Go here").click();
    await shows(web.transcript.locator(".activity"), "Summarising the branch");
  };
  await summarise();
  await button("Stop").click();
  await gone(web.transcript.locator(".activity"));

  await summarise();
  await web.list.getByRole("link", { name: "Other" }).click();
  await page.getByRole("heading", { name: "Other" }).waitFor();
  await page.keyboard.type("half");
  pause.open();
  await shows(page.locator(".toast"), "Moved");
  await page.keyboard.type(" typed");
  await holds(composer, "half typed");
  await page.locator(".toast").getByRole("link", { name: "Open" }).click();
  await button(/^Summary of the branch/).waitFor();
});

pageTest("a double click acts once, and an old Undo takes back no later run", async (start) => {
  const pause = gate();
  const web = await start([["Busy", pause], "Steered", "Later"]);
  const { page, button, composer, transcript, client } = web;
  await page.clock.install();
  const session = await web.open({ name: "Work" });
  await composer.fill("go");
  await doubleClick(button("Send"), () => ready(button("Stop")));
  await composer.fill("left");
  await doubleClick(button("Steer"), () => button("Take back").waitFor());
  pause.open();
  await shows(transcript, "Steered");
  assert.deepEqual(promptsOf(web.model.requests[1]), ["go", "left"]);
  await web.idle();

  // The toast stays for as long as the run takes.
  await page.clock.pauseAt(Date.now() + 60_000);
  await button("Edit on a new branch").last().click();
  await button("Undo").waitFor();
  await session.run("later");
  await button("Undo").click();
  await page.clock.resume();
  await shows(page.locator(".toast"), "Nothing was undone");
  await shows(transcript, "Later");

  await button("Fork into a new session").last().dblclick();
  await page.getByRole("heading", { name: /^Work \(fork/ }).waitFor();
  await web.list.getByRole("link", { name: /Work(?! \()/ }).click();
  await page.getByRole("heading", { name: "Work", exact: true }).waitFor();
  await button("Session actions").click();
  await web.option("Clone").dblclick();
  await page.getByRole("heading", { name: /^Work \(/ }).waitFor();
  const names = (await client.call("session/list")).sessions.map(({ name }) => name);
  assert.equal(names.length, 3);
  assert.equal(new Set(names).size, 3);
});

pageTest("clicks that follow Pause too closely leave the job paused", async (start) => {
  const web = await start([[gate()]]);
  web.write(web.cwd, "job.json", { goal: "Port", tasks: [{ description: "Port it" }] });
  const { job } = await web.client.call("job/run", { file: "job.json" });
  const sent = [];
  web.page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(payload)));
  await web.page.goto(`${web.url}#/job/${job.jobId}`);
  // One more click, at the very moment that its text changes.
  await web.button("Pause").evaluate((button) => {
    const observer = new MutationObserver(() => button.click());
    observer.observe(button, { characterData: true, subtree: true });
  });
  await doubleClick(web.button("Pause"), () => ready(web.button("Resume")));
  await web.button("Cancel job").click();
  await web.button("Stop for good").click();
  await web.page.getByRole("heading", { name: "cancelled" }).waitFor();
  const actions = sent.join().match(/job\/(pause|resume|cancel)/g);
  assert.deepEqual(actions, ["job/pause", "job/cancel"]);
});

pageTest("a small screen shows an approval's command with all of its buttons", async (start) => {
  const command = `rm -rf build\n${"echo more\n".repeat(30)}`;
  const web = await start([toolCall("bash", { command })], { isMobile: true, hasTouch: true });
  await web.open();
  await web.composer.fill("go");
  await web.button("Send").tap();
  await web.button("Allow").waitFor();
  for (const draft of ["", "a draft\nof\nseveral\nlines\nthat\nwaits"]) {
    await web.composer.fill(draft);
    await web.composer.blur();
    for (const size of [
      { width: 320, height: 568 },
      { width: 667, height: 320 },
    ]) {
      await web.page.setViewportSize(size);
      const covered = await web.question.locator("pre, button").evaluateAll((all) => {
        const isSeen = (one) => {
          const { left, width, top, bottom } = one.getBoundingClientRect();
          const isAt = (y) => one.contains(document.elementFromPoint(left + width / 2, y));
          return bottom - top >= 30 && isAt(top + 2) && isAt(bottom - 2);
        };
        return all.filter((one) => !isSeen(one)).map((one) => one.textContent);
      });
      assert.deepEqual(covered, [], JSON.stringify({ size, draft }));
    }
  }
});
