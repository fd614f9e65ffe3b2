// A page in a browser on a real daemon with a scripted model. It notes whatever the page must not do.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { chromium, firefox } from "playwright-core";
import { execute, setUp } from "../../../typescript/test/support/daemon.mjs";

export * from "../../../typescript/test/support/model.mjs";

export const PHONE = { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true };

const DIST = join(import.meta.dirname, "../../dist");
/** Firefox counts the socket's handshake as a request. What is under /app/ needs no token. */
const OWN_ADDRESS =
  /^(blob:|http:\/\/127\.0\.0\.1:\d+\/((app\.js|app\.css|rpc)?\?token=|app\/[\w.-]*$))/;
const MODELS = [
  {
    id: "scripted",
    reasoning: true,
    input: ["text", "image"],
    cost: { input: 3, output: 15, cacheRead: 0.3 },
  },
  { id: "unpriced" },
];

/** No telemetry, updates or background requests. With no DNS, only a plain address can be reached. */
const FIREFOX_OFFLINE = {
  "app.normandy.enabled": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.search.update": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.getAddons.cache.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.enabled": false,
};

function findProgram(variable, names) {
  const folders = process.env.PATH.split(delimiter);
  const places = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? places.find(existsSync);
  assert.ok(path, `install ${names[0]}, or set ${variable} to its path`);
  return path;
}

/** The system's own Firefox, driven by WebDriver BiDi. */
export function launchFirefox() {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: findProgram("FIREFOX", ["firefox-esr", "firefox"]),
    firefoxUserPrefs: FIREFOX_OFFLINE,
    // Without this, a release build ignores the preference for remote settings.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
  });
}

export const launch = () => chromium.launch(chromiumOptions());

/** As a user has it, and not as a private window. */
export const launchWithProfile = (folder) =>
  chromium.launchPersistentContext(folder, chromiumOptions());

function chromiumOptions() {
  const executablePath = findProgram("CHROMIUM", ["chromium", "chromium-browser"]);
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  return { executablePath, args };
}

/** `t.after` ends it all. `settings` and `files` go in the home and the project; the rest is Playwright's. */
export async function rig(
  t,
  browser,
  script,
  { settings, files = {}, models = MODELS, ...device } = {},
) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...device });
  t.after(() => context.close());
  const daemon = await setUp(t, script);
  const write = (folder, name, text) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof text === "string" ? text : JSON.stringify(text));
  };
  write(daemon.home, "models.json", {
    providers: { mock: { baseUrl: daemon.model.baseUrl, models } },
  });
  write(daemon.home, "settings.json", {
    defaultProvider: "mock",
    defaultModel: models[0].id,
    ...settings,
  });
  for (const [name, text] of Object.entries(files)) write(daemon.cwd, name, text);
  const agentctl = (...args) => execute("agentctl", args, { env: daemon.env, cwd: daemon.cwd });
  const url = (await agentctl("web", "127.0.0.1:0")).stdout.trim();
  const client = await daemon.connect();

  if (process.env.WEB_FROM_DISK === "1") {
    await context.route(/^http:\/\/127\.0\.0\.1:\d+\/(?!rpc)/, serveFromDisk);
    // A routed page came from no address, so Chromium does not know that it is on loopback itself.
    if (browser.browserType() === chromium)
      await context.grantPermissions(["local-network-access"]);
  }
  const page = await context.newPage();
  page.setDefaultTimeout(15_000);
  const faults = [];
  // A violation of the content security policy is a console error too.
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened ${dialog.type()}`));
  context.on("request", (request) => {
    if (!OWN_ADDRESS.test(request.url())) faults.push(`a request for ${request.url()}`);
  });

  const composer = page.getByRole("textbox", { name: "Prompt" });
  return {
    ...daemon,
    ...{ url, client, models, page, faults, agentctl, write, composer },
    transcript: page.getByRole("region", { name: "Conversation" }),
    list: page.getByRole("navigation", { name: "Sessions" }),
    question: page.locator("dialog.question"),
    modal: page.locator("dialog.modal"),
    read: (name) => readFileSync(join(daemon.cwd, name), "utf8"),
    button: (name) => page.getByRole("button", { name, exact: typeof name === "string" }),
    option: (name) => page.getByRole("option", { name }),
    idle: () => page.locator(".identity").getByRole("img", { name: "idle" }).waitFor(),
    /** Makes a session as another frontend would, and opens it in the page. */
    async open(params = {}, at = url) {
      const session = await client.create({ cwd: ".", interactive: true, ...params });
      await page.goto(`${at}#/session/${session.id}`);
      // Not the session that was open before, whose view has the same controls.
      await page.locator(`.session-bar a[href$="${session.id}/tree"]`).waitFor();
      await page.getByRole("button", { name: /^Mode:/ }).waitFor();
      return session;
    },
    async say(text, key = "Enter") {
      await composer.fill(text);
      await composer.press(key);
    },
  };
}

/** For work on the page without rebuilding the daemon, whose headers it keeps. */
async function serveFromDisk(route) {
  if (route.request().method() !== "GET") return route.continue();
  const { pathname, search } = new URL(route.request().url());
  const name = pathname.replace(/^\/(app\/)?/, "") || "index.html";
  const response = await route.fetch();
  if (!response.ok() || !existsSync(join(DIST, name))) return route.fulfill({ response });
  const body = readFileSync(join(DIST, name), "utf8").replaceAll("__QUERY__", search);
  const headers = { ...response.headers(), "content-length": `${Buffer.byteLength(body)}` };
  await route.fulfill({ headers, body });
}
