// Where the shared daemon's socket is, as protocol/src/socket.rs has it, and the transport over it.
import { lstatSync, statSync } from "node:fs";
import { createConnection } from "node:net";
import { userInfo } from "node:os";
import { dirname } from "node:path";
import { AgentdError, asError } from "../error.js";
import type { Dial } from "../peer.js";
import { readLines } from "./lines.js";

/** The longest path that every Unix takes as a socket's address. */
const MAX_SOCKET_PATH = 103;
const WORLD_WRITABLE = 0o002;
const STICKY = 0o1000;

export function socketPath(env: Record<string, string>): string {
  const fits = (path: string) => Buffer.byteLength(path) <= MAX_SOCKET_PATH;
  if (env.AGENTD_SOCKET) {
    const chosen = absolute(env.AGENTD_SOCKET);
    if (fits(chosen)) return chosen;
    throw new AgentdError("config", `AGENTD_SOCKET is over ${MAX_SOCKET_PATH} bytes: shorten it`);
  }
  const home = absolute(env.AGENTD_HOME || `${env.HOME || userInfo().homedir}/.agentd`);
  const usual = `${home}/agentd.sock`;
  return fits(usual) ? usual : `/tmp/agentd-${process.geteuid?.()}/${digest(home)}.sock`;
}

export function dialSocket(path: string): Dial {
  return (receiver) => {
    try {
      ensureOwn(path);
    } catch (error) {
      throw error instanceof AgentdError ? error : unreachable(path, error);
    }
    const socket = createConnection(path);
    let isOpen = false;
    socket.on("connect", () => (isOpen = true));
    socket.on("error", (error) => isOpen || receiver.closed(unreachable(path, error)));
    socket.on("close", () => {
      const problem = "the connection dropped; a call under way may or may not have taken effect";
      receiver.closed(new AgentdError("closed", problem));
    });
    readLines(socket, receiver);
    return {
      send: (message) => void socket.write(`${message}\n`),
      close: () => Promise.resolve(void socket.destroy()),
    };
  };
}

/**
 * The greeting holds the environment, and Node cannot ask who listens. So the socket has to be this
 * user's, in a folder where no other user could swap it between this check and the connection.
 */
function ensureOwn(path: string): void {
  const user = process.geteuid?.();
  const refuse = (problem: string) => {
    throw new AgentdError("config", `${problem}; check AGENTD_HOME and AGENTD_SOCKET`);
  };
  if (lstatSync(path).uid !== user || statSync(path).uid !== user) {
    refuse(`${path} belongs to another user`);
  }
  const { uid, mode } = statSync(dirname(path));
  if ((uid !== user && uid !== 0) || (mode & WORLD_WRITABLE && !(mode & STICKY))) {
    refuse(`another user could replace ${path}`);
  }
}

function unreachable(path: string, cause: unknown): AgentdError {
  const problem = `no daemon answers at ${path} (${asError(cause, "closed").message})`;
  return new AgentdError("closed", `${problem}; \`agentd serve\` starts one`, { cause });
}

/** Keeps `..`, unlike `path.resolve`, since the daemon does and the digest has to match. */
function absolute(path: string): string {
  const parts = (path.startsWith("/") ? path : `${process.cwd()}/${path}`).split("/");
  return `/${parts.filter((part) => part !== "" && part !== ".").join("/")}`;
}

/** FNV-1a of each component and a slash after it. The root counts as a component. */
function digest(home: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(`/${home}/`)) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  }
  return hash.toString(16).padStart(16, "0");
}
