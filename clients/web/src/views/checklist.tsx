// The list of steps that the model keeps with its `plan` tool.
import type { Checklist } from "agentd-client";
import { Fold } from "../parts/fold";
import { checklistOf } from "../state/rows";
import { visible } from "../text/visible";
import type { InSession } from "./props";

const MARKS = { pending: "○", in_progress: "◐", completed: "●" };
const LABELS = { pending: "To do", in_progress: "In progress", completed: "Done" };

/** On a smaller screen the pinned list starts as one line. */
const roomy = matchMedia("(min-width: 761px) and (min-height: 760px)");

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

/** The latest list, for as long as it has a step left. */
export function PinnedPlan({ conversation }: InSession) {
  const entry = conversation.history.value.entries.findLast(checklistOf);
  const checklist = entry && checklistOf(entry);
  if (!checklist || !stepOf(checklist)) return null;
  const heading = <PlanGist checklist={checklist} />;
  return (
    <section class="pinned-plan" aria-label="Steps left">
      <Fold id="pinned plan" kind="plan" heading={heading} isOpen={roomy.matches}>
        {() => <ChecklistRow checklist={checklist} />}
      </Fold>
    </section>
  );
}

export function PlanGist({ checklist }: { checklist: Checklist }) {
  const done = checklist.items.filter(({ status }) => status === "completed").length;
  return (
    <>
      <span class="name">
        Plan {done}/{checklist.items.length}
      </span>
      <span class="gist">{visible(stepOf(checklist)?.text ?? "")}</span>
    </>
  );
}

const stepOf = ({ items }: Checklist) =>
  items.find(({ status }) => status === "in_progress") ??
  items.find(({ status }) => status === "pending");
