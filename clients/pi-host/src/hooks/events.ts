// Which hooks of the daemon each of Pi's events needs.
import type { HookName } from "agentd-client/protocol";

/** These come from the session's events, so no handler can hold up or change anything. */
export const WATCHED = [
  "message_start",
  "message_update",
  "message_end",
  "tool_execution_start",
  "tool_execution_update",
  "tool_execution_end",
  "session_compact",
  "session_compact_failed",
  "session_info_changed",
];

const NEEDS = new Map<string, HookName[]>([
  ["project_trust", ["projectTrust"]],
  ["resources_discover", ["sessionStart"]],
  ["session_start", ["sessionStart"]],
  ["session_shutdown", ["sessionEnd"]],
  ["session_before_switch", ["beforeLeave"]],
  ["session_before_fork", ["beforeFork"]],
  ["session_before_compact", ["beforeCompaction"]],
  ["session_before_tree", ["beforeMove"]],
  ["session_tree", ["afterMove"]],
  ["model_select", ["modelSelect"]],
  ["thinking_level_select", ["modelSelect"]],
  ["input", ["input"]],
  ["before_agent_start", ["beforeRun"]],
  ["context", ["context"]],
  ["context_with_system", ["context"]],
  ["before_provider_headers", ["providerHeaders"]],
  ["before_provider_request", ["providerRequest"]],
  ["after_provider_response", ["providerResponse"]],
  ["tool_call", ["toolCall"]],
  ["tool_result", ["toolResult"]],
  ["turn_start", ["turnStart"]],
  ["turn_end", ["turnStart", "turnEnd"]],
  // Only a turn tells a run of the model from one that just carries out a command.
  ["agent_start", ["turnStart"]],
  ["agent_end", ["turnStart", "beforeSettle", "runEnd"]],
  ["agent_before_settle", ["beforeSettle"]],
  ["agent_settled", ["turnStart", "runEnd"]],
  ["ui_prompt_start", []],
  ["ui_prompt_end", []],
  // The host attaches in that hook.
  ...WATCHED.map((event): [string, HookName[]] => [event, ["sessionStart"]]),
]);

export function isSupported(event: string): boolean {
  return NEEDS.has(event);
}

export function hooksFor(events: string[]): HookName[] {
  return [...new Set(events.flatMap((event) => NEEDS.get(event) ?? []))].sort();
}
