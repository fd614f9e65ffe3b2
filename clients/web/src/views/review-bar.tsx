// What sits below the changes: how the work stands, and the buttons that send comments and land it.
import type { Landing, ReviewedWorktree } from "agentd-client";
import { useRef } from "preact/hooks";
import { Button, IconButton, Prose } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Form, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { itemOf } from "../state/inbox";
import { forgetLanding, headline, isLanding, landings, unland } from "../state/landing";
import { reviewOf } from "../state/review";
import { href, hrefOf } from "../state/route";
import { messageOf } from "../state/toast";
import { plural } from "../text/format";
import { visible } from "../text/visible";
import { stop } from "./composer";
import { LastWords } from "./inbox-card";
import { showLandForm } from "./land-form";
import type { InSession } from "./props";
import { Checks, ReceiptRow, Verdict } from "./receipt";
import { Output } from "./tool";

export function ReviewBar({ conversation }: InSession) {
  const { id } = conversation;
  const review = reviewOf(id);
  const { comments = [], files = [], worktree } = review.shown.value ?? {};
  const isBusy = conversation.status.value !== "idle" || isLanding(id);
  const unsent = comments.filter(({ sent }) => !sent).length;
  const halfWritten = review.drafts.filter(({ text }) => text.trim()).length;
  const isLanded = hasLanded(conversation) && !worktree?.unlanded;
  const send = async () => {
    await call("review/send", { sessionId: id });
    review.refresh();
  };
  if (files.length + comments.length === 0 && !isBusy && !worktree) return null;
  return (
    <section class="review-bar" aria-label="Review">
      {isBusy ? <Progress conversation={conversation} /> : <Result id={id} />}
      {!isBusy && !!worktree?.conflicts?.length && (
        <p class="outcome warn cause">
          Conflict markers are still in <code>{visible(worktree.conflicts.join(", "))}</code>. The
          diff does not show them.
        </p>
      )}
      <footer>
        <p class="dim">
          {halfWritten > 0 ? (
            <span class="warn">{plural(halfWritten, "comment")} not added yet</span>
          ) : (
            !isBusy && <Standing {...{ id, worktree, isLanded }} />
          )}
        </p>
        {unsent > 0 && (
          <Button key="send" class="primary" disabled={isLanding(id)} onClick={send}>
            Send {plural(unsent, "comment")}
          </Button>
        )}
        {worktree && isLanded && (
          <Button key="undo" disabled={isBusy} onClick={() => confirmUndo(id, worktree)}>
            Undo the landing…
          </Button>
        )}
        {worktree && (
          <Button
            key="land"
            class={unsent === 0 && worktree.unlanded ? "primary" : undefined}
            disabled={isBusy}
            onClick={() => showLandForm(id, worktree.target ?? "its branch")}
          >
            Land…
          </Button>
        )}
      </footer>
    </section>
  );
}

function Standing(props: { id: string; worktree?: ReviewedWorktree | null; isLanded: boolean }) {
  const { id, worktree, isLanded } = props;
  if (!worktree) return <>These changes are in your folder already.</>;
  const target = <code>{worktree.target}</code>;
  // Edits by hand go unnoticed, and a pull request counts as a landing, so this claims no more.
  if (isLanded) return <>No run has changed it since it was last landed or pushed.</>;
  const item = itemOf(id);
  return (
    <>
      {item && <Verdict {...item} />}{" "}
      {worktree.unlanded ? <span>Not on {target} yet</span> : <span>It lands on {target}</span>}
    </>
  );
}

function Progress({ conversation }: InSession) {
  const { id } = conversation;
  const { check, outputs } = conversation.live.value;
  const phase = landings.value.get(id)?.phase;
  const title = isLanding(id) && (phase === "undoing" ? "Undoing the landing" : "Landing");
  // The daemon says in notices what a landing waits for, and what has gone back to the agent.
  const latest = conversation.rows.value.findLast((row) => "note" in row)?.note;
  const earlier = useRef(latest);
  const note = title && latest !== earlier.current && latest;
  const doing = check ? `Checking: ${check}` : itemOf(id)?.doing;
  return (
    <div class="outcome" role="status">
      <header>
        <span class="spinner" />
        <strong>{title || "The agent is working"}</strong>
        <span class="gist dim">{visible(doing ?? "")}</span>
        <a href={hrefOf(id)}>Watch</a>
        <Button class="quiet" onClick={() => stop(conversation)}>
          Stop
        </Button>
      </header>
      {note && (
        <p class="warn">
          <Prose text={messageOf(note.text)} />
        </p>
      )}
      {outputs.verify && <Output text={outputs.verify} follows />}
    </div>
  );
}

function Result({ id }: { id: string }) {
  const state = landings.value.get(id);
  const item = itemOf(id);
  if (state?.phase === "over") return <Outcome id={id} landing={state.landing} />;
  // The inbox remembers a failed landing that was asked for elsewhere, or before a reload.
  const problem = state?.phase === "refused" ? state.problem : item?.error;
  if (problem) {
    return (
      <p class="outcome bad cause" role="alert">
        <Prose text={messageOf(problem)} />
      </p>
    );
  }
  return (
    <>
      {item?.text && <LastWords text={item.text} />}
      {item?.receipt && (
        <div class="outcome last-receipt">
          <ReceiptRow id={`${id}/last`} receipt={item.receipt} title="Last run" isFolded />
        </div>
      )}
    </>
  );
}

function Outcome({ id, landing }: { id: string; landing: Landing }) {
  const { outcome, error, url, verification, handedBack, leftOut = [], target } = landing;
  const hasFailed = outcome === "conflict" || outcome === "check_failed";
  return (
    <div class="outcome" role="status">
      <header class={hasFailed ? "bad" : "good"}>
        <Icon name={hasFailed ? "close" : "check"} />
        <strong class="gist">{headline(landing)}</strong>
        {url && /^https?:\/\//i.test(url) && (
          <a href={url} target="_blank" rel="noopener noreferrer">
            View it
          </a>
        )}
        {!hasFailed && <a href={href({ view: "home" })}>Inbox</a>}
        <IconButton icon="close" label="Hide" onClick={() => forgetLanding(id)} />
      </header>
      {error && (
        <p class="cause">
          <Prose text={messageOf(error)} />
        </p>
      )}
      {handedBack && (
        <p>
          {hasFailed ? "The agent's repair did not help." : "The agent had to mend it first."}{" "}
          <a href={hrefOf(id)}>See what it did</a>
        </p>
      )}
      {!hasFailed && verification && <Checks id={`${id}/landing`} verification={verification} />}
      {outcome === "landed" && !verification && <p class="warn">It was not checked.</p>}
      {leftOut.length > 0 && (
        <p class="left-out">
          <span class="gist">
            Left out: <code>{visible(leftOut.join(", "))}</code>
          </span>
          <Button class="quiet" onClick={() => showLandForm(id, target)}>
            Include…
          </Button>
        </p>
      )}
    </div>
  );
}

function confirmUndo(id: string, { target }: ReviewedWorktree): void {
  const submit = () => {
    void unland(id);
    return Promise.resolve();
  };
  show(
    <Form title="Undo the landing" action={`Take it off ${target}`} isDangerous onSubmit={submit}>
      <p>
        If it is the last commit and has not been pushed, <code>{target}</code> moves back.
        Otherwise a revert lands, which has to pass the check. The work stays in the worktree.
      </p>
    </Form>,
  );
}

const hasLanded = ({ history }: Conversation) =>
  history.value.entries.some(
    (entry) => entry.type === "custom" && entry.customType === "agentd.landing",
  );
