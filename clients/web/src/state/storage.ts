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

/** As `stored`, in this tab, for a value that JSON can hold. */
export function storedValue<T>(key: string, empty: T): Signal<T> {
  const text = stored("sessionStorage", key);
  const value = signal(text.value ? (JSON.parse(text.value) as T) : empty);
  value.subscribe((next) => {
    const json = JSON.stringify(next);
    text.value = json === JSON.stringify(empty) ? "" : json;
  });
  return value;
}

/** `light`, `dark`, or empty for the system's. */
export const theme = stored("localStorage", "agentd.theme");
theme.subscribe((name) => (document.documentElement.style.colorScheme = name));
