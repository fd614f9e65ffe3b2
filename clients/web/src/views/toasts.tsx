// The passing message that floats above the page, with its way to act on it or to follow it.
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

function Message({ text, isError, action, link }: Toast) {
  const close = () => {
    toast.value = undefined;
  };
  const act = () => {
    close();
    return action?.run();
  };
  return (
    <div class={isError ? "toast failed" : "toast"}>
      <span>
        <Prose text={text} />
      </span>
      {action && (
        <Button meaning={text} onClick={act}>
          {action.label}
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
