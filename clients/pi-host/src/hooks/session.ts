// The hooks of a session's life: its start and end, its history and its model.
import { resolve } from "node:path";
import type { Intervention, Message } from "agentd-client/protocol";
import type { Dispatch } from "../dispatch";
import { blocksOf } from "../pi/content";
import { renewRegistration } from "../registration";
import type { Hooks } from "./types";

interface Verdict {
  cancel?: boolean;
  compaction?: { summary?: string };
  summary?: { summary?: string };
}

export const sessionHooks = {
  async projectTrust(dispatch, { folder }) {
    let decision = {};
    await dispatch.emit<{ trusted?: string; remember?: boolean }>(
      "project_trust",
      { cwd: folder },
      {
        result({ trusted, remember }) {
          if (trusted !== "yes" && trusted !== "no") return false;
          decision = { trusted: trusted === "yes", remember: remember === true };
          return true;
        },
      },
    );
    return decision;
  },

  async sessionStart(dispatch, { isReload }) {
    const { host } = dispatch;
    const { cwd } = host.launch;
    const reason = isReload ? "reload" : "startup";
    host.feed.attachIfWanted();
    await dispatch.emit("session_start", { reason });
    type Found = { skillPaths?: string[]; promptPaths?: string[] };
    await dispatch.emit<Found>(
      "resources_discover",
      { cwd, reason },
      {
        result({ skillPaths = [], promptPaths = [] }) {
          host.resources.skills.push(...skillPaths.map((path) => resolve(cwd, path)));
          host.resources.prompts.push(...promptPaths.map((path) => resolve(cwd, path)));
        },
      },
    );
    renewRegistration(host);
  },

  sessionEnd: (dispatch, { isReload }) =>
    dispatch.emit("session_shutdown", { reason: isReload ? "reload" : "quit" }),

  beforeLeave: (dispatch, { to }) =>
    intervene(dispatch, "session_before_switch", {
      reason: to ? "resume" : "new",
      targetSessionFile: to ?? undefined,
    }),

  beforeFork: (dispatch, { entryId, isClone }) =>
    intervene(dispatch, "session_before_fork", {
      entryId: entryId ?? "",
      position: isClone ? "at" : "before",
    }),

  beforeCompaction(dispatch, { reason, instructions, previousSummary, messages, ...rest }) {
    const preparation = {
      ...rest,
      messagesToSummarize: messages.filter(({ role }) => role !== "system"),
      turnPrefixMessages: [],
      isSplitTurn: false,
      previousSummary: previousSummary ?? undefined,
      fileOps: {
        read: pathsGivenTo("read", messages),
        written: pathsGivenTo("write", messages),
        edited: pathsGivenTo("edit", messages),
      },
    };
    return intervene(dispatch, "session_before_compact", {
      preparation,
      branchEntries: dispatch.host.log.getBranch(),
      customInstructions: instructions ?? undefined,
      reason,
      willRetry: reason === "overflow",
      signal: dispatch.signal,
    });
  },

  beforeMove(dispatch, { fromId, toId, summarize }) {
    const { log } = dispatch.host;
    const left = fromId ? log.getBranch(fromId) : [];
    const reached = new Set(toId ? log.getBranch(toId) : []);
    const preparation = {
      targetId: toId,
      oldLeafId: fromId,
      commonAncestorId: left.findLast((entry) => reached.has(entry))?.id ?? null,
      entriesToSummarize: left.filter((entry) => !reached.has(entry)),
      userWantsSummary: summarize,
    };
    return intervene(dispatch, "session_before_tree", { preparation, signal: dispatch.signal });
  },

  afterMove(dispatch, { fromId, toId, summarize }) {
    const { log } = dispatch.host;
    const summaryEntry = log
      .getBranch()
      .findLast((entry) => summarize && entry.type === "branch_summary" && entry.fromId === fromId);
    const newLeafId = summaryEntry?.id ?? toId;
    return dispatch.emit("session_tree", { oldLeafId: fromId, newLeafId, summaryEntry });
  },

  async modelSelect(dispatch, { model, thinking, previousModel, previousThinking }) {
    const { host } = dispatch;
    if (model !== previousModel && host.members.want("model_select")) {
      await dispatch.emit("model_select", {
        model: host.models.named(model),
        previousModel: previousModel ? host.models.named(previousModel) : undefined,
        source: "set",
      });
    }
    const previousLevel = previousThinking ?? thinking;
    if (thinking !== previousLevel) {
      await dispatch.emit("thinking_level_select", { level: thinking, previousLevel });
    }
  },
} satisfies Partial<Hooks>;

async function intervene(dispatch: Dispatch, type: string, event: object): Promise<Intervention> {
  const intervention: Intervention = {};
  await dispatch.emit<Verdict>(type, event, {
    result({ cancel, compaction, summary }) {
      intervention.summary = (compaction ?? summary)?.summary ?? intervention.summary;
      return (intervention.cancel = Boolean(cancel));
    },
  });
  return intervention;
}

function pathsGivenTo(tool: string, messages: Message[]): Set<unknown> {
  const blocks = messages.flatMap((own) => (own.role === "assistant" ? blocksOf(own.content) : []));
  const calls = blocks.filter((block) => block.type === "toolCall");
  return new Set(calls.filter(({ name }) => name === tool).map((call) => call.arguments?.path));
}
