// What the page says is so: of files, sessions, spending, models, jobs and its own connection.
import assert from "node:assert/strict";
import { prompt, reply, writeSession } from "./support/history.mjs";
import {
  failure,
  gate,
  gone,
  pageTest,
  promptsOf,
  shows,
  toolCall,
  usage,
} from "./support/suite.mjs";
import { excuseDrops } from "./support/tunnel.mjs";

pageTest("Ctrl K finds a session past those that are listed", async (start) => {
  const web = await start();
  for (let index = 0; index <= 100; index++) {
    const name = index === 0 ? "Ancient parser" : `Chore ${index}`;
    const messages = [prompt("go", Date.now() - (200 - index) * 60_000), reply(`Did ${name}`)];
    writeSession(web, { id: `s${index}`, cwd: web.cwd, name, messages });
  }
  await web.page.goto(web.url);
  await web.button("Load older sessions").waitFor();
  await web.page.keyboard.press("Control+k");
  await web.page.keyboard.type("parser ancient\n");
  await shows(web.transcript, "Did Ancient parser");
});

pageTest("a running command outlasts a reload, and no image is dropped unsaid", async (start) => {
  const web = await start();
  const { page, button } = web;
  await web.open({ model: "mock/unpriced" });
  await web.say("!echo $((6 * 7)) so far; sleep 600");
  const running = web.transcript.locator(".activity");
  await shows(running, "42 so far");
  await page.reload();
  await shows(running, /sleep 600.*42 so far/);
  await button("Stop").click();
  await gone(running);

  const image = { name: "shot.png", mimeType: "image/png", buffer: Buffer.from("pixels") };
  await page.locator("input[type=file]").setInputFiles(image);
  await shows(page.getByRole("alert"), "mock/unpriced takes no images");
  await web.say("Look");
  await shows(page.locator(".toast"), "not sent");
  await button("Remove image").waitFor();
  assert.deepEqual(web.model.requests, []);
});

pageTest("usage keeps up, and goes by the browser's days", async (start) => {
  // Its day differs from the daemon's at this hour.
  const hours = new Date().getUTCHours() < 11 ? -12 : 14;
  const timezoneId = hours < 0 ? "Etc/GMT+12" : "Etc/GMT-14";
  const web = await start([["ok", usage(1_000_000, 0, 0)]], { timezoneId });
  await web.page.goto(`${web.url}#/usage`);
  const today = web.page.locator(".bars").getByRole("img").last();
  await today.and(web.page.getByLabel("nothing")).waitFor();
  await (await web.client.create({ cwd: "." })).run("go");
  const format = { month: "short", day: "numeric", timeZone: timezoneId };
  const day = new Date().toLocaleDateString("en", format);
  await today.and(web.page.getByLabel(`${day}: cost $3.00`)).waitFor();
});

pageTest("a failure and a crash offer Retry, and an old link says so", async (start) => {
  const web = await start([failure(400, "see `this`"), ["Halfway", gate()], "Finished."]);
  const { page, button, transcript } = web;
  await page.clock.install();
  const session = await web.open();
  await web.say("go");
  await shows(transcript.locator(".note.error code"), /^this$/);
  await button("Retry").click();
  await shows(transcript, "Halfway");
  assert.match(promptsOf(web.model.requests[1]).join("\n"), /^go\n.*Go on/);

  await web.composer.fill("kept");
  await web.client.close();
  process.kill(web.client.daemon.pid, "SIGKILL");
  await shows(page.getByRole("status"), "Reconnecting");
  const link = (await web.agentctl("web", new URL(web.url).host)).stdout.trim();
  await page.clock.fastForward(6000);
  await shows(page.getByRole("status"), "This link has expired");
  for (const name of ["Stop", "Steer"]) assert.equal(await button(name).isEnabled(), false);

  await page.goto(`${link}#/session/${session.id}`);
  await shows(transcript.locator(".note"), "interrupted");
  await button("Retry").click();
  await shows(transcript, "Finished.");
  await web.idle();
  assert.equal(await button("Retry").count(), 0);
  assert.equal(await web.composer.inputValue(), "kept");
  excuseDrops(web.faults);
});

pageTest("a job names a denial and no flag, and takes only higher limits", async (start) => {
  const excuses = Array(8).fill("I could not.");
  const web = await start([toolCall("bash", { command: "rm -rf build" }), ...excuses]);
  const { page, modal } = web;
  const tasks = [{ description: "Clean up", verify: "false" }];
  web.write(web.cwd, "job.json", { goal: "Tidy", tasks, limits: { sessions: 1, seconds: 600 } });
  const { job } = await web.client.call("job/run", { file: "job.json", onAsk: "deny" });
  await page.goto(`${web.url}#/job/${job.jobId}`);
  await page.getByRole("heading", { name: "at a limit" }).waitFor();
  await shows(page.getByRole("list", { name: "Tasks" }), "A call of bash was denied");
  assert.doesNotMatch(await page.getByRole("main").innerText(), /--[a-z]|`|\(s\)/);

  await web.button("Resume").click();
  const refuses = async (limits, problem) => {
    for (const [name, value] of Object.entries(limits)) await modal.getByLabel(name).fill(value);
    await modal.getByRole("button", { name: "Resume" }).click();
    await shows(modal.getByRole("alert"), problem);
  };
  await refuses({ Sessions: "1" }, "Sessions: give more than 1");
  await refuses({ Sessions: "2", Time: "300" }, "Time, in seconds: give more than 10 min");
  await refuses({ Sessions: "", Time: "900" }, "Sessions: give more than 1");

  await page.goto(`${web.url}#/`);
  await shows(page.getByRole("article", { name: "Tidy" }).locator(".cause"), /is reached$/);
});
