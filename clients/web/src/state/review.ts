// A session's changes with their comments, and what the user has half written or rejected there.
import { type Signal, signal } from "@preact/signals";
import type { Review, ReviewedFile } from "agentd-client";
import type { PatchLine } from "../text/patch";
import { call, coalesce } from "./connection";
import { storedValue } from "./storage";
import { messageOf } from "./toast";

/** A line of a file. An `old` one was removed, and is numbered as before the session's changes. */
export interface Spot {
  path: string;
  line: number;
  old?: boolean;
}

export interface CommentDraft extends Spot {
  key: number;
  /** The line's text, by which the draft finds it again after the file has changed. */
  quote: string;
  /** What tells the line from others with that text. */
  neighbours: Neighbours;
  /** The line has words, and no other line had its text. */
  isDistinct: boolean;
  text: string;
}

/** The nearest lines with words, above a line and below it, as far as the diff shows them. */
interface Neighbours {
  above?: string;
  below?: string;
}

export interface Rejection {
  /** The restore that holds what was taken out. */
  entry: string;
  what: string;
}

const NEIGHBOUR_LINES = 3;

const reviews = new Map<string, SessionReview>();

export function reviewOf(id: string): SessionReview {
  const review = reviews.get(id) ?? new SessionReview(id);
  reviews.set(id, review);
  return review;
}

export class SessionReview {
  readonly shown = signal<Review | undefined>(undefined);
  readonly problem = signal("");
  /** The files that the user has folded or unfolded, by path. */
  readonly folded = signal<ReadonlyMap<string, boolean>>(new Map());
  /** The draft that has just been opened, and is to get the focus once. */
  toFocus?: number;
  readonly #local: Signal<{ drafts: CommentDraft[]; rejections: Rejection[] }>;

  constructor(readonly id: string) {
    this.#local = storedValue(`agentd.review.${id}`, { drafts: [], rejections: [] });
  }

  get drafts(): CommentDraft[] {
    return this.#local.value.drafts;
  }

  get rejections(): Rejection[] {
    return this.#local.value.rejections;
  }

  readonly refresh = coalesce(
    async () => {
      const review = await call("review/show", { session: this.id });
      this.shown.value = { ...review, files: reusing(this.shown.peek()?.files, review.files) };
      this.problem.value = "";
    },
    (error) => (this.problem.value = messageOf(error)),
  );

  /** `lines` are all that the diff has of the file. */
  openDraft(path: string, line: PatchLine, lines: PatchLine[]): void {
    const spot = spotOf(path, line);
    const quote = line.text;
    const neighbours = neighboursOf(spot, lines);
    const isDistinct = hasWords(quote) && twinsOf({ ...spot, quote }, lines).length === 1;
    const key = Math.max(0, ...this.drafts.map((draft) => draft.key)) + 1;
    this.toFocus = key;
    const draft = { ...spot, key, quote, neighbours, isDistinct, text: "" };
    this.#change({ drafts: [...this.drafts, draft] });
  }

  editDraft(key: number, text: string): void {
    const drafts = this.drafts.map((draft) => (draft.key === key ? { ...draft, text } : draft));
    this.#change({ drafts });
  }

  dropDraft(key: number): void {
    this.#change({ drafts: this.drafts.filter((draft) => draft.key !== key) });
  }

  /** `line` is where the draft's line is now. It is unset if the line is gone. */
  async addComment(draft: CommentDraft, line?: number): Promise<void> {
    const { path, old, quote } = draft;
    const lead = line === undefined ? `About the earlier line: ${quote.trim()}\n` : "";
    const spot = line === undefined ? { line: draft.line } : { line, quote };
    const params = { sessionId: this.id, path, old, ...spot, text: lead + draft.text };
    const comment = await call("review/comment", params).catch((error) => {
      // The line may have changed with no event, and a new diff may show where it is.
      this.refresh();
      throw error;
    });
    const shown = this.shown.peek();
    if (shown && !shown.comments.some(({ id }) => id === comment.id))
      this.shown.value = { ...shown, comments: [...shown.comments, comment] };
    // What was typed while the daemon was answering stays.
    const latest = this.drafts.find(({ key }) => key === draft.key);
    if (latest?.text === draft.text) this.dropDraft(draft.key);
    this.refresh();
  }

  async removeComment(id: string): Promise<void> {
    await call("review/remove", { sessionId: this.id, id });
    this.refresh();
  }

  async reject(path: string, hunk: string | undefined, what: string, force: boolean) {
    const restored = await call("review/reject", { sessionId: this.id, path, hunk, force });
    this.refresh();
    if (restored.written.length + restored.deleted.length === 0)
      throw new Error(`nothing was taken out. Left alone: ${restored.skipped.join(", ") || path}`);
    const rejection = { entry: restored.savedAs, what };
    this.#change({ rejections: [...this.rejections, rejection] });
    return rejection;
  }

  async recover({ entry }: Rejection, force: boolean): Promise<void> {
    if (!this.rejections.some((one) => one.entry === entry)) return;
    await call("session/recover", { sessionId: this.id, entry, force });
    this.#change({ rejections: this.rejections.filter((one) => one.entry !== entry) });
    this.refresh();
  }

  forgetRejections(): void {
    this.#change({ rejections: [] });
  }

  #change(part: { drafts?: CommentDraft[]; rejections?: Rejection[] }): void {
    this.#local.value = { ...this.#local.peek(), ...part };
  }
}

/** A line that is in the file now is named by its new number, and a removed one by its old. */
export function spotOf(path: string, { before, after }: PatchLine): Spot {
  return after === undefined ? { path, line: before ?? 0, old: true } : { path, line: after };
}

/** Where the draft's line is now. The same text is not enough, as any `}` has that. */
export function lineOf(draft: CommentDraft, lines: PatchLine[]): PatchLine | undefined {
  const twins = twinsOf(draft, lines);
  if (draft.isDistinct && twins.length === 1) return twins[0];
  const distance = (line: PatchLine) => Math.abs(spotOf(draft.path, line).line - draft.line);
  const fits = (line: PatchLine) => {
    const then = draft.neighbours;
    const now = neighboursOf(spotOf(draft.path, line), lines);
    const sides = (["above", "below"] as const).filter((side) => then[side] && now[side]);
    if (sides.length === 0) return distance(line) === 0;
    return sides.every((side) => then[side] === now[side]);
  };
  return twins.sort((a, b) => distance(a) - distance(b)).find(fits);
}

const hasWords = (text = "") => /[\p{L}\p{N}]/u.test(text);

/** The lines on the same side that have the same text. */
function twinsOf({ quote, old }: Spot & { quote: string }, lines: PatchLine[]): PatchLine[] {
  return lines.filter(({ kind, text }) => text === quote && (kind === "removed") === !!old);
}

function neighboursOf({ line, old }: Spot, lines: PatchLine[]): Neighbours {
  const within = (first: number, last: number) =>
    lines.filter(({ before, after, text }) => {
      const number = old ? before : after;
      return number !== undefined && number >= first && number <= last && hasWords(text);
    });
  return {
    above: within(line - NEIGHBOUR_LINES, line - 1).at(-1)?.text,
    below: within(line + 1, line + NEIGHBOUR_LINES).at(0)?.text,
  };
}

/** A file that has not changed stays the same object, so that it is not drawn again. */
function reusing(earlier: ReviewedFile[] = [], files: ReviewedFile[]): ReviewedFile[] {
  const known = new Map(earlier.map((file) => [file.path, file]));
  return files.map((file) => {
    const same = known.get(file.path);
    return same && JSON.stringify(same) === JSON.stringify(file) ? same : file;
  });
}
