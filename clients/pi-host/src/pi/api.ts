// The `pi` that an extension's default export is given.
import type { Content, Delivery, SlashCommand, ThinkingLevel } from "agentd-client/protocol";
import { isSupported } from "../hooks/events";
import type { Host } from "../host";
import type { Member } from "../member";
import { renewRegistration } from "../registration";
import { nothing } from "../reports";
import { checkTool, toolsOf } from "../tools";
import type { Bus } from "./bus";
import { split } from "./content";
import { exec, type ExecOptions } from "./exec";
import { type MessageOptions, sendMessage } from "./messages";
import type { Command, CustomMessage, Flag, Handler, Model, Tool } from "./types";

const UNSUPPORTED = {
  appendUsage: nothing,
  getMcpServers: () => [],
  getPendingNamespaces: () => [],
  registerEntryRenderer: nothing,
  registerMarkdownTransformer: nothing,
  registerMcpServer: nothing,
  registerMessageRenderer: nothing,
  registerPendingNamespace: nothing,
  registerProvider: nothing,
  registerShortcut: nothing,
  registerToolRenderer: nothing,
  registerVirtualModel: nothing,
  unregisterMcpServer: nothing,
  unregisterProvider: nothing,
  unregisterVirtualModel: nothing,
};

const UNSUPPORTED_IN_TOOLS = ["renderCall", "renderResult", "prepareLoadout"];

export function createApi(host: Host, member: Member, bus: Bus): object {
  return {
    ...registering(host, member),
    ...acting(host, member),
    ...reading(host),
    ...host.reports.stubs(member, "pi", UNSUPPORTED),
    events: bus.viewFor(member),
  };
}

function registering(host: Host, member: Member): object {
  return {
    on(event: string, handler: Handler) {
      const subscription = { event: String(event), handler };
      if (!isSupported(event)) host.reports.unsupported(member, `the event ${event}`);
      member.handlers.add(subscription);
      renewRegistration(host);
      return () => {
        member.handlers.delete(subscription);
        renewRegistration(host);
      };
    },
    registerTool(tool: Tool) {
      checkTool(tool);
      host.members.requireRoom(member, "tools", tool.name);
      for (const name of UNSUPPORTED_IN_TOOLS) {
        if (name in tool) host.reports.unsupported(member, `a tool's ${name}`);
      }
      member.tools.set(tool.name, tool);
      renewRegistration(host);
    },
    registerCommand(name: string, command: Command) {
      host.members.requireRoom(member, "commands", name);
      member.commands.set(String(name), { ...command });
      renewRegistration(host);
    },
    registerFlag(name: string, flag: Flag) {
      host.members.requireRoom(member, "flags", name);
      member.flags.set(String(name), { ...flag });
      renewRegistration(host);
    },
    getFlag(name: string) {
      const flag = member.flags.get(name);
      const given = host.launch.flags[name];
      if (!flag || given === undefined) return flag?.default;
      if (flag.type === "boolean") return given !== "false";
      return typeof given === "string" ? given : flag.default;
    },
  };
}

function acting(host: Host, member: Member): object {
  const { sessionId, cwd } = host.launch;
  return {
    sendMessage: (message: CustomMessage, options?: MessageOptions) =>
      sendMessage(host, member, message, options),
    sendUserMessage(
      content: Content,
      options?: { deliverAs?: Delivery; expandPromptTemplates?: boolean },
    ) {
      const { deliverAs: delivery, expandPromptTemplates: mayBeCommand } = options ?? {};
      host.session.tell(member, "extension/send", { ...split(content), delivery, mayBeCommand });
    },
    appendEntry: (customType: string, data?: unknown) =>
      host.session.tell(member, "extension/store", { customType, data }),
    setSessionName: (name: string) =>
      host.session.tell(member, "session/rename", { sessionId, name }),
    setLabel: (entry: string, label?: string) =>
      host.session.tell(member, "session/label", { sessionId, entry, label: label ?? "" }),
    setActiveTools(names: string[]) {
      for (const name of names) host.chosenTools.add(name);
      renewRegistration(host);
      host.session.tell(member, "extension/tools", { tools: names });
    },
    setModel: (model: Model) => host.models.select(model),
    setThinkingLevel: (level: ThinkingLevel) => host.models.setThinking(member, level),
    exec: (program: string, args: string[] = [], options?: ExecOptions) =>
      exec(program, args, { ...options, cwd: options?.cwd ?? cwd }),
  };
}

function reading(host: Host): object {
  const scope = () => (host.session.requireOpen(), { session: host.launch.sessionId });
  return {
    getSessionName: () => host.log.getSessionName(),
    getThinkingLevel: () => host.models.thinking,
    getActiveTools: () => [...(host.session.state().setup?.tools ?? [])],
    getAllTools() {
      const own = toolsOf(host);
      const others = host.session.state().tools.filter(({ name = "" }) => !own.has(name));
      return [
        ...others.map((tool) => ({
          ...tool,
          sourceInfo: source(`builtin:${tool.name}`, "builtin"),
        })),
        ...[...own.values()].map(({ member, tool }) => {
          const { name, description, parameters, promptGuidelines } = tool;
          return {
            name,
            description,
            parameters,
            promptGuidelines,
            sourceInfo: source(member.path),
          };
        }),
      ];
    },
    getCommands: () => host.daemon.read("commands/list", scope()).commands.flatMap(restateCommand),
    getSettings() {
      const settings: Record<string, unknown> = {};
      for (const { key, value } of host.daemon.read("config/show", scope()).values) {
        const names = key.split(".");
        const last = names.pop()!;
        const owner = names.reduce((outer, name) => (outer[name] ??= {}) as typeof outer, settings);
        owner[last] = value;
      }
      return settings;
    },
  };
}

function source(path: string, source = "local"): object {
  return { path, source, scope: "temporary", origin: "top-level" };
}

/** Pi leaves its built-in commands out. */
function restateCommand({ name, description, path, fromExtension }: SlashCommand): object[] {
  if (!path) return [];
  const kind = fromExtension ? "extension" : name.startsWith("skill:") ? "skill" : "prompt";
  return [{ name, description, source: kind, sourceInfo: source(path) }];
}
