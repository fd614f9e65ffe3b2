// The main path in Firefox.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launchFirefox, rig } from "./support/rig.mjs";
import { landThreeAgents } from "./support/team.mjs";

test("three agents go from prompt to landed in Firefox", async (t) => {
  const browser = await launchFirefox();
  const web = await rig(t, browser, []).finally(() => t.after(() => browser.close()));
  await landThreeAgents(t, web);
  assert.deepEqual(web.faults, []);
});
