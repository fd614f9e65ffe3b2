// The prompts that are on their way: to the daemon, or in its queue.
import { useEffect, useState } from "preact/hooks";
import { Button } from "../parts/controls";
import { call } from "../state/connection";
import { draftOf, handBack } from "../state/draft";
import { plural } from "../text/format";
import type { InSession } from "./props";

/** A prompt that is acknowledged sooner than this is never listed. */
const UNNOTICED_MS = 400;

export function Outbox({ conversation }: InSession) {
  const draft = draftOf(conversation.id);
  const outbox = draft.outbox.value;
  const isDoubtful = (id: string) => draft.doubtful.value.some(({ promptId }) => promptId === id);
  const isInUse = outbox.length > 0;
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    setSlow(false);
    if (!isInUse) return undefined;
    const timer = setTimeout(() => setSlow(true), UNNOTICED_MS);
    return () => clearTimeout(timer);
  }, [isInUse]);
  if (!isInUse || !isSlow) return null;
  return (
    <section class="queue" aria-label="Not yet delivered">
      <ol>
        {outbox.map(({ promptId, text }) => (
          <li key={promptId}>
            <span class="spinner" />
            <span class="tag">{isDoubtful(promptId) ? "Unconfirmed" : "Sending"}</span>
            <span class="gist">{text}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

export function Queue({ conversation: { id, queue } }: InSession) {
  const shown = queue.value.filter(({ sender }) => !sender?.hidden);
  if (shown.length === 0) return null;
  const takeBack = async () => handBack(id, (await call("queue/clear", { sessionId: id })).prompts);
  return (
    <section class="queue" aria-label="Queue">
      <ol>
        {shown.map(({ id, delivery, command, text, images }) => (
          <li key={id}>
            <span class="tag">{delivery === "steer" ? "Steer" : "Follow-up"}</span>
            <span class="gist">{command ?? text}</span>
            {!!images?.length && <span class="dim">{plural(images.length, "image")}</span>}
          </li>
        ))}
      </ol>
      <Button class="quiet" onClick={takeBack}>
        Take back
      </Button>
    </section>
  );
}
