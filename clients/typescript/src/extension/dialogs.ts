// The four kinds of dialog, as functions that return what was answered.
import { randomUUID } from "node:crypto";
import type { Peer } from "../peer.js";
import type { Answer, OpenDialogParams, Resolution } from "../protocol.js";

export interface DialogOptions {
  message?: string;
  /** For `input` and `editor`: the text to start from. */
  prefill?: string;
  timeoutMs?: number;
  /** Closes the dialog. */
  signal?: AbortSignal;
}

/** A dialog that closes with no answer gives `undefined`, or for `confirm` `false`. */
export class Dialogs {
  readonly #call: Peer["call"];
  readonly #sessionId: () => string;

  /** @internal */
  constructor(call: Peer["call"], sessionId: () => string) {
    this.#call = call;
    this.#sessionId = sessionId;
  }

  async confirm(title: string, options?: DialogOptions): Promise<boolean> {
    return (await this.#open({ kind: "confirm", title }, options))?.optionId === "yes";
  }

  async select<T extends string>(
    title: string,
    choices: readonly T[],
    options?: DialogOptions,
  ): Promise<T | undefined> {
    if (choices.length === 0) return undefined;
    // By position, since labels may repeat, and frontends give some ids a meaning.
    const offered = choices.map((label, index) => ({ id: String(index + 1), label }));
    const answer = await this.#open({ kind: "select", title, options: offered }, options);
    return offered.find(({ id }) => id === answer?.optionId)?.label;
  }

  async input(title: string, options?: DialogOptions): Promise<string | undefined> {
    return (await this.#open({ kind: "input", title }, options))?.text ?? undefined;
  }

  async editor(title: string, options?: DialogOptions): Promise<string | undefined> {
    return (await this.#open({ kind: "editor", title }, options))?.text ?? undefined;
  }

  async #open(
    question: Omit<OpenDialogParams, "sessionId">,
    { signal, ...rest }: DialogOptions = {},
  ): Promise<Answer | undefined> {
    if (signal?.aborted) return undefined;
    const ids = { sessionId: this.#sessionId(), dialogId: randomUUID() };
    // It fails if an answer came first.
    const cancel = () =>
      void this.#call("dialog/answer", { ...ids, cancelled: true }).catch(() => {});
    signal?.addEventListener("abort", cancel);
    try {
      const ended = await this.#call<Resolution>("dialog/open", { ...ids, ...question, ...rest });
      return ended.reason === "answered" && !ended.answer.cancelled ? ended.answer : undefined;
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }
}
