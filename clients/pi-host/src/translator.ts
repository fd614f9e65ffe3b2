// Restates the session's events as Pi's. It calls nothing.
import type { Block, CompactionReason, Entry, Event, Message } from "agentd-client/protocol";
import { messageOf } from "./pi/content";

export type PiEvent = [type: string, event: object];

type Delta = Extract<Event, { type: "text_delta" | "thinking_delta" | "tool_call_delta" }>;

const MAX_OUTPUT_LENGTH = 50 << 10;

export class Translator {
  readonly #calls = new Map<string, { toolName: string; args: object; output: string }>();
  /** The blocks of the reply that is streaming, by their kind and for calls their index. */
  #reply?: Map<string, Block>;
  #reason: CompactionReason = "manual";

  translate(event: Event): PiEvent[] {
    switch (event.type) {
      case "text_delta":
      case "thinking_delta":
      case "tool_call_delta":
        return this.#delta(event);
      case "entry":
        return this.#entry(event.entry);
      case "tool_start": {
        const call = { toolName: event.name, args: event.arguments };
        this.#calls.set(event.callId, { ...call, output: "" });
        return [["tool_execution_start", { toolCallId: event.callId, ...call }]];
      }
      case "tool_output":
        return this.#output(event.callId, event.text);
      case "compaction_start":
        this.#reason = event.reason;
        return [];
      case "compaction_end": {
        const aborted = event.aborted ?? false;
        const failure = { errorMessage: event.error, aborted, fromExtension: false };
        return event.error ? [["session_compact_failed", { ...this.#cause(), ...failure }]] : [];
      }
      case "retry":
      case "run_end":
        this.#reply = undefined;
        this.#calls.clear();
        return [];
      default:
        return [];
    }
  }

  #cause(): object {
    return { reason: this.#reason, willRetry: this.#reason === "overflow" };
  }

  #entry(entry: Entry): PiEvent[] {
    if (entry.type === "session_info") {
      return [["session_info_changed", { name: entry.name || undefined }]];
    }
    if (entry.type === "compaction") {
      const fromExtension = entry.fromHook === true;
      return [["session_compact", { ...this.#cause(), compactionEntry: entry, fromExtension }]];
    }
    const message = messageOf(entry);
    return message ? this.#message(message) : [];
  }

  #message(message: Message): PiEvent[] {
    const events: PiEvent[] = [];
    if (message.role === "toolResult") {
      const { toolCallId = "", toolName, content, details, isError, durationMs } = message;
      this.#calls.delete(toolCallId);
      const result = { content, details };
      events.push(["tool_execution_end", { toolCallId, toolName, result, isError, durationMs }]);
    }
    if (message.role === "assistant" && this.#reply) this.#reply = undefined;
    else events.push(["message_start", { message }]);
    return [...events, ["message_end", { message }]];
  }

  #output(toolCallId: string, text: string): PiEvent[] {
    const call = this.#calls.get(toolCallId);
    if (!call) return [];
    call.output = (call.output + text).slice(-MAX_OUTPUT_LENGTH);
    const { toolName, args, output } = call;
    const partialResult = { content: [{ type: "text", text: output }] };
    return [["tool_execution_update", { toolCallId, toolName, args, partialResult }]];
  }

  #delta(delta: Delta): PiEvent[] {
    const events: PiEvent[] = this.#reply ? [] : [["message_start", { message: partial([]) }]];
    const blocks = (this.#reply ??= new Map<string, Block>());
    const key = delta.type === "tool_call_delta" ? String(delta.index) : delta.type;
    const message = partial([...blocks.set(key, grown(blocks.get(key), delta)).values()]);
    const assistantMessageEvent = {
      type: delta.type.replace("tool_call", "toolcall"),
      contentIndex: [...blocks.keys()].indexOf(key),
      delta: delta.text,
      partial: message,
    };
    return [...events, ["message_update", { message, assistantMessageEvent }]];
  }
}

function partial(content: Block[]): object {
  return { role: "assistant", content, stopReason: "pending", timestamp: Date.now() };
}

function grown(block: Block | undefined, delta: Delta): Block {
  switch (delta.type) {
    case "text_delta":
      return { type: "text", text: (block?.type === "text" ? block.text : "") + delta.text };
    case "thinking_delta": {
      const thinking = (block?.type === "thinking" ? block.thinking : "") + delta.text;
      return { type: "thinking", thinking };
    }
    case "tool_call_delta":
      return { type: "toolCall", id: delta.callId, name: delta.name, arguments: {} };
  }
}
