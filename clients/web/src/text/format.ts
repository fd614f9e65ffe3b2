// Numbers, times and paths as a person reads them.
import type { Usage } from "agentd-client";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const short = (count: number) => compact.format(count).replace("K", "k");
export const exact = (count: number) => count.toLocaleString("en");
export const percent = (share: number) => `${Math.round(share * 100)}%`;
export const plural = (count: number, noun: string) =>
  `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
export const folderName = (path: string) => path.split("/").findLast(Boolean) ?? "/";

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.01 ? "<$0.01" : `$${amount.toFixed(2)}`;
}

/** `known` leaves out the tokens that have no price, so alone it would understate. */
export function cost(known: number, isUnknown: boolean): string {
  if (!isUnknown) return dollars(known);
  return known > 0 ? `${dollars(known)} + unknown` : "unknown";
}

export const costOf = (usage: Usage) => cost(usage.cost?.total ?? 0, usage.cost?.unknown === true);

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (seconds >= 3600)
    return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function age(then: number, now: number): string {
  const minutes = Math.floor((now - then) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}
