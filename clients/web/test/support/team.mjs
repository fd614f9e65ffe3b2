// What tests of several agents share: a git repository, a model for each agent, and the main path.
import assert from "node:assert/strict";
import { execute } from "../../../typescript/test/support/daemon.mjs";
import { startModel, toolCall } from "../../../typescript/test/support/model.mjs";

export const write = (path, content) => toolCall("write", { path, content });

export const edit = (path, oldText, newText) =>
  toolCall("edit", { path, edits: [{ oldText, newText }] });

/** Commits what the folder has. Returns a function that runs git there, and gives its output. */
export async function makeRepository({ env, root, cwd, write }, folder = cwd) {
  write(root, ".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
  const git = async (...args) => (await execute("git", args, { env, cwd: folder })).stdout;
  await git("init", "--quiet", "--initial-branch", "main");
  await git("add", ".");
  await git("commit", "--quiet", "--message", "Begin");
  return git;
}

/**
 * Adds the model `NAME/agent` for each script, on a server of its own, so that agents can work at
 * once and still get their own replies. A name with a slash gives the model's id too.
 */
export async function addModels(t, web, scripts) {
  const providers = { mock: { baseUrl: web.model.baseUrl, models: web.models } };
  const servers = {};
  for (const [name, script] of Object.entries(scripts)) {
    const [provider, id = "agent"] = name.split("/");
    const server = await startModel(script);
    t.after(() => server.close());
    providers[provider] = { baseUrl: server.baseUrl, models: [{ ...web.models[0], id }] };
    servers[name] = server;
  }
  web.write(web.home, "models.json", { providers });
  return servers;
}

/** The parts of the page that these tests use. */
export function partsOf({ page, modal }) {
  const main = page.getByRole("main");
  const group = (name) => main.getByRole("region", { name, exact: true });
  return {
    main,
    group,
    card: (name, within) => (within ? group(within) : main).getByRole("article", { name }),
    field: (name) => modal.getByLabel(name, { exact: true }),
    bar: group("Review"),
    tab: (name) => page.getByRole("navigation", { name: "View" }).getByRole("link", { name }),
    toInbox: () =>
      page.getByRole("link", { name: /^Inbox/ }).filter({ visible: true }).first().click(),
  };
}

const FILTER = "items.filter((item) => item.includes(query))";
const search = (result) => `export function search(items, query) {\n  return ${result};\n}\n`;
const SHOP = {
  ".gitignore": ".env\n",
  ".worktreeinclude": ".env\n",
  ".env": "API_KEY=sk-live-0123456789abcdef\n",
  "package.json": { scripts: { test: "sh check.sh" } },
  "check.sh": "test -f .env && ! grep -rq '<<<<' src\n",
  "src/login.js": 'export const next = "/";\n',
  "src/search.js": search(FILTER),
  "notes.md": "Mine\n",
};
const ANY_CASE = "items.filter((item) => item.toLowerCase().includes(query))";
const TRIMMED = "items.filter((item) => item.toLowerCase().includes(query.trim()))";
const MERGED = search(`${TRIMMED}.slice(0, 20)`);

/**
 * Takes three agents from prompt to landed through the page alone, beside the user's uncommitted
 * work.
 */
export async function landThreeAgents(t, web) {
  const { page, button, modal } = web;
  const { main, card, field, bar, group, toInbox } = partsOf(web);
  for (const [name, text] of Object.entries(SHOP)) web.write(web.cwd, name, text);
  const git = await makeRepository(web);
  web.write(web.cwd, "notes.md", "Mine, and not committed\n");
  const models = await addModels(t, web, {
    login: [
      toolCall("bash", { command: "rm -rf build" }),
      edit("src/login.js", '"/"', '"/account"'),
      "It now goes to the account.",
    ],
    search: [
      edit("src/search.js", FILTER, ANY_CASE),
      "The search ignores case.",
      edit("src/search.js", ANY_CASE, TRIMMED),
      "It trims the query too.",
    ],
    limit: [
      edit("src/search.js", FILTER, `${FILTER}.slice(0, 20)`),
      "At most 20 results.",
      toolCall("read", { path: "src/search.js" }),
      write("src/search.js", MERGED),
      "Both changes are kept.",
    ],
  });
  const tasks = { login: "Fix the redirect", search: "Ignore case", limit: "Limit the results" };

  await page.goto(web.url);
  await button("Start a session").click();
  await button("In a worktree").click();
  await modal.getByText("Default model").click();
  for (const [name, task] of Object.entries(tasks)) {
    await field("Task").fill(task);
    await field("Name").fill(name);
    await field("Model").selectOption(`${name}/agent`);
    await button(name === "limit" ? "Start" : "Start and add another").click();
    await card(name).waitFor();
    await modal.getByText("Starting…").waitFor({ state: "detached" });
  }

  const asking = card("login", "Waiting for you");
  await asking.locator("pre", { hasText: "rm -rf build" }).waitFor();
  await card("search").getByText("The search ignores case.").waitFor();
  await card("limit").getByText("At most 20 results.").waitFor();
  await card("limit", "Conflicts").getByText("src/search.js").waitFor();
  await asking.getByRole("button", { name: "Allow", exact: true }).click();
  await card("login", "Finished").getByText("Verified").waitFor();

  const review = (name) => card(name).getByRole("link", { name: "Review and land" }).click();
  const land = async (message) => {
    await button("Land…").click();
    if (message) await modal.getByLabel("Commit message").fill(message);
    await button("Land").click();
    await bar.getByText(/^Landed on main as \w{8}$/).waitFor();
  };
  await review("search");
  await group("src/search.js").getByRole("button", { name: "Comment on line 2" }).click();
  await page.keyboard.type("Trim the query too");
  await button("Add comment").click();
  await button("Send 1 comment").click();
  await main.locator(".line.added", { hasText: "query.trim()" }).waitFor();
  await land("Search in any case");
  assert.match(JSON.stringify(models.search.requests[2]), /search.js:2\\n> .*\\nTrim the query/);

  await toInbox();
  await review("limit");
  await land();
  await bar.getByText("The agent had to mend it first.").waitFor();
  assert.match(JSON.stringify(models.limit.requests[2]), /conflicts with what has reached main/);

  await toInbox();
  await review("login");
  await land();
  await toInbox();
  await main.getByRole("heading", { name: "Nothing needs you" }).waitFor();

  const subjects = [tasks.login, tasks.limit, "Search in any case", "Begin"];
  assert.deepEqual((await git("log", "--format=%s")).trim().split("\n"), subjects);
  assert.equal(web.read("src/search.js"), MERGED);
  assert.equal(web.read("src/login.js"), 'export const next = "/account";\n');
  assert.equal(await git("status", "--porcelain", "--ignored"), " M notes.md\n!! .env\n");
  assert.equal(web.read("notes.md"), "Mine, and not committed\n");
  assert.equal(web.read(".env"), SHOP[".env"]);
}
