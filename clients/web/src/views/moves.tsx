// Moving in a session's tree. A move that may touch files says first which, and waits for a yes.
import type { GotoParams, Moved, MovePreview, PreviewParams } from "agentd-client";
import { useState } from "preact/hooks";
import { Problem } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { dismiss, expectWindow, Form, modal, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { draftOf } from "../state/draft";
import { go, href, route } from "../state/route";
import { attempt, tell } from "../state/toast";
import { plural } from "../text/format";
import { visible } from "../text/visible";
import type { InSession } from "./props";

type Destination = Omit<GotoParams, "sessionId" | "force" | "asOf">;

/** With `asOf`, it is refused once the session has gone on from that entry. */
type Move = ({ kind: "goto"; to: Destination } | { kind: "undo" | "redo" }) & { asOf?: string };

const TITLES = {
  goto: { title: "Go there with files", action: "Go there" },
  undo: { title: "Undo the last run or move", action: "Undo" },
  redo: { title: "Redo", action: "Redo" },
};

/** How many files of each kind a toast names. */
const NAMED = 5;

export async function goTo(conversation: Conversation, to: Destination): Promise<void> {
  if (to.files) confirm(conversation, { kind: "goto", to });
  else await make(conversation, { kind: "goto", to });
}

export function travel(conversation: Conversation, kind: "undo" | "redo"): void {
  confirm(conversation, { kind });
}

function confirm(conversation: Conversation, move: Move): void {
  show(<Confirmation conversation={conversation} move={move} />);
}

function Confirmation({ conversation, move }: InSession & { move: Move }) {
  const first = useFetched(() => preview(conversation, move), []);
  const [later, setLater] = useState<MovePreview | undefined>(undefined);
  const shown = later ?? first.value;
  const force = (shown?.clashes.length ?? 0) > 0;
  const submit = async () => {
    const own = modal.peek();
    // Other people and sessions go on changing files while this is read.
    const now = await preview(conversation, move);
    // The user has cancelled meanwhile.
    if (modal.peek() !== own) return;
    if (JSON.stringify(now) !== JSON.stringify(shown)) {
      setLater(now);
      throw new Error("nothing was done, as things have changed; this is what would happen now");
    }
    const asOf = now.leafId ?? undefined;
    dismiss();
    attempt(() => make(conversation, { ...move, asOf }, force));
  };
  const { title, action } = TITLES[move.kind];
  return (
    <Form
      title={title}
      action={force ? "Force" : action}
      isDangerous={force}
      isDisabled={!shown}
      meaning={JSON.stringify(shown)}
      onSubmit={submit}
    >
      <Problem>{first.problem}</Problem>
      {!shown && !first.problem && <p class="dim">Looking at the files…</p>}
      {shown && <Effects preview={shown} />}
    </Form>
  );
}

function Effects({ preview: { text, written, deleted, skipped, clashes } }: { preview: MovePreview }) {
  const list = (title: string, paths: string[]) =>
    paths.length > 0 && (
      <section aria-label={title}>
        <h3>
          {title} <span class="dim">{plural(paths.length, "file")}</span>
        </h3>
        <ul>
          {paths.map((path) => (
            <li>
              <code>{visible(path)}</code>
              {clashes.includes(path) && <span class="tag bad">clash</span>}
            </li>
          ))}
        </ul>
      </section>
    );
  const touched = new Set([...written, ...deleted]);
  return (
    <div class="effects">
      {text && (
        <section>
          <h3>Takes back</h3>
          <blockquote>{text}</blockquote>
        </section>
      )}
      {list("Restores", [...written, ...clashes.filter((path) => !touched.has(path))])}
      {list("Deletes", deleted)}
      {list("Leaves alone", skipped)}
      {touched.size + clashes.length === 0 && <p>No file will change.</p>}
      {clashes.length > 0 && (
        <p class="warn">
          Someone else's changes clash with this in {plural(clashes.length, "file")}. Force replaces
          them, and saves what it replaces.
        </p>
      )}
    </div>
  );
}

async function preview({ id: session }: Conversation, move: Move): Promise<MovePreview> {
  const params: PreviewParams = { session, move: move.kind };
  if (move.kind === "goto") params.entry = move.to.entry;
  const effects = await call("session/preview", params);
  if (move.asOf && move.asOf !== effects.leafId) {
    throw new Error("nothing was undone, as the session has gone on since that move");
  }
  return effects;
}

/** The conversation opens first, for its progress and its Stop. The end takes the user nowhere. */
async function make(conversation: Conversation, move: Move, force = false): Promise<void> {
  const { id: sessionId, moving } = conversation;
  const view = { view: "conversation", id: sessionId } as const;
  if (moving.value) return;
  const isSummarising = move.kind === "goto" && move.to.summarize;
  moving.value = isSummarising ? "Summarising the branch that is left" : "Moving";
  if (route.value.id === sessionId) go(view);
  try {
    const moved = await (move.kind === "goto"
      ? call("session/goto", { sessionId, ...move.to, asOf: move.asOf, force })
      : call(`session/${move.kind}`, { sessionId, asOf: move.asOf, force }));
    draftOf(sessionId).offer(moved);
    const text = describe(moved);
    const asOf = moved.leafId;
    if (route.value.id !== sessionId) {
      tell({ text: `In another session: ${text}`, link: href(view) });
    } else if (move.kind === "goto" && asOf) {
      tell({ text, action: { label: "Undo", run: () => takeBack(conversation, asOf) } });
    } else {
      tell({ text });
    }
  } finally {
    moving.value = "";
  }
}

async function takeBack(conversation: Conversation, asOf: string): Promise<void> {
  const move: Move = { kind: "undo", asOf };
  const offer = expectWindow();
  const { written, deleted, clashes } = await preview(conversation, move);
  if (written.length + deleted.length + clashes.length === 0) return make(conversation, move);
  const news = "Nothing was undone yet, as that would change files.";
  offer(<Confirmation conversation={conversation} move={move} />, news);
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
