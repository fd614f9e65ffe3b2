// The form that starts a session.
import { useState } from "preact/hooks";
import { useFetched } from "../parts/loading";
import { Form, show } from "../parts/modal";
import { useOptions } from "../parts/options";
import { call } from "../state/connection";
import { go, route } from "../state/route";
import { known, relist } from "../state/sessions";

export const newSession = () => show(<NewSession />);

export async function startIn(cwd: string, name?: string): Promise<void> {
  const { sessionId } = await call("session/create", { cwd, name, interactive: true });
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
