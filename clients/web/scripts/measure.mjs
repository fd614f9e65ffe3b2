// Measures the page on a session of 5,000 entries: opening it, scrolling through all of it, and
// streaming and typing with all of it fetched. It needs AGENTD_BIN, as the tests do.
import { longHistory, writeSession } from "../test/support/history.mjs";
import { gate, launch, rig } from "../test/support/rig.mjs";

const ENTRIES = 5000;
const SCROLL_PX = 200;
const DELTAS = 1000;
const DELTA_MS = 5;

const [browser, endings] = [await launch(), []];
try {
  const models = [{ id: "scripted", contextWindow: 10_000_000 }];
  const web = await rig({ after: (ending) => endings.push(ending) }, browser, [], { models });
  const { page, transcript } = web;
  writeSession(web, { id: "long", cwd: web.cwd, name: "Long", messages: longHistory(ENTRIES) });
  await page.addInitScript(() => {
    /** Calls `step` in each frame until it says to stop, and returns the times between frames. */
    window.framesUntil = async (step) => {
      const gaps = [];
      for (let last = await new Promise(requestAnimationFrame); !step();) {
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
      }
      return gaps;
    };
  });

  await page.goto(`${web.url}#/session/long`);
  const opened = await page.evaluate(() =>
    window.framesUntil(() => document.querySelector(".prompt")).then(() => performance.now()),
  );
  console.log(`opening: ${Math.round(opened)} ms from navigation to the first frame with messages`);

  // Unlike the time between frames, this does not grow with what else the machine is doing.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  let spent = 0;
  const processorMs = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    const before = spent;
    spent = metrics.find(({ name }) => name === "TaskDuration").value * 1000;
    return spent - before;
  };

  const scrolled = await transcript.evaluate(async (element, by) => {
    let most = 0;
    const gaps = await window.framesUntil(() => {
      element.scrollTop -= by;
      most = Math.max(most, document.getElementsByTagName("*").length);
      return element.scrollTop === 0 && !element.querySelector(".edge");
    });
    return { gaps, most };
  }, SCROLL_PX);
  report(`scrolling to the start at ${SCROLL_PX} px a frame`, scrolled.gaps, await processorMs());
  console.log(`most elements at once: ${scrolled.most}`);

  const gates = Array.from({ length: DELTAS }, gate);
  const delta = (index) =>
    index % 25 === 24 ? "\n\n```rust\nlet x = 1;\n```\n\n" : "some **more** words ";
  web.model.script.push(gates.flatMap((pause, index) => [pause, delta(index)]));
  await web.say("go");
  await web.button("Stop").waitFor();
  await processorMs();
  const streamed = transcript.evaluate(() =>
    window.framesUntil(() => document.querySelector(".identity .idle")),
  );
  gates.forEach((pause, index) => setTimeout(pause.open, index * DELTA_MS));
  await web.composer.pressSequentially("typing all the while ".repeat(3), { delay: 60 });
  report(
    `streaming ${DELTAS} deltas, ${DELTA_MS} ms apart, while typing`,
    await streamed,
    await processorMs(),
  );
} finally {
  for (const ending of endings) await ending();
  await browser.close();
}

function report(what, gaps, processorMs) {
  const sorted = gaps.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(1);
  console.log(
    `${what}: ${gaps.length} frames; median ${at(0.5)} ms, 95% ${at(0.95)}, 99% ${at(0.99)}, worst ${at(1)}`,
  );
  console.log(
    `  ${(processorMs / gaps.length).toFixed(1)} ms of the main thread's processor time a frame`,
  );
}
