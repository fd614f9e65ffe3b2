// The commands that lead to the views for several agents.
import type { Conversation } from "../state/conversation";
import { go } from "../state/route";
import { newJob } from "./start-job";

export const TEAM_GENERAL = [
  { label: "Inbox", keys: "h", run: () => go({ view: "home" }) },
  { label: "New job", run: newJob },
  { label: "Trash", run: () => go({ view: "trash" }) },
];

export const TEAM_IN_SESSION = [
  { label: "Changes", keys: "g", run: ({ id }: Conversation) => go({ view: "changes", id }) },
  { label: "Attempts", run: ({ id }: Conversation) => go({ view: "attempts", id }) },
];
