// A list of choices that a text field steers with the arrow keys, and the picker made of one.
import { useLayoutEffect, useState } from "preact/hooks";
import { attempt } from "../state/toast";
import { Icon } from "./icon";
import { dismiss, Modal } from "./modal";

export interface Choice {
  label: string;
  detail?: string;
  /** Its shortcut. */
  keys?: string;
  isCurrent?: boolean;
  choose: () => unknown;
}

const MAX_SHOWN = 100;

/** `field` goes on the text field, and `onKey` says whether it took the key. */
export function useOptions(id: string, label: string, choices: Choice[], first = 0) {
  const signature = choices.map((choice) => choice.label).join("\n");
  const [moved, setMoved] = useState({ signature, index: first });
  const index = moved.signature === signature ? moved.index : first;
  const active = choices[index];
  useLayoutEffect(() => {
    document.getElementById(`${id}-${index}`)?.scrollIntoView({ block: "nearest" });
  }, [index, signature]);

  const onKey = (event: KeyboardEvent, accepting = ["Enter"]): boolean => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (choices.length === 0 || event.isComposing) return false;
    // With no choice active, down is the first and up the last.
    const from = active ? index : Math.min(-(step ?? 0), 0);
    if (step) setMoved({ signature, index: (from + step + choices.length) % choices.length });
    else if (active && accepting.includes(event.key) && !event.shiftKey) attempt(active.choose);
    else return false;
    event.preventDefault();
    return true;
  };
  const field = {
    "aria-autocomplete": "list" as const,
    "aria-controls": choices.length > 0 ? id : undefined,
    "aria-activedescendant": active && `${id}-${index}`,
  };
  const list = choices.length > 0 && (
    // The field keeps the focus, and a phone its keyboard.
    <ul
      id={id}
      class="options"
      role="listbox"
      aria-label={label}
      onMouseDown={(event) => event.preventDefault()}
    >
      {choices.map((choice, at) => (
        <li
          id={`${id}-${at}`}
          role="option"
          aria-selected={at === index}
          onClick={() => attempt(choice.choose)}
        >
          <span class="label">{choice.label}</span>
          <span class="detail">{choice.detail}</span>
          {choice.keys && <kbd>{choice.keys}</kbd>}
          {choice.isCurrent && <Icon name="check" />}
        </li>
      ))}
    </ul>
  );
  return { field, list, onKey };
}

export function Picker({ title, choices }: { title: string; choices: Choice[] }) {
  const [query, setQuery] = useState("");
  const words = query.toLowerCase().split(/\s+/);
  const has = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  const named = choices.filter(({ label }) => has(label));
  const described = choices.filter(
    ({ label, detail }) => !has(label) && has(`${label} ${detail ?? ""}`),
  );
  const matches = [...named, ...described]
    .slice(0, MAX_SHOWN)
    .map((choice) => ({ ...choice, choose: () => (dismiss(), choice.choose()) }));
  const current = query ? -1 : matches.findIndex((choice) => choice.isCurrent);
  const { field, list, onKey } = useOptions("picked", title, matches, Math.max(current, 0));
  return (
    <Modal title={title} kind="picker">
      <input
        {...field}
        role="combobox"
        aria-expanded={matches.length > 0}
        aria-label="Filter"
        placeholder="Type to filter"
        autocomplete="off"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={onKey}
      />
      {list || <p class="dim none">Nothing matches.</p>}
    </Modal>
  );
}
