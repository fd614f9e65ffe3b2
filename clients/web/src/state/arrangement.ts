// Sorts the inbox's items into groups, and keeps them in their places. It draws nothing.
import type { InboxItem, InboxReason } from "agentd-client";

export const GROUPS = {
  blocked: "Waiting for you",
  failed: "Failed or interrupted",
  conflict: "Conflicts",
  finished: "Finished",
  unlanded: "Ready to land",
  working: "Working",
};

export type Group = keyof typeof GROUPS;

export interface Slot {
  group: Group;
  item: InboxItem;
  /** It has left the inbox, and only holds its place. */
  isGone?: boolean;
}

/** A newcomer goes to the end of its group, so that it displaces no dialog that is being read. */
export function arrange(earlier: Slot[], items: InboxItem[]): Slot[] {
  const places = new Map(earlier.map((slot, index) => [keyOf(slot), index]));
  const placeOf = (slot: Slot) => places.get(keyOf(slot)) ?? earlier.length;
  const order = Object.keys(GROUPS);
  return items
    .map((item) => ({ group: groupOf(item.reason), item }))
    .sort((a, b) => order.indexOf(a.group) - order.indexOf(b.group) || placeOf(a) - placeOf(b));
}

/**
 * Nothing comes, goes or changes its group. The items above the session `aim` stay as they were
 * too, since a change of their height would move it.
 */
export function hold(earlier: Slot[], items: InboxItem[], aim: string): Slot[] {
  const latest = new Map(items.map((item) => [item.sessionId, item]));
  const from = earlier.findIndex(({ item }) => item.sessionId === aim);
  return earlier.map((slot, index) => {
    if (from < 0 || index < from) return slot;
    const item = latest.get(slot.item.sessionId);
    return item ? { group: slot.group, item } : { ...slot, isGone: true };
  });
}

/** How many items are not shown in the group that they belong to. */
export function countMisplaced(slots: Slot[], items: InboxItem[]): number {
  const shown = new Set(slots.map(keyOf));
  return items.filter((item) => !shown.has(keyOf({ group: groupOf(item.reason), item }))).length;
}

const groupOf = (reason: InboxReason): Group => (reason === "interrupted" ? "failed" : reason);
const keyOf = ({ group, item }: Slot) => `${group} ${item.sessionId}`;
