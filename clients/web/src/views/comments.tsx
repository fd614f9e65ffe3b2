// The comments at one place of a review, and those that are being written there.
import { AgentdError, type Comment } from "agentd-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, IconButton, Problem } from "../parts/controls";
import type { CommentDraft, SessionReview, Spot } from "../state/review";
import { messageOf } from "../state/toast";
import { visible } from "../text/visible";
import { isSubmitKey, typed } from "./fields";

interface RemarksProps {
  review: SessionReview;
  comments: Comment[];
  drafts: CommentDraft[];
  /** The number of the line above. Without one, each says what it was written on. */
  line?: number;
}

export function Remarks({ review, comments, drafts, line }: RemarksProps) {
  return (
    <div class="remarks">
      {comments.map((comment) => (
        <Stored key={comment.id} review={review} comment={comment} isApart={line === undefined} />
      ))}
      {drafts.map((draft) => (
        <Editor key={draft.key} review={review} draft={draft} line={line} />
      ))}
    </div>
  );
}

function Stored(props: { review: SessionReview; comment: Comment; isApart: boolean }) {
  const { review, comment, isApart } = props;
  const { id, author, text, sent, outdated, branch } = comment;
  return (
    <article class={sent ? "comment sent" : "comment"} aria-label="Comment">
      <header>
        <strong>{author === "user" ? "You" : "Reviewing agent"}</strong>
        <span class="tag">{sent ? "Sent" : "Not sent"}</span>
        {outdated && <span class="tag">Outdated</span>}
        {branch && <span class="tag">{branch}</span>}
        <IconButton icon="trash" label="Remove comment" onClick={() => review.removeComment(id)} />
      </header>
      {isApart && <Quote spot={comment} />}
      <p>{text}</p>
    </article>
  );
}

function Editor(props: { review: SessionReview; draft: CommentDraft; line?: number }) {
  const { review, draft, line } = props;
  const field = useRef<HTMLTextAreaElement>(null);
  const isBusy = useRef(false);
  const [problem, setProblem] = useState("");
  /** The diff has the session's changes alone, so someone else's can make its numbers wrong. */
  const [isMisplaced, setMisplaced] = useState(false);
  const isEmpty = draft.text.trim() === "";
  useLayoutEffect(() => {
    const element = field.current;
    if (review.toFocus === draft.key) {
      review.toFocus = undefined;
      element?.focus();
      element?.parentElement?.scrollIntoView({ block: "nearest" });
    }
    // The agent may move the line in mid-word. The focus follows the draft to its new place.
    return () => {
      if (document.activeElement === element) review.toFocus = draft.key;
    };
  }, []);

  const backToLine = () => {
    const row = field.current?.closest(".remarks")?.parentElement?.previousElementSibling;
    row?.querySelector<HTMLElement>(".gutter")?.focus({ preventScroll: true });
  };
  const discard = () => {
    backToLine();
    review.dropDraft(draft.key);
  };
  const add = async () => {
    if (isEmpty || isBusy.current) return;
    isBusy.current = true;
    try {
      backToLine();
      await review.addComment(draft, isMisplaced ? undefined : line);
    } catch (error) {
      setProblem(messageOf(error));
      if (error instanceof AgentdError && error.kind === "invalid_params") setMisplaced(true);
    } finally {
      isBusy.current = false;
    }
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (isSubmitKey(event)) void add();
    else if (event.key !== "Escape") return;
    else if (isEmpty) discard();
    else backToLine();
    event.preventDefault();
  };
  return (
    <div class="comment editing">
      {line === undefined && <p class="warn">This line has changed since you began.</p>}
      {line === undefined && <Quote spot={draft} />}
      <textarea
        ref={field}
        rows={2}
        aria-label="Comment"
        placeholder="What should change here?"
        onKeyDown={onKeyDown}
        {...typed(draft.text, (text) => review.editDraft(draft.key, text))}
      />
      <Problem>{problem}</Problem>
      <footer>
        <Button class="quiet" onClick={discard}>
          Discard
        </Button>
        <Button class="primary" title="Ctrl Enter" disabled={isEmpty} onClick={add}>
          {isMisplaced ? "Add with the line quoted" : "Add comment"}
        </Button>
      </footer>
    </div>
  );
}

function Quote({ spot: { path, line, quote } }: { spot: Spot & { quote: string } }) {
  return (
    <blockquote>
      <code class="dim">
        {visible(path)}:{line}
      </code>{" "}
      <code>{visible(quote.trim())}</code>
    </blockquote>
  );
}
