// Writing prompts: completion, images, the queue, stopping, and the session's settings.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gate, gone, holds, pageTest, promptsOf, shows } from "./support/suite.mjs";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pageTest("commands and files are completed from the keyboard", async (start) => {
  const web = await start(["ok"], { files: { "src/parser.rs": "", "src/lexer.rs": "" } });
  const { composer, option } = web;
  await web.open();
  await composer.pressSequentially("/nam");
  await option(/^\/name/).waitFor();
  await composer.press("Tab");
  await composer.pressSequentially("Tidy up\n");
  await web.page.getByRole("heading", { name: "Tidy up" }).waitFor();
  await shows(web.transcript, "the session is named Tidy up");

  await composer.pressSequentially("Read @pars");
  await gone(option("src/lexer.rs"));
  await option("src/parser.rs").waitFor();
  await composer.press("ArrowDown");
  await web.page.getByRole("option", { name: "src/parser.rs", selected: true }).waitFor();
  await composer.pressSequentially("\nnow\n");
  await shows(web.transcript.locator(".reply"), "ok");
  assert.deepEqual(promptsOf(web.model.requests[0]), ["Read @src/parser.rs now"]);
});

pageTest("a refused prompt comes back with the reason, and ! runs a command", async (start) => {
  const web = await start();
  await web.open();
  await web.say("/nonsense here");
  await shows(web.page.locator(".toast"), "nonsense");
  await holds(web.composer, "/nonsense here");
  await web.say("!echo $((6 * 7))");
  await shows(web.transcript.locator(".tool .output"), "42");
});

pageTest("a pasted image is shown, and reaches the model", async (start) => {
  const web = await start(["I see it."]);
  await web.open();
  await web.composer.evaluate((field, data) => {
    const clipboardData = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
    clipboardData.items.add(new File([bytes], "shot.png", { type: "image/png" }));
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, PIXEL);
  await web.button("Remove image").waitFor();
  await web.say("Look");
  await shows(web.transcript, "I see it.");
  await web.transcript
    .getByRole("img", { name: "Attached image" })
    .evaluate((image) => image.decode());
  assert.ok(
    JSON.stringify(web.model.requests[0].messages).includes(`data:image/png;base64,${PIXEL}`),
  );
  await gone(web.button("Remove image"));
});

pageTest("steering goes ahead of a follow-up, and both wait in the queue", async (start) => {
  const pause = gate();
  const web = await start([["Busy", pause], "Steered", "Followed"]);
  await web.open();
  await web.say("go");
  await shows(web.transcript, "Busy");
  await web.say("later", "Alt+Enter");
  await web.say("sooner");
  const queue = web.page.getByRole("region", { name: "Queue" });
  await shows(queue, "Steersooner");
  await shows(queue, "Follow-uplater");
  pause.open();
  await shows(web.transcript, "Followed");
  await gone(queue);
  assert.deepEqual(promptsOf(web.model.requests[2]), ["go", "sooner", "later"]);
});

pageTest("taking back and stopping both return the queue to the composer", async (start) => {
  const web = await start([["Busy", gate()]]);
  await web.open();
  await web.say("go");
  await shows(web.transcript, "Busy");
  await web.say("queued");
  await web.button("Take back").click();
  await holds(web.composer, "queued");
  await web.button("Follow up").click();
  await web.button("Take back").waitFor();
  await web.say("typed", "Control+.");
  await holds(web.composer, "queued\n\ntyped");
  await web.idle();
  await shows(web.transcript, "Stopped.");
});

pageTest("the pickers change the session, and follow changes made elsewhere", async (start) => {
  const web = await start();
  const { page, button, client } = web;
  const { id: sessionId } = await web.open();
  const pick = async (key, text, shown) => {
    await page.keyboard.press("Escape");
    await page.keyboard.press(key);
    await web.modal.getByRole("combobox").pressSequentially(`${text}\n`);
    await button(shown).waitFor();
    return client.call("session/configure", { sessionId });
  };
  assert.equal((await pick("e", "high", "Thinking level: high")).thinking, "high");
  assert.equal((await pick("o", "plan", "Mode: plan")).mode, "plan");
  assert.equal((await pick("m", "unpriced", "Model: unpriced")).model, "mock/unpriced");
  await client.call("session/configure", { sessionId, mode: "ask" });
  await button("Mode: ask").waitFor();
});

pageTest("with no key, the page asks for one and then sends the prompt", async (start) => {
  const settings = { defaultProvider: null, defaultModel: null };
  const web = await start(["ok"], { settings });
  const models = join(web.home, "models.json");
  writeFileSync(models, "{}");
  const session = await web.client.create({ cwd: ".", interactive: true });
  await web.page.goto(`${web.url}#/session/${session.id}`);
  await web.say("Hello");
  await web.page.getByRole("button", { name: "Continue with ChatGPT" }).waitFor();
  await web.page.getByLabel("Provider").selectOption("groq");
  writeFileSync(models, JSON.stringify({ providers: { groq: { baseUrl: web.model.baseUrl } } }));
  await web.page.getByLabel("Key", { exact: true }).fill("typed-key-1");
  await web.page.getByRole("button", { name: "Store the key" }).click();
  await shows(web.transcript.locator(".reply"), "ok");
  assert.deepEqual(promptsOf(web.model.requests[0]), ["Hello"]);
});
