// How the files differ between two points of a session's tree.
import type { TreeNode } from "agentd-client";
import { Problem } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { Modal, show } from "../parts/modal";
import { call } from "../state/connection";
import { Patch } from "../text/diff";

/** With no `to`, against the files as they are now. */
export function compare(session: string, from: TreeNode, to?: TreeNode): void {
  show(<Comparison session={session} from={from} to={to} />);
}

function Comparison({ session, from, to }: { session: string; from: TreeNode; to?: TreeNode }) {
  // Two options start from the same files. It is what each has led to that differs.
  const afterRun = from.kind === "user" && to?.kind === "user";
  const { value, problem } = useFetched(
    () => call("session/diff", { session, from: from.id, to: to?.id, afterRun }),
    [],
  );
  const end = ({ kind, label, preview }: TreeNode) => (
    <dd>
      {kind === "user" && <span class="dim">{afterRun ? "After" : "Before"} the work on </span>}
      {label ?? preview}
    </dd>
  );
  return (
    <Modal title="Changes to the files" kind="wide">
      <dl class="ends">
        <dt>From</dt>
        {end(from)}
        <dt>To</dt>
        {to ? end(to) : <dd>The files as they are now</dd>}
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
