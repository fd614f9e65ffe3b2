// One file of a review: its hunks, and the comments at their lines. Lines are drawn when near.
import type { Comment, Hunk, ReviewedFile } from "agentd-client";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Button, touch } from "../parts/controls";
import { Icon } from "../parts/icon";
import type { CommentDraft, Rejection, SessionReview, Spot } from "../state/review";
import { lineOf, spotOf } from "../state/review";
import { tell } from "../state/toast";
import { LineText } from "../text/diff";
import { exact, plural } from "../text/format";
import { languageOf } from "../text/highlight";
import { linesOf, type PatchLine } from "../text/patch";
import { visible } from "../text/visible";
import { withOfferToForce } from "./clash";
import { Remarks } from "./comments";

interface FileProps {
  review: SessionReview;
  file: ReviewedFile;
  comments: Comment[];
  drafts: CommentDraft[];
  isFolded?: boolean;
  hasConflict?: boolean;
}

/** Lines are drawn this many at a time. */
const BLOCK_LINES = 100;
const LINE_PX = 20;
/** A longer file, such as a lock file, starts folded. */
const OPEN_LINES = 1500;
const CHANGES = { added: "new", modified: "", deleted: "deleted" };

export const idOfFile = (path: string) => `file:${encodeURIComponent(path)}`;

export function ChangedFile(props: FileProps) {
  const { file, comments, drafts, isFolded, hasConflict } = props;
  // A key that is pressed in one file's comment must not draw all the others again.
  const remarks = JSON.stringify([comments, drafts]);
  return useMemo(() => <FileSection {...props} />, [file, remarks, isFolded, hasConflict]);
}

export function Tally({ hunks }: { hunks: Hunk[] }) {
  const [added = 0, removed = 0] = useMemo(() => {
    const lines = hunks.flatMap((hunk) => hunk.lines);
    return ["+", "-"].map((sign) => lines.filter((line) => line.startsWith(sign)).length);
  }, [hunks]);
  return (
    <span class="counts">
      {added > 0 && <span class="good">+{exact(added)}</span>}{" "}
      {removed > 0 && <span class="bad">−{exact(removed)}</span>}
    </span>
  );
}

export const recover = (review: SessionReview, rejection: Rejection) =>
  withOfferToForce((force) => review.recover(rejection, force));

function FileSection(props: FileProps) {
  const { review, file, comments, drafts } = props;
  const { path, change, hunks } = file;
  const length = hunks.reduce((sum, hunk) => sum + hunk.lines.length, 0);
  const isFolded = props.isFolded ?? (length > OPEN_LINES && comments.length + drafts.length === 0);
  const nameStart = path.lastIndexOf("/") + 1;
  const toggle = () => {
    review.folded.value = new Map(review.folded.peek()).set(path, !isFolded);
  };
  return (
    <section id={idOfFile(path)} class="changed" aria-label={path}>
      <header>
        <button class="quiet name" title={path} aria-expanded={!isFolded} onClick={toggle}>
          <Icon name="chevron" />
          <code>
            <span class="dim">{visible(path.slice(0, nameStart))}</span>
            <span>{visible(path.slice(nameStart))}</span>
          </code>
        </button>
        {CHANGES[change] && <span class="tag">{CHANGES[change]}</span>}
        {props.hasConflict && <span class="tag bad">conflict</span>}
        {isFolded && comments.length > 0 && (
          <span class="tag">{plural(comments.length, "comment")}</span>
        )}
        <Tally hunks={hunks} />
        <Button class="quiet reject" onClick={() => reject(review, path, undefined, path)}>
          Reject file
        </Button>
      </header>
      {!isFolded && <Hunks {...props} />}
    </section>
  );
}

function Hunks({ review, file, comments, drafts }: FileProps) {
  const { path, hunks } = file;
  const numbered = useMemo(() => hunks.map((hunk) => ({ hunk, lines: linesOf(hunk) })), [hunks]);
  const all = useMemo(() => numbered.flatMap(({ lines }) => lines), [numbered]);
  const lineAt = ({ line, old }: Spot) =>
    all.find((one) => (old ? one.before : one.after) === line);
  const ofComments = comments.map((comment) => (comment.outdated ? undefined : lineAt(comment)));
  const ofDrafts = drafts.map((draft) => lineOf(draft, all));
  const remarksAt = (line?: PatchLine) => (
    <Remarks
      review={review}
      line={line && spotOf(path, line).line}
      comments={comments.filter((_, index) => ofComments[index] === line)}
      drafts={drafts.filter((_, index) => ofDrafts[index] === line)}
    />
  );
  const remarked = new Set([...ofComments, ...ofDrafts]);
  const comment = (line: PatchLine, row: Element) => {
    if (!ofDrafts.includes(line)) review.openDraft(path, line, all);
    else row.nextElementSibling?.querySelector("textarea")?.focus();
  };
  const drawLines = (lines: PatchLine[]) =>
    lines.flatMap((line, index) => [
      <Line key={keyOf(line)} path={path} line={line} isFirst={index === 0} onComment={comment} />,
      remarked.has(line) && <div key={`on ${keyOf(line)}`}>{remarksAt(line)}</div>,
    ]);
  const digits = String(Math.max(all.at(-1)?.before ?? 0, all.at(-1)?.after ?? 0, 10)).length;
  return (
    <div class="hunks" style={{ "--digits": digits }} onKeyDown={moveByKey}>
      {remarked.has(undefined) && remarksAt(undefined)}
      {hunks.length === 0 && (
        <p class="dim none">No lines to show: it is empty, binary, too large or secret.</p>
      )}
      {numbered.map(({ hunk, lines }) => (
        <div key={hunk.id} class="hunk">
          {hunks.length > 1 && <HunkHeader id={hunk.id} {...{ review, path, lines }} />}
          {blocksOf(lines).map((block) => (
            <WhenNear lines={block.length} isWanted={block.some((line) => remarked.has(line))}>
              {() => drawLines(block)}
            </WhenNear>
          ))}
        </div>
      ))}
    </div>
  );
}

interface HunkProps {
  review: SessionReview;
  path: string;
  id: string;
  lines: PatchLine[];
}

function HunkHeader({ review, path, id, lines }: HunkProps) {
  const numbers = lines.flatMap(({ after }) => after ?? []);
  const range = numbers.length > 1 ? `${numbers[0]}–${numbers.at(-1)}` : `${numbers[0] ?? 1}`;
  return (
    <header>
      <span>Lines {range}</span>
      <Button class="quiet reject" onClick={() => reject(review, path, id, `${path}:${range}`)}>
        Reject hunk
      </Button>
    </header>
  );
}

interface LineProps {
  path: string;
  line: PatchLine;
  /** Tab stops here, and the arrows lead to the others. */
  isFirst: boolean;
  onComment: (line: PatchLine, row: Element) => void;
}

function Line({ path, line, isFirst, onComment }: LineProps) {
  const spot = spotOf(path, line);
  const onClick = ({ target, currentTarget }: MouseEvent) => {
    // For a finger the whole line is the button. A mouse selects text there.
    const isTap = touch.matches && getSelection()?.isCollapsed;
    if (isTap || (target as Element).closest(".gutter")) onComment(line, currentTarget as Element);
  };
  return (
    <div class={`line ${line.kind}`} onClick={onClick}>
      <button
        class="gutter"
        tabIndex={isFirst ? 0 : -1}
        aria-label={`Comment on ${spot.old ? "removed line" : "line"} ${spot.line}`}
      >
        <span>{line.before}</span>
        <span>{line.after}</span>
      </button>
      <LineText line={line} language={languageOf(path)} />
    </div>
  );
}

/** Until it has been near the screen, it is a blank of about the height that it will have. */
function WhenNear(props: { lines: number; isWanted: boolean; children: () => ComponentChildren }) {
  const element = useRef<HTMLDivElement>(null);
  const [wasNear, setNear] = useState(false);
  const isDrawn = wasNear || props.isWanted;
  useEffect(() => {
    const block = element.current;
    if (wasNear || !block) return;
    const onChange = (changes: IntersectionObserverEntry[]) => {
      if (changes.some(({ isIntersecting }) => isIntersecting)) setNear(true);
    };
    const root = block.closest(".changes");
    const observer = new IntersectionObserver(onChange, { root, rootMargin: "1200px" });
    observer.observe(block);
    return () => observer.disconnect();
  }, [wasNear]);
  return (
    <div ref={element} style={{ height: isDrawn ? undefined : `${props.lines * LINE_PX}px` }}>
      {isDrawn && props.children()}
    </div>
  );
}

function reject(review: SessionReview, path: string, hunk: string | undefined, what: string) {
  return withOfferToForce(async (force) => {
    const rejection = await review.reject(path, hunk, what, force);
    const action = { label: "Undo", run: () => recover(review, rejection) };
    tell({ text: `Rejected ${what}.`, action });
  });
}

function moveByKey(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const from = event.target as HTMLElement;
  if (!step || !from.matches(".gutter")) return;
  const all = [...document.querySelectorAll<HTMLElement>(".changes .gutter")];
  all[all.indexOf(from) + step]?.focus();
  event.preventDefault();
}

function blocksOf(lines: PatchLine[]): PatchLine[][] {
  const count = Math.ceil(lines.length / BLOCK_LINES);
  return Array.from({ length: count }, (_, at) =>
    lines.slice(at * BLOCK_LINES, (at + 1) * BLOCK_LINES),
  );
}

const keyOf = ({ before, after }: PatchLine) => `${before} ${after}`;
