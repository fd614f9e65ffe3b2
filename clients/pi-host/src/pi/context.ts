// The `ctx` of handlers, tools and commands. Each getter asks the daemon, so an old `ctx` stays right.
import { AgentdError, asError } from "agentd-client/error";
import type { Host } from "../host";
import type { Member } from "../member";
import { promptOptions } from "./prompt";
import { createUi } from "./ui";

interface CompactOptions {
  customInstructions?: string;
  onComplete?: (result: object) => void;
  onError?: (error: Error) => void;
}

interface MoveOptions {
  summarize?: boolean;
  customInstructions?: string;
  label?: string;
}

export function createContext(host: Host, member: Member, signal: AbortSignal): object {
  const { sessionId, cwd } = host.launch;
  return {
    cwd,
    mode: "rpc",
    signal,
    ui: createUi(host, member),
    sessionManager: host.log,
    modelRegistry: host.models.registryFor(member),
    scopedModels: [],
    get hasUI() {
      return host.session.state().canAsk;
    },
    get model() {
      return host.models.current;
    },
    get thinkingLevel() {
      return host.models.thinking;
    },
    isIdle: () => host.session.state().isIdle,
    isProjectTrusted: () => host.session.state().isTrusted,
    hasPendingMessages: () => host.session.state().hasQueued,
    getSystemPrompt: () => host.session.state().systemPrompt,
    getContextUsage() {
      const { contextTokens: tokens, setup } = host.session.state();
      const contextWindow = setup?.contextWindow;
      if (!contextWindow) return undefined;
      return { tokens, contextWindow, percent: (100 * tokens) / contextWindow };
    },
    abort: () => host.session.tell(member, "session/abort", { sessionId, only: "run" }),
    shutdown: () => host.session.tell(member, "extension/quit", {}),
    compact: (options?: CompactOptions) => void compact(host, member, options),
  };
}

export function createToolContext(host: Host, member: Member, signal: AbortSignal): object {
  const executeTool = () => Promise.reject(new Error("in agentd a tool cannot call another"));
  const stubs = host.reports.stubs(member, "ctx", { executeTool });
  return Object.assign(createContext(host, member, signal), { tools: [] }, stubs);
}

/** The command is not over until what `unfinished` gets has settled. */
export function createCommandContext(
  host: Host,
  member: Member,
  signal: AbortSignal,
  unfinished: Promise<void>[],
): object {
  const { daemon, launch } = host;
  const cancelled = () => Promise.resolve({ cancelled: true });
  return Object.assign(createContext(host, member, signal), {
    getSystemPromptOptions() {
      const { skills } = daemon.read("skills/list", { session: launch.sessionId });
      return promptOptions(launch.cwd, host.session.state().setup?.tools ?? [], skills);
    },
    waitForIdle: async () => (host.session.state().isIdle ? undefined : host.feed.idle()),
    reload: async () => void (await daemon.call("extension/reload", {})),
    navigateTree: (entry: string, options?: MoveOptions) => move(host, entry, options),
    compact: (options?: CompactOptions) => void unfinished.push(compact(host, member, options)),
    // Which session is open is a frontend's choice.
    ...host.reports.stubs(member, "ctx", {
      newSession: cancelled,
      fork: cancelled,
      switchSession: cancelled,
    }),
  });
}

/** In mid-run it resolves at once, and tries again when the session is idle. */
async function compact(host: Host, member: Member, options: CompactOptions = {}): Promise<void> {
  const params = { sessionId: host.launch.sessionId, instructions: options.customInstructions };
  try {
    const compacted = await host.daemon.call("session/compact", params);
    if (compacted.result === "nothing") throw new Error("there is nothing to compact");
    options.onComplete?.({ summary: "", ...compacted });
  } catch (error) {
    if (isKind(error, "busy")) void host.feed.idle().then(() => compact(host, member, options));
    else if (options.onError) options.onError(asError(error, "failed"));
    else host.reports.fault(member, "ctx.compact", error);
  }
}

async function move(host: Host, entry: string, options: MoveOptions = {}): Promise<object> {
  const { sessionId } = host.launch;
  const { summarize, customInstructions: instructions, label } = options;
  try {
    await host.daemon.call("session/goto", { sessionId, entry, summarize, instructions });
  } catch (error) {
    if (isKind(error, "cancelled")) return { cancelled: true };
    throw error;
  }
  if (label) await host.daemon.call("session/label", { sessionId, entry, label });
  return { cancelled: false };
}

const isKind = (error: unknown, kind: string) =>
  error instanceof AgentdError && error.kind === kind;
