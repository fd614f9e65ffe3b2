// The hooks around a tool call.
import type { ResultChange } from "agentd-client/protocol";
import type { Host } from "../host";
import { blocksOf } from "../pi/content";
import type { Arguments, ToolOutcome } from "../pi/types";
import { describe, nameOf } from "../reports";
import { toolsOf, validate } from "../tools";
import type { Hooks } from "./types";

export const callHooks = {
  async toolCall(dispatch, { callId, name, arguments: given }) {
    const { host } = dispatch;
    const before = JSON.stringify(given);
    let input: Arguments;
    try {
      input = prepare(host, name, given);
    } catch (error) {
      return { block: describe(error) };
    }
    const event = { toolCallId: callId, toolName: name, input };
    let block: string | undefined;
    type Result = { block?: boolean; reason?: string; terminate?: boolean };
    await dispatch.emit<Result>("tool_call", event, {
      result(result, member) {
        if (!result.block) return false;
        block = String(result.reason || `${nameOf(member.path)} blocked this call`);
        if (result.terminate) host.reports.unsupported(member, "terminate in tool_call");
        return true;
      },
      failure(error, member) {
        block = `${nameOf(member.path)} failed to check this call: ${describe(error)}`;
        return true;
      },
    });
    if (block !== undefined) return { block };
    return JSON.stringify(event.input) === before ? {} : { arguments: event.input };
  },

  async toolResult(dispatch, { callId, name, arguments: input, content, details, isError }) {
    const event = { toolCallId: callId, toolName: name, input, content, details, isError };
    const change: ResultChange = {};
    await dispatch.emit<ToolOutcome>("tool_result", event, {
      result({ content, details, isError }) {
        if (content !== undefined) change.content = blocksOf(content);
        if (details !== undefined) change.details = details;
        if (isError !== undefined) change.isError = Boolean(isError);
        Object.assign(event, change);
      },
    });
    return change;
  },
} satisfies Partial<Hooks>;

function prepare(host: Host, name: string, given: Arguments): Arguments {
  const tool = toolsOf(host).get(name)?.tool;
  if (!tool) return given;
  const prepared = tool.prepareArguments?.(given) ?? given;
  try {
    return validate(host, tool, prepared);
  } catch {
    // The tool's call reports it. Handlers are still asked, since a built-in tool may run instead.
    return prepared;
  }
}
