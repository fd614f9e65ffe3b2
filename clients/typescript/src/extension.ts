// The entry for a native extension: a program that the daemon starts and talks to over stdio.
import { Socket } from "node:net";
import { AgentdError } from "./error.js";
import { Dialogs } from "./extension/dialogs.js";
import {
  hookOf,
  type HookParams,
  type HookResult,
  type Incoming,
  Signals,
} from "./extension/requests.js";
import { claimStdio, writeLine } from "./extension/stdio.js";
import type { Params, Result } from "./link.js";
import { readLines } from "./node/lines.js";
import { type Dial, Peer, type Serve } from "./peer.js";
import type * as wire from "./protocol.js";

export { AgentdError, type ErrorKind } from "./error.js";
export type { DialogOptions, Dialogs } from "./extension/dialogs.js";
export type { HookParams, HookResult } from "./extension/requests.js";
export type * from "./protocol.js";

type Awaitable<T> = T | Promise<T>;

/** Returning nothing changes nothing. The signal aborts when nobody waits for the answer. */
export type Hook<H extends wire.HookName> = (
  params: HookParams<H>,
  signal: AbortSignal,
) => Awaitable<HookResult<H> | void>;

export interface ExtensionTool extends wire.FrontendTool {
  /** A throw is the call's error. `show` gives frontends some output while the call runs. */
  call(
    args: Record<string, unknown>,
    signal: AbortSignal,
    show: (text: string) => void,
  ): Awaitable<string | wire.ToolReply>;
}

export interface Command extends Pick<wire.SlashCommand, "name" | "description" | "argumentHint"> {
  /** `args` is the rest of the line. What it returns or throws is shown to the user. */
  run(args: string, signal: AbortSignal): Awaitable<string | void>;
}

/** There is one in a process. Once it is made, standard output leads to standard error. */
export class Extension {
  readonly dialogs: Dialogs = new Dialogs(
    (method, params) => this.#connected().peer.call(method, params),
    () => this.launch.sessionId,
  );
  readonly #pipes = claimStdio();
  readonly #signals = new Signals();
  readonly #hooks = new Map<wire.HookName, (params: never, signal: AbortSignal) => unknown>();
  readonly #tools = new Map<string, ExtensionTool>();
  readonly #commands = new Map<string, Command>();
  readonly #flags = new Map<string, wire.Flag>();
  readonly #watchers = new Set<(event: wire.Event) => void>();
  readonly #resources = { skills: [] as string[], prompts: [] as string[] };
  #peer?: Peer;
  #launch?: wire.Launch;
  #registering?: Promise<unknown>;

  /** The session's id and folder, and the rest of what the daemon said at the start. */
  get launch(): wire.Launch {
    return this.#connected().launch;
  }

  /** Returns how to undo it, as `tool` and `command` do. Each name can be taken once. */
  on<H extends wire.HookName>(name: H, hook: Hook<H>): () => void {
    return this.#add(this.#hooks, name, hook);
  }

  tool(tool: ExtensionTool): () => void {
    return this.#add(this.#tools, tool.name, tool);
  }

  command(command: Command): () => void {
    return this.#add(this.#commands, command.name, command);
  }

  /** Returns how to read its value, which is known once the extension has started. */
  flag(name: string, description = ""): () => string | true | undefined {
    this.#add(this.#flags, name, { name, description });
    return () => this.launch.flags[name] as string | true | undefined;
  }

  /** Adds files or folders of skills and of prompt templates. */
  provide({ skills = [], prompts = [] }: { skills?: string[]; prompts?: string[] }): void {
    this.#resources.skills.push(...skills);
    this.#resources.prompts.push(...prompts);
    this.#changed();
  }

  /** Serves the daemon, and exits when that closes standard input. */
  run(): void {
    const { input, output } = this.#pipes;
    const dial: Dial = (receiver) => {
      const stream = new Socket({ fd: input, writable: false });
      readLines(stream, receiver);
      stream.on("close", () => process.exit());
      return { send: (line) => writeLine(output, line), close: () => Promise.resolve() };
    };
    const serve: Serve = async (method, params, id) => {
      const result = await this.#serve({ method, params } as Incoming, Number(id));
      // What a hook has registered holds for the step after it.
      await this.#registering;
      return result;
    };
    this.#peer ??= new Peer(dial, serve, (reason) => {
      console.error(reason.message);
      process.exit(1);
    });
  }

  /** Any method of the protocol. */
  async call<M extends keyof wire.Methods>(
    method: M,
    ...[params]: Record<string, never> extends Params<M>
      ? [params?: Params<M>]
      : [params: Params<M>]
  ): Promise<Result<M>> {
    return this.#connected().peer.call(method, params ?? {});
  }

  state(): Promise<wire.ExtensionState> {
    return this.call("extension/state");
  }

  async notify(message: string, level: wire.Level = "info"): Promise<void> {
    await this.call("session/notify", { sessionId: this.launch.sessionId, message, level });
  }

  /** With no text, the badge goes. */
  async badge(key: string, text?: string): Promise<void> {
    await this.call("extension/badge", { key, text });
  }

  /** Gives the model a message: the user's, or with `customType` a custom one. */
  send(text: string, options: Omit<wire.SendParams, "text"> = {}): Promise<wire.Accepted> {
    return this.call("extension/send", { ...options, text });
  }

  /** Appends a `custom` entry, which `session/log` reads back. */
  async store(customType: string, data?: unknown): Promise<void> {
    await this.call("extension/store", { customType, data });
  }

  /** Calls `watcher` with each event of the session from now on. */
  async watch(watcher: (event: wire.Event) => void): Promise<void> {
    if (this.#watchers.add(watcher).size > 1) return;
    await this.call("session/attach", { sessionId: this.launch.sessionId, limit: 1 });
  }

  #connected(): { peer: Peer; launch: wire.Launch } {
    if (this.#peer && this.#launch) return { peer: this.#peer, launch: this.#launch };
    throw new AgentdError("closed", "the extension has not started; do this in `sessionStart`");
  }

  #add<K extends string, V>(table: Map<K, V>, name: K, value: V): () => void {
    if (table.has(name)) throw new AgentdError("config", `${name} is registered already`);
    table.set(name, value);
    this.#changed();
    return () => {
      if (table.get(name) === value) table.delete(name);
      this.#changed();
    };
  }

  #changed(): void {
    if (!this.#launch) return;
    this.#registering = this.call("extension/register", this.#registration()).catch(
      ({ message }: Error) => this.call("extension/report", { message }),
    );
  }

  #registration(): wire.Registration {
    return {
      hooks: [...this.#hooks.keys()],
      tools: [...this.#tools.values()],
      commands: [...this.#commands.values()],
      flags: [...this.#flags.values()],
      ...this.#resources,
    };
  }

  #serve({ method, params }: Incoming, id: number): unknown {
    switch (method) {
      case "extension/start":
        this.#launch = params;
        return this.#registration();
      case "tool/call":
        return this.#signals.during(params.callId, (signal) => this.#invoke(params, signal));
      case "command/run":
        return this.#signals.during(params.callId, async (signal) => ({
          text: (await find(this.#commands, params.name).run(params.arguments, signal)) ?? "",
        }));
      case "tool/cancel":
        return this.#signals.abort(params.callId);
      case "hook/cancel":
        return this.#signals.abort(params.requestId);
      case "session/event":
        // Outside the peer, which would swallow what a watcher throws.
        return this.#watchers.forEach((watcher) => queueMicrotask(() => watcher(params.event)));
    }
    const name = hookOf(method);
    if (!name) throw new AgentdError("method_not_found", `this extension does not serve ${method}`);
    return this.#signals.during(id, (signal) => this.#hooks.get(name)?.(params as never, signal));
  }

  async #invoke(call: wire.Invocation, signal: AbortSignal): Promise<wire.ToolReply> {
    // It fails once the call is over, when there is nobody to show it to.
    const show = (text: string) =>
      void this.call("extension/output", { callId: call.callId, text }).catch(() => {});
    const reply = await find(this.#tools, call.name).call(call.arguments, signal, show);
    return typeof reply === "string" ? { text: reply } : reply;
  }
}

function find<V>(table: Map<string, V>, name: string): V {
  const found = table.get(name);
  if (!found) throw new AgentdError("not_found", `this extension no longer has ${name}`);
  return found;
}
