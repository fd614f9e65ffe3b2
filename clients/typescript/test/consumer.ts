// Compiled against the packed library, with no types of Node's: unions narrow and calls are typed.
import type { Block, Client, Entry, Session } from "agentd-client";
import type { Extension } from "agentd-client/extension";
import { connect } from "agentd-client/node";

const blockText = (block: Block): string => (block.type === "text" ? block.text : "");

function reply(entry: Entry): string {
  if (entry.type !== "message" || entry.message.role !== "assistant") return entry.id;
  const { content = [] } = entry.message;
  return typeof content === "string" ? content : content.map(blockText).join("");
}

export async function* texts(session: Session): AsyncGenerator<string> {
  for await (const event of session.events()) {
    if (event.type === "text_delta") yield event.text;
    if (event.type === "entry") yield reply(event.entry);
    if (event.type === "snapshot") yield* event.snapshot.entries.map(reply);
    if (event.type === "dialog_close" && event.reason === "answered") yield event.answer.text ?? "";
    // @ts-expect-error Only some events have text.
    yield event.text;
  }
}

export async function calls(session: Session): Promise<number> {
  const client: Client = await connect();
  await session.register([{ name: "n", description: "d", call: (args: { a: string }) => args.a }]);
  // @ts-expect-error There is no such method.
  await client.call("session/absent", {});
  // @ts-expect-error It needs params.
  await client.call("session/prompt");
  // @ts-expect-error It needs a text.
  await client.call("session/prompt", { sessionId: session.id });
  await client.call("session/list");
  return (await client.call("daemon/status")).pid;
}

export function hooks(extension: Extension): void {
  extension.on("toolCall", ({ name }) => (name === "bash" ? { block: "no" } : undefined));
  extension.on("runEnd", async ({ outcome }) => extension.notify(outcome));
  // @ts-expect-error There is no such hook.
  extension.on("absent", () => {});
  // @ts-expect-error The reason is a text.
  extension.on("toolCall", () => ({ block: true }));
}
