// The open session as its snapshot and events describe it. It draws nothing.
import { batch, computed, effect, signal } from "@preact/signals";
import type {
  Badge,
  Dialog,
  Entry,
  History,
  Level,
  PartialReply,
  QueuedPrompt,
  Retry,
  RunEnd,
  Session,
  Setup,
  Snapshot,
  Stats,
  Status,
  Update,
} from "agentd-client";
import { call, coalesce, isDrop, persist } from "./connection";
import { draftOf } from "./draft";
import { lastSaid, type Note, receiptOf, rowsOf } from "./rows";
import { messageOf } from "./toast";

/** What has been streamed and not yet stored. */
export interface Live {
  reply: PartialReply;
  /** By call id, for the calls that have started and have no result. */
  outputs: Record<string, string>;
  retry?: Retry | null;
  /** The command of the check that is running. */
  check?: string;
  isCompacting?: boolean;
}

const MAX_OUTPUT_CHARS = 16_000;
const noReply = (): PartialReply => ({ thinking: "", text: "", toolCalls: [] });

export class Conversation {
  readonly id: string;
  readonly cwd: string;
  readonly status = signal<Status>("idle");
  readonly history = signal<History>({ entries: [], hasOlder: false });
  readonly live = signal<Live>({ reply: noReply(), outputs: {} });
  readonly queue = signal<QueuedPrompt[]>([]);
  readonly dialogs = signal<Dialog[]>([]);
  /** The texts that extensions keep in view, by key. */
  readonly badges = signal<ReadonlyMap<string, string>>(new Map());
  /** Goes up whenever the list of commands may have changed. */
  readonly commandsVersion = signal(0);
  readonly setup = signal<Setup | undefined>(undefined);
  /** Why there is no setup, such as that no model is configured. */
  readonly setupProblem = signal("");
  readonly stats = signal<Stats | undefined>(undefined);
  /** The user's own commands, while they run. */
  readonly shell = signal<string[]>([]);
  /** What a move that this page has asked for is doing. */
  readonly moving = signal("");
  /** The key of the first row that is drawn. Unset, the view follows the end. */
  readonly pinned = signal<string | undefined>(undefined);
  /** The folds that the user has toggled, since their rows come and go with scrolling. */
  readonly folds = new Map<string, boolean>();
  readonly #notes = signal<ReadonlyMap<string, Note[]>>(new Map());
  readonly rows = computed(() => rowsOf(this.history.value.entries, this.#notes.value));

  /** The last run failed or was interrupted, and nothing has been said since. */
  readonly #wasCutShort = signal(false);
  readonly canRetry = computed(() => {
    const last = lastSaid(this.history.value.entries);
    const hasFailed = last?.role === "assistant" && last.stopReason === "error";
    return this.status.value === "idle" && (hasFailed || this.#wasCutShort.value);
  });

  /** Deltas gather here, and reach `live` once a frame. */
  #live = this.live.value;
  #frame = 0;
  #noteCount = 0;
  #isPaging = false;
  /** Told, the oldest first, when a command of this page's has started. */
  #shellWaiters: (() => void)[] = [];

  constructor(readonly session: Session) {
    this.id = session.id;
    this.cwd = session.snapshot.cwd;
    this.#restart(session.snapshot);
    session.snapshot.warnings?.forEach((warning) => this.note("warning", warning));
    if (session.snapshot.lastRun && !session.snapshot.run)
      this.#noteFailure(session.snapshot.lastRun);
    if (session.snapshot.interrupted) {
      this.note("warning", "The last run was interrupted: the daemon stopped in the middle of it.");
      this.#wasCutShort.value = true;
    }
  }

  /** Ends at a detach, and fails if the session is lost. */
  async follow(): Promise<void> {
    const stopRescuing = effect(() => draftOf(this.id).rescueAnswers(this.dialogs.value));
    try {
      for await (const update of this.session.events()) {
        if (update.type === "deleted") throw new Error("this session is in the trash");
        if (update.type === "branch_changed") await this.#fetchBranch();
        else batch(() => this.#apply(update));
      }
    } finally {
      stopRescuing();
    }
  }

  async loadOlder(): Promise<void> {
    const before = this.history.value.entries[0]?.id;
    if (this.#isPaging || !this.history.value.hasOlder) return;
    this.#isPaging = true;
    const page = await persist(() =>
      call("session/entries", { sessionId: this.id, before }),
    ).finally(() => (this.#isPaging = false));
    const { entries } = this.history.value;
    if (entries[0]?.id === before)
      this.history.value = { ...page, entries: [...page.entries, ...entries] };
  }

  /** Resolves once the command has started. Its output and its end come as events. */
  runShell(command: string, hidden: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const started = () => resolve();
      this.#shellWaiters.push(started);
      const end = (error?: Error) => {
        const hasStarted = !this.#shellWaiters.includes(started);
        this.#shellWaiters = this.#shellWaiters.filter((waiter) => waiter !== started);
        if (!error) resolve();
        else if (!hasStarted) reject(error);
        else if (!isDrop(error)) this.note("error", messageOf(error));
      };
      call("session/shell", { sessionId: this.id, command, hidden }).then(() => end(), end);
    });
  }

  note(level: Level, text: string): void {
    const after = this.history.value.entries.at(-1)?.id ?? "";
    const notes = this.#notes.value;
    const note = { key: `note ${this.#noteCount++}`, level, text };
    this.#notes.value = new Map(notes).set(after, [...(notes.get(after) ?? []), note]);
  }

  readonly fetchSetup = coalesce(
    async () => {
      this.setup.value = await call("session/configure", { sessionId: this.id });
      this.setupProblem.value = "";
    },
    (error) => (this.setupProblem.value = messageOf(error)),
  );

  readonly #fetchStats = coalesce(
    async () => void (this.stats.value = await call("session/stats", { session: this.id })),
    () => (this.stats.value = undefined),
  );

  async #fetchBranch(): Promise<void> {
    const history = await persist(() => call("session/entries", { sessionId: this.id }));
    batch(() => {
      this.history.value = history;
      this.pinned.value = undefined;
      this.#wasCutShort.value = false;
    });
    this.fetchSetup();
    this.#fetchStats();
  }

  #restart({ entries, hasOlder, status, queue, dialogs, badges, run, shell }: Snapshot): void {
    // Older pages that still lead up to the snapshot stay, and with them the reader's place.
    const old = this.history.value;
    const joint = old.entries.findIndex(({ id }) => id === entries[0]?.id);
    this.history.value =
      joint < 0
        ? { entries, hasOlder }
        : { ...old, entries: [...old.entries.slice(0, joint), ...entries] };
    this.status.value = status;
    this.queue.value = queue;
    this.dialogs.value = dialogs;
    this.badges.value = new Map(Object.entries(badges ?? {}));
    this.commandsVersion.value = this.commandsVersion.peek() + 1;
    const outputs = Object.fromEntries(run?.tools.map((tool) => [tool.callId, tool.output]) ?? []);
    this.shell.value = shell?.commands ?? [];
    if (shell) outputs.shell = shell.output;
    if (run || entries.at(-1)?.id !== old.entries.at(-1)?.id) this.#wasCutShort.value = false;
    this.#live = { reply: run?.reply ?? noReply(), outputs, retry: run?.retry };
    this.#publish();
    this.fetchSetup();
    this.#fetchStats();
  }

  #apply(update: Update): void {
    const live = this.#live;
    if (this.#gather(update))
      return void (this.#frame ||= requestAnimationFrame(() => this.#publish()));
    switch (update.type) {
      case "snapshot":
        return this.#restart(update.snapshot);
      case "status":
        return void (this.status.value = update.status);
      case "queue":
        return void (this.queue.value = update.prompts);
      case "dialog_open":
        return void (this.dialogs.value = [...this.dialogs.value, update.dialog]);
      case "dialog_close":
        if (update.reason === "timed_out")
          this.note("warning", "A question timed out with no answer.");
        return void (this.dialogs.value = this.dialogs.value.filter(
          (one) => one.dialogId !== update.dialogId,
        ));
      case "badge":
        return this.#setBadge(update);
      case "extensions_changed":
        return void this.commandsVersion.value++;
      case "notice":
        return this.note(update.level, update.message);
      case "fallback":
        return this.note("warning", `${update.to} takes over from ${update.from}: ${update.error}`);
      case "turn_end":
        return this.#fetchStats();
      case "entry":
        this.#add(update.entry);
        break;
      case "shell":
        if (update.commands.length > this.shell.value.length) this.#shellWaiters.shift()?.();
        if (update.commands.length === 0) delete live.outputs.shell;
        this.shell.value = update.commands;
        break;
      case "tool_start":
        live.outputs[update.callId] = "";
        break;
      case "retry":
        live.retry = update;
        break;
      case "verify_start":
        [live.check, live.outputs.verify] = [update.command, ""];
        break;
      case "verify_end":
        live.check = undefined;
        delete live.outputs.verify;
        break;
      case "compaction_start":
        live.isCompacting = true;
        break;
      case "compaction_end":
        live.isCompacting = false;
        if (update.error) this.note("warning", `The context was not compacted: ${update.error}`);
        if (update.outcome?.result === "masked")
          this.note("info", "Old tool output is now hidden from the model.");
        this.#fetchStats();
        break;
      case "run_end":
        // The user's own commands outlast a run.
        this.#live = { reply: noReply(), outputs: {} };
        if (live.outputs.shell) this.#live.outputs.shell = live.outputs.shell;
        this.#noteFailure(update);
        this.#noteIdleRun(update);
        this.fetchSetup();
        this.#fetchStats();
        break;
      default:
        return;
    }
    this.#publish();
  }

  /** Takes in a piece of a stream, and says whether `update` was one. */
  #gather(update: Update): boolean {
    const { reply, outputs } = this.#live;
    if (update.type === "tool_output") {
      outputs[update.callId] = ((outputs[update.callId] ?? "") + update.text).slice(
        -MAX_OUTPUT_CHARS,
      );
      return true;
    }
    if (update.type === "text_delta") reply.text += update.text;
    else if (update.type === "thinking_delta") reply.thinking += update.text;
    else if (update.type !== "tool_call_delta") return false;
    else {
      const text = (reply.toolCalls[update.index]?.text ?? "") + update.text;
      reply.toolCalls[update.index] = { name: update.name, text };
    }
    this.#live.retry = undefined;
    return true;
  }

  #add(entry: Entry): void {
    const history = this.history.value;
    // A branch that was just fetched may be ahead of the events.
    if (!history.entries.some(({ id }) => id === entry.id)) {
      this.history.value = { ...history, entries: [...history.entries, entry] };
    }
    if (entry.type === "message") {
      const { message } = entry;
      if (message.role === "assistant")
        [this.#live.reply, this.#live.retry] = [noReply(), undefined];
      if (message.role === "toolResult") delete this.#live.outputs[message.toolCallId ?? ""];
      if (message.role === "user" || message.role === "assistant") this.#wasCutShort.value = false;
    }
    const isMode = entry.type === "custom" && entry.customType === "agentd.mode";
    if (isMode || entry.type === "model_change" || entry.type === "thinking_level_change")
      this.fetchSetup();
  }

  #setBadge({ key, text }: Badge): void {
    const badges = new Map(this.badges.value);
    if (text) badges.set(key, text);
    else badges.delete(key);
    this.badges.value = badges;
  }

  /** A run that used no tool stores no receipt, and its reply may claim otherwise. */
  #noteIdleRun({ outcome, receipt }: RunEnd): void {
    const last = this.rows.value.at(-1);
    const isStored = last && "entry" in last && receiptOf(last.entry);
    if (outcome !== "done" || !receipt || isStored) return;
    if (!receipt.fileCount && !receipt.commandCount && !receipt.checks?.length)
      this.note("info", "No files changed, no commands run.");
  }

  #noteFailure({ outcome, error, turns }: RunEnd): void {
    // A built-in command that fails is a run too, and leaves the model nothing to go on with.
    const isUnanswered = lastSaid(this.history.value.entries)?.role === "user";
    if (outcome === "failed" && (turns > 0 || isUnanswered)) this.#wasCutShort.value = true;
    const last = this.rows.value.at(-1);
    const message = last && "entry" in last && last.entry.type === "message" && last.entry.message;
    // A reply that broke off says so itself.
    const isTold =
      message &&
      message.role === "assistant" &&
      (message.stopReason === outcome || (!!error && message.errorMessage === error));
    if (outcome === "done" || isTold) return;
    const lead = {
      aborted: "Stopped",
      failed: "The run failed",
      limit: "Stopped at a limit",
      unverified: "Not verified",
    }[outcome];
    if (outcome === "aborted") this.note("info", `${lead}.`);
    else
      this.note(
        outcome === "failed" ? "error" : "warning",
        error ? `${lead}: ${error}` : `${lead}.`,
      );
  }

  #publish(): void {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    this.live.value = { ...this.#live };
  }
}
