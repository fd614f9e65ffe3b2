// An open session: its header, the conversation or the tree, and what waits for an answer.
import { IconButton, StatusDot } from "../parts/controls";
import { Folds } from "../parts/fold";
import { Icon } from "../parts/icon";
import type { Conversation } from "../state/conversation";
import { href, hrefOf, route } from "../state/route";
import { blocked, known } from "../state/sessions";
import { folderName } from "../text/format";
import { showMenu } from "./commands";
import { Composer } from "./composer";
import { Meter } from "./context";
import { Question } from "./question";
import { Transcript } from "./transcript";
import { TreeView } from "./tree";

export interface InSession {
  conversation: Conversation;
}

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

/** Shown only where the list has no room beside the view. */
export function BackLink() {
  const waiting = blocked.value.filter(({ id }) => id !== route.value.id).length;
  return (
    <a class="button quiet square back" href={href({ view: "home" })} aria-label="All sessions">
      <Icon name="back" />
      {waiting > 0 && <span class="badge">{waiting}</span>}
    </a>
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
