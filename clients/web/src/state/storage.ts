// Signals that outlast a reload. A browser may refuse storage, and then they do not.
import { type Signal, signal } from "@preact/signals";

export function stored(where: "localStorage" | "sessionStorage", key: string): Signal<string> {
  const value = signal("");
  try {
    value.value = window[where].getItem(key) ?? "";
  } catch {
    return value;
  }
  value.subscribe((text) => {
    try {
      if (text) window[where].setItem(key, text);
      else window[where].removeItem(key);
    } catch {
      // It is full.
    }
  });
  return value;
}

/** `light`, `dark`, or empty for the system's. */
export const theme = stored("localStorage", "agentd.theme");
theme.subscribe((name) => (document.documentElement.style.colorScheme = name));
