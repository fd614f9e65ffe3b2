// The list of steps that the model keeps with its `plan` tool.
import type { Checklist } from "agentd-client";
import { visible } from "../text/visible";

const MARKS = { pending: "○", in_progress: "◐", completed: "●" };
const LABELS = { pending: "To do", in_progress: "In progress", completed: "Done" };

export function ChecklistRow({ checklist: { items } }: { checklist: Checklist }) {
  return (
    <ol class="checklist" aria-label="Plan">
      {items.map(({ text, status }) => (
        <li class={status}>
          <span role="img" aria-label={LABELS[status]}>
            {MARKS[status]}
          </span>{" "}
          {visible(text)}
        </li>
      ))}
    </ol>
  );
}
