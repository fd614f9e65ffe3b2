// Compacting by hand: the summary is drafted, reviewed and corrected before it takes effect.
import type { Draft } from "agentd-client";
import { useState } from "preact/hooks";
import { Form, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { short } from "../text/format";
import type { InSession } from "./props";

export const showCompact = (conversation: Conversation) =>
  show(<Compact conversation={conversation} />);

export function Unverified({ terms }: { terms: string[] }) {
  if (terms.length === 0) return null;
  return (
    <p class="unverified">
      Not found in what it summarises:{" "}
      {terms.map((term) => (
        <code>{term}</code>
      ))}
    </p>
  );
}

function Compact({ conversation: { id: sessionId } }: InSession) {
  const [draft, setDraft] = useState<Draft | undefined>(undefined);
  if (!draft) {
    const preview = async (instructions: string) => {
      const outcome = await call("session/compact", {
        sessionId,
        preview: true,
        instructions: instructions || undefined,
      });
      if (outcome.result !== "preview") throw new Error("nothing is old enough to summarise");
      setDraft(outcome);
      return "stay";
    };
    return (
      <Form
        key="ask"
        title="Compact"
        action="Draft a summary"
        onSubmit={(field) => preview(field("instructions").trim())}
      >
        <p>
          A summary replaces older messages in the model's view. You review it first, and no message
          is deleted.
        </p>
        <label>
          What it should attend to
          <input name="instructions" placeholder="Optional" autocomplete="off" />
        </label>
      </Form>
    );
  }
  const { summary, firstKeptEntryId, unverified, tokensBefore, tokensAfter } = draft;
  const apply = () => call("session/compact", { sessionId, summary, firstKeptEntryId });
  return (
    <Form
      key="review"
      title="Review the summary"
      kind="wide"
      action="Use this summary"
      onSubmit={apply}
    >
      <p>
        The context goes from {short(tokensBefore)} tokens to about {short(tokensAfter)}.
      </p>
      <Unverified terms={unverified.filter((term) => summary.includes(term))} />
      <label>
        Summary
        <textarea
          rows={16}
          required
          value={summary}
          onInput={(event) => setDraft({ ...draft, summary: event.currentTarget.value })}
        />
      </label>
    </Form>
  );
}
