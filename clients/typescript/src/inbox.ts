// Keeps a copy of the daemon's inbox, in its order, for those who watch it.
import type { Link } from "./link.js";
import type { InboxChange, InboxItem, InboxParams, InboxReason } from "./protocol.js";

export type InboxWatcher = (items: InboxItem[]) => void;

const REASONS: InboxReason[] = [
  "blocked",
  "interrupted",
  "failed",
  "conflict",
  "finished",
  "unlanded",
  "working",
];

export class InboxFeed {
  readonly #link: Link;
  readonly #watchers = new Set<InboxWatcher>();
  #params: InboxParams = {};
  #items: InboxItem[] = [];

  constructor(link: Link) {
    this.#link = link;
  }

  async watch(watcher: InboxWatcher, params: InboxParams): Promise<() => void> {
    const own: InboxWatcher = (items) => watcher(items);
    this.#params = params;
    await this.#subscribe(() => this.#watchers.add(own));
    return () => void this.#watchers.delete(own);
  }

  async resume(): Promise<void> {
    if (this.#watchers.size > 0) await this.#subscribe();
  }

  change({ sessionId, item }: InboxChange): void {
    const items = this.#items.filter((other) => other.sessionId !== sessionId);
    if (item) items.push(item);
    const rank = ({ reason }: InboxItem) => REASONS.indexOf(reason);
    this.#tell(items.sort((a, b) => rank(a) - rank(b) || b.updated - a.updated));
  }

  async #subscribe(onSubscribed?: () => void): Promise<void> {
    await this.#link.call("inbox/watch", this.#params, ({ items }) => {
      onSubscribed?.();
      this.#tell(items);
    });
  }

  #tell(items: InboxItem[]): void {
    this.#items = items;
    for (const watcher of this.#watchers) {
      queueMicrotask(() => this.#watchers.has(watcher) && watcher([...items]));
    }
  }
}
