// When a custom message enters the conversation, and whether the model answers it.
import type { Host } from "../host";
import type { Member } from "../member";
import { injectionOf } from "./content";
import type { CustomMessage } from "./types";

export interface MessageOptions {
  triggerTurn?: boolean;
  deliverAs?: "steer" | "followUp" | "nextTurn";
}

export function sendMessage(
  host: Host,
  member: Member,
  message: CustomMessage,
  { triggerTurn, deliverAs }: MessageOptions = {},
): void {
  const params = {
    ...injectionOf(message),
    delivery: deliverAs === "followUp" ? "followUp" : "steer",
    whenIdle: deliverAs === "nextTurn" ? "hold" : triggerTurn ? "run" : "store",
  } as const;
  const send = () => host.session.tell(member, "extension/send", params);
  // Whatever is sent in mid-run gets an answer.
  const wantsNoAnswer = triggerTurn === false || deliverAs === "nextTurn";
  if (wantsNoAnswer && !host.session.state().isIdle) void host.feed.idle().then(send);
  else send();
}
