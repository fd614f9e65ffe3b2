// The one passing message, which says what came of an action.
import { signal } from "@preact/signals";
import { AgentdError } from "agentd-client";

export interface Toast {
  text: string;
  isError?: boolean;
  action?: { label: string; run: () => unknown };
  /** The address of the view that it speaks of. */
  link?: string;
}

const SHOWN_MS = 10_000;

export const toast = signal<Toast | undefined>(undefined);

export function tell(message: Toast): void {
  toast.value = message;
  setTimeout(() => toast.value === message && (toast.value = undefined), SHOWN_MS);
}

export function messageOf(error: unknown): string {
  let text = error instanceof Error ? error.message : String(error);
  // Advice for a command line is left out, as the page has its own controls.
  if (error instanceof AgentdError) text = error.data.plain ?? text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export const report = (error: unknown) => tell({ text: messageOf(error), isError: true });

/** Runs an action of the user's, and reports its failure. */
export function attempt(action: () => unknown): void {
  (async () => await action())().catch(report);
}
