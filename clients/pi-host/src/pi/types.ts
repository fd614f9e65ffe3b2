// What extensions hand to the host, as far as the host reads it. None of it is checked at run time.
import type { Content } from "agentd-client/protocol";

export type Arguments = Record<string, unknown>;

export type Handler = (event: object, context: object) => unknown;

export interface Tool {
  name: string;
  description?: string;
  promptSnippet?: string;
  promptGuidelines?: string[];
  parameters: Arguments;
  exposure?: string;
  defaultActive?: boolean;
  annotations?: { readOnlyHint?: boolean };
  prepareArguments?(args: Arguments): Arguments;
  execute(
    callId: string,
    args: Arguments,
    signal: AbortSignal,
    onUpdate: (update?: ToolOutcome) => void,
    context: object,
  ): Promise<ToolOutcome | undefined>;
}

export interface ToolOutcome {
  content?: Content;
  details?: unknown;
  isError?: boolean;
  terminate?: boolean;
}

export interface Command {
  description?: string;
  handler(args: string, context: object): unknown;
}

export interface Flag {
  description?: string;
  type?: "boolean" | "string";
  default?: boolean | string;
}

export interface CustomMessage {
  customType: string;
  content?: Content;
  display?: boolean;
  details?: unknown;
}

export interface Model {
  provider: string;
  id: string;
}
