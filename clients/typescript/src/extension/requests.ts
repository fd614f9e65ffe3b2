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

/** A call's id, or the number of a hook's request. */
export type Key = string | number;

export class Signals {
  readonly #working = new Map<Key, AbortController>();

  async during<T>(key: Key, work: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.#working.set(key, controller);
    try {
      return await work(controller.signal);
    } finally {
      if (this.#working.get(key) === controller) this.#working.delete(key);
    }
  }

  abort(key: Key): void {
    this.#working.get(key)?.abort();
  }
}
