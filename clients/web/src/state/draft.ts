// What has been typed or pasted for each session, and not yet sent.
import { type Signal, signal } from "@preact/signals";
import type { Image, Sender } from "agentd-client";
import { stored } from "./storage";

export interface Draft {
  text: Signal<string>;
  images: Signal<Image[]>;
}

interface HandedBack {
  text?: string | null;
  command?: string | null;
  images?: Image[];
  sender?: Sender | null;
}

const drafts = new Map<string, Draft>();

export function draftOf(id: string): Draft {
  const draft = drafts.get(id) ?? {
    text: stored("sessionStorage", `agentd.draft.${id}`),
    images: signal<Image[]>([]),
  };
  drafts.set(id, draft);
  return draft;
}

/** Puts prompts ahead of whatever the draft holds, so that nothing typed is lost. */
export function handBack(id: string, returned: HandedBack[]): void {
  // An extension's message was not typed here, and may be one that is not to be seen.
  const prompts = returned.filter(({ sender }) => !sender);
  const { text, images } = draftOf(id);
  const texts = [...prompts.map((prompt) => prompt.command ?? prompt.text), text.value];
  text.value = texts.filter(Boolean).join("\n\n");
  images.value = [...prompts.flatMap((prompt) => prompt.images ?? []), ...images.value];
}
