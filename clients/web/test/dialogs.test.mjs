// The daemon's questions: each kind, who answers them, and how the user learns of one.
import assert from "node:assert/strict";
import { gate, gone, holds, pageTest, PHONE, shows, toolCall } from "./support/suite.mjs";
import { tunnel } from "./support/tunnel.mjs";

const risky = (command = "rm -rf build") => toolCall("bash", { command });
const ready = ({ question }) => question.getByRole("button", { disabled: false }).first().waitFor();

pageTest("each kind of dialog can be answered from the keyboard, or dismissed", async (start) => {
  const web = await start();
  const { keyboard } = web.page;
  const { id: sessionId } = await web.open();
  const answer = async (question, act) => {
    const resolution = web.client.call("dialog/open", { sessionId, title: "Well?", ...question });
    await ready(web);
    await keyboard.press("Escape");
    await act();
    await gone(web.question);
    return (await resolution).answer;
  };
  const options = ["a", "b"].map((id) => ({ id, label: id }));
  assert.deepEqual(await answer({ kind: "confirm" }, () => keyboard.press("1")), {
    optionId: "yes",
  });
  assert.deepEqual(await answer({ kind: "select", options }, () => keyboard.press("2")), {
    optionId: "b",
  });
  assert.deepEqual(await answer({ kind: "input" }, () => keyboard.type("1 line\n")), {
    text: "1 line",
  });
  const edit = async () => {
    await keyboard.press("Control+End");
    await keyboard.type("\ntwo");
    await keyboard.press("Control+Enter");
  };
  assert.deepEqual(await answer({ kind: "editor", prefill: "one" }, edit), { text: "one\ntwo" });
  assert.deepEqual(await answer({ kind: "input" }, () => web.button("Dismiss").click()), {
    cancelled: true,
  });
});

pageTest("typing a prompt answers nothing, and a refusal carries its message", async (start) => {
  const web = await start([risky(), "Understood."]);
  await web.open();
  await web.say("go");
  await ready(web);
  await web.page.keyboard.type("1");
  await holds(web.composer, "1");
  await web.question.getByLabel("Deny with a message").pressSequentially("use make clean\n");
  await shows(web.transcript, "Understood.");
  await shows(web.button(/^bash/), "denied");
  assert.match(web.model.requests[1].messages.at(-1).content, /denied.*use make clean/s);
});

pageTest(
  "a dialog outlasts a reload, and vanishes when it is answered elsewhere",
  async (start) => {
    const web = await start([risky(), ["Going on", gate()]]);
    const { id: sessionId } = await web.open();
    await web.say("go");
    await ready(web);
    await web.page.reload();
    await ready(web);
    const [{ dialogId }] = (await web.client.call("session/attach", { sessionId })).dialogs;
    await web.client.call("dialog/answer", { sessionId, dialogId, optionId: "allow" });
    await gone(web.question);
    await shows(web.transcript, "Going on");
  },
);

pageTest("a command that awaits approval hides no character and no line", async (start) => {
  const web = await start([risky(`rm -rf a\u202eb\u200b\u001b[2K\rc${"\n".repeat(60)}echo last`)]);
  await web.open();
  await web.say("go");
  await shows(web.question, "More below");
  assert.deepEqual(await web.question.locator("pre mark").allInnerTexts(), [
    "U+202E",
    "U+200B",
    "U+001B",
    "U+000D",
  ]);
  const text = await web.page.locator("body").textContent();
  for (const hidden of "\u202e\u200b\u001b\r") assert.ok(!text.includes(hidden));
});

pageTest(
  "a session that blocks goes to the top, and notifies until it is answered",
  async (start) => {
    const web = await start([risky(), "ok"]);
    const { page, list } = web;
    await page.context().grantPermissions(["notifications"]);
    await page.addInitScript(() => {
      window.notified = [];
      window.Notification = class extends Notification {
        constructor(...given) {
          super(...given);
          window.notified.push(this);
        }
        close() {
          super.close();
          this.wasClosed = true;
        }
      };
    });
    const other = await web.client.create({ cwd: ".", name: "Cleaner" });
    await web.open({ name: "Reading" });
    await list.getByRole("link", { name: "Cleaner" }).waitFor();
    await other.prompt("go");
    await shows(list.getByRole("region", { name: "Waiting for you" }), "rm -rf build");
    assert.deepEqual(await list.locator(".title").allInnerTexts(), ["Cleaner", "Reading"]);
    assert.equal(await page.title(), "(1) Reading · agentd");
    const notified = await page.evaluate(() =>
      window.notified.map(({ title, body }) => `${title}: ${body}`),
    );
    assert.match(notified.join("\n"), /^Cleaner: Allow bash\? .*$/);
    await page.evaluate(() => window.notified[0].dispatchEvent(new Event("click")));
    await web.button("Allow").click();
    await page.waitForFunction(() => window.notified[0].wasClosed);
  },
);

pageTest("a phone approves through a tunnel, and no view overflows it", async (start, t) => {
  const long = "x".repeat(300);
  const wide = `${long}\n\n\`\`\`\n${long}\n\`\`\`\n\n|${"head|".repeat(30)}\n|${"-|".repeat(30)}`;
  const script = [
    [wide, toolCall("write", { path: "wide", content: long })],
    risky(`rm -rf ${long.slice(100)}`),
    "Removed.",
  ];
  const web = await start(script, PHONE);
  const { page } = web;
  const fits = async () => {
    const overflowing = await page.evaluate((width) => {
      const frames = document.querySelectorAll(
        "html, main, .bar, .transcript, .question, .composer, .groups, .tree, .usage, .modal, .body",
      );
      const spills = (one) =>
        one.scrollWidth > one.clientWidth || one.getBoundingClientRect().right > width;
      return [...frames].filter(spills).map((one) => one.className || one.tagName);
    }, PHONE.viewport.width);
    assert.deepEqual(overflowing, []);
  };
  const session = await web.client.create({ cwd: ".", name: long.slice(0, 100) });
  await session.prompt(long);
  await page.goto((await tunnel(t, web.url)).url);
  const waiting = page.getByRole("region", { name: "Waiting for you" }).getByRole("link");
  await waiting.waitFor();
  await fits();
  await waiting.tap();
  await ready(web);
  await fits();
  const { y, height } = await web.button("Allow").boundingBox();
  assert.ok(
    height >= 44 && y + height <= PHONE.viewport.height,
    "Allow is in view, and fit for a finger",
  );
  await web.button("Allow").tap();
  await shows(web.transcript, "Removed.");
  const link = (name) => page.getByRole("link", { name, exact: true });
  const steps = [
    [web.button(/^Context/), ".breakdown"],
    [web.button("Close"), ".composer"],
    [link("Tree"), ".node"],
    [link("Changes"), ".changes"],
    [link("Inbox"), ".inbox-bar"],
    [link("All sessions"), ".groups a"],
    [link("Usage"), ".chart"],
  ];
  for (const [control, view] of steps) {
    await control.tap();
    await page.locator(view).first().waitFor();
    await fits();
  }
});
