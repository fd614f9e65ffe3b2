// The host of Pi's extensions, itself a native extension. This file routes the daemon's requests.
import { AgentdError } from "agentd-client/error";
import { hookOf, type Incoming, type Key, Signals } from "agentd-client/extension/requests";
import type { Launch, Registration } from "agentd-client/protocol";
import { runCommand } from "./commands";
import { Daemon } from "./daemon";
import { dispatchWatched } from "./dispatch";
import { serveHook } from "./hooks/index";
import { Host } from "./host";
import { load } from "./loader";
import { firstRegistration } from "./registration";
import { runTool } from "./tools";

const signals = new Signals();
const daemon = new Daemon((method, params, id) =>
  serve({ method, params } as Incoming, Number(id)),
);
let host: Host;

function serve({ method, params }: Incoming, id: number): unknown {
  switch (method) {
    case "extension/start":
      return start(params);
    case "tool/call":
      return attend(params.callId, (signal) => runTool(host, params, signal));
    case "command/run":
      return attend(params.callId, (signal) => runCommand(host, params, signal));
    case "tool/cancel":
      return signals.abort(params.callId);
    case "hook/cancel":
      return signals.abort(params.requestId);
    case "session/event":
      return host.feed.receive(params.event);
  }
  const hook = hookOf(method);
  if (!hook) throw new AgentdError("method_not_found", `the host does not serve ${method}`);
  return attend(id, (signal) => serveHook(host, hook, params, signal));
}

async function start(launch: Launch): Promise<Registration> {
  host = new Host(daemon, launch, (event) => dispatchWatched(host, event));
  process.on("uncaughtException", (error) => host.reports.stray(error));
  process.on("unhandledRejection", (reason) => host.reports.stray(reason));
  await load(host);
  return firstRegistration(host);
}

function attend<T>(key: Key, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  host.reports.open();
  return signals.during(key, (signal) => daemon.flushing(() => work(signal)));
}
