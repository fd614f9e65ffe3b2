// The one connection to the daemon that served the page. It knows no session.
import { computed, effect, signal } from "@preact/signals";
import { AgentdError, type Client, connectWebSocket } from "agentd-client";
import { isApp, isTurnedAway, pairing, subprotocols } from "./device";

/** `lost` has tried for long, and goes on. `expired` was turned away for its credential. */
export const connection = signal<"connecting" | "connected" | "reconnecting" | "lost" | "expired">(
  "connecting",
);

/** No action can reach the daemon, and that is not about to change. */
export const isCutOff = computed(() => ["lost", "expired"].includes(connection.value));

/** The socket is open, and has left a probe unanswered for a while. */
export const isStalled = signal(false);

const LOST_AFTER_MS = 6000;
const RETRY_MS = 2000;
const SLOW_MS = 2000;
const PROBE_MS = 10_000;
const HEARTBEAT_MS = 30_000;

let current: Client | undefined;
let lostTimer: ReturnType<typeof setTimeout> | undefined;
let isProbing = false;
/** It doubles with each socket that is given up, so that a slow line gets a long message through. */
let patienceMs = PROBE_MS;

class Tracked extends WebSocket {
  static latest?: Tracked;

  constructor(url: string) {
    super(url, subprotocols());
    Tracked.latest = this;
  }
}

export function client(): Client {
  if (!current) throw new AgentdError("closed", "not connected yet; try again in a moment");
  return current;
}

export const call: Client["call"] = async (method, ...params) => {
  const timer = setTimeout(probe, SLOW_MS);
  try {
    return await client().call(method, ...params);
  } finally {
    clearTimeout(timer);
  }
};

export const isDrop = (error: unknown) => error instanceof AgentdError && error.kind === "closed";

export const isNotFound = (error: unknown) =>
  error instanceof AgentdError && error.kind === "not_found";

/** Resolves at the first connection. The library makes the later ones. */
export async function connect(): Promise<void> {
  const url = new URL(`/rpc${location.search}`, location.origin.replace(/^http/, "ws"));
  const onState = (state: string) => {
    if (current) enter(state === "connected" ? state : "reconnecting");
  };
  enter("connecting");
  while (!current) {
    try {
      current = await connectWebSocket(url, { reconnect: "forever", onState, WebSocket: Tracked });
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  enter("connected");
  const probeIfSeen = () => {
    if (!document.hidden) probe();
  };
  document.addEventListener("visibilitychange", probeIfSeen);
  setInterval(probeIfSeen, HEARTBEAT_MS);
}

export const whenConnected = () => until(() => connection.value === "connected");

/** For work that is safe to repeat: runs it once connected, and again if a drop cuts it short. */
export function persist<T>(work: () => Promise<T>): Promise<T> {
  return repeat(work, () => false);
}

/** As `persist`, for work that must not take effect minutes late. It fails once cut off. */
export function persistBriefly<T>(work: () => Promise<T>): Promise<T> {
  return repeat(work, () => isCutOff.value);
}

/** Has at most one run of `work` under way, and one more after it if it was asked for meanwhile. */
export function coalesce(work: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let isRunning = false;
  let isDue = false;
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

async function repeat<T>(work: () => Promise<T>, givesUp: () => boolean): Promise<T> {
  for (;;) {
    await until(() => connection.value === "connected" || givesUp());
    if (givesUp()) throw new AgentdError("closed", "the connection was lost");
    try {
      return await work();
    } catch (error) {
      if (!isDrop(error)) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

/** Resolves once a condition on signals holds. */
async function until(holds: () => boolean): Promise<void> {
  let stop = () => {};
  await new Promise<void>((resolve) => {
    stop = effect(() => {
      if (holds()) resolve();
    });
  });
  stop();
}

function enter(state: "connecting" | "connected" | "reconnecting"): void {
  clearTimeout(lostTimer);
  connection.value = state;
  if (state !== "connected") lostTimer = setTimeout(() => void diagnose(), LOST_AFTER_MS);
}

async function diagnose(): Promise<void> {
  connection.value = "lost";
  const isRefused = await isTurnedAway();
  if (connection.value !== "lost") return;
  clearTimeout(lostTimer);
  if (isRefused) {
    connection.value = "expired";
    if (isApp) pairing.value = {};
  } else {
    lostTimer = setTimeout(() => void diagnose(), LOST_AFTER_MS);
  }
}

/** A socket can be dead, as after a phone has slept, and would not say so for minutes. */
function probe(): void {
  if (isProbing || connection.value !== "connected") return;
  isProbing = true;
  const probed = Tracked.latest;
  const warning = setTimeout(() => (isStalled.value = true), SLOW_MS);
  const deadline = setTimeout(() => {
    patienceMs *= 2;
    probed?.dispatchEvent(new Event("error"));
  }, patienceMs);
  void client()
    .call("daemon/status")
    .then(() => (patienceMs = PROBE_MS))
    .catch(() => {})
    .finally(() => {
      clearTimeout(warning);
      clearTimeout(deadline);
      isProbing = false;
      isStalled.value = false;
    });
}
