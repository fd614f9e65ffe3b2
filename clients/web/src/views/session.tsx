// An open session: its header, the view that the route names, and what sits below that.
import { IconButton, StatusDot } from "../parts/controls";
import { Folds } from "../parts/fold";
import { Icon } from "../parts/icon";
import { itemOf } from "../state/inbox";
import { href, hrefOf, route, type SessionViewName } from "../state/route";
import { known } from "../state/sessions";
import { folderName } from "../text/format";
import { AttemptsNotice, AttemptsView, useRound } from "./attempts";
import { BackLink } from "./back";
import { ChangesView } from "./changes";
import { PinnedPlan } from "./checklist";
import { showMenu } from "./commands";
import { Composer } from "./composer";
import { Meter } from "./context";
import type { InSession } from "./props";
import { Question } from "./question";
import { ReviewBar } from "./review-bar";
import { Transcript } from "./transcript";
import { TreeView } from "./tree";

const TITLES: Record<SessionViewName, string> = {
  conversation: "Conversation",
  changes: "Changes",
  attempts: "Attempts",
  tree: "Tree",
};

export function SessionView({ conversation }: InSession) {
  const { view } = route.value;
  const round = useRound(conversation);
  const hasAttempts = view === "attempts" || Boolean(round.attempts?.length);
  return (
    <Folds.Provider value={conversation.folds}>
      <Header conversation={conversation} hasAttempts={hasAttempts} />
      {view === "conversation" && <Transcript conversation={conversation} />}
      {view === "changes" && <ChangesView conversation={conversation} />}
      {view === "attempts" && <AttemptsView conversation={conversation} round={round} />}
      {view === "tree" && <TreeView conversation={conversation} />}
      <div class="dock">
        {view === "conversation" && <PinnedPlan conversation={conversation} />}
        {view === "conversation" && <AttemptsNotice conversation={conversation} round={round} />}
        <Questions conversation={conversation} />
        {view === "conversation" && <Composer conversation={conversation} />}
        {view === "changes" && <ReviewBar conversation={conversation} />}
      </div>
    </Folds.Provider>
  );
}

function Header({ conversation, hasAttempts }: InSession & { hasAttempts: boolean }) {
  const { id, cwd, status } = conversation;
  const session = known.value.get(id);
  const parent = known.value.get(session?.parentId ?? "");
  const names = Object.keys(TITLES) as SessionViewName[];
  const views = names.filter((view) => view !== "attempts" || hasAttempts);
  return (
    <header class="bar session-bar">
      <BackLink />
      <div class="identity">
        <StatusDot status={status.value} />
        <h1>{session?.title ?? "Session"}</h1>
        <span class="place" title={cwd}>
          {session?.worktree && <Icon name="branch" />}
          {parent ? (
            <a href={hrefOf(parent.id)}>for {parent.title}</a>
          ) : (
            folderName(session?.project ?? cwd)
          )}
        </span>
      </div>
      <nav class="segments" aria-label="View">
        {views.map((view) => (
          <a href={href({ view, id })} aria-current={route.value.view === view && "page"}>
            {TITLES[view]}
            {view === "changes" && itemOf(id)?.unlanded && <i title="There is work to land" />}
          </a>
        ))}
      </nav>
      <Meter conversation={conversation} />
      <IconButton icon="more" label="Session actions" onClick={() => showMenu(conversation)} />
    </header>
  );
}

function Questions({ conversation }: InSession) {
  const [first, ...rest] = conversation.dialogs.value;
  return first ? <Question dialog={first} behind={rest.length} /> : null;
}
