// Moving in a session's tree, labelling it, and comparing the files at two points of it.
import { AgentdError, type GotoParams, type Moved, type TreeNode } from "agentd-client";
import { Problem } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { Form, Modal, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { handBack } from "../state/draft";
import { go } from "../state/route";
import { tell } from "../state/toast";
import { Patch } from "../text/diff";

/** How many files of each kind a toast names. */
const NAMED = 5;

export function goTo(
  conversation: Conversation,
  params: Omit<GotoParams, "sessionId">,
): Promise<void> {
  return withOfferToForce(async (force) => {
    const moved = await call("session/goto", { sessionId: conversation.id, ...params, force });
    arrive(conversation, moved);
    tell({ text: describe(moved), undo: () => travel(conversation, "session/undo") });
  });
}

export function travel(
  conversation: Conversation,
  method: "session/undo" | "session/redo",
): Promise<void> {
  return withOfferToForce(async (force) => {
    const moved = await call(method, { sessionId: conversation.id, force });
    arrive(conversation, moved);
    tell({ text: describe(moved) });
  });
}

async function withOfferToForce(move: (force: boolean) => Promise<void>): Promise<void> {
  try {
    await move(false);
  } catch (error) {
    if (!(error instanceof AgentdError) || error.kind !== "clash") throw error;
    show(
      <Form title="Others' changes are in the way" action="Force" isDangerous onSubmit={() => move(true)}>
        <p>{error.message}</p>
      </Form>,
    );
  }
}

export function label(sessionId: string, node: TreeNode): void {
  const submit = (label: string) => call("session/label", { sessionId, entry: node.id, label });
  show(
    <Form
      title="Label this entry"
      action="Save"
      onSubmit={(field) => submit(field("label").trim())}
    >
      <label>
        Label
        <input
          name="label"
          defaultValue={node.label ?? ""}
          placeholder="Empty for none"
          autocomplete="off"
        />
      </label>
    </Form>,
  );
}

/** With no `to`, against the files as they are now. */
export function compare(session: string, from: TreeNode, to?: TreeNode): void {
  show(<Comparison session={session} from={from} to={to} />);
}

function Comparison({ session, from, to }: { session: string; from: TreeNode; to?: TreeNode }) {
  const { value, problem } = useFetched(
    () => call("session/diff", { session, from: from.id, to: to?.id }),
    [],
  );
  return (
    <Modal title="Changes to the files" kind="wide">
      <dl class="ends">
        <dt>From</dt>
        <dd>{from.label ?? from.preview}</dd>
        <dt>To</dt>
        <dd>{to ? (to.label ?? to.preview) : "The files as they are now"}</dd>
      </dl>
      <Problem>{problem}</Problem>
      {value && (!value.from.exact || value.to?.exact === false) && (
        <p class="dim">That run was saved only as a whole, so its start stands for the entry.</p>
      )}
      {value && (value.patch ? <Patch patch={value.patch} /> : <p>The files are the same.</p>)}
      {value?.truncated && <p class="warn">The diff is too long, and was cut here.</p>}
    </Modal>
  );
}

function arrive({ id }: Conversation, moved: Moved): void {
  handBack(id, [moved]);
  go({ view: "conversation", id });
}

function describe({ files }: Moved): string {
  if (!files) return "Moved. The files are as they were.";
  const { written, deleted, skipped, checkpoint } = files;
  const lists = { Restored: written, Deleted: deleted, "Left alone": skipped };
  const parts = ["Moved."];
  for (const [verb, paths] of Object.entries(lists)) {
    const more = paths.length > NAMED ? ` and ${paths.length - NAMED} more` : "";
    if (paths.length > 0) parts.push(`${verb}: ${paths.slice(0, NAMED).join(", ")}${more}.`);
  }
  if (!checkpoint.exact) parts.push("That run was saved only as a whole, so its start was used.");
  return parts.join(" ");
}
