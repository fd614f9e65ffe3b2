// The passing message that floats above the page, with its way to undo or to follow it.
import { Button, IconButton } from "../parts/controls";
import { Prose } from "../parts/prose";
import { type Toast, toast } from "../state/toast";

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {toast.value && <Message {...toast.value} />}
    </div>
  );
}

function Message({ text, isError, undo, link }: Toast) {
  const close = () => {
    toast.value = undefined;
  };
  const takeBack = () => {
    close();
    return undo?.();
  };
  return (
    <div class={isError ? "toast failed" : "toast"}>
      <span>
        <Prose text={text} />
      </span>
      {undo && (
        <Button meaning={text} onClick={takeBack}>
          Undo
        </Button>
      )}
      {link && (
        <a class="button" href={link} onClick={close}>
          Open
        </a>
      )}
      <IconButton icon="close" label="Dismiss" isLocal onClick={close} />
    </div>
  );
}
