// The form that starts a job, from typed tasks or from a file on the daemon's machine.
import { signal } from "@preact/signals";
import type { JobLimits, JobParams, JobPolicy } from "agentd-client";
import { Segments } from "../parts/controls";
import { dismiss, Form, modal, show } from "../parts/modal";
import { expectArrival } from "../state/arrival";
import { call, persistBriefly } from "../state/connection";
import { route } from "../state/route";
import { known } from "../state/sessions";
import { storedValue } from "../state/storage";
import { tell } from "../state/toast";
import { FolderField, SelectField, submitOnKey, Tick, typed, unsent, VERBATIM } from "./fields";
import { askForKey, lacksKey } from "./keys";

interface JobDraft {
  source: "typed" | "file";
  goal: string;
  /** One to a line. */
  tasks: string;
  verify: string;
  file: string;
  folder: string;
  place: "folder" | "worktree" | "parallel";
  parallel: string;
  commit: boolean;
  onAsk: JobPolicy;
  cost: string;
  minutes: string;
  sessions: string;
}

const SOURCES: [JobDraft["source"], string][] = [
  ["typed", "Type the tasks"],
  ["file", "From a file"],
];
const PLACES: [JobDraft["place"], string][] = [
  ["folder", "In the folder"],
  ["worktree", "In a worktree"],
  ["parallel", "In parallel"],
];
const HINTS = {
  folder: "It changes your files directly, one task after another.",
  worktree: "It works on a branch of its own, which you land at the end.",
  parallel: "Each task has a worktree, and lands by itself once its check passes.",
};
const POLICIES: [JobPolicy, string][] = [
  ["wait", "Ask me, in the inbox"],
  ["deny", "Deny them all"],
  ["allow", "Allow them all"],
];
const LIMITS = [
  ["cost", "Cost limit, $", 0.01, "any"],
  ["minutes", "Time limit, min", 1, 1],
  ["sessions", "Session limit", 1, 1],
] as const;
const NO_TEXT = { goal: "", tasks: "", verify: "", file: "" };

const jobDraft = storedValue<JobDraft>("agentd.job", {
  ...NO_TEXT,
  source: "typed",
  folder: "",
  place: "folder",
  parallel: "3",
  commit: false,
  onAsk: "wait",
  cost: "",
  minutes: "",
  sessions: "",
});

/** It outlives the form, which can be closed and opened again while the daemon answers. */
const isStarting = signal(false);

export function newJob(): void {
  const project = known.peek().get(route.peek().id ?? "")?.project;
  const { tasks, file } = jobDraft.peek();
  if (project && !tasks && !file) change({ folder: project });
  show(<JobForm />);
}

function JobForm() {
  const draft = jobDraft.value;
  const bound = (name: keyof typeof NO_TEXT | "parallel" | (typeof LIMITS)[number][0]) =>
    typed(draft[name], (value) => change({ [name]: value }));
  return (
    <Form
      title="New job"
      action="Start the job"
      isDisabled={isStarting.value}
      onKeyDown={submitOnKey}
      onSubmit={submit}
    >
      <Segments
        label="Source"
        options={SOURCES}
        value={draft.source}
        onChange={(source) => change({ source })}
      />
      {draft.source === "file" ? (
        <label>
          Job file
          <input required placeholder="job.json, in the folder" {...VERBATIM} {...bound("file")} />
        </label>
      ) : (
        <>
          <label>
            Goal
            <input required placeholder="What it is for" autocomplete="off" {...bound("goal")} />
          </label>
          <label>
            Tasks, one to a line
            <textarea required class="prose" rows={4} {...bound("tasks")} />
          </label>
        </>
      )}
      <div class="pair">
        <FolderField value={draft.folder} onChange={(folder) => change({ folder })} />
        {draft.source === "typed" && (
          <label>
            Check
            <input placeholder="The project's" {...VERBATIM} {...bound("verify")} />
          </label>
        )}
      </div>
      <Segments
        label="Where it works"
        options={PLACES}
        value={draft.place}
        onChange={(place) => change({ place })}
      />
      <p class="dim">{HINTS[draft.place]}</p>
      {draft.place !== "parallel" && (
        <Tick value={draft.commit} onChange={(commit) => change({ commit })}>
          Commit each finished task
        </Tick>
      )}
      <div class="pair">
        <SelectField
          label="Risky commands"
          options={POLICIES}
          value={draft.onAsk}
          onChange={(onAsk) => change({ onAsk })}
        />
        {draft.place === "parallel" && (
          <label>
            Tasks at once
            <input type="number" required min={1} max={8} {...bound("parallel")} />
          </label>
        )}
      </div>
      <div class="grid">
        {LIMITS.map(([name, label, min, step]) => (
          <label>
            {label}
            <input type="number" placeholder="Default" {...{ min, step }} {...bound(name)} />
          </label>
        ))}
      </div>
    </Form>
  );
}

function change(part: Partial<JobDraft>): void {
  jobDraft.value = { ...jobDraft.peek(), ...part };
}

async function submit(): Promise<void> {
  const draft = jobDraft.peek();
  const arrive = expectArrival();
  isStarting.value = true;
  try {
    // The same text is the same file, and one file is one job, so this is safe to send again.
    const run = async () => call("job/run", paramsOf(draft, await fileOf(draft)));
    const { job, warnings } = await persistBriefly(run);
    clear(draft);
    const hasArrived = arrive({ view: "job", job: job.jobId }, "The job has started.");
    if (hasArrived && isShown()) dismiss();
    if (warnings.length > 0) tell({ text: warnings.join(" ") });
  } catch (error) {
    if (!lacksKey(error) || !isShown()) throw error;
    askForKey(() => show(<JobForm />));
  } finally {
    isStarting.value = false;
  }
}

const isShown = () => modal.peek()?.type === JobForm;

/** What was typed for the next job while this one started stays. */
function clear(sent: JobDraft): void {
  const now = jobDraft.peek();
  const clearIfSent = (name: keyof typeof NO_TEXT) => {
    if (now[name] === sent[name]) change({ [name]: "" });
  };
  if (sent.source === "file") return clearIfSent("file");
  clearIfSent("goal");
  clearIfSent("verify");
  change({ tasks: unsent(now.tasks, sent.tasks) });
}

function paramsOf(draft: JobDraft, file: string): JobParams {
  const limits: JobLimits = {};
  if (draft.cost) limits.cost = Number(draft.cost);
  if (draft.minutes) limits.seconds = Number(draft.minutes) * 60;
  if (draft.sessions) limits.sessions = Number(draft.sessions);
  const cwd = draft.folder.trim() || undefined;
  const params: JobParams = { file, cwd, onAsk: draft.onAsk, limits };
  if (draft.place === "worktree") params.worktree = true;
  if (draft.place === "parallel") params.parallel = Number(draft.parallel);
  // Unset, a file's own choice holds.
  else if (draft.commit) params.commit = true;
  return params;
}

async function fileOf(draft: JobDraft): Promise<string> {
  if (draft.source === "typed") return (await call("job/save", { text: jobFile(draft) })).file;
  const folder = draft.folder.trim();
  const file = draft.file.trim();
  return folder && !/^~?\//.test(file) ? `${folder}/${file}` : file;
}

function jobFile({ goal, tasks, verify }: JobDraft): string {
  const lines = tasks.split("\n").map((line) => line.replace(/^\s*([-*]|\d+[.)])\s+/, "").trim());
  return JSON.stringify({
    goal: goal.trim(),
    tasks: lines.filter(Boolean).map((description) => ({ description })),
    verify: verify.trim() || undefined,
  });
}
