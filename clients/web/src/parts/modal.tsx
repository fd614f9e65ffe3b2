// The page's own modal windows, one at a time. The daemon's dialogs are not among them.
import { signal } from "@preact/signals";
import { cloneElement, type ComponentChildren, type VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../state/toast";
import { IconButton, Problem, touch } from "./controls";

export const modal = signal<VNode | undefined>(undefined);

let count = 0;

export function show(window: VNode): void {
  dismiss();
  modal.value = cloneElement(window, { key: count++ });
}

export function dismiss(): void {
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
    const first = dialog?.querySelector<HTMLElement>("input, textarea, [type=submit]");
    (first && !(kind === "picker" && touch.matches) ? first : dialog)?.focus();
    if (first instanceof HTMLInputElement && first.name && first.type === "text") first.select();
  }, []);
  // A stray click beside a form must not throw away what was typed in it.
  const onPointerDown = ({ target }: Event) =>
    target === element.current && !element.current?.querySelector("form") && dismiss();
  return (
    <dialog
      ref={element}
      class={`modal ${kind ?? ""}`}
      aria-label={title}
      tabIndex={-1}
      onCancel={dismiss}
      onPointerDown={onPointerDown}
    >
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" isLocal onClick={dismiss} />
      </header>
      <div class="body">{children}</div>
    </dialog>
  );
}

interface FormProps extends ModalProps {
  action: string;
  isDangerous?: boolean;
  /** Resolving with `stay` leaves the window open. A failure is shown in it. */
  onSubmit: (field: (name: string) => string) => Promise<unknown>;
}

export function Form({ action, isDangerous, onSubmit, children, ...frame }: FormProps) {
  const [{ isBusy, problem }, setState] = useState({ isBusy: false, problem: "" });
  const submit = async (form: HTMLFormElement) => {
    const [data, own] = [new FormData(form), modal.peek()];
    setState({ isBusy: true, problem: "" });
    try {
      const outcome = await onSubmit((name) => (data.get(name) as string | null) ?? "");
      if (outcome !== "stay" && modal.peek() === own) dismiss();
      setState({ isBusy: false, problem: "" });
    } catch (error) {
      setState({ isBusy: false, problem: messageOf(error) });
    }
  };
  return (
    <Modal {...frame}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) void submit(event.currentTarget);
        }}
      >
        {children}
        <Problem>{problem}</Problem>
        <footer>
          {isBusy && <span class="spinner" role="status" aria-label="Working" />}
          <button type="button" onClick={dismiss}>
            Cancel
          </button>
          <button type="submit" class={isDangerous ? "danger" : "primary"} aria-disabled={isBusy}>
            {action}
          </button>
        </footer>
      </form>
    </Modal>
  );
}
