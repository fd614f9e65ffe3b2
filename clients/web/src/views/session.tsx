// An open session: its header, the conversation or the tree, and what waits for an answer.
import { IconButton, StatusDot } from "../parts/controls";
import { Folds } from "../parts/fold";
import { href, hrefOf, route } from "../state/route";
import { known } from "../state/sessions";
import { folderName } from "../text/format";
import { BackLink } from "./back";
import { showMenu } from "./commands";
import { Composer } from "./composer";
import { Meter } from "./context";
import type { InSession } from "./props";
import { Question } from "./question";
import { Transcript } from "./transcript";
import { TreeView } from "./tree";

export function SessionView({ conversation }: InSession) {
  const isTree = route.value.view === "tree";
  return (
    <Folds.Provider value={conversation.folds}>
      <Header conversation={conversation} />
      {isTree ? (
        <TreeView conversation={conversation} />
      ) : (
        <Transcript conversation={conversation} />
      )}
      <div class="dock">
        <Questions conversation={conversation} />
        {!isTree && <Composer conversation={conversation} />}
      </div>
    </Folds.Provider>
  );
}

function Header({ conversation }: InSession) {
  const { id, cwd, status } = conversation;
  const session = known.value.get(id);
  const parent = known.value.get(session?.parentId ?? "");
  return (
    <header class="bar session-bar">
      <BackLink />
      <div class="identity">
        <StatusDot status={status.value} />
        <h1>{session?.title ?? "Session"}</h1>
        <span class="place" title={cwd}>
          {parent ? <a href={hrefOf(parent.id)}>for {parent.title}</a> : folderName(cwd)}
        </span>
      </div>
      <nav class="segments" aria-label="View">
        {(["conversation", "tree"] as const).map((view) => (
          <a href={href({ view, id })} aria-current={route.value.view === view && "page"}>
            {view === "tree" ? "Tree" : "Conversation"}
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
  return first ? <Question key={first.dialogId} dialog={first} behind={rest.length} /> : null;
}
