// The handle of an attached session.
import type { Attachment, Update } from "./attachment.js";
import type { Tool } from "./callbacks.js";
import { AgentdError } from "./error.js";
import type { Accepted, PromptParams, QueuedPrompt, RunEnd, Snapshot } from "./protocol.js";

export type PromptOptions = Omit<PromptParams, "sessionId" | "text">;

type RunEndEvent = { type: "run_end" } & RunEnd;

export class Session {
  readonly id: string;
  /** The session when it was attached. `events()` follows on from it. */
  readonly snapshot: Snapshot;
  readonly #attachment: Attachment;

  /** @internal */
  constructor(attachment: Attachment, snapshot: Snapshot) {
    this.id = attachment.sessionId;
    this.snapshot = snapshot;
    this.#attachment = attachment;
  }

  /**
   * Every event since the attach, once: a second loop goes on where the first one stopped. Past
   * 100,000 unread events, a `snapshot` takes their place. It ends after `detach()` or `close()`, and
   * throws if the connection or the session is lost for good.
   */
  events(): AsyncGenerator<Update, void> {
    return this.#attachment.updates.read();
  }

  /** Resolves once the prompt is on disk. */
  async prompt(text: string, options?: PromptOptions): Promise<Accepted> {
    return this.#live().link.call("session/prompt", { ...options, sessionId: this.id, text });
  }

  /**
   * Prompts, and resolves with the `run_end` of the run that took the prompt, as it concerns that
   * prompt and whatever its outcome. It takes nothing from `events()`. It rejects if that end can no
   * longer be learned.
   */
  async run(text: string, options: Omit<PromptOptions, "hold"> = {}): Promise<RunEndEvent> {
    if ("hold" in options && options.hold) {
      throw new AgentdError("invalid_params", "a held prompt starts no run; use prompt()");
    }
    // The schema has it as optional, but every reply has it.
    const promptId = (await this.prompt(text, options)).promptId as string;
    return { type: "run_end", ...(await this.#live().waits.endOf(promptId)) };
  }

  /** Stops the run without waiting for it, and hands back the queued prompts. */
  async abort(): Promise<QueuedPrompt[]> {
    return (await this.#live().link.call("session/abort", { sessionId: this.id })).prompts;
  }

  /** Gives the session these tools, in place of those that this client gave it before. */
  async register(tools: readonly Tool[]): Promise<void> {
    await this.#live().register(tools);
  }

  /**
   * Says whether a person reads along, as one with `onDialog` is taken to. While none does, the
   * session's runs go to the inbox and to `notify`. Open dialogs are asked again.
   */
  async attend(isAttended: boolean): Promise<void> {
    await this.#live().attend(isAttended);
  }

  /** Ends the events, dialogs and tools of this handle. A run goes on. */
  detach(): Promise<void> {
    return this.#attachment.detach();
  }

  #live(): Attachment {
    this.#attachment.ensureLive();
    return this.#attachment;
  }
}
