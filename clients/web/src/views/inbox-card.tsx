// One session in the inbox: what it asks, does or has done, and the next step.
import type { InboxItem } from "agentd-client";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton, Prose, StatusDot } from "../parts/controls";
import { now } from "../state/clock";
import { call } from "../state/connection";
import { isLanding } from "../state/landing";
import { href, hrefOf } from "../state/route";
import { messageOf } from "../state/toast";
import { age, folderName } from "../text/format";
import { Markdown } from "../text/markdown";
import { visible } from "../text/visible";
import { PlanGist } from "./checklist";
import { Question } from "./question";
import { ReceiptRow, Verdict } from "./receipt";

interface CardProps {
  item: InboxItem;
  isGone?: boolean;
  /** It may not shrink, as that would pull the next one under the pointer. */
  isHeld: boolean;
}

export function InboxCard({ item, isGone, isHeld }: CardProps) {
  const { sessionId: id, name, status, reason, project, worktree, updated, dialog } = item;
  const element = useRef<HTMLElement>(null);
  const height = useRef(0);
  useLayoutEffect(() => {
    height.current = element.current?.getBoundingClientRect().height ?? 0;
  });
  const canClear = reason !== "blocked" && reason !== "working";
  const clear = () => call("inbox/clear", { session: id, all: true });
  return (
    <article
      ref={element}
      class="card"
      aria-label={name}
      data-row={id}
      inert={isGone}
      style={{ minHeight: isHeld ? `${height.current}px` : undefined }}
    >
      <header>
        {status !== "idle" && <StatusDot status={status} />}
        <h3>
          <a href={hrefOf(id)}>{name}</a>
        </h3>
        <span class="place" title={project}>
          {folderName(project)}
          {worktree && worktree !== name && ` · ${worktree}`}
        </span>
        <time>{age(updated, now.value)}</time>
        {canClear && <IconButton icon="close" label="Clear from the inbox" onClick={clear} />}
      </header>
      {dialog && <Question dialog={dialog} />}
      {!dialog && <Conflicts item={item} />}
      {!dialog && (status === "idle" ? <Ending item={item} /> : <Doing item={item} />)}
    </article>
  );
}

function Doing({ item: { sessionId, doing, checklist } }: { item: InboxItem }) {
  return (
    <>
      <p class="doing">
        {isLanding(sessionId) && <span class="tag">Landing</span>}
        {doing ? <code class="gist">{visible(doing)}</code> : <span>Thinking…</span>}
      </p>
      {checklist && (
        <p class="doing">
          <PlanGist checklist={checklist} />
        </p>
      )}
    </>
  );
}

function Conflicts({ item: { conflicts = [] } }: { item: InboxItem }) {
  return conflicts.map(({ sessionId, name, files }) => (
    <p class="warn">
      Changes the same lines as <a href={hrefOf(sessionId)}>{name}</a>, in{" "}
      <code>{visible(files.join(", "))}</code>
    </p>
  ));
}

function Ending({ item }: { item: InboxItem }) {
  const { sessionId: id, reason, error, text, receipt, unlanded } = item;
  // An empty receipt matters beside a reply, which may claim more, and not beside a bare error.
  const isBlank = !text && !receipt?.fileCount && !receipt?.commandCount;
  const hasChanges = unlanded || Boolean(receipt?.fileCount);
  return (
    <>
      {reason === "interrupted" && <p class="warn">The daemon stopped while it was working.</p>}
      {error && reason !== "interrupted" && (
        <p class="bad cause">
          <Prose text={messageOf(error)} />
        </p>
      )}
      {text && <LastWords text={text} />}
      <footer>
        <Verdict {...item} />
        {receipt && !isBlank && <ReceiptRow id={`${id}/receipt`} receipt={receipt} isFolded />}
        <a class="button" href={href({ view: hasChanges ? "changes" : "conversation", id })}>
          {unlanded ? "Review and land" : hasChanges ? "Review" : "Open"}
        </a>
      </footer>
    </>
  );
}

/** The start of a reply. The conversation has the rest. */
export function LastWords({ text }: { text: string }) {
  return (
    <div class="last-words">
      <Markdown text={text} />
    </div>
  );
}
