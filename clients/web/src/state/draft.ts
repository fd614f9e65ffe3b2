// What has been typed or pasted for each session, until the daemon has it. It calls nothing.
import { type Signal, signal } from "@preact/signals";
import type { Dialog, Image, Sender } from "agentd-client";
import { stored, storedValue } from "./storage";

/** A prompt that has left the composer. */
export interface Outgoing {
  promptId: string;
  text: string;
  /** The session's last entry when it was sent. If it has arrived, it is further on. */
  after?: string;
}

export interface HandedBack {
  text?: string | null;
  command?: string | null;
  images?: Image[];
  sender?: Sender | null;
}

const drafts = new Map<string, Draft>();

export function draftOf(id: string): Draft {
  const draft = drafts.get(id) ?? new Draft(id);
  drafts.set(id, draft);
  return draft;
}

/** Puts prompts ahead of whatever the draft holds, so that nothing typed is lost. */
export function handBack(id: string, returned: HandedBack[]): void {
  draftOf(id).handBack(returned);
}

export class Draft {
  readonly text: Signal<string>;
  readonly images = signal<Image[]>([]);
  /** What has been typed into the session's dialogs, by their ids. */
  readonly answers: Signal<Record<string, string>>;
  /** The prompts that the daemon has yet to acknowledge. */
  readonly outbox: Signal<Outgoing[]>;
  /** Those of the outbox whose reply a lost connection or a reload has cut off. */
  readonly doubtful: Signal<(Outgoing & { images?: Image[] })[]>;
  /** The last prompt that came back unaccepted. It has an id if it may have arrived all the same. */
  unaccepted?: { text: string; promptId?: string };
  readonly #offeredText: Signal<string>;
  #offeredImages: Image[] = [];

  constructor(id: string) {
    this.text = stored("sessionStorage", `agentd.draft.${id}`);
    this.answers = storedValue(`agentd.answers.${id}`, {});
    this.outbox = storedValue<Outgoing[]>(`agentd.outbox.${id}`, []);
    this.#offeredText = stored("sessionStorage", `agentd.offered.${id}`);
    this.doubtful = signal(this.outbox.peek());
  }

  get isEmpty(): boolean {
    return !this.text.value.trim() && this.images.value.length === 0;
  }

  /** The composer holds a prompt that came back unaccepted, and nothing else. */
  get isUnaccepted(): boolean {
    return !this.isEmpty && this.unaccepted?.text === this.text.value.trimEnd();
  }

  /** Empties the composer, and returns what it held. */
  take(): { text: string; images: Image[] } {
    const taken = { text: this.text.value.trimEnd(), images: this.images.value };
    this.text.value = "";
    this.images.value = [];
    this.#offeredText.value = "";
    this.unaccepted = undefined;
    return taken;
  }

  handBack(returned: HandedBack[]): void {
    // An extension's message was not typed here, and may be one that is not to be seen.
    const prompts = returned.filter(({ sender }) => !sender);
    const texts = [...prompts.map((prompt) => prompt.command ?? prompt.text), this.text.value];
    this.text.value = texts.filter(Boolean).join("\n\n");
    this.images.value = [...prompts.flatMap((prompt) => prompt.images ?? []), ...this.images.value];
  }

  /**
   * Hands back the prompt that a move has undone, in place of the one from the move before. That
   * one is still in the tree, so it goes unless it has been edited.
   */
  offer(undone: HandedBack): void {
    const earlier = this.#offeredText.value;
    const paragraphs = `${this.text.value}\n\n`;
    if (earlier && paragraphs.startsWith(`${earlier}\n\n`)) {
      this.text.value = this.text.value.slice(earlier.length + 2);
    }
    this.images.value = this.images.value.filter((one) => !this.#offeredImages.includes(one));
    this.#offeredText.value = undone.command ?? undone.text ?? "";
    this.#offeredImages = undone.images ?? [];
    this.handBack([undone]);
  }

  /** With no `text`, forgets what was typed there. */
  setAnswer(dialogId: string, text?: string): void {
    const answers = { ...this.answers.value };
    if (text === undefined) delete answers[dialogId];
    else answers[dialogId] = text;
    this.answers.value = answers;
  }

  /** Hands back what was typed into any dialog that has closed without it. */
  rescueAnswers(open: Dialog[]): void {
    for (const [id, text] of Object.entries(this.answers.value)) {
      if (open.some(({ dialogId }) => dialogId === id)) continue;
      this.setAnswer(id);
      this.handBack([{ text }]);
    }
  }

  removeFromOutbox(id: string): void {
    this.outbox.value = this.outbox.value.filter(({ promptId }) => promptId !== id);
    this.doubtful.value = this.doubtful.value.filter(({ promptId }) => promptId !== id);
  }
}
