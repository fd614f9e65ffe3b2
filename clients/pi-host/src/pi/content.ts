// Converts between Pi's blocks and messages and the protocol's text with images.
import type { Block, Content, Entry, Image, Injection, Message } from "agentd-client/protocol";
import type { CustomMessage } from "./types";

export function split(content: Content | undefined): { text: string; images: Image[] } {
  const blocks = blocksOf(content);
  return {
    text: blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n"),
    images: blocks.filter((block) => block.type === "image"),
  };
}

export function blocksOf(content: Content | undefined): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : [...(content ?? [])];
}

export function imageBlocks(images: Image[]): Block[] | undefined {
  return images.length > 0 ? images.map((image) => ({ ...image, type: "image" })) : undefined;
}

export function injectionOf({ customType, content, display, details }: CustomMessage): Injection {
  return { ...split(content), customType: String(customType), hidden: !display, details };
}

export function messageOf(entry: Entry): Message | undefined {
  if (entry.type === "message") return entry.message;
  if (entry.type !== "custom_message") return undefined;
  const { customType, content, display, details } = entry;
  const timestamp = Date.parse(entry.timestamp ?? "");
  return { role: "custom", customType, content, display, details, timestamp };
}
