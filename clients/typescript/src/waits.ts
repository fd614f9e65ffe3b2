// The calls of `prompt/wait` for one session, which are made again on each new connection.
import { AgentdError, asError } from "./error.js";
import type { Link } from "./link.js";
import type { RunEnd } from "./protocol.js";

interface Wait {
  promptId: string;
  resolve(end: RunEnd): void;
  reject(error: AgentdError): void;
}

const LOST =
  "the run ended while the connection was down; the session's entries show how far it got";

export class Waits {
  readonly #waits = new Set<Wait>();

  constructor(
    private readonly link: Link,
    private readonly sessionId: string,
  ) {}

  endOf(promptId: string): Promise<RunEnd> {
    return new Promise((resolve, reject) => {
      const wait = { promptId, resolve, reject };
      this.#waits.add(wait);
      void this.#ask(wait);
    });
  }

  resume(): void {
    for (const wait of this.#waits) void this.#ask(wait);
  }

  fail(error: AgentdError): void {
    for (const wait of this.#waits) wait.reject(error);
    this.#waits.clear();
  }

  async #ask(wait: Wait): Promise<void> {
    const params = { sessionId: this.sessionId, promptId: wait.promptId };
    try {
      wait.resolve(await this.link.call("prompt/wait", params));
    } catch (thrown) {
      // Either `resume` or `fail` follows.
      if (this.link.state === "reconnecting") return;
      const error = asError(thrown, "failed");
      wait.reject(error.kind === "not_found" ? new AgentdError("closed", LOST) : error);
    }
    this.#waits.delete(wait);
  }
}
