// The hooks of a run's course. A run that an extension continues is several passes of Pi's agent.
import type { Entry, Message } from "agentd-client/protocol";
import type { Dispatch } from "../dispatch";
import type { Host } from "../host";
import type { Member } from "../member";
import { messageOf } from "../pi/content";
import { sendMessage } from "../pi/messages";
import type { CustomMessage } from "../pi/types";
import type { Hooks } from "./types";

type Draft = CustomMessage & { type: string; data?: unknown };

interface Boundary {
  entries?: Draft[];
  continue?: boolean;
}

export const turnHooks = {
  async turnStart(dispatch, { turn }) {
    const { host } = dispatch;
    const { progress } = host;
    progress.hasTurns = true;
    if (turn === 1 || !progress.pass) {
      const branch = host.members.want("agent_end") ? host.log.getBranch() : [];
      const start = branch.findLastIndex((entry) => has(entry, "assistant", "toolResult")) + 1;
      progress.pass = { firstTurn: turn, start };
      await dispatch.emit("agent_start");
    }
    const turnIndex = turn - (progress.pass?.firstTurn ?? 1);
    await dispatch.emit("turn_start", { turnIndex, timestamp: Date.now() });
  },

  async turnEnd(dispatch, { turn, reply }) {
    const { log, progress } = dispatch.host;
    const branch = log.getBranch();
    const at = branch.findLastIndex((entry) => has(entry, "assistant"));
    const results = branch.slice(at + 1).filter((entry) => has(entry, "toolResult"));
    const stop = reply?.stopReason;
    await boundary(dispatch, "turn_end", results.length > 0, {
      outcome: stop === "error" || stop === "aborted" ? stop : "completed",
      turnIndex: turn - (progress.pass?.firstTurn ?? 1),
      message: { content: [], ...reply, role: "assistant" },
      messageEntryId: branch[at]?.id,
      toolResults: results.map(messageOf),
      toolResultEntryIds: results.map(({ id }) => id),
    });
  },

  async beforeSettle(dispatch) {
    // Pi's agent works off its queue before it ends.
    if (dispatch.host.session.state().hasQueued) return;
    await endPass(dispatch);
    if (dispatch.host.session.state().hasQueued) return;
    await boundary(dispatch, "agent_before_settle", false, { outcome: "completed" });
  },

  async runEnd(dispatch, { outcome }) {
    const { progress } = dispatch.host;
    if (!progress.hasTurns) return;
    progress.hasTurns = false;
    await endPass(dispatch);
    await dispatch.emit("agent_settled", { aborted: outcome === "aborted" });
  },
} satisfies Partial<Hooks>;

function has(entry: Entry, ...roles: Message["role"][]): boolean {
  return entry.type === "message" && roles.includes(entry.message.role);
}

async function endPass(dispatch: Dispatch): Promise<void> {
  const { host } = dispatch;
  const { pass } = host.progress;
  host.progress.pass = undefined;
  if (!pass || !host.members.want("agent_end")) return;
  const entries = host.log.getBranch().slice(pass.start);
  const messages = entries.map(messageOf).filter((message) => message && message.role !== "system");
  await dispatch.emit("agent_end", { messages });
}

/** An event whose handlers may draft entries, and ask for one more request. */
async function boundary(dispatch: Dispatch, type: string, goesOn: boolean, fields: object) {
  const { host } = dispatch;
  const event = {
    ...fields,
    entries: [] as Draft[],
    continue: false,
    get context() {
      return preview(host);
    },
  };
  const authors = new Map<Draft, Member>();
  let continuer: Member | undefined;
  await dispatch.emit<Boundary>(type, event, {
    result(result, member) {
      event.entries = [...(result.entries ?? event.entries)];
      event.continue = result.continue ?? event.continue;
      if (result.continue) continuer = member;
    },
    after(member) {
      for (const draft of event.entries) if (!authors.has(draft)) authors.set(draft, member);
    },
  });
  for (const [draft, member] of authors) {
    if (event.entries.includes(draft)) append(host, member, draft, goesOn || event.continue);
  }
  const hasMessage = event.entries.some(({ type }) => type === "custom_message");
  if (event.continue && continuer && !goesOn && !hasMessage) {
    host.reports.unsupported(continuer, `continue without a custom_message in ${type}`);
  }
}

function append(host: Host, member: Member, draft: Draft, triggerTurn: boolean): void {
  const { type, customType, data } = draft;
  if (type === "custom") host.session.tell(member, "extension/store", { customType, data });
  else if (type === "custom_message") sendMessage(host, member, draft, { triggerTurn });
  else host.reports.unsupported(member, `drafting a ${type} entry`);
}

function preview(host: Host): object {
  const { entries: contextEntries, messages: contextMessages } = host.log.buildSessionProjection();
  const { convertToLlm } = host.packages.require<{
    convertToLlm: (messages: Message[]) => Message[];
  }>("./dist/core/messages.js");
  const llmMessages = convertToLlm(contextMessages);
  const canContinue = llmMessages.at(-1)?.role !== "assistant";
  return { contextEntries, contextMessages, llmMessages, pendingMessages: [], canContinue };
}
