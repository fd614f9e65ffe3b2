// Whether a plain key outside a text field is a shortcut, or text that has missed its field.
// The focus cannot tell: it falls to the body whenever what had it goes away.
import { signal } from "@preact/signals";
import { route } from "./route";

/** What the user last showed that they were doing, if anything. */
export const intent = signal<"writing" | "commanding" | undefined>(undefined);

export const isTextField = (target: EventTarget | null) =>
  target instanceof Element &&
  target.matches("textarea, select, input:not([type=checkbox], [type=radio])");

export const isPrintable = ({ key, ctrlKey, metaKey, altKey }: KeyboardEvent) =>
  // AltGr comes as Ctrl with Alt.
  [...key].length === 1 && !metaKey && (!ctrlKey || altKey);

/** Beside a composer, shortcuts have to be asked for. Elsewhere, only writing turns them off. */
export function takesShortcuts(): boolean {
  if (intent.value) return intent.value === "commanding";
  return route.value.view !== "conversation";
}

export function followIntent(): void {
  const forget = () => {
    intent.value = undefined;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.shiftKey) forget();
    else if (event.key === "Escape") forget();
    else if (isPrintable(event) && isTextField(event.target)) intent.value = "writing";
  };
  addEventListener("keydown", onKeyDown, true);
  addEventListener("pointerdown", forget, true);
  addEventListener("focusin", ({ target }) => {
    if (isTextField(target)) forget();
  });
}
