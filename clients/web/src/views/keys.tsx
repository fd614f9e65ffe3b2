// Leads a user who has no model to one: by a key, or by a ChatGPT plan.
import { AgentdError } from "agentd-client";
import { useEffect, useRef, useState } from "preact/hooks";
import { Button, Problem } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { dismiss, Form, show } from "../parts/modal";
import { call } from "../state/connection";
import { messageOf } from "../state/toast";

export function lacksKey(error: unknown): boolean {
  return error instanceof AgentdError && error.data.needsKey === true;
}

/** `proceed` is called once there is a key or a login. */
export function askForKey(proceed: () => void): void {
  show(<KeyForm proceed={proceed} />);
}

function KeyForm({ proceed }: { proceed: () => void }) {
  const { value, problem } = useFetched(() => call("models/list", {}), []);
  const lacking = (value?.models ?? []).filter((model) => model.needsKey);
  const providers = [...new Set(lacking.map((model) => model.provider))];
  const store = async (field: (name: string) => string) => {
    await call("auth/set", { provider: field("provider"), key: field("key") });
    proceed();
  };
  return (
    <Form title="Set up a model" action="Store the key" onSubmit={store}>
      <ChatGptLogin proceed={proceed} />
      <p class="dim">Or give an API key. It is stored on the daemon’s machine, for you alone.</p>
      <label>
        Provider
        <select name="provider" required>
          {providers.map((provider) => (
            <option key={provider}>{provider}</option>
          ))}
        </select>
      </label>
      <label>
        Key
        <input type="password" name="key" autocomplete="off" required />
      </label>
      <Problem>{problem}</Problem>
    </Form>
  );
}

function ChatGptLogin({ proceed }: { proceed: () => void }) {
  const [page, setPage] = useState("");
  const [problem, setProblem] = useState("");
  const isShown = useRef(true);
  useEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  const logIn = async () => {
    try {
      const { loginId, url } = await call("auth/login", { provider: "openai" });
      setPage(url);
      window.open(url, "_blank", "noopener,noreferrer");
      await call("login/wait", { loginId });
      // Whoever has closed the form may be in the middle of another prompt by now.
      if (!isShown.current) return;
      dismiss();
      proceed();
    } catch (error) {
      setPage("");
      setProblem(messageOf(error));
    }
  };
  return page ? (
    <p role="status">
      Waiting for you to{" "}
      <a href={page} target="_blank" rel="noopener noreferrer">
        log in at OpenAI
      </a>
      . If the daemon is on another machine, run <code>agentctl login openai</code> there.
    </p>
  ) : (
    <>
      <Button onClick={logIn}>Continue with ChatGPT</Button>
      <Problem>{problem}</Problem>
    </>
  );
}
