// The page's frame: the list, the view that the route names, and what floats above both.
import { useErrorBoundary } from "preact/hooks";
import { IconButton } from "../parts/controls";
import { modal } from "../parts/modal";
import { connection } from "../state/connection";
import { opened } from "../state/open";
import { route } from "../state/route";
import { attempt, messageOf, toast } from "../state/toast";
import { newSession } from "./start";
import { BackLink } from "./back";
import { JobView } from "./job";
import { SessionView } from "./session";
import { Sidebar } from "./sidebar";
import { UsageView } from "./usage";

export function App() {
  const { view, id, job } = route.value;
  return (
    <>
      <Banner />
      <div class={`app at-${view}`}>
        <Sidebar />
        <main>
          <View key={id ?? job ?? view} />
        </main>
      </div>
      {modal.value}
      <Toast />
    </>
  );
}

function View() {
  const [error] = useErrorBoundary() as [unknown, unknown];
  if (error) return <Unavailable problem={`This could not be drawn. ${messageOf(error)}`} />;
  if (route.value.view === "usage") return <UsageView />;
  if (route.value.view === "job") return <JobView id={route.value.job} />;
  if (route.value.view === "home") return <Home />;
  const { conversation, problem } = opened.value ?? {};
  if (conversation) return <SessionView conversation={conversation} />;
  return <Unavailable problem={problem} />;
}

function Unavailable({ problem }: { problem?: string }) {
  return (
    <>
      <header class="bar">
        <BackLink />
      </header>
      <div class="blank">{problem && <p role="alert">{problem}</p>}</div>
    </>
  );
}

function Home() {
  return (
    <div class="blank">
      <h1>No session is open</h1>
      <p>Pick one from the list, or start one in any folder.</p>
      <button class="primary" onClick={newSession}>
        Start a session
      </button>
      <p class="hint">
        <kbd>Ctrl K</kbd> finds anything, and <kbd>?</kbd> lists the shortcuts.
      </p>
    </div>
  );
}

function Banner() {
  return (
    <div class="banner" role="status">
      {connection.value === "reconnecting" && <p>Reconnecting…</p>}
      {connection.value === "lost" && (
        <p>
          The daemon does not answer. Still trying; if it was restarted, <code>agentctl web</code>{" "}
          prints a new link.
        </p>
      )}
    </div>
  );
}

function Toast() {
  const { text, isError, undo } = toast.value ?? {};
  const close = () => (toast.value = undefined);
  return (
    <div class="toasts" role="status">
      {text && (
        <div class={isError ? "toast failed" : "toast"}>
          <span>{text}</span>
          {undo && <button onClick={() => (close(), attempt(undo))}>Undo</button>}
          <IconButton icon="close" label="Dismiss" onClick={close} />
        </div>
      )}
    </div>
  );
}
