// The list of sessions: those that wait for an answer, then the jobs, and then the rest by project.
import { useState } from "preact/hooks";
import { IconButton, StatusDot } from "../parts/controls";
import { Icon } from "../parts/icon";
import { now } from "../state/clock";
import { news } from "../state/inbox";
import { href, hrefOf, route } from "../state/route";
import {
  askToNotify,
  blocked,
  childrenOf,
  hasMore,
  isListed,
  type Known,
  listMore,
  mayNotify,
  ordered,
  projects,
} from "../state/sessions";
import { age, folderName } from "../text/format";
import { visible } from "../text/visible";
import { showPalette, showShortcuts } from "./commands";
import { JobList } from "./jobs";
import { pickTheme } from "./pickers";
import { newSession, startIn } from "./start";

const FIRST_FEW = 8;

export function Sidebar() {
  const isAtInbox = route.value.view === "home";
  return (
    <nav class="sidebar" aria-label="Sessions">
      <header class="bar">
        <a class="brand" href={href({ view: "home" })}>
          agentd
        </a>
        <IconButton icon="search" label="Find a session or a command" onClick={showPalette} />
        <IconButton icon="plus" label="New session" onClick={newSession} />
      </header>
      <a class="to-inbox" href={href({ view: "home" })} aria-current={isAtInbox && "page"}>
        <Icon name="inbox" /> Inbox
        {news.value.length > 0 && <span class="tag">{news.value.length}</span>}
      </a>
      <div class="groups">
        {blocked.value.length > 0 && (
          <section class="needs-you" aria-label="Waiting for you">
            <header>
              <h2>Waiting for you</h2>
            </header>
            <Items sessions={blocked.value} />
          </section>
        )}
        <JobList />
        {projects.value.map(([cwd, sessions]) => (
          <Project key={cwd} cwd={cwd} sessions={sessions} />
        ))}
        {isListed.value && ordered.value.length === 0 && <p class="dim none">No sessions yet.</p>}
        {hasMore.value && (
          <button class="more" onClick={listMore}>
            Load older sessions
          </button>
        )}
      </div>
      <footer>
        <a
          class="button quiet"
          href={href({ view: "usage" })}
          aria-current={route.value.view === "usage"}
        >
          <Icon name="chart" /> Usage
        </a>
        <a
          class="button quiet square"
          href={href({ view: "trash" })}
          aria-label="Trash"
          title="Trash"
          aria-current={route.value.view === "trash"}
        >
          <Icon name="trash" />
        </a>
        {mayNotify.value === "default" && (
          <IconButton icon="bell" label="Notify me when a session waits" onClick={askToNotify} />
        )}
        <IconButton icon="theme" label="Theme" isLocal onClick={pickTheme} />
        <IconButton icon="keys" label="Keyboard shortcuts" isLocal onClick={showShortcuts} />
      </footer>
    </nav>
  );
}

function Project({ cwd, sessions }: { cwd: string; sessions: Known[] }) {
  const [isWhole, setWhole] = useState(false);
  const matters = ({ id, status }: Known) => status !== "idle" || id === route.value.id;
  const shown = sessions.filter(
    (session, index) => isWhole || index < FIRST_FEW || matters(session),
  );
  const name = folderName(cwd);
  const hasNamesake = projects.value.some(([other]) => other !== cwd && folderName(other) === name);
  return (
    <section aria-label={name}>
      <header>
        <h2 title={cwd}>{hasNamesake ? cwd.split("/").slice(-2).join("/") : name}</h2>
        <IconButton icon="plus" label={`New session in ${name}`} onClick={() => startIn(cwd)} />
      </header>
      <Items sessions={shown} />
      {shown.length < sessions.length && (
        <button class="more" onClick={() => setWhole(true)}>
          {sessions.length - shown.length} more
        </button>
      )}
    </section>
  );
}

function Items({ sessions }: { sessions: Known[] }) {
  if (sessions.length === 0) return null;
  return (
    <ul>
      {sessions.map(({ id, project, worktree, title, status, waitingFor, modified }) => (
        <li key={id}>
          <a href={hrefOf(id)} aria-current={id === route.value.id && "page"}>
            <StatusDot status={status} />
            <span class="title">{title}</span>
            <span class="when">
              {worktree && <Icon name="branch" />}
              {status === "blocked" ? folderName(project) : modified && age(modified, now.value)}
            </span>
            {waitingFor && <span class="waiting">{visible(waitingFor.replaceAll("`", ""))}</span>}
          </a>
          <Items
            sessions={childrenOf(id).filter(
              (child) => child.status !== "idle" || child.id === route.value.id,
            )}
          />
        </li>
      ))}
    </ul>
  );
}
