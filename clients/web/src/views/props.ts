// What every view of an open session is given.
import type { Conversation } from "../state/conversation";

export interface InSession {
  conversation: Conversation;
}
