// The entry for Node: the main one, and the ways to a daemon on this machine.
import { resolve } from "node:path";
import { Client } from "./client.js";
import { AgentdError } from "./error.js";
import type { ConnectionOptions } from "./link.js";
import { dialProgram, startDaemon } from "./node/program.js";
import { dialSocket, socketPath } from "./node/socket.js";

export * from "./index.js";

export interface LocalOptions {
  /** The `agentd` to run, in place of the one on `PATH`. */
  program?: string;
  /** Where the relative paths of calls start from, in place of this process's folder. */
  cwd?: string;
  /** In place of this process's environment: it locates the daemon, and sessions get it. */
  env?: Record<string, string | undefined>;
}

export interface ConnectOptions extends LocalOptions, ConnectionOptions {
  /** With `false`, a daemon that is not running is an error of the kind `closed`. */
  start?: boolean;
}

export interface SpawnOptions extends LocalOptions, Pick<ConnectionOptions, "onState"> {
  /** A private daemon, which ends with this client, in place of a bridge to the shared one. */
  standalone?: boolean;
}

/** Connects to the socket of the user's shared daemon, and starts that if it is not running. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { program, greeting } = withDefaults(options);
  const attempt = () => Client.over(dialSocket(socketPath(greeting.env)), greeting, options);
  try {
    return await attempt();
  } catch (error) {
    const isAbsent = error instanceof AgentdError && error.kind === "closed";
    if (!isAbsent || options.start === false) throw error;
  }
  await startDaemon(program, greeting.env);
  return attempt();
}

/** Runs `agentd stdio` and speaks over its pipes. It does not reconnect. */
export async function spawn(options: SpawnOptions = {}): Promise<Client> {
  const { program, greeting } = withDefaults(options);
  const args = options.standalone ? ["stdio", "--standalone"] : ["stdio"];
  const dial = dialProgram(program, args, greeting.env);
  return Client.over(dial, greeting, { onState: options.onState, reconnect: "never" });
}

function withDefaults({ program = "agentd", cwd = ".", env = process.env }: LocalOptions) {
  const set = Object.entries(env).filter((pair): pair is [string, string] => pair[1] !== undefined);
  return { program, greeting: { cwd: resolve(cwd), env: Object.fromEntries(set) } };
}
