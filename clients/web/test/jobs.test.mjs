// Jobs: their progress in the list, their tasks, and what the page can do to one.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gate, gone, pageTest, PHONE, shows, toolCall } from "./support/suite.mjs";
import { excuseDrops, tunnel } from "./support/tunnel.mjs";

const mark = (id, status, reason) => toolCall("mark_task", { id, status, reason });
const TASKS = [
  { id: "a", description: "Port the models" },
  { id: "b", description: "Port the routes" },
];

/** Starts a job as another frontend would. */
async function run(web, file, choices = {}) {
  web.write(web.cwd, "job.json", { goal: "Move the API", tasks: TASKS, ...file });
  const { job } = await web.client.call("job/run", { file: "job.json", ...choices });
  const tasks = web.page.getByRole("list", { name: "Tasks" }).getByRole("listitem");
  return {
    id: job.jobId,
    row: web.list.getByRole("region", { name: "Jobs" }).getByRole("link"),
    task: (index) => tasks.nth(index),
    is: (name) => web.page.getByRole("heading", { name, level: 2 }).waitFor(),
  };
}

pageTest("a job shows live, and its session's dialog can be answered", async (start) => {
  const web = await start([
    toolCall("bash", { command: "rm -rf build" }),
    mark("a", "done", "All ported"),
    "ok",
    ["Routing", gate()],
  ]);
  await web.page.goto(web.url);
  await shows(web.list, "No sessions yet");
  assert.equal(await web.list.getByRole("region", { name: "Jobs" }).count(), 0);
  const { row, task } = await run(web, {}, { onAsk: "wait" });
  await shows(row, /Move the API.*waits for you.*0\/2 done/);
  await row.click();
  await shows(task(0).locator("dialog.question"), "rm -rf build");
  await task(0).getByRole("link", { name: "Watch session" }).click();
  await web.transcript.waitFor();
  await web.button("Allow").click();
  await shows(row, /running.*1\/2 done/);

  await web.page.goBack();
  await shows(task(0), /^done.*All ported.*unchecked/);
  await shows(task(1), /^running/);
  await task(0).getByRole("link", { name: "Session" }).click();
  await shows(web.transcript, "rm -rf build");
});

pageTest("a job is paused, resumed and cancelled by keyboard", async (start) => {
  const web = await start([[gate()], [gate()]]);
  const { keyboard } = web.page;
  const { row, is } = await run(web);
  await web.page.goto(web.url);
  await row.waitFor();
  await keyboard.press("Control+k");
  await web.modal.waitFor();
  await keyboard.type("Move the API job in");
  await web.option(/job in project/).waitFor();
  await keyboard.press("Enter");
  await web.button("Pause").press("Enter");
  await is("paused");
  await shows(web.page.getByRole("main"), "paused by hand");
  await web.page.getByRole("button", { name: "Resume", disabled: false }).waitFor();
  await keyboard.press("Enter");
  await is("running");

  await keyboard.press("Tab");
  await keyboard.press("Enter");
  await web.modal.waitFor();
  await keyboard.press("Escape");
  await gone(web.modal);
  assert.equal((await web.client.call("job/status", { job: "." })).status, "running");
  await keyboard.press("Enter");
  await web.page.getByRole("button", { name: "Stop for good", disabled: false }).press("Enter");
  await is("cancelled");
  await gone(web.button("Resume"));
});

pageTest("a job that stopped during a drop says so, and goes on past its limit", async (start, t) => {
  const pause = gate();
  const web = await start([[pause, mark("a", "done")], "ok", mark("b", "done"), "ok"]);
  const line = await tunnel(t, web.url);
  const { id, row, is } = await run(web, { limits: { sessions: 1 } });
  await web.page.goto(`${line.url}#/job/${id}`);
  await is("running");
  line.cut();
  const stopped = Promise.withResolvers();
  await web.client.watchJobs((job) => job?.status === "limit" && stopped.resolve());
  pause.open();
  await stopped.promise;
  line.mend();
  await is("at a limit");
  await shows(row, "1/2 done");

  await web.button("Resume").click();
  await web.modal.getByLabel("Sessions").fill("2");
  await web.page.keyboard.press("Enter");
  await is("done");
  await shows(web.page.locator(".figures"), "2 of 2");
  excuseDrops(web.faults);
});

pageTest("a job's text stays text and fits a phone, and a blocked task is retried", async (start) => {
  const text = `<img src=x> **bold** ${"long".repeat(40)}`;
  const script = [mark("a", "done"), mark("a", "blocked", text), "ok", [gate()]];
  const web = await start(script, PHONE);
  const tasks = [
    { id: "a", description: text, verify: `echo '${text}'; false` },
    { id: "b", description: "Port the routes", dependsOn: ["a"] },
  ];
  const { id, row, task, is } = await run(web, { goal: text, tasks });
  await web.page.goto(`${web.url}#/sessions`);
  await shows(row, /blocked0\/2 done, 1 blocked/);
  // Only a tracker gives a task a URL, so these go straight into the checkpoint.
  const folder = join(web.home, "jobs", id);
  const checkpoint = JSON.parse(readFileSync(join(folder, "progress.json"), "utf8"));
  const [first, second] = (checkpoint.job ?? checkpoint).tasks;
  [first.url, second.url] = ["javascript:alert(1)", "https://tracker.example/2"];
  web.write(folder, "progress.json", checkpoint);
  await row.tap();
  await is("blocked");

  const main = web.page.getByRole("main");
  for (const part of ["h1", "h3", ".reason", ".output"]) await shows(main.locator(part), text);
  const issues = await main.getByRole("link", { name: "Issue" }).all();
  assert.deepEqual(await Promise.all(issues.map((link) => link.getAttribute("href"))), [second.url]);
  assert.ok(await main.locator(".job").evaluate((job) => job.scrollWidth <= job.clientWidth));
  await web.button("Retry blocked tasks").tap();
  await shows(task(0), /^running/);
});
