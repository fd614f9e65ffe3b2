// Tells the daemon of the hooks, tools, commands and flags that the extensions have between them.
import type { Registration } from "agentd-client/protocol";
import { declareCommands } from "./commands";
import { hooksFor } from "./hooks/events";
import type { Host } from "./host";
import { declareTools, toolsOf } from "./tools";

/** The reply to `extension/start`, which opens the session to the extensions. */
export function firstRegistration(host: Host): Registration {
  const registration = registrationOf(host);
  host.session.registered = JSON.stringify(registration);
  setImmediate(() => host.reports.open());
  return registration;
}

/** Registers again, if that would change anything. */
export function renewRegistration(host: Host): void {
  const { session, feed } = host;
  if (!session.isOpen) return;
  const registration = registrationOf(host);
  const text = JSON.stringify(registration);
  if (text === session.registered) return;
  session.registered = text;
  session.tell(undefined, "extension/register", registration);
  feed.attachIfWanted();
}

function registrationOf(host: Host): Registration {
  const { all, loaded } = host.members;
  const events = loaded.flatMap(({ events }) => events);
  // The gate must judge the arguments as the tool will get them.
  if ([...toolsOf(host).values()].some(({ tool }) => "prepareArguments" in tool)) {
    events.push("tool_call");
  }
  const flags = new Map(loaded.flatMap(({ flags }) => [...flags]));
  return {
    hooks: hooksFor(events),
    tools: declareTools(host),
    commands: declareCommands(host),
    flags: [...flags].map(([name, flag]) => ({
      name,
      description: String(flag.description ?? ""),
    })),
    ...host.resources,
    checksArguments: true,
    members: all.map((member) => member.info()),
  };
}
