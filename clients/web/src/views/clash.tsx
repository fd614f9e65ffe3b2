// Asks before a change to files goes over someone else's.
import { AgentdError } from "agentd-client";
import { Prose } from "../parts/controls";
import { expectWindow, Form } from "../parts/modal";
import { messageOf } from "../state/toast";

export async function withOfferToForce(change: (force: boolean) => Promise<unknown>) {
  const offer = expectWindow();
  try {
    await change(false);
  } catch (error) {
    if (!(error instanceof AgentdError) || error.kind !== "clash") throw error;
    const title = "Others' changes are in the way";
    offer(
      <Form title={title} action="Force" isDangerous onSubmit={() => change(true)}>
        <p>
          <Prose text={messageOf(error)} />
        </p>
        <p class="dim">Forcing replaces just those lines or files, and saves what was there.</p>
      </Form>,
      "Nothing was changed, as others' changes are in the way.",
    );
  }
}
