// Several agents on one repository: the inbox, a review, a landing and attempts.
import { join } from "node:path";
import { gate, toolCall, usage } from "../../test/support/rig.mjs";
import { addModels, edit, makeRepository, partsOf, write } from "../../test/support/team.mjs";

const DELIVER = `import { post, sleep } from "./http";

const MAX_ATTEMPTS = 6;

export async function deliver(hook: Webhook, event: Event) {
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const response = await post(hook.url, event);
    if (response.ok) return;
    await sleep(1000);
  }
  throw new DeliveryFailed(hook.id);
}
`;
const BACKOFF = `/** Full jitter, so that workers do not come back together. */
export function backoff(attempt: number): number {
  const ceiling = Math.min(1000 * 2 ** attempt, 60_000);
  return Math.random() * ceiling;
}
`;
const FILES = {
  "package.json": { scripts: { test: "true" } },
  "src/deliver.ts": DELIVER,
  "src/invoice.ts": "export const total = (cents: number) => cents / 100;\n",
};

const says = (text) => [text, usage(24_000, 19_000, 600)];
const plan = (...items) =>
  toolCall("plan", { items: items.map(([status, text]) => ({ status, text })) });
const rounding = (body, words) => [edit("src/invoice.ts", "cents / 100", body), says(words)];

const scripts = () => ({
  backoff: [
    [
      write("src/backoff.ts", BACKOFF),
      edit("src/deliver.ts", "import", 'import { backoff } from "./backoff";\nimport'),
      edit("src/deliver.ts", "sleep(1000)", "sleep(backoff(attempt))"),
      usage(12_000, 9000, 400),
    ],
    says("Retries now back off **exponentially with full jitter**, up to a minute."),
  ],
  export: [
    write("src/export.ts", "export {};\n"),
    says("The export streams its rows, and no longer loads the whole month."),
  ],
  postgres: [toolCall("bash", { command: "rm -rf db/data && docker compose up -d postgres" })],
  prorate: [
    [
      plan(
        ["completed", "Read the billing rules"],
        ["in_progress", "Credit the unused days"],
        ["pending", "Test a change in mid-cycle"],
      ),
      toolCall("read", { path: "src/invoice.ts" }),
    ],
    [gate()],
  ],
  "local/qwen3-coder": rounding("Math.round(cents) / 100", "It rounds to whole cents first."),
  "cloud/large": rounding("Number((cents / 100).toFixed(2))", "The total has two decimals."),
});
const TASKS = {
  backoff: "Back off webhook retries",
  export: "Speed up the invoice export",
  postgres: "Upgrade to Postgres 18",
  prorate: "Prorate plan changes",
};

export async function playTeam(t, web, shoot) {
  const { page, client, button } = web;
  const { card, field, group, bar, toInbox } = partsOf(web);
  const cwd = join(web.root, "billing-api");
  for (const [name, text] of Object.entries(FILES)) web.write(cwd, name, text);
  await makeRepository(web, cwd);
  await addModels(t, web, scripts());
  await page.goto(web.url);
  await button("Start a session").waitFor();
  await shoot("empty");

  for (const [worktree, name] of Object.entries(TASKS)) {
    const params = { cwd, name, worktree, model: `${worktree}/agent`, tools: ["+plan"] };
    await (await client.create(params)).prompt(name);
  }
  await card(TASKS.postgres).getByRole("button", { name: "Deny", disabled: false }).waitFor();
  await card(TASKS.prorate).getByText("Credit the unused days").waitFor();
  for (const name of [TASKS.backoff, TASKS.export]) await card(name, "Finished").waitFor();
  await shoot("inbox");

  await card(TASKS.backoff).getByRole("link", { name: "Review and land" }).click();
  await group("src/deliver.ts").getByRole("button", { name: "Comment on line 10" }).click();
  await page.keyboard.type("Honour Retry-After when the receiver sends it.");
  await shoot("commenting");
  await button("Add comment").click();
  await button("Send 1 comment").waitFor();
  await page.mouse.move(0, 0);
  await shoot("review");
  await button("Land…").click();
  await shoot("land");
  await button("Land").click();
  await bar.getByText("Landed on main").waitFor();
  await shoot("landed");

  await toInbox();
  await button("New job").click();
  await shoot("job");
  await button("Close").click();
  await button("New session").last().click();
  await field("Task").fill("Round the totals");
  await field("Folder").fill(cwd);
  await field("Task").click();
  await button("In a worktree").click();
  await shoot("start");
  await button("Attempts").click();
  await field("How many").selectOption("2");
  await field("Attempt 1").selectOption("local/qwen3-coder");
  await field("Attempt 2").selectOption("cloud/large");
  await shoot("start-attempts");
  web.model.script.push("1");
  await button("Start").click();
  await card("Round the totals", "Finished").getByRole("heading").getByRole("link").click();
  await page.getByRole("link", { name: "Compare" }).waitFor();
  await shoot("after-attempts");
  await page.getByRole("link", { name: "Compare" }).click();
  await card("Attempt 2").waitFor();
  await shoot("attempts");

  await toInbox();
  await card(TASKS.prorate).getByRole("link").click();
  await group("Steps left").waitFor();
  await shoot("plan");
  await client.call("session/delete", { session: TASKS.export });
  await page.goto(`${web.url}#/trash`);
  await button("Restore").waitFor();
  await shoot("trash");
}
