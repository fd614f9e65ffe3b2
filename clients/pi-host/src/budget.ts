// Times handlers, so that one which hangs ends before the daemon gives up on the whole host.
import { createContext, Script } from "node:vm";

/** Of what is left of a hook's time. The rest is for the handlers after it. */
const HANDLER_SHARE = 0.8;
const MIN_MS = 20;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** It stands still in dialogs and completions, as the daemon's does. */
export class Clock {
  #stops = 0;
  #stoppedAt = 0;
  #stoppedFor = 0;

  now(): number {
    return (this.#stops > 0 ? this.#stoppedAt : performance.now()) - this.#stoppedFor;
  }

  async stoppedDuring<T>(work: () => Promise<T>): Promise<T> {
    if (this.#stops++ === 0) this.#stoppedAt = performance.now();
    try {
      return await work();
    } finally {
      if (--this.#stops === 0) this.#stoppedFor += performance.now() - this.#stoppedAt;
    }
  }
}

/** The time for one request of the daemon. */
export class Budget {
  readonly #clock: Clock;
  readonly #end: number;

  constructor(clock: Clock, totalMs: number) {
    this.#clock = clock;
    this.#end = clock.now() + totalMs;
  }

  /** Fails if `work` takes more than its share. Nothing can stop what it has begun. */
  async spend<T>(work: () => T | Promise<T>, share = HANDLER_SHARE): Promise<T> {
    const start = this.#clock.now();
    const allowed = bounded((this.#end - start) * share);
    const overdue = () => new Error(`it did not finish within ${allowed} ms`);
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        const check = () => {
          const left = start + allowed - this.#clock.now();
          if (left > 0) timer = setTimeout(check, bounded(left));
          else reject(overdue());
        };
        check();
        Promise.resolve(interruptibly(work, allowed, overdue)).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
    }
  }
}

const bounded = (ms: number) => Math.min(Math.max(Math.round(ms), MIN_MS), MAX_TIMER_MS);

const caller = new Script("work()");
const scope = createContext({});

/** No timer fires during an endless loop, but V8 can end one that a script has called into. */
function interruptibly<T>(work: () => T, timeout: number, overdue: () => Error): T {
  scope.work = work;
  try {
    return caller.runInContext(scope, { timeout, displayErrors: false }) as T;
  } catch (error) {
    const code = (error as NodeJS.ErrnoException | undefined)?.code;
    throw code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? overdue() : error;
  }
}
