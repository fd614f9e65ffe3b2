// The page's frame: the list, the view that the route names, and what floats above both.
import { useErrorBoundary } from "preact/hooks";
import { modal } from "../parts/modal";
import { pairing } from "../state/device";
import { opened } from "../state/open";
import { route } from "../state/route";
import { messageOf } from "../state/toast";
import { BackLink } from "./back";
import { Banner } from "./banner";
import { InboxView } from "./inbox";
import { JobView } from "./job";
import { PairingView } from "./pairing";
import { SessionView } from "./session";
import { Sidebar } from "./sidebar";
import { Toasts } from "./toasts";
import { TrashView } from "./trash";
import { UsageView } from "./usage";

export function App() {
  if (pairing.value) return <PairingView />;
  const { view, id, job } = route.value;
  return (
    <>
      <Banner />
      <div class={`app at-${view}`}>
        <Sidebar />
        <main>
          <View key={id ?? job ?? view} />
        </main>
        <Toasts />
      </div>
      {modal.value}
    </>
  );
}

function View() {
  const [error] = useErrorBoundary() as [unknown, unknown];
  if (error) return <Unavailable problem={`This could not be drawn. ${messageOf(error)}`} />;
  if (route.value.view === "usage") return <UsageView />;
  if (route.value.view === "job") return <JobView id={route.value.job} />;
  if (route.value.view === "trash") return <TrashView />;
  if (route.value.id === undefined) return <InboxView />;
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
