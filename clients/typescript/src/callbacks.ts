// Runs a session's dialog and tool callbacks, and aborts those that nobody waits for any more.
import { AgentdError } from "./error.js";
import type { Answer, Dialog, FrontendTool, Invocation, ToolReply } from "./protocol.js";

/**
 * Returning `undefined` or throwing leaves the dialog to the other frontends. The signal aborts when
 * the dialog closes or the connection drops. One that is still open afterwards is asked again.
 */
export type DialogCallback = (
  dialog: Dialog,
  signal: AbortSignal,
) => Answer | undefined | Promise<Answer | undefined>;

export interface Tool extends FrontendTool {
  /**
   * A throw is the call's error. The signal aborts after an abort, a timeout or a dropped connection.
   * The daemon has checked `args` against `parameters`.
   */
  call(
    args: Record<string, unknown>,
    signal: AbortSignal,
  ): string | ToolReply | Promise<string | ToolReply>;
}

export class Callbacks {
  tools: readonly Tool[] = [];
  readonly #dialogs = new Map<string, AbortController>();
  readonly #calls = new Map<string, AbortController>();

  constructor(private readonly onDialog?: DialogCallback) {}

  async ask(dialog: Dialog): Promise<Answer> {
    const answer = await begin(this.#dialogs, dialog.dialogId, (signal) =>
      this.onDialog?.(dialog, signal),
    );
    if (!answer) throw abstention();
    return answer;
  }

  async invoke({ callId, name, arguments: args }: Invocation): Promise<ToolReply> {
    const tool = this.tools.find((tool) => tool.name === name);
    if (!tool) throw new AgentdError("not_found", `this frontend no longer has the tool ${name}`);
    try {
      const reply = await begin(this.#calls, callId, (signal) => tool.call(args, signal));
      return typeof reply === "string" ? { text: reply } : reply;
    } finally {
      this.#calls.delete(callId);
    }
  }

  closeDialog(dialogId: string): void {
    withdraw(this.#dialogs, dialogId);
  }

  cancelCall(callId: string): void {
    withdraw(this.#calls, callId);
  }

  abortAll(): void {
    for (const id of this.#dialogs.keys()) this.closeDialog(id);
    for (const id of this.#calls.keys()) this.cancelCall(id);
  }
}

/** Fails at the abort, whether or not `work` heeds its signal. */
function begin<T>(
  working: Map<string, AbortController>,
  id: string,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  withdraw(working, id);
  const controller = new AbortController();
  working.set(id, controller);
  return new Promise((resolve, reject) => {
    controller.signal.addEventListener("abort", () => reject(abstention()));
    Promise.resolve(work(controller.signal)).then(resolve, reject);
  });
}

function withdraw(working: Map<string, AbortController>, id: string): void {
  const controller = working.get(id);
  working.delete(id);
  // Outside our own stack, so that a listener finds the client in a settled state.
  if (controller) queueMicrotask(() => controller.abort());
}

function abstention(): AgentdError {
  return new AgentdError("closed", "this frontend gives no answer");
}
