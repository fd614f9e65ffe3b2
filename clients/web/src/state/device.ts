// How the page proves who it is: by the token in its link, or under /app/ as a paired device.
import { signal } from "@preact/signals";
import { stored } from "./storage";

const DEVICE_URL = "/app/device";
const PATIENCE_MS = 6000;

export const isApp = location.pathname.startsWith("/app/");

/** Set while the device has to be paired, with why the last try failed. */
export const pairing = signal<{ problem?: string } | undefined>(undefined);

const credential = stored("localStorage", "agentd.device");

/** A WebSocket can carry a credential only as one of these. */
export const subprotocols = () => (isApp ? ["agentd", credential.value] : []);

/** Resolves with whether the page can go on to connect. It pairs first, if the link has a code. */
export async function identify(): Promise<boolean> {
  if (!isApp) return true;
  // A link that differs only in its fragment does not load the page again.
  addEventListener("hashchange", () => codeInLink() && location.reload());
  const code = codeInLink();
  if (code) history.replaceState(null, "", "#/");
  if (credential.value && !(await isTurnedAway())) return true;
  const problem = code ? await pair(code) : undefined;
  if (code && !problem) return true;
  pairing.value = { problem };
  return false;
}

/** Resolves with the problem, if there is one. */
export async function pair(code: string): Promise<string | undefined> {
  const body = JSON.stringify({ code, name: deviceName() });
  // With no referrer, a browser may name no origin for a POST, and the daemon would refuse it.
  const request = { method: "POST", body, referrerPolicy: "same-origin" } as const;
  const response = await fetch(DEVICE_URL, request).catch(() => {});
  if (!response) return "The daemon does not answer. Check the connection, and try again.";
  if (!response.ok) return response.text();
  credential.value = ((await response.json()) as { credential: string }).credential;
  return undefined;
}

/** A browser does not say why a WebSocket was refused, so this asks in another way. */
export async function isTurnedAway(): Promise<boolean> {
  const url = isApp ? DEVICE_URL : `/${location.search}`;
  const headers = isApp ? { authorization: `Bearer ${credential.value}` } : undefined;
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(url, { method: "HEAD", headers, signal }).catch(() => {});
  return response?.status === 401;
}

function codeInLink(): string | undefined {
  return /^#pair=([\w-]+)$/.exec(location.hash)?.[1];
}

/** Enough to tell one person's devices apart. Browsers name their rivals too, so the order counts. */
function deviceName(): string {
  const among = (names: string[]) => names.find((name) => navigator.userAgent.includes(name));
  const browser = among(["Firefox", "Edg", "Chrome", "Safari"])?.replace("Edg", "Edge");
  const system = among(["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]);
  return `${browser ?? "A browser"} on ${system ?? "a device"}`;
}
