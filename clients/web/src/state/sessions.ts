// Every session, stored or loaded, in the order of the list; and notifications of those that block.
import { computed, effect, signal } from "@preact/signals";
import type { Listed, Listing, SessionState, Status } from "agentd-client";
import { call, client, coalesce, persist } from "./connection";
import { go, route } from "./route";
import { report } from "./toast";

export interface Known {
  id: string;
  cwd: string;
  /** For a session in a worktree, the checkout that it came from. Otherwise `cwd`. */
  project: string;
  worktree?: string | null;
  name?: string | null;
  title: string;
  status: Status;
  waitingFor?: string | null;
  parentId?: string | null;
  /** Unset until it has a file. */
  modified?: number;
}

const PAGE = 100;

const listed = signal<Listed[] | undefined>(undefined);
const loaded = signal<SessionState[]>([]);
const notifications = new Map<string, Notification>();
let pages = 1;

export const hasMore = signal(false);
export const isListed = computed(() => listed.value !== undefined);
export const mayNotify = signal("Notification" in window ? Notification.permission : "denied");

export const known = computed(() => {
  const all = new Map<string, Known>();
  for (const { sessionId: id, preview, ...file } of listed.value ?? []) {
    const project = file.project ?? file.cwd;
    all.set(id, { id, ...file, project, title: file.name ?? preview, status: "idle" });
  }
  for (const { sessionId: id, ...state } of loaded.value) {
    const file = all.get(id);
    const title = state.name ?? file?.title ?? (state.parentId ? "Subagent" : "New session");
    const { project = state.cwd, worktree, modified } = file ?? {};
    all.set(id, { id, ...state, title, project, worktree, modified });
  }
  return all;
});

/** The sessions that this tab has opened. */
const visited = signal<ReadonlySet<string>>(new Set());

export function noteVisit(id: string): void {
  visited.value = new Set(visited.peek()).add(id);
}

/** Another frontend holds it ready, as a terminal on its inbox does, and nobody has used it. */
const isSpare = ({ id, name, status, modified }: Known) =>
  modified === undefined && status === "idle" && !name && !visited.value.has(id);

const roots = computed(() => {
  const age = ({ modified }: Known) => modified ?? Number.MAX_SAFE_INTEGER;
  return [...known.value.values()]
    .filter((session) => !session.parentId && !isSpare(session))
    .sort((a, b) => age(b) - age(a));
});

export const blocked = computed(() => roots.value.filter(({ status }) => status === "blocked"));

/** Those that are not blocked, by project. */
export const projects = computed(() => {
  const groups = new Map<string, Known[]>();
  for (const session of roots.value.filter(({ status }) => status !== "blocked")) {
    groups.set(session.project, [...(groups.get(session.project) ?? []), session]);
  }
  return [...groups];
});

export const ordered = computed(() => [
  ...blocked.value,
  ...projects.value.flatMap(([, all]) => all),
]);

export const childrenOf = (id: string) =>
  [...known.value.values()].filter((one) => one.parentId === id);

export const relist = coalesce(async () => {
  const { sessions, nextCursor } = await listPages(pages, false);
  const open = loaded.peek().find(({ sessionId }) => sessionId === route.peek().id);
  if (nextCursor && open && !sessions.some(({ sessionId }) => sessionId === open.sessionId))
    sessions.push(...(await listOlder(open)));
  listed.value = sessions;
  hasMore.value = Boolean(nextCursor);
}, report);

export async function listPages(count: number, trash: boolean): Promise<Listing> {
  const sessions: Listed[] = [];
  let cursor: string | null | undefined;
  for (let page = 0; page < count && (page === 0 || cursor); page++) {
    const listing = await call("session/list", { limit: PAGE, cursor, trash });
    sessions.push(...listing.sessions);
    cursor = listing.nextCursor;
  }
  return { sessions, nextCursor: cursor };
}

export function listMore(): void {
  pages++;
  relist();
}

export async function askToNotify(): Promise<void> {
  mayNotify.value = await Notification.requestPermission();
}

export async function followSessions(): Promise<void> {
  let isFirst = true;
  const watcher = (sessions: SessionState[], changed?: SessionState) => {
    const before = new Set(blocked.value.map(({ id }) => id));
    loaded.value = sessions;
    if (!isFirst) blocked.value.filter(({ id }) => !before.has(id)).forEach(notify);
    isFirst = false;
    for (const [id, notification] of notifications) {
      if (known.value.get(id)?.status === "blocked") continue;
      notification.close();
      notifications.delete(id);
    }
    if (!changed?.parentId) relist();
  };
  await persist(() => client().watch(watcher));
  // A private daemon's sessions reach the folder with no word on the feed.
  addEventListener("focus", relist);
  effect(() => {
    const [count, open] = [blocked.value.length, known.value.get(route.value.id ?? "")];
    document.title = `${count > 0 ? `(${count}) ` : ""}${open ? `${open.title} · ` : ""}agentd`;
  });
}

/** A session that a search or a link has led to, past the pages that are listed. */
async function listOlder({ sessionId, cwd }: SessionState): Promise<Listed[]> {
  let cursor: string | null | undefined;
  do {
    const listing = await call("session/list", { cwd, limit: PAGE, cursor });
    const found = listing.sessions.find((session) => session.sessionId === sessionId);
    if (found) return [found];
    cursor = listing.nextCursor;
  } while (cursor);
  return [];
}

function notify({ id, title, waitingFor }: Known): void {
  const isInView = route.value.id === id && document.hasFocus();
  if (isInView || mayNotify.value !== "granted") return;
  try {
    const notification = new Notification(title, { body: waitingFor ?? "", tag: id });
    notification.onclick = () => {
      focus();
      go({ view: "conversation", id });
    };
    notifications.set(id, notification);
  } catch {
    // Phones' browsers notify only from a service worker. The count in the title remains.
  }
}
