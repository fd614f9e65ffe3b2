// The line above the page that says why it is not connected.
import { Prose } from "../parts/prose";
import { connection } from "../state/connection";

const MESSAGES = {
  connecting: "",
  connected: "",
  reconnecting: "Reconnecting…",
  lost: "The daemon does not answer. Still trying; if it was restarted, `agentctl web` prints a new link.",
};

export function Banner() {
  const message = MESSAGES[connection.value];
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
