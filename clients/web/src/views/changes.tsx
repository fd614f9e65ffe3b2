// A session's changes by file, to be read, commented on, rejected and landed.
import type { Comment, Review } from "agentd-client";
import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { Button, Problem, touch } from "../parts/controls";
import { Icon } from "../parts/icon";
import { show } from "../parts/modal";
import { Picker } from "../parts/options";
import { settle } from "../parts/steady";
import { reviewOf, type SessionReview } from "../state/review";
import { plural } from "../text/format";
import { ChangedFile, idOfFile, recover, Tally } from "./changed-file";
import { Remarks } from "./comments";
import type { InSession } from "./props";

export function ChangesView({ conversation }: InSession) {
  const review = reviewOf(conversation.id);
  const leaf = conversation.history.value.entries.at(-1)?.id;
  useEffect(review.refresh, [review, leaf, conversation.status.value]);
  useEffect(() => {
    // The user's own edits come with no event.
    addEventListener("focus", review.refresh);
    return () => removeEventListener("focus", review.refresh);
  }, [review]);
  const shown = review.shown.value;
  return (
    <div class="changes" role="region" aria-label="Changes" tabIndex={-1}>
      <Problem>{review.problem.value}</Problem>
      {shown && <Files review={review} shown={shown} />}
      {!shown && !review.problem.value && <span class="spinner" aria-label="Loading" />}
      <Rejections review={review} />
    </div>
  );
}

function Files({ review, shown }: { review: SessionReview; shown: Review }) {
  const { files, comments, truncated, worktree } = shown;
  const paths = new Set(files.map(({ path }) => path));
  const isOnFile = ({ path, branch }: Comment) => paths.has(path) && !branch;
  const strays = {
    comments: comments.filter((comment) => !isOnFile(comment)),
    drafts: review.drafts.filter(({ path }) => !paths.has(path)),
  };
  const hunks = useMemo(() => files.flatMap((file) => file.hunks), [files]);
  const layout = [...paths, ...hunks.map(({ id }) => id)].join("\n");
  useLayoutEffect(() => {
    // One hunk's button may have taken the place of another's.
    document.querySelectorAll(".changes header:has(.reject), .rejections").forEach(settle);
  }, [layout]);
  const pickFile = () => {
    const choices = files.map(({ path, change }) => ({
      label: path,
      detail: change,
      choose: () => reveal(path),
    }));
    show(<Picker title="Go to a file" choices={choices} />);
  };
  return (
    <>
      {files.length === 0 ? (
        <div class="blank">
          <h1>No changes</h1>
          <p>What this session changes in files shows here, and nobody else's changes do.</p>
        </div>
      ) : (
        <header>
          <h2>{plural(files.length, "file")} changed</h2>
          <Tally hunks={hunks} />
          {files.length > 1 && (
            <Button class="quiet" onClick={pickFile}>
              <Icon name="search" /> Go to a file
            </Button>
          )}
        </header>
      )}
      {files.length > 0 && (
        <p class="hint dim">{touch.matches ? "Tap a line" : "Click a line's number"} to comment.</p>
      )}
      {truncated && <p class="warn">The changes are too long, so the last files have no lines.</p>}
      {files.map((file) => (
        <ChangedFile
          key={file.path}
          review={review}
          file={file}
          comments={comments.filter((one) => one.path === file.path && isOnFile(one))}
          drafts={review.drafts.filter(({ path }) => path === file.path)}
          isFolded={review.folded.value.get(file.path)}
          hasConflict={worktree?.conflicts?.includes(file.path)}
        />
      ))}
      {strays.comments.length + strays.drafts.length > 0 && (
        <section class="changed" aria-label="Comments on other files">
          <header>
            <h3>Comments on other files</h3>
          </header>
          <Remarks review={review} {...strays} />
        </section>
      )}
    </>
  );
}

function Rejections({ review }: { review: SessionReview }) {
  if (review.rejections.length === 0) return null;
  return (
    <section class="rejections" aria-label="Rejected">
      <h3>Rejected</h3>
      {review.rejections.map((rejection) => (
        <p key={rejection.entry}>
          <span class="gist">{rejection.what}</span>
          <Button onClick={() => recover(review, rejection)}>Bring back</Button>
        </p>
      ))}
    </section>
  );
}

function reveal(path: string): void {
  const section = document.getElementById(idOfFile(path));
  section?.scrollIntoView();
  section?.querySelector("button")?.focus({ preventScroll: true });
}
