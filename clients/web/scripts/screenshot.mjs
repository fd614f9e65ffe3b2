// Plays scripted agents and writes the README's pictures. Given a folder, it writes every view
// there instead, at several sizes and in both themes. It needs AGENTD_BIN, as the tests do.
import { join } from "node:path";
import { launch, PHONE, rig } from "../test/support/rig.mjs";
import { playTask } from "./scenes/task.mjs";
import { playTeam } from "./scenes/team.mjs";

const DOCS = join(import.meta.dirname, "../../../docs/images");
const IN_README = ["inbox", "review"];
const MODELS = [
  { id: "qwen3-coder", reasoning: true, cost: { input: 3, output: 15, cacheRead: 0.3 } },
];
const DEVICES = {
  desktop: { viewport: { width: 1280, height: 860 } },
  tablet: { viewport: { width: 820, height: 900 } },
  phone: PHONE,
  small: { ...PHONE, viewport: { width: 320, height: 568 } },
  sideways: { ...PHONE, viewport: { width: 667, height: 320 } },
};

const [folder, ...chosen] = process.argv.slice(2);
const browser = await launch();
try {
  if (folder) {
    for (const device of chosen.length > 0 ? chosen : Object.keys(DEVICES)) {
      for (const scene of [playTeam, playTask]) await play(scene, device, shootForReview);
    }
  } else {
    await play(playTeam, "desktop", shootForReadme);
  }
} finally {
  await browser.close();
}

async function play(scene, device, shoot) {
  const endings = [];
  const t = { after: (ending) => endings.push(ending) };
  try {
    const web = await rig(t, browser, [], { ...DEVICES[device], models: MODELS });
    await scene(t, web, (view) => shoot(web.page, view, device));
  } finally {
    for (const ending of endings) await ending();
  }
}

async function shootForReadme(page, view) {
  if (!IN_README.includes(view)) return;
  await page.screenshot({ path: join(DOCS, `${view}.png`), animations: "disabled" });
}

async function shootForReview(page, view, device) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const path = join(folder, `${device}-${view}-${colorScheme}.png`);
    await page.screenshot({ path, animations: "disabled" });
  }
}
