// The landings that this page has asked for. They go on while the user looks at something else.
import { type Signal, signal } from "@preact/signals";
import type { Landing, LandParams } from "agentd-client";
import { call, isDrop, whenConnected } from "./connection";
import { inbox } from "./inbox";
import { reviewOf } from "./review";
import { href, route } from "./route";
import { known } from "./sessions";
import { storedValue } from "./storage";
import { messageOf, tell } from "./toast";

export type LandingState =
  | { phase: "landing" | "undoing" }
  | { phase: "over"; landing: Landing }
  | { phase: "refused"; problem: string };

/** What the form keeps for the next landing. Skipping the check has to be chosen each time. */
export interface LandDraft {
  message: string;
  pr: boolean;
  check: string;
  repairs: boolean;
}

const NO_DRAFT: LandDraft = { message: "", pr: false, check: "", repairs: true };

const drafts = new Map<string, Signal<LandDraft>>();

export function landDraftOf(id: string): Signal<LandDraft> {
  const draft = drafts.get(id) ?? storedValue(`agentd.land.${id}`, NO_DRAFT);
  drafts.set(id, draft);
  return draft;
}

/** By session. */
export const landings = signal<ReadonlyMap<string, LandingState>>(new Map());

export const land = (params: LandParams) =>
  follow(params.sessionId, "landing", () => call("session/land", params));

export const unland = (sessionId: string) =>
  follow(sessionId, "undoing", () => call("session/unland", { sessionId }));

export function isLanding(id: string): boolean {
  const phase = landings.value.get(id)?.phase;
  return phase === "landing" || phase === "undoing";
}

export function forgetLanding(id: string): void {
  const rest = new Map(landings.value);
  if (rest.delete(id)) landings.value = rest;
}

/** What a landing came to is no longer how things stand once there is new work. */
export function forgetOutdatedLandings(): void {
  let busy: string[] = [];
  known.subscribe((sessions) => {
    const before = busy;
    busy = [...sessions.values()].filter(({ status }) => status !== "idle").map(({ id }) => id);
    for (const id of busy) {
      if (!before.includes(id) && !isLanding(id)) forgetLanding(id);
    }
  });
  // A rejection is new work too, and so is a run that came and went while the page was cut off.
  let unlanded: string[] = [];
  inbox.subscribe((items = []) => {
    const before = unlanded;
    unlanded = items.filter((item) => item.unlanded).map(({ sessionId }) => sessionId);
    for (const id of unlanded) {
      if (!before.includes(id) && hasDelivered(landings.peek().get(id))) forgetLanding(id);
    }
  });
}

export function headline({ outcome, target, commit }: Landing): string {
  switch (outcome) {
    case "landed":
      return `Landed on ${target} as ${commit?.slice(0, 8)}`;
    case "already_landed":
      return `The work is on ${target} already`;
    case "pull_request":
      return `The pull request for ${target} is open`;
    case "unchanged":
      return "There is nothing to land";
    case "undone":
      return `Taken off ${target} again`;
    case "conflict":
      return `It conflicts with ${target}`;
    case "check_failed":
      return `It did not pass, so ${target} is unchanged`;
  }
}

const hasDelivered = (state?: LandingState) =>
  state?.phase === "over" && !state.landing.error && state.landing.outcome !== "undone";

async function follow(id: string, phase: "landing" | "undoing", work: () => Promise<Landing>) {
  if (isLanding(id)) return;
  const enter = (state: LandingState) => (landings.value = new Map(landings.value).set(id, state));
  const announce = (text: string, isError: boolean) => {
    const isInView = route.value.id === id && route.value.view === "changes";
    const title = known.value.get(id)?.title ?? "Landing";
    const link = href({ view: "changes", id });
    if (!isInView) tell({ text: `${title}: ${text}`, isError, link });
  };
  enter({ phase });
  try {
    const landing = await work();
    if (landing.outcome === "landed") reviewOf(id).forgetRejections();
    if (phase === "landing" && !landing.error) {
      const draft = landDraftOf(id);
      draft.value = { ...draft.peek(), message: "" };
    }
    enter({ phase: "over", landing });
    announce(`${headline(landing)}.`, Boolean(landing.error));
  } catch (error) {
    const problem = isDrop(error)
      ? "The connection dropped. If the daemon had the request, it goes on."
      : messageOf(error);
    enter({ phase: "refused", problem });
    announce(problem, true);
    if (isDrop(error)) {
      // The reply is lost. From here on, the daemon's inbox and review say how the work stands.
      await whenConnected();
      if (!isLanding(id)) forgetLanding(id);
    }
  }
  reviewOf(id).refresh();
}
