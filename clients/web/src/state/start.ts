// Starts a session with its first prompt, so that a refusal or a retry leaves nothing behind.
import { effect } from "@preact/signals";
import type { AttemptParams, CreateParams, Mode, Opened } from "agentd-client";
import { call, isNotFound, persist } from "./connection";
import { newId } from "./ids";
import { childrenOf, known } from "./sessions";
import { storedValue } from "./storage";

export interface StartDraft {
  text: string;
  folder: string;
  place: "folder" | "worktree" | "attempts";
  name: string;
  withChanges: boolean;
  /** Here and below, an empty one stands for the default. */
  model: string;
  mode: Mode | "";
  /** The model of each attempt. */
  attempts: string[];
  judge: string;
}

export const startDraft = storedValue<StartDraft>("agentd.start", {
  text: "",
  folder: "",
  place: "folder",
  name: "",
  withChanges: false,
  model: "",
  mode: "",
  attempts: ["", "", ""],
  judge: "",
});

/** A session's name as a branch can have it. Empty if nothing of it is left. */
export function worktreeName(name: string): string {
  const words = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return words.replace(/[^\w/]+/g, "-").slice(0, 64).replace(/^[-/]+|[-/]+$/g, "");
}

/** The start that has had no answer yet. A reload may cut it off after the daemon has acted. */
const unanswered = storedValue("agentd.starting", { id: "", draft: "" });

/** Resolves with the session's id. Each step is safe to send again after a dropped connection. */
export async function start(draft: StartDraft): Promise<string> {
  if (draft.place === "attempts" && !draft.text.trim())
    throw new Error("attempts need a task; say what the agent should do");
  const isRetry = unanswered.peek().draft === JSON.stringify(draft);
  const id = isRetry ? unanswered.peek().id : newId();
  unanswered.value = { id, draft: JSON.stringify(draft) };
  try {
    const params = createParams(id, draft);
    const attempts = await attemptParams(draft, params);
    const opened = await create(id, params, isRetry);
    if (draft.text.trim()) await prompt(opened, draft, attempts);
    return id;
  } finally {
    unanswered.value = { id: "", draft: "" };
  }
}

async function prompt(opened: Opened, draft: StartDraft, attempts?: AttemptParams): Promise<void> {
  const { sessionId } = opened;
  const params = { sessionId, promptId: sessionId, text: draft.text.trim(), attempts };
  try {
    const { promptId = sessionId } = await persist(() => call("session/prompt", params));
    if (attempts) await attemptsBegun(sessionId, promptId);
  } catch (error) {
    await discard(opened, draft.place === "worktree");
    throw error;
  }
}

function createParams(id: string, draft: StartDraft): CreateParams {
  const params: CreateParams = {
    id,
    cwd: draft.folder.trim() || ".",
    name: draft.name.trim() || undefined,
    mode: draft.mode || undefined,
    interactive: true,
  };
  if (draft.place !== "attempts") params.model = draft.model || undefined;
  if (draft.place === "worktree") {
    params.worktree = worktreeName(draft.name) || true;
    params.withChanges = draft.withChanges;
  }
  return params;
}

async function attemptParams({ place, attempts, judge }: StartDraft, { cwd }: CreateParams) {
  if (place !== "attempts") return undefined;
  const params = { count: attempts.length, judge: judge || undefined };
  if (!attempts.some(Boolean)) return params;
  // The daemon hands the models out in turn, so the default needs a name among the others.
  const { current } = await persist(() => call("models/list", { cwd }));
  return { ...params, models: attempts.map((model) => model || current || "").filter(Boolean) };
}

function create(id: string, params: CreateParams, wasSent: boolean): Promise<Opened> {
  return persist(async () => {
    if (wasSent) {
      try {
        return await call("session/open", { session: id, keepEnv: true });
      } catch (error) {
        if (!isNotFound(error)) throw error;
      }
    }
    wasSent = true;
    return call("session/create", params);
  });
}

/** A round that cannot begin, as outside a repository, fails as a run and stores no prompt. */
async function attemptsBegun(id: string, promptId: string): Promise<void> {
  let stop = () => {};
  const begun = new Promise<undefined>((resolve) => {
    stop = effect(() => {
      const isAsking = known.value.get(id)?.status === "blocked";
      if (isAsking || childrenOf(id).length > 0) resolve(undefined);
    });
  });
  const ended = persist(() => call("prompt/wait", { sessionId: id, promptId }));
  const end = await Promise.race([begun, ended.catch(() => undefined)]).finally(stop);
  if (end?.error && !end.attempts?.length) throw new Error(end.error);
}

/** The refusal is what the user has to hear, so a failure here is passed over. */
async function discard({ sessionId, cwd }: Opened, hasWorktree: boolean): Promise<void> {
  const ignore = () => undefined;
  const listed = hasWorktree ? await call("worktrees/list", { cwd }).catch(ignore) : undefined;
  const own = listed?.worktrees.find((worktree) => worktree.sessionId === sessionId);
  await call("session/delete", { session: sessionId }).catch(ignore);
  if (own) await call("worktrees/remove", { worktree: own.path }).catch(ignore);
}
