// A dialog of the daemon's. It is not modal, so that what led up to it can still be read. It never
// takes the focus, and its keys act only while it has it, so that no typing can answer it.
import { signal } from "@preact/signals";
import type { Answer, Dialog, DialogOption } from "agentd-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Problem, Prose } from "../parts/controls";
import { call } from "../state/connection";
import { draftOf } from "../state/draft";
import { intent, isTextField } from "../state/focus";
import { messageOf, report } from "../state/toast";
import { plural } from "../text/format";
import { visible } from "../text/visible";

/** The options that words may go with. */
const WORDS: Record<string, string> = {
  deny: "Deny with a message",
  revise: "Say what to revise",
  other: "Answer in your own words",
};

const isDenial = ({ id }: DialogOption) => id === "deny";

/** Goes up when a question comes or goes, as the others on the page may then move. */
const arrangement = signal(0);

export function Question({ dialog, behind = 0 }: { dialog: Dialog; behind?: number }) {
  // The key keeps one dialog's focus and state from passing to the next.
  return <Asked key={dialog.dialogId} dialog={dialog} behind={behind} />;
}

/** Moves the focus to the question that it is in, or else to the next. Says if there is one. */
export function focusQuestion(): boolean {
  const all = [...document.querySelectorAll<HTMLElement>(".question")];
  const focused = document.activeElement;
  const around = all.find((question) => question !== focused && question.contains(focused));
  const next = all[(all.findIndex((question) => question === focused) + 1) % all.length];
  const target = around ?? next?.querySelector<HTMLElement>(".answer") ?? next;
  target?.focus();
  return target !== undefined;
}

function Asked({ dialog, behind }: { dialog: Dialog; behind: number }) {
  const { sessionId, dialogId, kind, title, message, options = [], prefill } = dialog;
  const element = useRef<HTMLDialogElement>(null);
  const [isSent, setSent] = useState(false);
  const [problem, setProblem] = useState("");
  const draft = draftOf(sessionId);
  const text = draft.answers.value[dialogId] ?? prefill ?? "";
  const isText = kind === "input" || kind === "editor";
  const worded = options.find(({ id }) => Object.hasOwn(WORDS, id));
  const words = worded ? text.trim() : "";
  const find = (selector: string) => element.current?.querySelector<HTMLElement>(selector);

  useLayoutEffect(() => {
    const rearrange = () => {
      arrangement.value = arrangement.peek() + 1;
    };
    rearrange();
    return rearrange;
  }, []);

  const send = async (answer: Answer) => {
    setSent(true);
    // What is typed next is no shortcut, though the focus has nowhere to go.
    intent.value = undefined;
    try {
      await call("dialog/answer", { sessionId, dialogId, ...answer });
      if (answer.text !== undefined) draft.setAnswer(dialogId);
    } catch (error) {
      // Another answer may have won, and closed the question.
      if (!element.current?.isConnected) report(error);
      setProblem(messageOf(error));
      setSent(false);
    }
  };
  const choose = async (optionId: string) => {
    if (optionId === "revise" && !words) {
      find("input")?.focus();
    } else if (optionId === worded?.id) {
      await send({ optionId, text: words || undefined });
    } else if (words && optionId !== "cancel") {
      setProblem(`Your words go only with “${worded?.label}”. Choose that, or delete them.`);
    } else {
      await send({ optionId });
    }
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (!isPlain || !/^[1-9]$/.test(event.key) || isTextField(event.target)) return;
    event.preventDefault();
    if (!event.repeat) find(`[aria-keyshortcuts="${event.key}"]`)?.click();
  };
  const field = {
    value: text,
    onInput: (event: Event) => {
      draft.setAnswer(dialogId, (event.currentTarget as HTMLInputElement).value);
      setProblem("");
    },
    onKeyDown: (event: KeyboardEvent) => {
      const isSending = kind !== "editor" || event.ctrlKey || event.metaKey;
      if (event.key !== "Enter" || !isSending || event.isComposing) return;
      if (isText || words) find(".takes-text")?.click();
    },
  };
  const guarded = { isSudden: true, meaning: arrangement.value, disabled: isSent };
  // The page suggests no answer to a request for permission.
  const usual = kind === "confirm" && !options.some(isDenial) ? options[0] : undefined;
  const primary = words ? worded : usual;

  return (
    <dialog
      open
      ref={element}
      class={`question ${kind}`}
      aria-labelledby={`question-${dialogId}`}
      tabIndex={-1}
      onKeyDown={onKeyDown}
    >
      <header aria-live="assertive">
        <h2 id={`question-${dialogId}`}>
          <Prose text={title} isExact />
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
        {options.map((option, index) => (
          <Button
            {...guarded}
            class={`${option === primary ? "primary" : ""} ${option === worded ? "takes-text" : ""}`}
            aria-keyshortcuts={index < 9 ? `${index + 1}` : undefined}
            onClick={() => choose(option.id)}
          >
            {index < 9 && <kbd aria-hidden="true">{index + 1}</kbd>}
            <span>
              <Prose text={option.label} isExact />
            </span>
          </Button>
        ))}
        {isText && (
          <Button {...guarded} class="primary takes-text" onClick={() => send({ text })}>
            Submit
          </Button>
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
          <Button {...guarded} class="quiet" onClick={() => send({ cancelled: true })}>
            Dismiss
          </Button>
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
