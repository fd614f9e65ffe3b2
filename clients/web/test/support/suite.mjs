// Declares tests that share one browser, and that fail on any fault which the rig has noted.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, rig } from "./rig.mjs";

export * from "./rig.mjs";

const browser = await launch();
after(() => browser.close());

/** The body is given `start(script, options)`, which returns a rig. */
export function pageTest(name, body) {
  test(name, async (t) => {
    let started;
    try {
      await body(
        async (script = [], options) => (started = await rig(t, browser, script, options)),
        t,
      );
    } catch (error) {
      const path = process.env.WEB_FAILURE_PICTURE;
      if (path) await started?.page.screenshot({ path });
      throw error;
    }
    assert.deepEqual(started.faults, []);
  });
}

/** Waits until the element has this text somewhere in it. */
export const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();

export const gone = (locator) => locator.waitFor({ state: "detached" });

/** Waits until a text field holds exactly this. */
export async function holds(field, value) {
  const element = await field.elementHandle();
  await field
    .page()
    .waitForFunction(([element, value]) => element.value === value, [element, value]);
}

/** The user's messages in one of the model's requests, without the daemon's note on the environment. */
export const promptsOf = ({ messages }) =>
  messages
    .filter(({ role }) => role === "user")
    .map(({ content }) => content[0].text ?? content)
    .filter((text) => !text.startsWith("<environment>"));
