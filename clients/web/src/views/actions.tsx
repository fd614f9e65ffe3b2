// What can be done to a whole session, and the forms that ask for the details.
import { useState } from "preact/hooks";
import { useFetched } from "../parts/loading";
import { Form, show } from "../parts/modal";
import { Picker, useOptions } from "../parts/options";
import { call } from "../state/connection";
import { handBack } from "../state/draft";
import { go, route } from "../state/route";
import { known, relist } from "../state/sessions";
import { tell } from "../state/toast";
import { fetchTree } from "../state/tree";

export const newSession = () => show(<NewSession />);

export async function startIn(cwd: string, name?: string): Promise<void> {
  enter(await call("session/create", { cwd, name, interactive: true }));
}

export async function clone(id: string): Promise<void> {
  enter(await call("session/clone", { session: id }));
  tell({ text: "This is the copy." });
}

export async function fork(id: string, entry: string): Promise<void> {
  const forked = await call("session/fork", { session: id, entry });
  handBack(forked.sessionId, [forked]);
  enter(forked);
  tell({ text: "This is the fork. Its prompt is ready to edit." });
}

export async function pickFork(id: string): Promise<void> {
  const prompts = (await fetchTree({ session: id, filter: "user" })).filter(({ active }) => active);
  const choices = prompts
    .reverse()
    .map((node) => ({ label: node.preview, choose: () => fork(id, node.id) }));
  show(<Picker title="Fork before a prompt" choices={choices} />);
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

export function remove(id: string): void {
  const submit = async () => {
    await call("session/delete", { session: id });
    go({ view: "home" });
    relist();
    tell({
      text: "Moved to the trash.",
      undo: async () => enter(await call("session/restore", { session: id })),
    });
  };
  show(
    <Form title="Delete session" action="Move to trash" isDangerous onSubmit={submit}>
      <p>
        <strong>{known.value.get(id)?.title}</strong> goes to the trash, from which{" "}
        <code>agentctl session restore</code> brings it back. The project's files stay as they are.
      </p>
    </Form>,
  );
}

function enter({ sessionId }: { sessionId: string }): void {
  go({ view: "conversation", id: sessionId });
  relist();
}

function NewSession() {
  const [folder, setFolder] = useState(known.peek().get(route.peek().id ?? "")?.cwd ?? "");
  const { value: paths = [] } = useFetched(async () => {
    if (/^~?\//.test(folder))
      return (await call("files/complete", { query: folder, folders: true })).paths;
    const used = new Set([...known.peek().values()].map(({ cwd }) => cwd));
    return [...used].filter((cwd) => cwd.includes(folder));
  }, [folder]);
  const choices = paths.map((path) => ({ label: path, choose: () => setFolder(path) }));
  const { field, list, onKey } = useOptions("folders", "Folders", choices, -1);
  const submit = (name: string) => startIn(folder.trim() || ".", name || undefined);
  return (
    <Form title="New session" action="Start" onSubmit={(field) => submit(field("name").trim())}>
      <label>
        Folder
        <input
          {...field}
          role="combobox"
          aria-expanded={choices.length > 0}
          placeholder="Where agentctl web was run"
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          value={folder}
          onInput={(event) => setFolder(event.currentTarget.value)}
          onKeyDown={(event) => onKey(event, ["Enter", "Tab"])}
        />
      </label>
      <div class="suggestions">{list}</div>
      <label>
        Name
        <input name="name" placeholder="Optional" autocomplete="off" />
      </label>
    </Form>
  );
}
