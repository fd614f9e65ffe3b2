// The page as an app on a paired device.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { gate, launchWithProfile, pageTest, PHONE, shows } from "./support/suite.mjs";
import { excuseDrops } from "./support/tunnel.mjs";

const offer = async (web) => JSON.parse((await web.agentctl("web", "pair", "--json")).stdout);

pageTest("a device stays paired across a restart, until it is revoked", async (start) => {
  const web = await start([], PHONE);
  const { page } = web;
  await page.clock.install();
  const { url } = await offer(web);
  await page.goto(url);
  await web.button("New session").first().waitFor();
  assert.doesNotMatch(page.url(), /pair|token/);
  assert.deepEqual(await page.context().cookies(), []);

  await web.client.close();
  await web.stop();
  await shows(page.getByRole("status"), "Reconnecting");
  const client = await web.connect();
  await page.getByText("Reconnecting").waitFor({ state: "detached" });
  const session = await client.create({ cwd: ".", name: "after the restart" });
  await page.goto(`${new URL("/app/", url)}#/session/${session.id}`);
  await page.reload();
  await shows(page.locator(".session-bar"), "after the restart");

  await web.agentctl("web", "revoke", "--all");
  await shows(page.getByRole("status"), "Reconnecting");
  await page.clock.fastForward(6000);
  const field = page.getByRole("textbox", { name: "Pairing code" });
  await field.fill("wrong");
  await web.button("Pair").click();
  await shows(page.getByRole("alert"), "wrong, used or too old");
  await field.fill((await offer(web)).code);
  await field.press("Enter");
  await shows(page.locator(".session-bar"), "after the restart");
  await page.close();
  excuseDrops(web.faults);
});

pageTest("Chromium finds the page installable, with no token in its start URL", async (start) => {
  const web = await start();
  // A private window installs nothing.
  const context = await launchWithProfile(join(web.root, "profile"));
  try {
    const page = await context.newPage();
    const devtools = await context.newCDPSession(page);
    for (const url of [web.url, (await offer(web)).url]) {
      await page.goto(url);
      const { errors, manifest } = await devtools.send("Page.getAppManifest");
      assert.deepEqual([errors, manifest.startUrl], [[], new URL("/app/", url).href]);
      const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
      assert.deepEqual(installabilityErrors, []);
    }
  } finally {
    await context.close();
  }
});

pageTest("a page that is out of sight does not keep a notification back", async (start, t) => {
  const webhook = createServer();
  await once(webhook.listen(0, "127.0.0.1"), "listening");
  t.after(() => webhook.close().closeAllConnections());
  const settings = { notify: { webhook: `http://127.0.0.1:${webhook.address().port}/` } };
  const held = gate();
  const web = await start([["Half", held, " and half."]], { settings });
  const attending = Promise.withResolvers();
  web.page.on("websocket", (socket) => {
    let id;
    socket.on("framesent", ({ payload }) => {
      if (payload.includes('"unattended":true')) id = JSON.parse(payload).id;
    });
    socket.on("framereceived", ({ payload }) => {
      if (id !== undefined && JSON.parse(payload).id === id) attending.resolve();
    });
  });
  await web.open({ name: "pocketed" });
  await web.say("go");
  await shows(web.transcript, "Half");
  await web.page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await attending.promise;
  const posted = once(webhook, "request");
  held.open();
  const [request, response] = await posted;
  assert.equal((await json(request)).text, "pocketed has finished");
  response.end();
  await shows(web.transcript, "Half and half.");
});
