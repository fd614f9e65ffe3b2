// The page's own modal windows, one at a time. The daemon's dialogs are not among them.
import { signal } from "@preact/signals";
import { cloneElement, type ComponentChildren, type VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { watchPatience } from "../state/arrival";
import { isTextField } from "../state/focus";
import { messageOf, report, tell } from "../state/toast";
import { isRepeat } from "./button";
import { Button, IconButton, Problem, touch } from "./controls";

export const modal = signal<VNode | undefined>(undefined);

/** Whether a long text has been edited in the window, and whether the user is asked to let it go. */
const writing = signal<"none" | "edited" | "asked">("none");

let count = 0;

addEventListener("beforeunload", (event) => {
  if (writing.value !== "none") event.preventDefault();
});

export function show(window: VNode): void {
  dismiss();
  modal.value = cloneElement(window, { key: count++ });
}

/**
 * Call it when an action begins. What it returns opens a window that the action leads to, or offers
 * that beside `news` if the user has moved on.
 */
export function expectWindow(): (window: VNode, news: string) => void {
  const isWaiting = watchPatience();
  return (window, news) => {
    if (isWaiting() && !modal.peek() && !isTextField(document.activeElement)) show(window);
    else tell({ text: news, isError: true, action: { label: "See why", run: () => show(window) } });
  };
}

/** The user's way out, which asks before it throws away what they wrote. */
export function leaveModal(): void {
  if (writing.value === "none") dismiss();
  else writing.value = "asked";
}

export function dismiss(): void {
  writing.value = "none";
  // Closing it, and not only removing it, gives the focus back to what had it.
  document.querySelector<HTMLDialogElement>("dialog.modal")?.close();
  modal.value = undefined;
}

interface ModalProps {
  title: string;
  kind?: "wide" | "picker";
  children: ComponentChildren;
}

export function Modal({ title, kind, children }: ModalProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    const first = dialog?.querySelector<HTMLElement>("input, textarea, [type=submit]:not(.danger)");
    (first && !(kind === "picker" && touch.matches) ? first : dialog)?.focus();
    if (first instanceof HTMLInputElement && first.name && first.type === "text") first.select();
  }, []);
  const onMouseDown = (event: MouseEvent) => {
    // A stray click beside a form must not throw away what was typed in it.
    const isForm = element.current?.querySelector("form");
    if (event.target === element.current && !isForm && !isRepeat(event)) leaveModal();
  };
  const onInput = ({ target }: Event) => {
    if (!(target instanceof HTMLTextAreaElement)) return;
    const areas = [...(element.current?.querySelectorAll("textarea") ?? [])];
    writing.value = areas.some(({ value }) => value.trim()) ? "edited" : "none";
  };
  const onCancel = (event: Event) => {
    event.preventDefault();
    leaveModal();
  };
  // A browser lets a page refuse only one `cancel` in a row, so Esc is taken before it causes one.
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape" && !event.defaultPrevented && !event.isComposing) onCancel(event);
  };
  // A phone's back gesture can still close it.
  const onClose = () => {
    if (writing.value !== "none" && element.current?.isConnected) element.current.showModal();
  };
  return (
    <dialog
      ref={element}
      class={`modal ${kind ?? ""}`}
      aria-label={title}
      tabIndex={-1}
      {...{ onMouseDown, onInput, onCancel, onKeyDown, onClose }}
    >
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" isLocal onClick={leaveModal} />
      </header>
      {writing.value === "asked" && <Discarding />}
      <div class="body">{children}</div>
    </dialog>
  );
}

function Discarding() {
  const keep = () => {
    writing.value = "edited";
    document.querySelector<HTMLElement>("dialog.modal textarea")?.focus();
  };
  return (
    <div class="discarding" role="alert">
      <span>Discard what you have written?</span>
      <Button isLocal onClick={keep}>
        Keep writing
      </Button>
      <Button class="danger" isLocal isSudden onClick={dismiss}>
        Discard
      </Button>
    </div>
  );
}

interface FormProps extends ModalProps {
  action: string;
  isDangerous?: boolean;
  isDisabled?: boolean;
  /** As for a `Button`. */
  meaning?: string;
  onKeyDown?: (event: KeyboardEvent) => void;
  /** Resolving with `stay` leaves the window open. A failure is shown in it. */
  onSubmit: (field: (name: string) => string) => Promise<unknown>;
}

export function Form(props: FormProps) {
  const { title, kind, action, isDangerous, isDisabled, meaning, onSubmit, children } = props;
  const [{ isBusy, problem }, setState] = useState({ isBusy: false, problem: "" });
  const element = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    // A button that has turned dangerous must not take a key that was meant for what it was.
    const focused = element.current?.querySelector(".danger:focus");
    focused?.closest("dialog")?.focus();
  }, [isDangerous]);
  const submit = async (form: HTMLFormElement) => {
    const data = new FormData(form);
    const own = modal.peek();
    setState({ isBusy: true, problem: "" });
    try {
      const outcome = await onSubmit((name) => (data.get(name) as string | null) ?? "");
      if (outcome !== "stay" && modal.peek() === own) dismiss();
      setState({ isBusy: false, problem: "" });
    } catch (error) {
      // The window may have been closed while it worked.
      if (modal.peek() !== own) report(error);
      setState({ isBusy: false, problem: messageOf(error) });
    }
  };
  return (
    <Modal title={title} kind={kind}>
      <form
        ref={element}
        onKeyDown={props.onKeyDown}
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy && !isDisabled) void submit(event.currentTarget);
        }}
      >
        {children}
        <Problem>{problem}</Problem>
        <footer>
          {isBusy && <span class="spinner" role="status" aria-label="Working" />}
          <Button isLocal onClick={leaveModal}>
            Cancel
          </Button>
          <Button
            type="submit"
            class={isDangerous ? "danger" : "primary"}
            disabled={isBusy || isDisabled}
            meaning={meaning}
            isSudden={isDangerous}
          >
            {action}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
