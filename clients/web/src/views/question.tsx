// A dialog of the daemon's. It is not modal, so that what led up to it can still be read.
import type { Answer, Dialog } from "agentd-client";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Problem } from "../parts/controls";
import { call } from "../state/connection";
import { messageOf } from "../state/toast";
import { plural } from "../text/format";
import { visible } from "../text/visible";

/** So that a double tap on one question does not answer the one that takes its place. */
const ARMED_AFTER_MS = 300;
/** The options that words may go with. */
const WORDS: Record<string, string> = {
  deny: "Deny with a message",
  revise: "Say what to revise",
  other: "Answer in your own words",
};

export function Question({ dialog, behind }: { dialog: Dialog; behind: number }) {
  const { sessionId, dialogId, kind, title, message, options = [], prefill } = dialog;
  const element = useRef<HTMLDialogElement>(null);
  const [isReady, setReady] = useState(false);
  const [text, setText] = useState(prefill ?? "");
  const [problem, setProblem] = useState("");
  const isText = kind === "input" || kind === "editor";
  const worded = options.find(({ id }) => Object.hasOwn(WORDS, id));

  useEffect(() => {
    const timer = setTimeout(() => setReady(true), ARMED_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);
  useLayoutEffect(() => {
    // Never from a text field: the next key would answer a question that has not been read.
    if (document.activeElement?.matches("input, textarea")) return;
    (element.current?.querySelector<HTMLElement>(".answer") ?? element.current)?.focus();
  }, []);

  const send = (answer: Answer) => {
    if (!isReady) return;
    setReady(false);
    call("dialog/answer", { sessionId, dialogId, ...answer }).catch((error) => {
      setProblem(messageOf(error));
      setReady(true);
    });
  };
  const choose = (optionId: string) =>
    send({ optionId, text: (optionId === worded?.id && text.trim()) || undefined });
  const submit = () => (isText ? send({ text }) : worded && text.trim() && choose(worded.id));
  const field = {
    value: text,
    onInput: (event: Event) => setText((event.currentTarget as HTMLInputElement).value),
    onKeyDown: (event: KeyboardEvent) => {
      const isSending = kind !== "editor" || event.ctrlKey || event.metaKey;
      if (event.key === "Enter" && isSending && !event.isComposing) submit();
    },
  };

  return (
    <dialog
      open
      ref={element}
      class={`question ${kind}`}
      aria-labelledby="question-title"
      tabIndex={-1}
    >
      <header aria-live="assertive">
        <h2 id="question-title">
          {title
            .split(/`([^`]+)`/)
            .map((part, index) => (index % 2 ? <code>{visible(part)}</code> : visible(part)))}
        </h2>
        <kbd class="reach" title="Moves the focus here">
          Esc
        </kbd>
        {behind > 0 && <span class="dim">{behind} more</span>}
      </header>
      {message && <Subject text={message} />}
      {kind === "input" && (
        <input {...field} class="answer" aria-label="Answer" autocomplete="off" />
      )}
      {kind === "editor" && <textarea {...field} class="answer" aria-label="Answer" rows={10} />}
      <Problem>{problem}</Problem>
      <footer>
        {options.map(({ id, label }, index) => (
          <button
            class={kind === "confirm" && index === 0 ? "primary" : undefined}
            aria-disabled={!isReady}
            aria-keyshortcuts={index < 9 ? `${index + 1}` : undefined}
            onClick={() => choose(id)}
          >
            {index < 9 && <kbd aria-hidden="true">{index + 1}</kbd>}
            <span>{visible(label)}</span>
          </button>
        ))}
        {isText && (
          <button class="primary" aria-disabled={!isReady} onClick={submit}>
            Submit
          </button>
        )}
        {worded && (
          <input
            {...field}
            aria-label={WORDS[worded.id]}
            placeholder={WORDS[worded.id]}
            autocomplete="off"
          />
        )}
        {!options.some(({ id }) => id === "deny" || id === "cancel") && (
          <button class="quiet" aria-disabled={!isReady} onClick={() => send({ cancelled: true })}>
            Dismiss
          </button>
        )}
      </footer>
    </dialog>
  );
}

/** Every character is shown as it is. Lines that look like a diff's only gain a colour. */
function Subject({ text }: { text: string }) {
  const element = useRef<HTMLPreElement>(null);
  const [hasMore, setMore] = useState(false);
  const measure = () => {
    const { scrollTop = 0, clientHeight = 0, scrollHeight = 0 } = element.current ?? {};
    setMore(scrollTop + clientHeight < scrollHeight - 8);
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  const lines = text.split("\n");
  const isDiff = text.startsWith("/") && /^(@@|[-+] )/.test(lines[1] ?? "");
  const tint = (line: string) =>
    isDiff ? { "+": "added", "-": "removed" }[line.charAt(0)] : undefined;
  return (
    <div class="subject">
      <pre ref={element} tabIndex={0} onScroll={measure}>
        {lines.map((line) => (
          <span class={tint(line)}>
            {visible(line)}
            {"\n"}
          </span>
        ))}
      </pre>
      {hasMore && <span class="overflows">More below · {plural(lines.length, "line")} in all</span>}
    </div>
  );
}
