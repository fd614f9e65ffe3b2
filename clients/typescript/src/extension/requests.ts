// What the daemon asks of an extension, and the signals of the requests that are being served.
import type { ExtensionMethods, FrontendMethods, HookName } from "../protocol.js";

export type HookParams<H extends HookName> = ExtensionMethods[`hook/${H}`]["params"];
export type HookResult<H extends HookName> = ExtensionMethods[`hook/${H}`]["result"];

type Served = ExtensionMethods & FrontendMethods;

export type Incoming = {
  [M in keyof Served]: { method: M; params: Served[M]["params"] };
}[keyof Served];

export function hookOf(method: string): HookName | undefined {
  return method.startsWith("hook/") ? (method.slice("hook/".length) as HookName) : undefined;
}

export class Signals {
  readonly #working = new Map<AbortController, string>();

  /** `key` is a call's id or a hook's name. */
  async during<T>(key: string, work: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.#working.set(controller, key);
    try {
      return await work(controller.signal);
    } finally {
      this.#working.delete(controller);
    }
  }

  /** Of several requests for one hook, the oldest is the first to time out. */
  abort(key: string): void {
    for (const [controller, own] of this.#working) {
      if (own === key && !controller.signal.aborted) return controller.abort();
    }
  }
}
