// Takes what the composer holds to the daemon: as a prompt, a command, or a correction to a plan.
import type { Delivery, Dialog, Image } from "agentd-client";
import { call, connection, isDrop, persistBriefly } from "./connection";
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
 * has it, and otherwise comes back.
 */
export async function sendDraft(conversation: Conversation, delivery: Delivery): Promise<void> {
  const draft = draftOf(conversation.id);
  if (connection.value !== "connected") {
    draft.unaccepted ??= { text: draft.text.value };
    throw new Error("that was not sent, as the page is not connected; it stays in the composer");
  }
  const earlier = draft.unaccepted;
  const { text, images } = draft.take();
  // Under its earlier id, a prompt that did arrive is not taken twice.
  const outgoing = { text, promptId: (earlier?.text === text && earlier.promptId) || newId() };
  draft.outbox.value = [...draft.outbox.value, outgoing];
  conversation.pinned.value = undefined;
  try {
    await deliver(conversation, outgoing, images, delivery);
  } catch (error) {
    draft.handBack([{ text, images }]);
    draft.unaccepted = isDrop(error) ? outgoing : { text };
    if (!isDrop(error)) throw error;
    throw new Error("the connection dropped, and that may not have arrived; it is in the composer", {
      cause: error,
    });
  } finally {
    draft.outbox.value = draft.outbox.value.filter((one) => one !== outgoing);
  }
}

/** After a run that failed or was interrupted. Its prompt is stored, so it is not sent again. */
export async function tellToGoOn({ id: sessionId, pinned }: Conversation): Promise<void> {
  const params = { sessionId, text: GO_ON, promptId: newId() };
  pinned.value = undefined;
  await persistBriefly(() => call("session/prompt", params));
}

async function deliver(
  conversation: Conversation,
  outgoing: Outgoing,
  images: Image[],
  delivery: Delivery,
): Promise<void> {
  const { text } = outgoing;
  const shell = /^(!!?)\s*(\S[^]*)/.exec(text);
  if (shell?.[2] && images.length === 0) return conversation.runShell(shell[2], shell[1] === "!!");
  const plan = planQuestion(conversation);
  if (plan && images.length === 0 && !text.startsWith("/")) return revise(plan, text);

  const params = { ...outgoing, sessionId: conversation.id, images, delivery };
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
