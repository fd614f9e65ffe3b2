// Serves each hook of the daemon with the events of Pi's that it stands for.
import type { HookName } from "agentd-client/protocol";
import { Dispatch } from "../dispatch";
import type { Host } from "../host";
import { callHooks } from "./calls";
import { requestHooks } from "./requests";
import { sessionHooks } from "./session";
import { turnHooks } from "./turns";
import type { Hooks } from "./types";

const HOOKS: Hooks = { ...sessionHooks, ...requestHooks, ...turnHooks, ...callHooks };

const MAX_SESSION_END_MS = 10_000;
/** Of a hook's time, how much may go on letting handlers catch up with the session's events. */
const CATCH_UP_SHARE = 0.1;

export async function serveHook(
  host: Host,
  hook: HookName,
  params: unknown,
  signal: AbortSignal,
): Promise<unknown> {
  const dispatch = new Dispatch(host, signal, timeFor(hook, host.launch.timeoutMs));
  // An event's handler may be what has changed the model, and waits for this hook.
  if (hook !== "modelSelect") {
    await dispatch.budget.spend(() => host.feed.handled, CATCH_UP_SHARE).catch(() => {});
  }
  return HOOKS[hook](dispatch, params as never);
}

/** As long as the daemon waits. */
function timeFor(hook: HookName, timeoutMs: number): number {
  if (hook === "beforeCompaction" || hook === "beforeMove") return timeoutMs * 10;
  return hook === "sessionEnd" ? Math.min(timeoutMs, MAX_SESSION_END_MS) : timeoutMs;
}
