// Keeps the page attached to the session that the route names, and to no other.
import { computed, signal } from "@preact/signals";
import { client, persist } from "./connection";
import { Conversation } from "./conversation";
import { route } from "./route";
import { relist } from "./sessions";
import { messageOf } from "./toast";

const latest = signal<{ id: string; conversation?: Conversation; problem?: string } | undefined>(
  undefined,
);
const wanted = computed(() => route.value.id);

/** Unset while the route's session is being opened. */
export const opened = computed(() =>
  latest.value?.id === wanted.value ? latest.value : undefined,
);

export function followRoute(): void {
  // One after another, since a client has one handle on a session at a time.
  let turn = Promise.resolve();
  wanted.subscribe((id) => void (turn = turn.then(() => switchTo(id))));
}

async function switchTo(id?: string): Promise<void> {
  if (id !== wanted.value) return;
  const left = latest.value?.conversation;
  latest.value = undefined;
  await left?.session.detach().catch(() => {});
  if (id === undefined) return;
  try {
    // Taking dialogs tells the daemon that a person is here. They are drawn from the events and
    // answered with `dialog/answer`, whose reply says if the answer came too late.
    const onDialog = () => new Promise<undefined>(() => {});
    const session = await persist(() =>
      client().open({ session: id, keepEnv: true }, { onDialog }),
    );
    const conversation = new Conversation(session);
    latest.value = { id, conversation };
    conversation.follow().catch((error) => {
      if (latest.value?.conversation === conversation)
        latest.value = { id, problem: messageOf(error) };
      relist();
    });
  } catch (error) {
    latest.value = { id, problem: messageOf(error) };
  }
}
