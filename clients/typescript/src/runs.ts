// The runs of one session that callers wait for, and how each wait ends even after a gap.
import { AgentdError } from "./error.js";
import type { Accepted, Event, RunEnd, Snapshot } from "./protocol.js";

interface Wait {
  runId: string;
  /** `unsure`: after a gap it is either the next run to start, or already over. */
  stage: "queued" | "started" | "unsure";
  resolve(end: RunEnd): void;
  reject(error: AgentdError): void;
}

export class Runs {
  readonly #waits = new Set<Wait>();

  expect(accepted: Accepted, resolve: Wait["resolve"], reject: Wait["reject"]): void {
    const { runId, queued, output } = accepted;
    if (runId) {
      this.#waits.add({ runId, stage: queued ? "queued" : "started", resolve, reject });
    } else if (typeof output === "string") {
      // As the daemon reports the same command in an idle session.
      resolve({ runId, outcome: "done", verified: false, text: output, turns: 0, usage: {} });
    } else {
      reject(new AgentdError("invalid_params", "the prompt is held and has no run; use prompt()"));
    }
  }

  see(event: Event): void {
    const isIdle = event.type === "status" && event.status === "idle";
    for (const wait of this.#waits) {
      if (event.type === "run_end" && event.runId === wait.runId) this.#finish(wait, event);
      else if (event.type === "run_start" && event.runId === wait.runId) wait.stage = "started";
      else if (wait.stage === "unsure" && (isIdle || event.type === "run_start")) this.#miss(wait);
    }
  }

  restart({ run, lastRun, status }: Snapshot): void {
    for (const wait of this.#waits) {
      if (lastRun?.runId === wait.runId) this.#finish(wait, lastRun);
      else if (run?.runId === wait.runId) wait.stage = "started";
      else if (wait.stage !== "started" && status !== "idle") wait.stage = "unsure";
      else this.#miss(wait);
    }
  }

  fail(error: AgentdError): void {
    for (const wait of this.#waits) wait.reject(error);
    this.#waits.clear();
  }

  #finish(wait: Wait, end: RunEnd): void {
    this.#waits.delete(wait);
    wait.resolve(end);
  }

  #miss(wait: Wait): void {
    this.#waits.delete(wait);
    const problem = `run ${wait.runId} ended while the connection was down`;
    wait.reject(new AgentdError("closed", `${problem}; the session's entries show how far it got`));
  }
}
