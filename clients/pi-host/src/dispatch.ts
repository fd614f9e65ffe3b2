// Calls the handlers of Pi's events, one by one in load order, within the time of one request.
import { Budget } from "./budget";
import type { Host } from "./host";
import type { Member } from "./member";
import { createContext } from "./pi/context";
import type { PiEvent } from "./translator";

export interface Listener<R> {
  /** Given what a handler has returned, if anything. With `true` no later handler is called. */
  result?: (result: R, member: Member) => boolean | void;
  /** Likewise, after a handler's failure has been reported. */
  failure?: (error: unknown, member: Member) => boolean | void;
  /** After each handler that has not failed. */
  after?: (member: Member) => void;
  /** In place of these members of `ctx`. */
  context?: object;
}

export class Dispatch {
  readonly budget: Budget;

  constructor(
    readonly host: Host,
    readonly signal: AbortSignal,
    timeoutMs = host.launch.timeoutMs,
  ) {
    this.budget = new Budget(host.clock, timeoutMs);
  }

  /** All handlers get the same `event`, so each sees what those before it have changed. */
  async emit<R>(type: string, event: object = {}, listener: Listener<R> = {}): Promise<void> {
    const { host } = this;
    Object.assign(event, { type });
    const calls = host.members.loaded.flatMap((member) =>
      [...member.handlers].filter(({ event }) => event === type).map((own) => ({ member, ...own })),
    );
    for (const { member, handler } of calls) {
      const failed = new AbortController();
      const signal = AbortSignal.any([this.signal, failed.signal]);
      const context = Object.assign(createContext(host, member, signal), listener.context);
      try {
        const result = await this.budget.spend(() => handler(event, context));
        if (result !== undefined && result !== null) {
          if (listener.result?.(result as R, member)) return;
        }
        listener.after?.(member);
      } catch (error) {
        failed.abort();
        host.reports.fault(member, type, error);
        if (listener.failure?.(error, member)) return;
      }
    }
  }
}

/** For an event of the feed, which has happened already, so that no handler can change it. */
export function dispatchWatched(host: Host, [type, event]: PiEvent): Promise<void> {
  const dispatch = new Dispatch(host, new AbortController().signal);
  return dispatch.emit<{ message?: unknown }>(type, event, {
    result({ message }, member) {
      if (message) host.reports.unsupported(member, `replacing the message in ${type}`);
    },
  });
}
