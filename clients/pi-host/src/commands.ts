// Declares the extensions' commands to the daemon, and carries them out.
import type { CommandCall, CommandReply, SlashCommand } from "agentd-client/protocol";
import type { Host } from "./host";
import type { Member } from "./member";
import { createCommandContext } from "./pi/context";
import type { Command } from "./pi/types";

export function declareCommands(host: Host): SlashCommand[] {
  return commandsOf(host).map(({ name, member, command }) => ({
    name,
    description: String(command.description ?? ""),
    path: member.path,
  }));
}

export async function runCommand(
  host: Host,
  call: CommandCall,
  signal: AbortSignal,
): Promise<CommandReply> {
  const found = commandsOf(host).find(({ name }) => name === call.name);
  if (!found) throw new Error(`no extension has the command /${call.name} any more`);
  const unfinished: Promise<void>[] = [];
  const context = createCommandContext(host, found.member, signal, unfinished);
  await found.command.handler(call.arguments, context);
  await Promise.all(unfinished);
  return {};
}

/** Those that share a name become `NAME:1`, `NAME:2` and so on. */
function commandsOf(host: Host): { name: string; member: Member; command: Command }[] {
  return host.members.loaded.flatMap((member) =>
    [...member.commands].map(([name, command]) => {
      const owners = host.members.loaded.filter(({ commands }) => commands.has(name));
      const suffix = owners.length > 1 ? `:${owners.indexOf(member) + 1}` : "";
      return { name: name + suffix, member, command };
    }),
  );
}
