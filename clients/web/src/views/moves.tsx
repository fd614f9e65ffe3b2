// Moving in a session's tree, labelling it, and comparing the files at two points of it.
import type { GotoParams, Moved, TreeNode } from "agentd-client";
import { Problem } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { Form, Modal, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { handBack } from "../state/draft";
import { go } from "../state/route";
import { tell } from "../state/toast";
import { Patch } from "../text/diff";
import { plural } from "../text/format";

export async function goTo(
  conversation: Conversation,
  params: Omit<GotoParams, "sessionId">,
): Promise<void> {
  const moved = await call("session/goto", { sessionId: conversation.id, ...params });
  arrive(conversation, moved);
  tell({ text: describe(moved), undo: () => travel(conversation, "session/undo") });
}

export async function travel(
  conversation: Conversation,
  method: "session/undo" | "session/redo",
): Promise<void> {
  const moved = await call(method, { sessionId: conversation.id });
  arrive(conversation, moved);
  tell({ text: describe(moved) });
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

/** With no `to`, against the folder as it is now. */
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
        <dd>{to ? (to.label ?? to.preview) : "The folder as it is now"}</dd>
      </dl>
      <Problem>{problem}</Problem>
      {value && (!value.from.exact || value.to?.exact === false) && (
        <p class="dim">An entry with no checkpoint of its own is shown by the nearest one.</p>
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
  return [
    `Moved. ${plural(written.length, "file")} restored${deleted.length > 0 ? `, ${deleted.length} deleted` : ""}.`,
    checkpoint.exact ? "" : "The nearest checkpoint was used.",
    skipped.length > 0
      ? `Left alone: ${skipped.slice(0, 5).join(", ")}${skipped.length > 5 ? "…" : ""}`
      : "",
  ].join(" ");
}
