// The line above the page that says why it is not connected.
import { Prose } from "../parts/prose";
import { connection, isStalled } from "../state/connection";
import { isApp } from "../state/device";

const MESSAGES = {
  connecting: "",
  connected: "",
  reconnecting: "Reconnecting…",
  lost: isApp
    ? "The daemon does not answer. Still trying; if it has stopped, `agentctl web` starts it."
    : "The daemon does not answer. Still trying; if it was restarted, `agentctl web` prints a new link.",
  expired:
    "This link has expired. `agentctl web` prints a new one; open it in this tab to keep your drafts.",
};

export function Banner() {
  const message = isStalled.value ? "Waiting for the daemon…" : MESSAGES[connection.value];
  return (
    <div class="banner" role="status">
      {message && (
        <p>
          <Prose text={message} />
        </p>
      )}
    </div>
  );
}
