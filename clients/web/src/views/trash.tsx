// The deleted sessions of every project, and the way back for each.
import type { Listed } from "agentd-client";
import { useState } from "preact/hooks";
import { Button, Problem } from "../parts/controls";
import { Icon } from "../parts/icon";
import { useFetched } from "../parts/loading";
import { now } from "../state/clock";
import { call } from "../state/connection";
import { hrefOf } from "../state/route";
import { listPages, relist } from "../state/sessions";
import { age, folderName } from "../text/format";
import { BackLink } from "./back";

export function TrashView() {
  const [pages, setPages] = useState(1);
  const { value, problem } = useFetched(() => listPages(pages, true), [pages]);
  return (
    <>
      <header class="bar">
        <BackLink />
        <div class="identity">
          <h1>Trash</h1>
        </div>
      </header>
      {value?.sessions.length === 0 ? (
        <div class="blank">
          <Icon name="trash" />
          <h1>The trash is empty</h1>
          <p>A session that you delete stays here until you restore it.</p>
        </div>
      ) : (
        <div class="trash">
          <Problem>{problem}</Problem>
          <ul aria-label="Deleted sessions">
            {value?.sessions.map((session) => <Deleted key={session.path} session={session} />)}
          </ul>
          {value?.nextCursor && (
            <Button class="more" onClick={() => setPages(pages + 1)}>
              Load older sessions
            </Button>
          )}
        </div>
      )}
    </>
  );
}

/** It stays in the list once restored, so that the next one does not come under the pointer. */
function Deleted({ session }: { session: Listed }) {
  const { sessionId, name, preview, cwd, project = cwd, modified } = session;
  const [isRestored, setRestored] = useState(false);
  const restore = async () => {
    await call("session/restore", { session: sessionId });
    setRestored(true);
    relist();
  };
  const title = name ?? preview;
  return (
    <li>
      <div>
        <h2>{isRestored ? <a href={hrefOf(sessionId)}>{title}</a> : title}</h2>
        <p class="dim" title={project}>
          {folderName(project)} · {age(modified, now.value)}
        </p>
      </div>
      {isRestored ? (
        <span class="good" role="status">
          Restored
        </span>
      ) : (
        <Button onClick={restore}>Restore</Button>
      )}
    </li>
  );
}
