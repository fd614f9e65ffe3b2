// What a session's extensions show in the page, and what they keep out of it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { gate, gone, holds, pageTest, PHONE, promptsOf, shows } from "./support/suite.mjs";

const EXTENSION = join(import.meta.dirname, "support/relay.mjs");

/** Opens a session, with `ask(method, params)` to have its extension make a request. */
async function open(web) {
  const session = await web.open({ overrides: { extensions: [EXTENSION] } });
  const ask = (method, params = {}) =>
    session.run(`/relay ${JSON.stringify({ method, params })}`);
  return { session, ask };
}

pageTest("badges are plain text that follows changes and outlasts a reload", async (start) => {
  const web = await start([], PHONE);
  const { ask } = await open(web);
  const badges = web.page.getByRole("list", { name: "Extensions" });
  const texts = () => badges.getByRole("listitem").allTextContents();
  const long = "long ".repeat(30).trim();
  await ask("extension/badge", { key: "a", text: "first" });
  await ask("extension/badge", { key: "__proto__", text: long });
  await ask("extension/badge", { key: "a", text: "<b>**main**</b>" });
  await shows(badges, "main");
  assert.deepEqual(await texts(), ["<b>**main**</b>", long]);
  assert.ok(await badges.evaluate((list) => list.scrollWidth <= list.clientWidth));

  await web.page.reload();
  await badges.waitFor();
  assert.deepEqual(await texts(), ["<b>**main**</b>", long]);
  await ask("extension/badge", { key: "a" });
  await ask("extension/badge", { key: "__proto__" });
  await gone(badges);
});

pageTest("a command that is registered later joins the open completions", async (start) => {
  const web = await start();
  const { ask } = await open(web);
  await ask("extension/state");
  await web.composer.pressSequentially("/rel");
  await web.option(/^\/relay/).waitFor();
  await ask("extension/register", { commands: [{ name: "release" }] });
  await web.option(/^\/release/).waitFor();
  await gone(web.option(/^\/relay/));
});

pageTest("a hidden message reaches only the model, and quit leaves the page be", async (start) => {
  const web = await start(["Still here"]);
  const { ask } = await open(web);
  const message = { whenIdle: "store", customType: "aside" };
  await ask("extension/send", { ...message, text: "whispered", hidden: true });
  await ask("extension/send", { ...message, text: "spoken" });
  await ask("extension/quit");
  await web.idle();
  await web.say("go");
  await shows(web.transcript, "Still here");
  assert.deepEqual(promptsOf(web.model.requests[0]), ["whispered", "spoken", "go"]);
  const asides = await web.transcript.locator(".custom").allTextContents();
  assert.equal(asides.length, 1);
  assert.match(asides[0], /spoken/);
});

pageTest("a hidden message is neither listed in the queue nor handed back", async (start) => {
  const web = await start([["Busy", gate()]]);
  const { session } = await open(web);
  await web.say("go");
  await shows(web.transcript, "Busy");
  const params = { customType: "aside", text: "whispered", hidden: true };
  // The command ends only with the answer to its message, so this waits for the queue.
  await session.prompt(`/relay ${JSON.stringify({ method: "extension/send", params })}`);
  for await (const event of session.events()) {
    if (event.type === "queue" && event.prompts.length > 0) break;
  }
  await web.say("typed");
  const queue = web.page.getByRole("region", { name: "Queue" });
  await shows(queue, "typed");
  assert.deepEqual(await queue.getByRole("listitem").allTextContents(), ["Steertyped"]);
  await web.button("Take back").click();
  await holds(web.composer, "typed");
});
