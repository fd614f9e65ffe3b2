// The home screen: the sessions of every project, grouped by what they need, and unfinished jobs.
import { useRef } from "preact/hooks";
import { Button } from "../parts/controls";
import { Icon } from "../parts/icon";
import { useAim, useSettling } from "../parts/steady";
import { arrange, countMisplaced, type Group, GROUPS, hold, type Slot } from "../state/arrangement";
import { inbox } from "../state/inbox";
import { unfinishedJobs } from "../state/jobs";
import { href } from "../state/route";
import { isListed, ordered } from "../state/sessions";
import { plural } from "../text/format";
import { InboxCard } from "./inbox-card";
import { JobCard } from "./jobs";
import { newSession } from "./start";
import { newJob } from "./start-job";

export function InboxView() {
  const items = inbox.value ?? [];
  const { aim, events } = useAim();
  const list = useSettling<HTMLDivElement>();
  const drawn = useRef<Slot[]>([]);
  const isHeld = aim !== undefined && drawn.current.length > 0;
  const slots = isHeld ? hold(drawn.current, items, aim) : arrange(drawn.current, items);
  drawn.current = slots;
  const waiting = countMisplaced(slots, items);
  const jobs = unfinishedJobs.value;
  const isEmpty = slots.length + jobs.length === 0;
  return (
    <>
      <header class="bar inbox-bar">
        <a
          class="button quiet square back"
          href={href({ view: "sessions" })}
          aria-label="All sessions"
        >
          <Icon name="list" />
        </a>
        <div class="identity">
          <h1>Inbox</h1>
          {waiting > 0 && (
            <span class="tag held" title="The list holds still while you point at it">
              {plural(waiting, "update")}
            </span>
          )}
        </div>
        <Button onClick={newJob}>New job</Button>
        <Button class="primary" title="n" onClick={newSession}>
          New session
        </Button>
      </header>
      {isEmpty && inbox.value && isListed.value && <Empty />}
      <div class="inbox" hidden={isEmpty}>
        <div ref={list} {...events}>
          {(Object.keys(GROUPS) as Group[]).map((group) => (
            <Section key={group} group={group} slots={slots} aim={aim} />
          ))}
          {jobs.length > 0 && (
            <section aria-label="Unfinished jobs">
              <h2>
                Jobs <span>{jobs.length}</span>
              </h2>
              {jobs.map((job) => (
                <JobCard key={job.jobId} job={job} />
              ))}
            </section>
          )}
        </div>
      </div>
    </>
  );
}

function Section({ group, slots, aim }: { group: Group; slots: Slot[]; aim?: string }) {
  const own = slots.filter((slot) => slot.group === group);
  if (own.length === 0) return null;
  return (
    <section class={`of-${group}`} aria-label={GROUPS[group]}>
      <h2>
        {GROUPS[group]} <span>{own.length}</span>
      </h2>
      {own.map(({ item, isGone }) => (
        <InboxCard key={item.sessionId} item={item} isGone={isGone} isHeld={aim !== undefined} />
      ))}
    </section>
  );
}

function Empty() {
  const isFirst = ordered.value.length === 0;
  return (
    <div class="blank">
      <Icon name="inbox" />
      <h1>{isFirst ? "Put an agent to work" : "Nothing needs you"}</h1>
      <p>
        Start several, each in a worktree of its own. They show here while they work, ask here when
        they need you, and wait here for you to review and land them.
      </p>
      <Button class="primary" onClick={newSession}>
        Start a session
      </Button>
      <p class="hint">
        <kbd>n</kbd> starts one, <kbd>Ctrl K</kbd> finds anything, and <kbd>?</kbd> lists the keys.
      </p>
    </div>
  );
}
