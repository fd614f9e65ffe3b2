// Takes what the composer holds to the daemon: as a prompt, a command, or a correction to a plan.
import { batch, effect } from "@preact/signals";
import type { Delivery, Dialog, Image } from "agentd-client";
import { call, coalesce, connection, isDrop, persistBriefly } from "./connection";
import type { Conversation } from "./conversation";
import { draftOf, type Outgoing } from "./draft";
import { newId } from "./ids";

const GO_ON = "Your last run was cut short. Go on from where it stopped.";

/** The dialog that asks whether to carry out a plan. */
export function planQuestion({ dialogs }: Conversation): Dialog | undefined {
  const has = ({ options }: Dialog, wanted: string) => options?.some(({ id }) => id === wanted);
  return dialogs.value.find((dialog) => has(dialog, "execute") && has(dialog, "revise"));
}

/** The model's name, if the draft has images that it cannot see. */
export function blindModel({ id, setup }: Conversation): string | undefined {
  if (draftOf(id).images.value.length === 0) return undefined;
  return setup.value?.images === false ? setup.value.model : undefined;
}

/**
 * The draft moves to the outbox at once, so that typing can go on. It leaves that when the daemon
 * has it, and comes back if it is refused. With no reply, it stays there until that is settled.
 */
export async function sendDraft(conversation: Conversation, delivery: Delivery): Promise<void> {
  const draft = draftOf(conversation.id);
  if (connection.value !== "connected") {
    if (!draft.isUnaccepted) draft.unaccepted = { text: draft.text.value.trimEnd() };
    throw new Error("that was not sent, as the page is not connected; it stays in the composer");
  }
  const earlier = draft.unaccepted;
  const { text, images } = draft.take();
  // Under its earlier id, a prompt that did arrive is not taken twice.
  const promptId = (earlier?.text === text && earlier.promptId) || newId();
  const outgoing = { text, promptId, after: conversation.history.value.entries.at(-1)?.id };
  draft.outbox.value = [...draft.outbox.value, outgoing];
  conversation.pinned.value = undefined;
  const asOther = deliverAsOther(conversation, text, images);
  try {
    await (asOther ?? deliver(conversation, outgoing, images, delivery));
    draft.removeFromOutbox(promptId);
  } catch (error) {
    if (isDrop(error) && !asOther) {
      draft.doubtful.value = [...draft.doubtful.value, { ...outgoing, images }];
      return;
    }
    draft.handBack([{ text, images }]);
    draft.removeFromOutbox(promptId);
    draft.unaccepted = { text };
    if (!isDrop(error)) throw error;
    throw new Error("the connection dropped, and that may not have arrived; it is in the composer", {
      cause: error,
    });
  }
}

/** Finds out, whenever it can, what became of the prompts in doubt. It returns what stops it. */
export function followDoubts(conversation: Conversation): () => void {
  const { doubtful } = draftOf(conversation.id);
  // A session that has been unloaded cannot answer yet. Its next snapshot causes another try.
  const settleSoon = coalesce(
    () => settle(conversation),
    () => {},
  );
  return effect(() => {
    if (doubtful.value.length === 0 || connection.value !== "connected") return;
    return conversation.history.subscribe(settleSoon);
  });
}

/** After a run that failed or was interrupted. Its prompt is stored, so it is not sent again. */
export async function tellToGoOn({ id: sessionId, pinned }: Conversation): Promise<void> {
  const params = { sessionId, text: GO_ON, promptId: newId() };
  pinned.value = undefined;
  await persistBriefly(() => call("session/prompt", params));
}

/** Unset, unless the text is a shell command or a correction to a plan. Those take no id. */
function deliverAsOther(conversation: Conversation, text: string, images: Image[]) {
  if (images.length > 0) return undefined;
  const shell = /^(!!?)\s*(\S[^]*)/.exec(text);
  if (shell?.[2]) return conversation.runShell(shell[2], shell[1] === "!!");
  const plan = planQuestion(conversation);
  return plan && !text.startsWith("/") ? revise(plan, text) : undefined;
}

async function deliver(
  conversation: Conversation,
  { promptId, text }: Outgoing,
  images: Image[],
  delivery: Delivery,
): Promise<void> {
  const params = { sessionId: conversation.id, promptId, text, images, delivery };
  const { queued } = await persistBriefly(() => call("session/prompt", params));
  // An answer takes no image and expands no command. Setting the plan aside lets the prompt in.
  const waiting = planQuestion(conversation);
  if (queued && waiting) {
    const { sessionId, dialogId } = waiting;
    // The prompt is safe in the queue, whatever comes of this.
    await call("dialog/answer", { sessionId, dialogId, optionId: "cancel" }).catch(() => {});
  }
}

async function revise({ sessionId, dialogId }: Dialog, correction: string): Promise<void> {
  const draft = draftOf(sessionId);
  const text = [draft.answers.value[dialogId]?.trim(), correction].filter(Boolean).join("\n\n");
  await call("dialog/answer", { sessionId, dialogId, optionId: "revise", text });
  draft.setAnswer(dialogId);
}

/** A prompt that never arrived is handed back, as sending it minutes late would be a surprise. */
async function settle(conversation: Conversation): Promise<void> {
  const draft = draftOf(conversation.id);
  const asked = draft.doubtful.value;
  if (!asked[0]) return;
  const arrived = await promptIdsSince(conversation.id, asked[0].after);
  const open = asked.filter((one) => draft.doubtful.value.includes(one));
  const missing = open.filter(({ promptId }) => !arrived.has(promptId));
  batch(() => {
    for (const { promptId } of open) draft.removeFromOutbox(promptId);
    if (missing.length === 0) return;
    draft.handBack(missing);
    draft.unaccepted = missing[0];
    conversation.note("warning", "What was sent last did not arrive. It is in the composer.");
  });
}

/** The queue is read first, since a prompt moves from there to the entries. */
async function promptIdsSince(sessionId: string, after?: string): Promise<Set<string>> {
  const { prompts } = await call("queue/list", { sessionId });
  const ids = new Set(prompts.map(({ id }) => id));
  let before: string | undefined;
  for (;;) {
    const { entries, hasOlder } = await call("session/entries", { sessionId, before });
    for (const entry of entries) {
      if (entry.type !== "message" || entry.message.role !== "user") continue;
      if (entry.message.promptId) ids.add(entry.message.promptId);
    }
    if (!hasOlder || entries.some(({ id }) => id === after)) return ids;
    before = entries[0]?.id;
  }
}
