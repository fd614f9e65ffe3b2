// What every session needs from the user, or is doing, as the daemon's inbox has it.
import { computed, signal } from "@preact/signals";
import type { InboxItem } from "agentd-client";
import { client, persist } from "./connection";

/** Unset until the daemon has answered. */
export const inbox = signal<InboxItem[] | undefined>(undefined);

/** The items that have news. Work that was seen already, or is going on, has none. */
export const news = computed(() =>
  (inbox.value ?? []).filter(({ reason }) => reason !== "working" && reason !== "unlanded"),
);

export const itemOf = (id: string) => inbox.value?.find(({ sessionId }) => sessionId === id);

export async function followInbox(): Promise<void> {
  const watcher = (items: InboxItem[]) => {
    inbox.value = items;
  };
  await persist(() => client().watchInbox(watcher, { all: true }));
}
