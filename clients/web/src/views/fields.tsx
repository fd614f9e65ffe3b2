// The fields that the forms for a session and for a job share.
import type { ModelInfo } from "agentd-client";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useFetched } from "../parts/loading";
import { useOptions } from "../parts/options";
import { call } from "../state/connection";
import { known } from "../state/sessions";

interface FieldProps<T> {
  value: T;
  onChange: (value: T) => void;
}

/** A path or a name is not prose. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

/** It offers the known projects, or completes a path. */
export function FolderField({ value, onChange }: FieldProps<string>) {
  const [isOpen, setOpen] = useState(false);
  const [hasTyped, setTyped] = useState(false);
  const query = hasTyped ? value : "";
  const { value: paths = [] } = useFetched(() => suggest(query), [query]);
  const { value: daemon } = useFetched(() => call("daemon/status"), []);
  const choose = (path: string) => {
    onChange(path);
    setOpen(false);
  };
  const offered = isOpen ? paths.filter((path) => path !== value) : [];
  const choices = offered.map((path) => ({ label: path, choose: () => choose(path) }));
  const { field, list, onKey } = useOptions("folders", "Folders", value, choices, -1);
  const onKeyDown = (event: KeyboardEvent) => {
    if (onKey(event, ["Enter", "Tab"])) return;
    if (event.key === "ArrowDown") setOpen(true);
    if (event.key === "Enter") setOpen(false);
    if (event.key === "Escape" && choices.length > 0) {
      event.preventDefault();
      setOpen(false);
    }
  };
  return (
    <div class="folder-field">
      <label>
        Folder
        <input
          {...field}
          {...VERBATIM}
          role="combobox"
          aria-expanded={choices.length > 0}
          placeholder={daemon?.cwd ?? ""}
          value={value}
          onInput={(event) => {
            onChange(event.currentTarget.value);
            setTyped(true);
            setOpen(true);
          }}
          onClick={() => setOpen(true)}
          onBlur={() => setOpen(false)}
          onKeyDown={onKeyDown}
        />
      </label>
      {list}
    </div>
  );
}

interface ModelProps extends FieldProps<string> {
  label: string;
  models: ModelInfo[];
}

export function ModelField({ label, models, value, onChange }: ModelProps) {
  const names = new Set(models.map(({ provider, id }) => `${provider}/${id}`));
  if (value) names.add(value);
  const options = [...names].map((name): [string, string] => [name, name]);
  return <SelectField {...{ label, value, onChange }} options={[["", "Default"], ...options]} />;
}

/** The models that can be used now. */
export function useModels(): ModelInfo[] {
  const { value } = useFetched(() => call("models/list", {}), []);
  return value?.models.filter(({ problem }) => !problem) ?? [];
}

interface SelectProps<T> extends FieldProps<T> {
  label: string;
  options: [value: T, text: string][];
}

export function SelectField<T extends string>({ label, options, value, onChange }: SelectProps<T>) {
  return (
    <label>
      {label}
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value as T)}
      >
        {options.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Tick(props: FieldProps<boolean> & { children: ComponentChildren }) {
  const { value, onChange, children } = props;
  return (
    <label class="choice">
      <input
        type="checkbox"
        checked={value}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>{children}</span>
    </label>
  );
}

/** Binds a text field to a value that outlasts its window, which can then close without asking. */
export const typed = (value: string, onChange: (value: string) => void) => ({
  value,
  onInput: (event: Event) => {
    event.stopPropagation();
    onChange((event.currentTarget as HTMLInputElement).value);
  },
});

/** Ctrl Enter, as Enter alone starts a line in a text of several. */
export const isSubmitKey = ({ key, ctrlKey, metaKey, isComposing, repeat }: KeyboardEvent) =>
  key === "Enter" && (ctrlKey || metaKey) && !isComposing && !repeat;

/** Enter in a field of one line would submit a form that is only half filled in. */
export function ignoreEnter(event: KeyboardEvent): void {
  const isInField = (event.target as Element).matches("input, select");
  if (event.key === "Enter" && isInField && !event.isComposing) event.preventDefault();
}

/** For a form of several fields, which only Ctrl Enter submits from one of them. */
export function submitOnKey(event: KeyboardEvent): void {
  ignoreEnter(event);
  if (!isSubmitKey(event)) return;
  event.preventDefault();
  (event.currentTarget as HTMLFormElement).requestSubmit();
}

/** What a field keeps once `sent` has been taken from it, as typing may have gone on. */
export const unsent = (text: string, sent: string) =>
  text.startsWith(sent) ? text.slice(sent.length) : text;

async function suggest(query: string): Promise<string[]> {
  if (/^~?\//.test(query)) return (await call("files/complete", { query, folders: true })).paths;
  const roots = [...known.peek().values()].filter(({ parentId }) => !parentId);
  return [...new Set(roots.map(({ project }) => project))].filter((path) => path.includes(query));
}
