// The one form that starts a session: in a folder, in a worktree, or as several attempts.
import { signal } from "@preact/signals";
import type { Mode } from "agentd-client";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button, Problem, Segments } from "../parts/controls";
import { dismiss, Modal, show } from "../parts/modal";
import { expectArrival } from "../state/arrival";
import { route } from "../state/route";
import { known, relist } from "../state/sessions";
import { start, type StartDraft, startDraft, worktreeName } from "../state/start";
import { messageOf, report } from "../state/toast";
import { plural } from "../text/format";
import {
  FolderField,
  ignoreEnter,
  isSubmitKey,
  ModelField,
  SelectField,
  Tick,
  typed,
  unsent,
  useModels,
} from "./fields";
import { askForKey, lacksKey } from "./keys";

const MAX_ATTEMPTS = 8;
const PLACES: [StartDraft["place"], string][] = [
  ["folder", "In the folder"],
  ["worktree", "In a worktree"],
  ["attempts", "Attempts"],
];
const MODES: (Mode | "")[] = ["", "default", "ask", "plan", "teacher", "auto"];

/** It outlives the form, which can be closed and opened again while the daemon answers. */
const progress = signal({ isBusy: false, problem: "", started: 0 });
let isShown = false;

export function newSession(): void {
  const project = known.peek().get(route.peek().id ?? "")?.project;
  // A prompt that was left in the form was written for the folder that it names.
  const hasPrompt = startDraft.peek().text !== "";
  startIn(project && !hasPrompt ? project : startDraft.peek().folder);
}

export function startIn(folder: string): void {
  change({ folder });
  progress.value = { ...progress.peek(), problem: "", started: 0 };
  show(<StartForm />);
}

function StartForm() {
  const draft = startDraft.value;
  const { isBusy, problem, started } = progress.value;
  const field = useRef<HTMLTextAreaElement>(null);
  const hasPrompt = draft.text.trim() !== "";
  useLayoutEffect(() => {
    isShown = true;
    return () => (isShown = false);
  }, []);
  const another = async () => {
    field.current?.focus();
    if (hasPrompt) await submit("another");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    ignoreEnter(event);
    if (!isSubmitKey(event)) return;
    event.preventDefault();
    void (event.shiftKey ? another() : submit("last"));
  };
  return (
    <Modal title="New session">
      <form
        class="start"
        onKeyDown={onKeyDown}
        onSubmit={(event) => {
          event.preventDefault();
          void submit("last");
        }}
      >
        <textarea
          ref={field}
          class="prose"
          rows={4}
          aria-label="Task"
          placeholder="What should the agent do?"
          {...typed(draft.text, (text) => change({ text }))}
        />
        <div class="pair">
          <FolderField value={draft.folder} onChange={(folder) => change({ folder })} />
          <label>
            Name
            <input
              placeholder="Optional"
              autocomplete="off"
              {...typed(draft.name, (name) => change({ name }))}
            />
          </label>
        </div>
        <Segments
          label="Where it works"
          options={PLACES}
          value={draft.place}
          onChange={(place) => change({ place })}
        />
        <Place draft={draft} />
        <Problem>{problem}</Problem>
        <footer>
          <span class="dim" role="status">
            {isBusy ? "Starting…" : started > 0 && `${plural(started, "session")} started`}
          </span>
          <Button title="Ctrl Shift Enter" disabled={!hasPrompt || isBusy} onClick={another}>
            Start and add another
          </Button>
          <Button type="submit" class="primary" title="Ctrl Enter" disabled={isBusy}>
            Start
          </Button>
        </footer>
      </form>
    </Modal>
  );
}

function Place({ draft }: { draft: StartDraft }) {
  const models = useModels();
  const { place, name, model, mode, attempts, judge } = draft;
  const modelField = (label: string, value: string, to: (model: string) => Partial<StartDraft>) => (
    <ModelField {...{ label, value, models }} onChange={(model) => change(to(model))} />
  );
  const modeField = (
    <SelectField
      label="Mode"
      options={MODES.map((one) => [one, one || "As configured"])}
      value={mode}
      onChange={(mode) => change({ mode })}
    />
  );
  if (place === "attempts") {
    const counts = Array.from({ length: MAX_ATTEMPTS - 1 }, (_, index) => `${index + 2}`);
    const resize = (count: string) =>
      change({ attempts: Array.from({ length: +count }, (_, index) => attempts[index] ?? "") });
    return (
      <>
        <p class="dim">
          Each attempt works on a copy. The best one that passes the check is applied to the folder.
        </p>
        <div class="grid">
          <SelectField
            label="How many"
            options={counts.map((count) => [count, count])}
            value={`${attempts.length}`}
            onChange={resize}
          />
          {modelField("Judge", judge, (judge) => ({ judge }))}
          {modeField}
          {attempts.map((chosen, index) =>
            modelField(`Attempt ${index + 1}`, chosen, (model) => ({
              attempts: attempts.with(index, model),
            })),
          )}
        </div>
      </>
    );
  }
  const branch = worktreeName(name);
  return (
    <>
      {place === "folder" && <p class="dim">It changes your files directly.</p>}
      {place === "worktree" && (
        <>
          <p class="dim">
            It works on {branch ? <code>agentd/{branch}</code> : "a branch of its own"}. Your files
            change only when you land it.
          </p>
          <Tick value={draft.withChanges} onChange={(withChanges) => change({ withChanges })}>
            Bring my uncommitted changes along
          </Tick>
        </>
      )}
      <details>
        <summary>
          {model || "Default model"}
          {mode && ` · ${mode} mode`}
        </summary>
        <div class="pair">
          {modelField("Model", model, (model) => ({ model }))}
          {modeField}
        </div>
      </details>
    </>
  );
}

function change(part: Partial<StartDraft>): void {
  startDraft.value = { ...startDraft.peek(), ...part };
}

async function submit(kind: "another" | "last"): Promise<void> {
  const draft = startDraft.peek();
  const { isBusy, started } = progress.peek();
  if (isBusy) return;
  const hasPrompt = draft.text.trim() !== "";
  // With nothing more typed, this only ends a row of starts.
  if (!hasPrompt && started > 0) return dismiss();
  progress.value = { isBusy: true, problem: "", started };
  const arrive = expectArrival();
  try {
    const id = await start(draft);
    clear(draft);
    relist();
    progress.value = { isBusy: false, problem: "", started: started + 1 };
    if (kind === "another" || !isShown) return;
    dismiss();
    // The inbox shows a session that works, so there is no need to leave it.
    if (!hasPrompt || route.peek().view !== "home")
      arrive({ view: "conversation", id }, "The session has started.");
  } catch (error) {
    progress.value = { isBusy: false, problem: messageOf(error), started };
    if (!isShown) report(error);
    else if (lacksKey(error)) askForKey(() => resubmit(kind));
  }
}

function resubmit(kind: "another" | "last"): void {
  show(<StartForm />);
  void submit(kind);
}

/** What was typed for the next session while this one started stays. */
function clear(sent: StartDraft): void {
  const { text, name } = startDraft.peek();
  change({ text: unsent(text, sent.text), name: name === sent.name ? "" : name });
}
