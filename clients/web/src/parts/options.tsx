// A list of choices that a text field steers with the arrow keys, and the picker made of one.
import { useLayoutEffect, useState } from "preact/hooks";
import { attempt } from "../state/toast";
import { isRepeat } from "./button";
import { Problem } from "./controls";
import { Icon } from "./icon";
import { useFetched } from "./loading";
import { dismiss, Modal } from "./modal";

export interface Choice {
  /** Keeps what a search finds from being listed twice. */
  id?: string;
  label: string;
  detail?: string;
  /** Its shortcut. */
  keys?: string;
  isCurrent?: boolean;
  choose: () => unknown;
}

/** The choice that the arrows have led to. */
interface Moved {
  name?: string;
  index: number;
}

const MAX_SHOWN = 100;

/**
 * `field` goes on the text field, and `onKey` says whether it took the key. What the arrows have
 * chosen holds until `query` changes, whatever lists come meanwhile.
 */
export function useOptions(id: string, label: string, query: string, choices: Choice[], first = 0) {
  const [moved, setMoved] = useState<Moved | undefined>(undefined);
  const isEmpty = choices.length === 0;
  useLayoutEffect(() => setMoved(undefined), [query, isEmpty]);
  const index = moved ? placeOf(moved, choices) : first;
  const active = choices[index];
  useLayoutEffect(() => {
    document.getElementById(`${id}-${index}`)?.scrollIntoView({ block: "nearest" });
  }, [index, active?.label]);

  const onKey = (event: KeyboardEvent, accepting = ["Enter"]): boolean => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (choices.length === 0 || event.isComposing) return false;
    // With no choice active, down is the first and up the last.
    const from = active ? index : Math.min(-(step ?? 0), 0);
    const to = (from + (step ?? 0) + choices.length) % choices.length;
    if (step) setMoved({ name: nameOf(choices[to]), index: to });
    else if (!active || !accepting.includes(event.key) || event.shiftKey) return false;
    else if (!event.repeat) attempt(active.choose);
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
          onClick={(event) => {
            if (!isRepeat(event)) attempt(choice.choose);
          }}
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

const nameOf = (choice?: Choice) => choice?.id ?? choice?.label;

/** It is -1 once the choice has left the list. The old place tells apart two of one name. */
function placeOf({ name, index }: Moved, choices: Choice[]): number {
  if (nameOf(choices[index]) === name) return index;
  return choices.findIndex((choice) => nameOf(choice) === name);
}

interface PickerProps {
  title: string;
  choices: Choice[];
  /** Finds further choices for a query, which go after the others. */
  search?: (query: string) => Promise<Choice[]>;
  isLoading?: boolean;
  problem?: string;
}

export function Picker({ title, choices, search, ...state }: PickerProps) {
  const [query, setQuery] = useState("");
  /** Enter came before the choices did. */
  const [isDecided, setDecided] = useState(false);
  const searched = useFetched(
    async () => ({ query, found: search && query.trim() ? await search(query) : [] }),
    [query],
  );
  const isSearched = searched.value?.query === query;
  const problem = state.problem ?? searched.problem;
  const isLoading = !problem && (state.isLoading || (search !== undefined && !isSearched));
  const near = matching(choices, query);
  const found = (isSearched && searched.value?.found) || [];
  const far = found.filter(({ id }) => !near.some((choice) => choice.id === id));
  const matches = [...near, ...far].slice(0, MAX_SHOWN).map((choice) => ({
    ...choice,
    choose: () => {
      dismiss();
      return choice.choose();
    },
  }));
  const current = query ? -1 : matches.findIndex((choice) => choice.isCurrent);
  const { field, list, onKey } = useOptions("picked", title, query, matches, Math.max(current, 0));
  useLayoutEffect(() => {
    if (!isDecided || isLoading) return;
    setDecided(false);
    if (matches[0]) attempt(matches[0].choose);
  }, [isDecided, isLoading]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (!onKey(event)) setDecided(event.key === "Enter" && query !== "" && isLoading);
  };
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
        onKeyDown={onKeyDown}
      />
      {list}
      {!list && !problem && <p class="dim none">{isLoading ? "Looking…" : "Nothing matches."}</p>}
      <Problem>{problem}</Problem>
    </Modal>
  );
}

/** It opens at once, as one that opened with its choices could land in the middle of typing. */
export function FetchingPicker({ title, fetch }: { title: string; fetch: () => Promise<Choice[]> }) {
  const { value, problem } = useFetched(fetch, []);
  return <Picker title={title} choices={value ?? []} isLoading={!value} problem={problem} />;
}

/** Those with every word in their label, and then those that need their detail for it. */
function matching(choices: Choice[], query: string): Choice[] {
  const words = query.toLowerCase().split(/\s+/);
  const has = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  const named = choices.filter(({ label }) => has(label));
  const described = choices.filter(
    ({ label, detail }) => !has(label) && has(`${label} ${detail ?? ""}`),
  );
  return [...named, ...described];
}
