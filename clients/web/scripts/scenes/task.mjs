// One agent at work, and the views of its session.
import { mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { prompt, reply, writeSession } from "../../test/support/history.mjs";
import { gate, thinking, toolCall, usage } from "../../test/support/rig.mjs";

const DAY_MS = 86_400_000;
const SOURCE = `export async function deliver(hook: Webhook, event: Event) {
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const response = await post(hook.url, event);
    if (response.ok) return;
    await sleep(1000);
  }
  throw new DeliveryFailed(hook.id);
}
`;
const edit = (newText) =>
  toolCall("edit", {
    path: "src/deliver.ts",
    edits: [{ oldText: "    await sleep(1000);", newText }],
  });
const script = (pause) => [
  [
    thinking("The retries are probably on a fixed delay. I should read the loop first."),
    toolCall("read", { path: "src/deliver.ts" }),
    usage(9000, 0, 90),
  ],
  [edit("    await sleep(5000);"), usage(11_000, 9000, 120)],
  ["I raised the delay to five seconds.", usage(12_000, 11_000, 40)],
  [
    thinking("Every worker retries after the same second, so they arrive together."),
    toolCall("read", { path: "src/deliver.ts" }),
    toolCall("bash", { command: "grep -rn MAX_ATTEMPTS src" }),
    usage(21_000, 12_000, 160),
  ],
  [
    "Each retry waits exactly one second, so all the workers hit a recovering endpoint at once.",
    edit(
      "    const ceiling = Math.min(1000 * 2 ** attempt, 60_000);\n    await sleep(retryAfter(response) ?? Math.random() * ceiling);",
    ),
    usage(26_000, 21_000, 420),
  ],
  [
    "Retries now back off **exponentially with full jitter**, up to a minute, and honour `Retry-After`.",
    usage(29_000, 26_000, 180),
  ],
  [
    pause,
    toolCall("bash", { command: "git push --force-with-lease origin webhook-backoff" }),
    usage(31_000, 29_000, 60),
  ],
];

export async function playTask(t, web, shoot) {
  const pause = gate();
  const other = gate();
  web.model.script.push(...script(pause));
  const { page, client, root } = web;
  const cwd = join(root, "billing-api");
  web.write(cwd, "src/deliver.ts", SOURCE);
  web.write(cwd, "package.json", { scripts: { test: "true" } });
  writePast(web, cwd);
  const session = await web.open({ cwd, name: "Back off webhook retries" });
  await session.run("Webhook retries are too aggressive.");
  await client.call("session/undo", { sessionId: session.id });
  await session.run(
    "Failed webhooks hammer the receiver as soon as it comes back up. Find out why and fix it.",
  );
  await session.prompt("Good. Update the pull request.");
  pause.open();
  await web.question.getByRole("button", { name: "Allow", disabled: false }).waitFor();
  web.model.script.push([other]);
  await (
    await client.create({
      cwd: join(root, "storefront"),
      name: "Migrate checkout to the new cart",
    })
  ).prompt("go");
  await page
    .getByRole("img", { name: "working", includeHidden: true })
    .waitFor({ state: "attached" });

  await web.composer.blur();

  await tour(web, shoot);
}

async function tour({ page, button, composer, say, model, url }, shoot) {
  const visit = async (view, key, ready) => {
    await page.keyboard.press("Escape");
    await page.keyboard.press(key);
    await page.locator(ready).first().waitFor();
    await shoot(view);
  };
  await shoot("question");
  model.script.push([
    thinking("No push, then."),
    "## What is left\n\n1. Push it yourself\n2. Watch `webhook_retries_total`\n\n| Attempt | At most |\n|---|--:|\n| 1 | 2 s |\n| 6 | 60 s |\n\n```ts\n// Full jitter\nconst delay = Math.random() * ceiling;\n```\n",
    gate(),
  ]);
  await button("Deny").click();
  await page.getByText("Full jitter", { exact: false }).last().waitFor();
  await composer.fill("Then add a test for the cap");
  await button("Follow up").click();
  await say("/", "End");
  await page.getByRole("option").first().waitFor();
  await shoot("completing");
  await composer.fill("Keep the old name");
  await shoot("working");
  await button("Stop").click();
  await page.keyboard.press("Escape");
  await visit("context", "c", ".breakdown");
  await page.keyboard.press("Escape");
  await visit("palette", "Control+k", ".options");
  await page.keyboard.press("Escape");
  await visit("tree", "t", ".node");
  await page.getByRole("treeitem", { name: "five seconds" }).click();
  await button("Compare with now").click();
  await page.locator(".patch-file").waitFor();
  await shoot("diff");
  await page.keyboard.press("Escape");
  await visit("usage", "u", ".chart");
  await page.goto(`${url}#/sessions`);
  await shoot("list");
  await visit("keys", "?", ".shortcuts");
}

function writePast(web, billing) {
  const [storefront, infra] = [join(web.root, "storefront"), join(web.root, "infra")];
  mkdirSync(storefront);
  const past = [
    [billing, "Prorate plan changes", 0.1],
    [billing, "Why is the invoice export slow?", 1],
    [billing, "Upgrade to Postgres 18", 3],
    [storefront, "Fix the flaky search test", 2],
    [storefront, "Lazy-load product images", 6],
    [infra, "Rotate the staging certificates", 9],
    [infra, "Split the deploy pipeline", 14],
  ];
  past.forEach(([cwd, name, days], index) => {
    const timestamp = Date.now() - days * DAY_MS;
    const spent = {
      input: 90_000,
      cacheRead: 700_000,
      output: 20_000,
      cost: { total: 0.4 + ((index * 7) % 5) / 3 },
    };
    const messages = [
      prompt(name, timestamp),
      reply("Done.", { usage: spent, timestamp, model: "qwen3-coder" }),
    ];
    utimesSync(
      writeSession(web, { id: `past-${index}`, cwd, name, messages }),
      timestamp / 1000,
      timestamp / 1000,
    );
  });
}
