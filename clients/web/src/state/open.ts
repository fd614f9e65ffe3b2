// Keeps the page attached to the session that the route names, and to those that only a draft keeps
// alive: the daemon forgets a session that has no file once nobody is attached to it.
import { computed, effect, signal } from "@preact/signals";
import type { CreateParams, Session } from "agentd-client";
import { client, isNotFound, persist } from "./connection";
import { Conversation } from "./conversation";
import { draftOf } from "./draft";
import { route } from "./route";
import { followDoubts } from "./sending";
import { known, noteVisit, relist } from "./sessions";
import { storedValue } from "./storage";
import { messageOf } from "./toast";

interface Opened {
  id: string;
  conversation?: Conversation;
  problem?: string;
}

type Recipe = Pick<CreateParams, "cwd" | "name" | "mode" | "model" | "thinking">;

const attached = signal<ReadonlyMap<string, Opened>>(new Map());
const wanted = computed(() => route.value.id);
/** The sessions that have a draft and no file, with what it takes to make each again. */
const unsaved = storedValue<Record<string, Recipe>>("agentd.unsaved", {});

/** Unset while the route's session is being opened. */
export const opened = computed(() => attached.value.get(wanted.value ?? ""));

/** One after another, since a client has one handle on a session at a time. */
let turn = Promise.resolve();

export function followRoute(): void {
  wanted.subscribe(reconcileSoon);
  unsaved.subscribe(reconcileSoon);
  document.addEventListener("visibilitychange", () => {
    for (const { conversation } of attached.value.values()) {
      if (conversation) attendIfSeen(conversation.session);
    }
  });
}

/** A phone in a pocket may keep its socket open, and must still be notified. */
function attendIfSeen(session: Session): void {
  // After a drop, the library says it again as it reconnects.
  session.attend(!document.hidden).catch(() => {});
}

/** A session gets its file with its first prompt. */
export function hasNoFile({ id, history }: Conversation): boolean {
  const isBlank = !history.value.entries.some(({ type }) => type === "message");
  return isBlank && known.value.get(id)?.modified === undefined;
}

function reconcileSoon(): void {
  turn = turn.then(reconcile);
}

async function reconcile(): Promise<void> {
  const needed = new Set([wanted.value ?? [], Object.keys(unsaved.value)].flat());
  for (const { id, conversation } of attached.value.values()) {
    if (needed.has(id)) continue;
    setAttached(id, undefined);
    await conversation?.session.detach().catch(() => {});
  }
  for (const id of needed) {
    if (!attached.value.has(id)) await attach(id);
  }
}

async function attach(id: string): Promise<void> {
  noteVisit(id);
  try {
    const conversation = new Conversation(await persist(() => openOrMakeAgain(id)));
    setAttached(id, { id, conversation });
    if (document.hidden) attendIfSeen(conversation.session);
    void follow(conversation);
  } catch (error) {
    setAttached(id, { id, problem: messageOf(error) });
  }
}

async function openOrMakeAgain(id: string): Promise<Session> {
  // Taking dialogs tells the daemon that a person is here. They are drawn from the events and
  // answered with `dialog/answer`, whose reply says if the answer came too late.
  const options = { onDialog: () => new Promise<undefined>(() => {}) };
  try {
    return await client().open({ session: id, keepEnv: true }, options);
  } catch (error) {
    const forgotten = unsaved.value[id];
    if (!forgotten || !isNotFound(error)) throw error;
    return client().create({ ...forgotten, id, interactive: true }, options);
  }
}

async function follow(conversation: Conversation): Promise<void> {
  const { id, cwd, setup } = conversation;
  const draft = draftOf(id);
  const stopKeeping = effect(() => {
    const { name } = known.value.get(id) ?? {};
    // The setup comes a moment after the session.
    const { mode, model, thinking } = setup.value ?? unsaved.peek()[id] ?? {};
    const hasDraft = !draft.isEmpty || draft.outbox.value.length > 0;
    const recipe = { cwd, name, mode, model, thinking };
    setUnsaved(id, hasDraft && hasNoFile(conversation) ? recipe : undefined);
  });
  const stopSettling = followDoubts(conversation);
  try {
    await conversation.follow().finally(stopKeeping).finally(stopSettling);
  } catch (error) {
    relist();
    if (attached.value.get(id)?.conversation !== conversation) return;
    if (isNotFound(error) && id in unsaved.value) {
      // The connection was down for longer than the daemon waits.
      setAttached(id, undefined);
      reconcileSoon();
    } else {
      setAttached(id, { id, problem: messageOf(error) });
      setUnsaved(id, undefined);
    }
  }
}

function setAttached(id: string, state: Opened | undefined): void {
  const all = new Map(attached.value);
  if (state) all.set(id, state);
  else all.delete(id);
  attached.value = all;
}

function setUnsaved(id: string, session: Recipe | undefined): void {
  const all = { ...unsaved.peek() };
  if (JSON.stringify(all[id]) === JSON.stringify(session)) return;
  if (session) all[id] = session;
  else delete all[id];
  unsaved.value = all;
}
