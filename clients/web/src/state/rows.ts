// Turns a branch's entries into the rows that the conversation shows. It draws nothing.
import type {
  Checklist,
  Content,
  Entry,
  Image,
  Level,
  Receipt,
  ToolCall,
  ToolResult,
  Verification,
} from "agentd-client";

/** Something that was said in an event, and that the session file does not keep. */
export interface Note {
  key: string;
  level: Level;
  text: string;
}

export interface CallRow {
  key: string;
  call: ToolCall;
  result?: ToolResult;
  resultId?: string;
  isDenied?: boolean;
}

export type Row = { key: string; entry: Entry } | CallRow | { key: string; note: Note };

/** `notes` go after the entry whose id they are filed under, or under "" at the start. */
export function rowsOf(entries: Entry[], notes: ReadonlyMap<string, Note[]>): Row[] {
  const rows: Row[] = [];
  const waiting = new Map<string | undefined, CallRow>();
  const addNotes = (id: string) =>
    notes.get(id)?.forEach((note) => rows.push({ key: note.key, note }));
  let hasReply = false;
  addNotes("");
  for (const entry of entries) {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "toolResult") {
      const row = waiting.get(message.toolCallId);
      if (row) [row.result, row.resultId] = [message, entry.id];
      // Its call is on a page that has not been fetched.
      else rows.push({ key: entry.id, call: { name: message.toolName }, result: message });
    } else if (entry.type === "custom" && entry.customType === "agentd.decision") {
      const { callId, allowed } = (entry.data ?? {}) as { callId?: string; allowed?: boolean };
      const row = waiting.get(callId);
      if (row) row.isDenied = allowed === false;
    } else if (endsAttempt(entry)) {
      const text = "That was an attempt, in a copy of the folder. What follows is in the folder.";
      rows.push({ key: entry.id, note: { key: entry.id, level: "info", text } });
    } else if (isShown(entry, hasReply)) {
      rows.push({ key: entry.id, entry });
    }
    if (message?.role === "assistant") {
      hasReply = true;
      const hasFailed = message.stopReason === "error" || message.stopReason === "aborted";
      blocksOf(hasFailed ? [] : message.content).forEach((call, index) => {
        if (call.type !== "toolCall") return;
        const row = { key: `${entry.id}/${index}`, call };
        waiting.set(call.id, row);
        rows.push(row);
      });
    }
    addNotes(entry.id);
  }
  return rows;
}

export const blocksOf = (content: Content | undefined) =>
  typeof content === "string" ? [{ type: "text" as const, text: content }] : (content ?? []);

export const textOf = (content: Content | undefined) =>
  blocksOf(content)
    .flatMap((block) => (block.type === "text" && block.text ? [block.text] : []))
    .join("\n");

export const thinkingOf = (content: Content | undefined) =>
  blocksOf(content)
    .flatMap((block) => (block.type === "thinking" && block.thinking ? [block.thinking] : []))
    .join("\n\n");

export const imagesOf = (content: Content | undefined): Image[] =>
  blocksOf(content).filter((block) => block.type === "image");

/** The latest message of the user's or the model's. */
export function lastSaid(entries: Entry[]) {
  const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
  return messages.findLast(({ role }) => role === "user" || role === "assistant");
}

const dataOf = (entry: Entry, type: string) =>
  entry.type === "custom" && entry.customType === type ? entry.data : undefined;

export const checkOf = (entry: Entry) => dataOf(entry, "agentd.verify") as Verification | undefined;

export const receiptOf = (entry: Entry) => dataOf(entry, "agentd.receipt") as Receipt | undefined;

export const checklistOf = (entry: Entry) =>
  dataOf(entry, "agentd.checklist") as Checklist | undefined;

/** The attempt's own check and receipt come before it, and those of the folder after it. */
const endsAttempt = (entry: Entry) =>
  entry.type === "custom_message" && entry.customType === "agentd.attempt" && !entry.display;

function isShown(entry: Entry, hasReply: boolean): boolean {
  switch (entry.type) {
    case "message": {
      const { message } = entry;
      if (message.role === "custom") return message.display === true;
      if (message.role !== "assistant") return ["user", "bashExecution"].includes(message.role);
      const isCut = ["error", "aborted", "length"].includes(message.stopReason ?? "");
      return isCut || Boolean(textOf(message.content).trim() || thinkingOf(message.content));
    }
    case "compaction":
    case "branch_summary":
      return true;
    case "custom_message":
      // The check's own entry has the same output.
      return entry.display === true && entry.customType !== "agentd.verify";
    case "custom":
      return Boolean(checkOf(entry) ?? receiptOf(entry) ?? checklistOf(entry));
    case "model_change":
      return hasReply;
    default:
      return false;
  }
}
