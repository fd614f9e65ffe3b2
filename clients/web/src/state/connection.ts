// The one connection to the daemon that served the page. It knows no session.
import { computed, effect, signal } from "@preact/signals";
import { AgentdError, type Client, connectWebSocket } from "agentd-client";

/** `lost` is still trying, but has for so long that the link may have expired. */
export const connection = signal<"connecting" | "connected" | "reconnecting" | "lost">(
  "connecting",
);

/** No action can reach the daemon, and that is not about to change. */
export const isCutOff = computed(() => connection.value === "lost");

const LOST_AFTER_MS = 6000;
const RETRY_MS = 2000;
const PROBE_MS = 10_000;

let current: Client | undefined;
let lostTimer: ReturnType<typeof setTimeout> | undefined;

class Tracked extends WebSocket {
  static latest?: Tracked;

  constructor(url: string) {
    super(url);
    Tracked.latest = this;
  }
}

export function client(): Client {
  if (!current) throw new AgentdError("closed", "not connected yet; try again in a moment");
  return current;
}

export const call: Client["call"] = async (method, ...params) => client().call(method, ...params);

/** Resolves at the first connection. The library makes the later ones. */
export async function connect(): Promise<void> {
  const url = new URL(`/rpc${location.search}`, location.origin.replace(/^http/, "ws"));
  const onState = (state: string) =>
    current && enter(state === "connected" ? state : "reconnecting");
  enter("connecting");
  while (!current) {
    try {
      current = await connectWebSocket(url, { reconnect: "forever", onState, WebSocket: Tracked });
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  enter("connected");
  document.addEventListener("visibilitychange", () => document.hidden || probe());
}

/** For work that is safe to repeat: runs it once connected, and again if a drop cuts it short. */
export async function persist<T>(work: () => Promise<T>): Promise<T> {
  for (;;) {
    await connected();
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof AgentdError) || error.kind !== "closed") throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

/** Has at most one run of `work` under way, and one more after it if it was asked for meanwhile. */
export function coalesce(work: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let [isRunning, isDue] = [false, false];
  const run = () => {
    isDue = isRunning;
    if (isRunning) return;
    isRunning = true;
    void persist(work)
      .catch(onError)
      .finally(() => {
        isRunning = false;
        if (isDue) run();
      });
  };
  return run;
}

function enter(state: "connecting" | "connected" | "reconnecting"): void {
  clearTimeout(lostTimer);
  connection.value = state;
  if (state !== "connected")
    lostTimer = setTimeout(() => (connection.value = "lost"), LOST_AFTER_MS);
}

async function connected(): Promise<void> {
  let stop = () => {};
  await new Promise<void>((resolve) => {
    stop = effect(() => void (connection.value === "connected" && resolve()));
  });
  stop();
}

/** A phone that has slept can hold a socket that is dead, and that would not say so for minutes. */
function probe(): void {
  const probed = Tracked.latest;
  const timer = setTimeout(() => probed?.dispatchEvent(new Event("error")), PROBE_MS);
  const stop = () => clearTimeout(timer);
  call("daemon/status").then(stop, stop);
}
