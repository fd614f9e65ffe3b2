// A patch as numbered, highlighted lines.
import { useMemo, useState } from "preact/hooks";
import { plural } from "./format";
import { highlight, languageOf } from "./highlight";
import { parsePatch, type PatchFile, type PatchLine } from "./patch";
import { hasHidden, visible } from "./visible";

const SIGNS = { added: "+", removed: "−", same: "", gap: "" };
const MORE_LINES = 1000;
const OPEN_FILES = 20;

/** Every file of a patch, each under its name. */
export function Patch({ patch }: { patch: string }) {
  const files = useMemo(() => parsePatch(patch), [patch]);
  return files.map((file, index) => (
    <section class="patch-file" aria-label={file.path}>
      <header>
        <code>{visible(file.path)}</code>
        <span class="dim">{file.remarks.join(", ")}</span>
        <Counts file={file} />
      </header>
      <Lines file={file} limit={index < OPEN_FILES ? 200 : 0} />
    </section>
  ));
}

export function Counts({ file }: { file: Pick<PatchFile, "lines"> }) {
  const count = (kind: string) => file.lines.filter((line) => line.kind === kind).length;
  const [added, removed] = [count("added"), count("removed")];
  return (
    <span class="counts">
      {added > 0 && <span class="good">+{added}</span>}{" "}
      {removed > 0 && <span class="bad">−{removed}</span>}
    </span>
  );
}

export function Lines({ file, limit }: { file: PatchFile; limit: number }) {
  const [shown, setShown] = useState(limit);
  const [language, rest] = [languageOf(file.path), file.lines.length - shown];
  return (
    <div class="diff">
      {file.lines.slice(0, shown).map((line) => (
        <div class={line.kind}>
          <span class="number">{line.before}</span>
          <span class="number">{line.after}</span>
          <LineText line={line} language={language} />
        </div>
      ))}
      {rest > 0 && (
        <button class="more" onClick={() => setShown(shown + MORE_LINES)}>
          Show {plural(Math.min(rest, MORE_LINES), "more line")}
        </button>
      )}
    </div>
  );
}

export function LineText({ line, language }: { line: PatchLine; language?: string }) {
  const { kind, text } = line;
  return useMemo(
    () => (
      <>
        <span class="sign">{SIGNS[kind]}</span>
        <code>{hasHidden(text) ? visible(text) : highlight(text, language)}</code>
      </>
    ),
    [kind, text, language],
  );
}
