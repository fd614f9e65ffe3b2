// `ctx.sessionManager`: a copy of the session's file, which each read first brings up to date.
import { dirname } from "node:path";
import type { Entry, Message } from "agentd-client/protocol";
import type { Packages } from "../packages";
import type { Session } from "../session";

interface TreeNode {
  entry: Entry;
  children: TreeNode[];
  label?: string;
}

export interface Projection {
  entries: unknown[];
  messages: Message[];
}

type Builder<T> = (entries: Entry[], leafId: string | null) => T;

export class Log {
  readonly #session: Session;
  readonly #packages: Packages;
  readonly #entries: Entry[] = [];
  readonly #byId = new Map<string, Entry>();
  readonly #labels = new Map<string, string | undefined>();
  #header: unknown;
  #leafId: string | null = null;

  constructor(session: Session, packages: Packages) {
    this.#session = session;
    this.#packages = packages;
  }

  getCwd(): string {
    return this.#session.launch.cwd;
  }

  getSessionId(): string {
    return this.#session.launch.sessionId;
  }

  getSessionName(): string | undefined {
    return this.#session.state().name ?? undefined;
  }

  getSessionFile(): string | undefined {
    return this.#session.state().path ?? undefined;
  }

  getSessionDir(): string {
    const file = this.getSessionFile();
    return file ? dirname(file) : "";
  }

  getHeader(): unknown {
    return this.#current().#header;
  }

  getEntries(): Entry[] {
    return [...this.#current().#entries];
  }

  getEntry(id: string): Entry | undefined {
    return this.#current().#byId.get(id);
  }

  getLabel(id: string): string | undefined {
    return this.#current().#labels.get(id);
  }

  getLeafId(): string | null {
    return this.#current().#leafId;
  }

  getLeafEntry(): Entry | undefined {
    return this.#byId.get(this.getLeafId() ?? "");
  }

  /** From the root down. */
  getBranch(fromId?: string): Entry[] {
    const leafId = this.getLeafId();
    // A set, since another program's file may hold a cycle.
    const branch = new Set<Entry>();
    let entry = this.#byId.get(fromId ?? leafId ?? "");
    for (; entry && !branch.has(entry); entry = this.#byId.get(entry.parentId ?? "")) {
      branch.add(entry);
    }
    return [...branch].reverse();
  }

  getTree(): TreeNode[] {
    const nodes = new Map<string, TreeNode>();
    const roots: TreeNode[] = [];
    for (const entry of this.getEntries()) {
      const node = { entry, children: [], label: this.#labels.get(entry.id) };
      (nodes.get(entry.parentId ?? "")?.children ?? roots).push(node);
      nodes.set(entry.id, node);
    }
    return roots;
  }

  buildContextEntries(): Entry[] {
    return this.#build("buildContextEntries");
  }

  buildSessionProjection(): Projection {
    return this.#build("buildSessionProjection");
  }

  #build<T>(name: string): T {
    const path = "./dist/core/session-manager.js";
    const builders = this.#packages.require<Record<string, Builder<T>>>(path);
    return builders[name]!(this.getEntries(), this.#leafId);
  }

  #current(): this {
    for (let hasMore = true; hasMore;) {
      const params = { session: this.getSessionId(), from: this.#entries.length };
      const page = this.#session.daemon.read("session/log", params);
      for (const entry of page.entries) {
        this.#entries.push(entry);
        this.#byId.set(entry.id, entry);
        if (entry.type === "label") this.#labels.set(entry.targetId, entry.label || undefined);
      }
      this.#header = page.header;
      this.#leafId = page.leafId ?? null;
      hasMore = page.hasMore;
    }
    return this;
  }
}
