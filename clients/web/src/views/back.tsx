// The way back to the inbox, with how many others wait for an answer.
import { Icon } from "../parts/icon";
import { href, route } from "../state/route";
import { blocked } from "../state/sessions";

/** Shown only where the list has no room beside the view. */
export function BackLink() {
  const waiting = blocked.value.filter(({ id }) => id !== route.value.id).length;
  return (
    <a class="button quiet square back" href={href({ view: "home" })} aria-label="Inbox">
      <Icon name="back" />
      {waiting > 0 && <span class="badge">{waiting}</span>}
    </a>
  );
}
