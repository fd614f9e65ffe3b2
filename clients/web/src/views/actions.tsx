// What can be done to a whole session, and the forms that ask for the details.
import { Form, show } from "../parts/modal";
import { FetchingPicker } from "../parts/options";
import { expectArrival } from "../state/arrival";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { draftOf } from "../state/draft";
import { hasNoFile } from "../state/open";
import { go, route } from "../state/route";
import { known, relist } from "../state/sessions";
import { tell } from "../state/toast";
import { fetchTree } from "../state/tree";

export async function clone(id: string): Promise<void> {
  const arrive = expectArrival();
  const { sessionId } = await call("session/clone", { session: id, autoName: true });
  relist();
  if (arrive({ view: "conversation", id: sessionId }, "The copy is ready.")) {
    tell({ text: "This is the copy." });
  }
}

export async function fork(id: string, entry: string): Promise<void> {
  const arrive = expectArrival();
  const forked = await call("session/fork", { session: id, entry, autoName: true });
  draftOf(forked.sessionId).offer(forked);
  relist();
  if (arrive({ view: "conversation", id: forked.sessionId }, "The fork is ready.")) {
    tell({ text: "This is the fork. Its prompt is ready to edit." });
  }
}

export function pickFork(id: string): void {
  const fetch = async () => {
    const nodes = await fetchTree({ session: id, filter: "user" });
    const prompts = nodes.filter(({ active }) => active).reverse();
    return prompts.map((node) => ({ label: node.preview, choose: () => fork(id, node.id) }));
  };
  show(<FetchingPicker title="Fork before a prompt" fetch={fetch} />);
}

export function rename(id: string): void {
  const submit = (name: string) => call("session/rename", { sessionId: id, name });
  show(
    <Form title="Rename session" action="Rename" onSubmit={(field) => submit(field("name").trim())}>
      <label>
        Name
        <input name="name" defaultValue={known.value.get(id)?.name ?? ""} autocomplete="off" />
      </label>
    </Form>,
  );
}

export function exportSession(id: string): void {
  const submit = async (field: (name: string) => string) => {
    const format = field("format") === "html" ? "html" : "jsonl";
    const { content, removed } = await call("session/export", {
      session: id,
      format,
      redact: !!field("redact"),
    });
    // Not as HTML, so that the browser saves it and never shows it in this origin.
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: `${id}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const counts = Object.entries(removed).map(([kind, count]) => `${kind}: ${count}`);
    if (counts.length > 0) tell({ text: `Removed from the export. ${counts.join(", ")}.` });
  };
  show(
    <Form title="Export session" action="Download" onSubmit={submit}>
      <label class="choice">
        <input type="radio" name="format" value="html" defaultChecked /> A page to read (HTML)
      </label>
      <label class="choice">
        <input type="radio" name="format" value="jsonl" /> A session file (JSONL)
      </label>
      <label class="choice">
        <input type="checkbox" name="redact" /> Remove secrets, home paths, my name and images
      </label>
      <p class="dim">Every branch is included. Redaction goes by patterns, and can miss things.</p>
    </Form>,
  );
}

export function remove(conversation: Conversation): void {
  const { id } = conversation;
  const restore = async () => {
    const arrive = expectArrival();
    await call("session/restore", { session: id });
    relist();
    arrive({ view: "conversation", id }, "The session is back.");
  };
  const submit = async () => {
    const { path } = await call("session/delete", { session: id });
    if (route.value.id === id) go({ view: "home" });
    relist();
    // One that has had no prompt has no file to bring back.
    if (path) tell({ text: "Moved to the trash.", action: { label: "Undo", run: restore } });
    else tell({ text: "Deleted." });
  };
  const [action, fate] = hasNoFile(conversation)
    ? ["Delete", "has had no prompt, so it is deleted for good, with any draft."]
    : ["Move to trash", "goes to the Trash, from which you can bring it back."];
  show(
    <Form title="Delete session" action={action} isDangerous onSubmit={submit}>
      <p>
        <strong>{known.value.get(id)?.title}</strong> {fate} The project's files stay as they are.
      </p>
    </Form>,
  );
}
