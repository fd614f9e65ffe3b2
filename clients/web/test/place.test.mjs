// Keeping the reader's place: over a dropped connection, and in a very long session.
import assert from "node:assert/strict";
import { longHistory, writeSession } from "./support/history.mjs";
import { gate, gone, holds, pageTest, shows, toolCall } from "./support/suite.mjs";
import { excuseDrops, tunnel } from "./support/tunnel.mjs";

/** Scrolls, lets the window slide, and says what is drawn and how far a row in view has strayed. */
const scroll = (transcript, by) =>
  transcript.evaluate(async (element, by) => {
    element.scrollTop += by;
    const rows = () => [...element.querySelectorAll(".prompt")];
    const row = rows().find((one) => one.getBoundingClientRect().top > 200);
    const top = row.getBoundingClientRect().top;
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
    const numbers = rows().map((one) => Number(/\d+/.exec(one.textContent)));
    const strayed = Math.abs(row.getBoundingClientRect().top - top);
    return { strayed, numbers, elements: document.querySelectorAll("*").length };
  }, by);

async function openLong(web, entries, url = web.url) {
  writeSession(web, { id: "long", cwd: web.cwd, name: "Long", messages: longHistory(entries) });
  await web.page.goto(`${url}#/session/long`);
  await shows(web.transcript, `Answer ${entries / 4 - 1}.`);
}

pageTest("what happens during a drop arrives once, and the reader stays put", async (start, t) => {
  const pause = gate();
  const web = await start([
    ["Before, ", pause, "and during.", toolCall("bash", { command: "rm -rf build" })],
    "After.",
  ]);
  const { page, transcript, composer } = web;
  const line = await tunnel(t, web.url);
  await openLong(web, 40, line.url);
  await web.say("go");
  await shows(transcript, "Before,");
  const reading = () => transcript.evaluate((element) => element.scrollTop);

  line.cut();
  await shows(page.getByRole("status"), "Reconnecting");
  await web.say("not lost");
  await shows(page.locator(".toast"), "not sent");
  await holds(composer, "not lost");
  await scroll(transcript, -900);
  await web.button("Latest").waitFor();
  const place = await reading();
  const blocked = Promise.withResolvers();
  await web.client.watch(([session]) => session.status === "blocked" && blocked.resolve());
  pause.open();
  await blocked.promise;
  line.mend();

  await web.button("Allow").click();
  await shows(transcript, "After.");
  await web.idle();
  assert.deepEqual((await transcript.locator(".reply").allInnerTexts()).slice(-2), [
    "Before, and during.",
    "After.",
  ]);
  assert.equal(await reading(), place);
  excuseDrops(web.faults);
});

pageTest("a drop too long to replay is made up for from a snapshot", async (start, t) => {
  const replies = ["One.", "Two.", "Three.", "Four."];
  const web = await start(replies);
  const line = await tunnel(t, web.url);
  const session = await web.open({}, line.url);
  await session.run("go");
  await shows(web.transcript, "One.");
  line.cut();
  // The daemon keeps the events of two runs.
  for (let run = 0; run < 3; run++) await session.run("go");
  line.mend();
  await shows(web.transcript, "Four.");
  assert.deepEqual(await web.transcript.locator(".reply").allInnerTexts(), replies);
  excuseDrops(web.faults);
});

pageTest(
  "a connection that died in silence is replaced when the page is seen again",
  async (start, t) => {
    const web = await start(["Meanwhile."]);
    const line = await tunnel(t, web.url);
    await web.page.clock.install();
    const session = await web.open({}, line.url);
    line.stall();
    await session.run("go");
    await web.page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await web.page.clock.fastForward(10_000);
    await shows(web.transcript, "Meanwhile.");
    excuseDrops(web.faults);
  },
);

pageTest("once the link has expired, the page says how to get another", async (start) => {
  const web = await start();
  await web.page.clock.install();
  await web.open();
  await web.agentctl("web", "--stop");
  await shows(web.page.getByRole("status"), "Reconnecting");
  await web.page.clock.fastForward(10_000);
  await shows(web.page.getByRole("status"), "agentctl web prints a new link");
  await web.page.close();
  excuseDrops(web.faults);
});

pageTest(
  "5,000 entries keep the page small, and scrolling neither skips nor jumps",
  async (start) => {
    const web = await start();
    const { page, transcript } = web;
    await openLong(web, 5000);
    const travel = async (by, isThere) => {
      for (let steps = 0; steps < 1000; steps++) {
        const { strayed, numbers, elements } = await scroll(transcript, by);
        assert.ok(strayed <= 1, `a row moved by ${strayed} px`);
        assert.ok(elements < 4000, `${elements} elements`);
        assert.deepEqual(
          numbers,
          numbers.map((_, index) => numbers[0] + index),
        );
        if (isThere(numbers)) return;
      }
      assert.fail("it never got there");
    };
    // Back over several pages of entries, and then forwards again.
    await travel(-2500, (numbers) => numbers[0] < 1090);
    await travel(2500, (numbers) => numbers.at(-1) > 1180);
    await web.button("Latest").click();
    await shows(transcript, "Answer 1249.");
    await gone(web.button("Latest"));

    await page.getByRole("link", { name: "Tree" }).click();
    await page.getByRole("treeitem", { name: "Answer 1249." }).waitFor();
    await page.keyboard.press("Home");
    await page.getByRole("treeitem", { name: "Prompt 0." }).waitFor();
    assert.ok((await page.getByRole("treeitem").count()) < 100);
  },
);
