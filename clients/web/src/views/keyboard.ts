// Decides what a key does when no control has taken it: a shortcut, or a letter for the composer.
import { leaveModal, modal } from "../parts/modal";
import { draftOf } from "../state/draft";
import { followIntent, intent, isPrintable, isTextField, takesShortcuts } from "../state/focus";
import { route } from "../state/route";
import { attempt } from "../state/toast";
import { focusQuestion } from "./question";

/** Finds the action for keys such as `n` or `Ctrl k`. */
type Shortcuts = (keys: string) => (() => unknown) | undefined;

export function listen(shortcuts: Shortcuts): void {
  followIntent();
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing) return;
    const action = actionFor(event, shortcuts);
    if (action) {
      event.preventDefault();
      attempt(action);
    } else if (isStrayText(event)) {
      takeAsText(event);
    }
  });
}

function actionFor(event: KeyboardEvent, shortcuts: Shortcuts): (() => unknown) | undefined {
  const { key, ctrlKey, metaKey, altKey, target } = event;
  if (altKey) return undefined;
  const isChord = ctrlKey || metaKey;
  if (modal.value) return isChord && key === "k" ? leaveModal : undefined;
  if (isChord) return shortcuts(`Ctrl ${key}`);
  if (key === "Escape") return leaveField;
  if (isTextField(target) || !takesShortcuts()) return undefined;
  const action = shortcuts(key);
  // The next key is one too, even if this one leads to a composer.
  if (action) intent.value = "commanding";
  return action;
}

function leaveField(): void {
  intent.value = "commanding";
  if (focusQuestion()) return;
  const list = document.querySelector<HTMLElement>(".transcript, .nodes");
  if (list) list.focus();
  else if (isTextField(document.activeElement)) (document.activeElement as HTMLElement).blur();
}

function isStrayText(event: KeyboardEvent): boolean {
  if (!isPrintable(event) || isTextField(event.target) || modal.value) return false;
  // A space that starts no text scrolls, or presses a button.
  return event.key !== " " || intent.value === "writing";
}

function takeAsText({ key, altKey }: KeyboardEvent): void {
  const { view, id } = route.value;
  const field = document.querySelector<HTMLElement>(".composer textarea");
  // The browser puts the letter wherever the focus is once this returns.
  if (field) field.focus();
  // The session is still being opened.
  else if (view === "conversation" && !altKey) draftOf(id).text.value += key;
  // The digits, spaces and Enter that follow must not answer a question or press a button.
  document.querySelector<HTMLElement>("button:focus, .question:focus, .question :focus")?.blur();
  intent.value = "writing";
}
