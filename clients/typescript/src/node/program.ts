// Runs `agentd stdio`: as a transport, or only to have it start the shared daemon.
import { type ChildProcess, spawn } from "node:child_process";
import { AgentdError } from "../error.js";
import type { Dial } from "../peer.js";
import { readLines } from "./lines.js";

const MAX_STDERR_LENGTH = 2000;

export function dialProgram(program: string, args: string[], env: Record<string, string>): Dial {
  return (receiver) => {
    // In its own group, a Ctrl-C at the terminal reaches the frontend alone.
    const child = spawn(program, args, { env, detached: true });
    const exited = exitOf(child, program).then(({ error }) => receiver.closed(error));
    // A broken pipe means an exit, which says more.
    child.stdin.on("error", () => {});
    readLines(child.stdout, receiver);
    return {
      send: (message) => void child.stdin.write(`${message}\n`),
      close() {
        child.stdin.end();
        return exited;
      },
    };
  };
}

/** A bridge with no input starts the daemon, under the lock that all clients share, and exits. */
export async function startDaemon(program: string, env: Record<string, string>): Promise<void> {
  const child = spawn(program, ["stdio"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const { succeeded, error } = await exitOf(child, program);
  if (!succeeded) throw error;
}

function exitOf(child: ChildProcess, program: string) {
  let stderr = "";
  child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
    stderr = (stderr + chunk).slice(-MAX_STDERR_LENGTH);
  });
  return new Promise<{ succeeded: boolean; error: AgentdError }>((resolve) => {
    child.on("error", (cause) => {
      const problem = `cannot run ${program}: ${cause.message}; put it on PATH or give \`program\``;
      resolve({ succeeded: false, error: new AgentdError("config", problem, { cause }) });
    });
    child.on("close", (status, signal) => {
      const ending = `${program} ended with ${signal ?? `status ${status}`}`;
      const problem = stderr.trim() ? `${ending}: ${stderr.trim()}` : ending;
      resolve({ succeeded: status === 0, error: new AgentdError("closed", problem) });
    });
  });
}
