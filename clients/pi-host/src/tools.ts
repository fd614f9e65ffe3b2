// Declares the extensions' tools to the daemon, and runs their calls.
import type { FrontendTool, Invocation, ToolReply } from "agentd-client/protocol";
import type { Host } from "./host";
import type { Member } from "./member";
import { split } from "./pi/content";
import { createToolContext } from "./pi/context";
import type { Arguments, Tool, ToolOutcome } from "./pi/types";

/** Pi has no limit, and the daemon wants one. */
const TIMEOUT_MS = 24 * 60 * 60 * 1000;

/** So that the fault is this extension's, and not the whole host's. */
export function checkTool({ name, parameters }: Tool): void {
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name)) {
    throw new Error(`the tool name "${name}" is not 1 to 64 letters, digits, _ and -`);
  }
  if (typeof parameters !== "object" || !JSON.stringify(parameters).startsWith("{")) {
    throw new Error(`the parameters of the tool ${name} are not a JSON Schema`);
  }
}

/** Of two with one name, the first extension's counts. */
export function toolsOf(host: Host): Map<string, { member: Member; tool: Tool }> {
  const tools = new Map<string, { member: Member; tool: Tool }>();
  for (const member of host.members.loaded) {
    for (const [name, tool] of member.tools) {
      if (!tools.has(name)) tools.set(name, { member, tool });
    }
  }
  return tools;
}

export function declareTools(host: Host): FrontendTool[] {
  // The daemon activates whatever is declared.
  const isOffered = ({ name, exposure, defaultActive }: Tool) =>
    exposure !== "hidden" && (defaultActive !== false || host.chosenTools.has(name));
  const tools = [...toolsOf(host).values()].map(({ tool }) => tool);
  return tools.filter(isOffered).map((tool) => ({
    name: tool.name,
    description: [tool.description, tool.promptSnippet, tool.promptGuidelines]
      .flat()
      .filter(Boolean)
      .join("\n"),
    parameters: tool.parameters,
    readOnly: tool.annotations?.readOnlyHint === true,
    timeoutMs: TIMEOUT_MS,
  }));
}

/** Returns them coerced to the schema's types, or throws what the model is to be told. */
export function validate(host: Host, tool: Tool, args: Arguments): Arguments {
  const { validateToolArguments } = host.packages.require<{
    validateToolArguments: (tool: Tool, call: object) => Arguments;
  }>("@earendil-works/pi-ai/utils/validation");
  return validateToolArguments(tool, { name: tool.name, arguments: args });
}

export async function runTool(
  host: Host,
  { callId, name, arguments: args }: Invocation,
  signal: AbortSignal,
): Promise<ToolReply> {
  const found = toolsOf(host).get(name);
  if (!found) throw new Error(`no extension has the tool ${name} any more`);
  const { member, tool } = found;
  let shown = "";
  // An update is the whole result so far, and frontends append.
  const onUpdate = (update?: ToolOutcome) => {
    const { text } = split(update?.content);
    const added = text.startsWith(shown) ? text.slice(shown.length) : `\n${text}`;
    shown = text;
    if (!added) return;
    host.daemon.track(
      host.daemon.call("extension/output", { callId, text: added }).catch(() => {}),
    );
  };
  const context = createToolContext(host, member, signal);
  const outcome = await tool.execute(callId, validate(host, tool, args), signal, onUpdate, context);
  return {
    ...split(outcome?.content),
    details: outcome?.details,
    isError: outcome?.isError === true,
    isFinal: outcome?.terminate === true,
  };
}
