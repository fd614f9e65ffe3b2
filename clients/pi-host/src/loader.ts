// Imports each extension and calls its default export. A failure stays with that extension.
import { Budget } from "./budget";
import type { Host } from "./host";
import { createApi } from "./pi/api";
import { Bus } from "./pi/bus";
import { describe } from "./reports";

export async function load(host: Host): Promise<void> {
  // The daemon has been counting since it started this process.
  const budget = new Budget(host.clock, host.launch.timeoutMs - performance.now());
  const bus = new Bus(host);
  for (const member of host.members.all) {
    try {
      await budget.spend(async () => {
        const factory = await host.packages.importDefault(member.path);
        if (typeof factory !== "function") throw new Error("its default export is not a function");
        await (factory as (api: object) => unknown)(createApi(host, member, bus));
      });
    } catch (error) {
      member.error = describe(error);
    }
  }
}
