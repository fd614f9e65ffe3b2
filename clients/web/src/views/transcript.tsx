// The scrolling conversation. It draws a bounded window of the rows, and slides it as the reader moves.
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Icon } from "../parts/icon";
import type { Conversation } from "../state/conversation";
import type { Row } from "../state/rows";
import { report } from "../state/toast";
import { EntryRow, NoteRow } from "./entry";
import { LiveRows } from "./live";
import type { InSession } from "./props";
import { ToolRow } from "./tool";

/** Even of the shortest rows, more than two screens. */
const WINDOW_ROWS = Math.max(120, Math.ceil(screen.height / 12));
const STEP_ROWS = 12;
/** How near an edge of the window the reader may come before it slides. */
const MARGIN_PX = 600;
const AT_END_PX = 24;

export function Transcript({ conversation }: InSession) {
  const scroller = useRef<HTMLDivElement>(null);
  const { rows, start, end } = windowOf(conversation);
  const place = useMemo(() => new Place(conversation), [conversation]);

  useLayoutEffect(() => place.watch(scroller.current as HTMLElement), [place]);
  useLayoutEffect(() => place.holdAndFill());

  return (
    <div class="viewport">
      <div ref={scroller} class="transcript" role="region" aria-label="Conversation" tabIndex={0}>
        <div class="rows">
          {(start > 0 || conversation.history.value.hasOlder) && (
            <p class="edge dim">Earlier messages…</p>
          )}
          {rows.length === 0 && <p class="edge dim">Nothing has been said yet.</p>}
          {rows.slice(start, end).map((row) => (
            <RowView key={row.key} row={row} conversation={conversation} />
          ))}
          {end === rows.length && <LiveRows key="live" conversation={conversation} />}
        </div>
      </div>
      {conversation.pinned.value !== undefined && (
        <button class="latest" onClick={() => (conversation.pinned.value = undefined)}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}

function RowView({ row, conversation }: InSession & { row: Row }) {
  // Rows are made afresh with each entry, but only a call's result ever changes.
  return useMemo(
    () => (
      <div class="row" data-key={row.key}>
        {"entry" in row && <EntryRow entry={row.entry} conversation={conversation} />}
        {"call" in row && <ToolRow row={row} conversation={conversation} />}
        {"note" in row && <NoteRow level={row.note.level} text={row.note.text} />}
      </div>
    ),
    ["call" in row && row.result],
  );
}

function windowOf({ rows: { value: rows }, pinned: { value: pinned } }: Conversation) {
  const found = pinned === undefined ? -1 : rows.findIndex((row) => isKnownAs(row, pinned));
  const start = found < 0 ? Math.max(rows.length - WINDOW_ROWS, 0) : found;
  return { rows, start, end: Math.min(start + WINDOW_ROWS, rows.length) };
}

/** A result at the start of a page has a row of its own, until its call has been fetched. */
const isKnownAs = (row: Row, key: string) =>
  row.key === key || ("call" in row && row.resultId === key);

/** Keeps the end in view, or else the row being read where it is. Safari has no scroll anchoring. */
class Place {
  #scroller?: HTMLElement;
  #top = 0;
  #anchor?: { row: HTMLElement; offset: number };

  constructor(private readonly conversation: Conversation) {}

  watch(scroller: HTMLElement): () => void {
    this.#scroller = scroller;
    const observer = new ResizeObserver(() => this.#hold());
    for (const element of [scroller, ...scroller.children]) observer.observe(element);
    scroller.onscroll = () => this.#scrolled();
    // What is unfolded opens downwards, and does not push its heading out of view.
    scroller.addEventListener("click", (event) => this.#unfolding(event.target as Element), true);
    return () => {
      observer.disconnect();
      this.conversation.pinned.value = undefined;
    };
  }

  /** After the window has been drawn. */
  holdAndFill(): void {
    this.#hold();
    if (this.#top < MARGIN_PX) this.#reachBack();
    else if (this.#below() <= AT_END_PX) this.#reachOn();
  }

  #hold(): void {
    const scroller = this.#scroller as HTMLElement;
    if (this.conversation.pinned.peek() === undefined) scroller.scrollTop = scroller.scrollHeight;
    else if (this.#anchor?.row.isConnected) {
      const moved = this.#anchor.row.offsetTop - this.#anchor.offset;
      if (moved !== 0) scroller.scrollTop = this.#top + moved;
    }
    this.#remember();
  }

  #scrolled(): void {
    const { pinned } = this.conversation;
    const moved = (this.#scroller as HTMLElement).scrollTop - this.#top;
    const { rows, start, end } = windowOf(this.conversation);
    this.#remember();
    if (moved < 0 && this.#below() > AT_END_PX) {
      pinned.value = rows[start]?.key;
      if (this.#top < MARGIN_PX) this.#reachBack();
    } else if (moved > 0 && end < rows.length) {
      if (this.#below() < MARGIN_PX) this.#reachOn();
    } else if (moved > 0 && this.#below() <= AT_END_PX) {
      pinned.value = undefined;
    }
  }

  #reachBack(): void {
    const { conversation } = this;
    const { rows, start } = windowOf(conversation);
    if (start === 0) conversation.loadOlder().catch(report);
    else if (conversation.pinned.peek() !== undefined)
      conversation.pinned.value = rows[Math.max(start - STEP_ROWS, 0)]?.key;
  }

  #reachOn(): void {
    const { rows, start, end } = windowOf(this.conversation);
    if (end < rows.length)
      this.conversation.pinned.value = rows[start + Math.min(STEP_ROWS, rows.length - end)]?.key;
  }

  #unfolding(target: Element): void {
    const { rows, start } = windowOf(this.conversation);
    const isStill = this.conversation.status.peek() === "idle";
    if (isStill && this.#top > 0 && target.closest("[aria-expanded=false], .more")) {
      this.conversation.pinned.value = rows[start]?.key;
    }
  }

  #remember(): void {
    const scroller = this.#scroller as HTMLElement;
    this.#top = scroller.scrollTop;
    const rows = [...scroller.querySelectorAll<HTMLElement>(".row[data-key]")];
    // Not the first, which may be a result that the page before it is about to claim.
    const row = rows.find((row, index) => index > 0 && row.offsetTop >= this.#top) ?? rows.at(-1);
    this.#anchor = row && { row, offset: row.offsetTop };
  }

  #below(): number {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller as HTMLElement;
    return scrollHeight - scrollTop - clientHeight;
  }
}
