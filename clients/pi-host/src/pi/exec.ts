// `pi.exec`: runs a program without a shell. It never rejects.
import { spawn } from "node:child_process";
import { constants } from "node:os";

export interface ExecOptions {
  signal?: AbortSignal;
  timeout?: number;
  cwd?: string;
  maxBuffer?: number;
}

export interface ExecResult {
  stdout: string;
  stderr: string;
  code: number;
  killed: boolean;
  truncated: boolean;
}

const MAX_OUTPUT_BYTES = 256 << 20;
const KILL_AFTER_MS = 5000;
/** A process that the program left behind may keep its pipes open. */
const QUIET_AFTER_EXIT_MS = 100;

export function exec(program: string, args: string[], options: ExecOptions): Promise<ExecResult> {
  const { signal, timeout, cwd, maxBuffer = MAX_OUTPUT_BYTES } = options;
  const result = { stdout: "", stderr: "", code: 0, killed: false, truncated: false };
  const child = spawn(program, args, { cwd, stdio: ["ignore", "pipe", "pipe"] });
  const timers: NodeJS.Timeout[] = [];
  let quiet: NodeJS.Timeout | undefined;
  let bytes = 0;

  const kill = () => {
    if (result.killed) return;
    result.killed = true;
    child.kill();
    timers.push(setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MS));
  };
  if (timeout) timers.push(setTimeout(kill, timeout));
  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);

  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      bytes += Buffer.byteLength(text);
      result.truncated = bytes > maxBuffer;
      if (result.truncated) return kill();
      result[name] += text;
      if (!result.killed) quiet?.refresh();
    });
  }
  child.on("error", ({ message }) => Object.assign(result, { code: 1, stderr: message }));
  child.on("exit", (code, name) => {
    result.code = code ?? 128 + constants.signals[name!];
    const hangUp = () => [child.stdout, child.stderr].forEach((stream) => stream.destroy());
    // After one more poll, in case this thread was too busy to read.
    timers.push((quiet = setTimeout(() => setImmediate(hangUp), QUIET_AFTER_EXIT_MS)));
  });
  return new Promise((resolve) => {
    child.on("close", () => {
      timers.forEach(clearTimeout);
      signal?.removeEventListener("abort", kill);
      resolve({ ...result, code: result.code || Number(result.truncated) });
    });
  });
}
