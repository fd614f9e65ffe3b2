// `ctx.ui`: dialogs, notices and badges work, and what needs a terminal is accepted.
import { stripVTControlCharacters } from "node:util";
import { Dialogs } from "agentd-client/extension/dialogs";
import type { Level } from "agentd-client/protocol";
import type { Host } from "../host";
import type { Member } from "../member";
import { nothing } from "../reports";

interface Options {
  signal?: AbortSignal;
  timeout?: number;
}

const TERMINAL_ONLY = {
  addAutocompleteProvider: nothing,
  custom: () => Promise.resolve(),
  getEditorText: () => "",
  onTerminalInput: () => nothing,
  pasteToEditor: nothing,
  setEditorComponent: nothing,
  setEditorText: nothing,
  setFooter: nothing,
  setHeader: nothing,
  setHiddenThinkingLabel: nothing,
  setTheme: () => ({ success: false, error: "agentd has no themes" }),
  setTitle: nothing,
  setToolsExpanded: nothing,
  setWidget: nothing,
  setWorkingIndicator: nothing,
  setWorkingMessage: nothing,
  setWorkingVisible: nothing,
};

const unchanged = (text: string) => text;
const uncoloured = (_colour: string, text: string) => text;

const theme = {
  name: "plain",
  fg: uncoloured,
  bg: uncoloured,
  style: unchanged,
  bold: unchanged,
  italic: unchanged,
  underline: unchanged,
  inverse: unchanged,
  strikethrough: unchanged,
  getFgAnsi: () => "",
  getBgAnsi: () => "",
  getColorMode: () => "256color",
  getThinkingBorderColor: () => unchanged,
  getBashModeBorderColor: () => unchanged,
};

export function createUi(host: Host, member: Member): object {
  const { sessionId } = host.launch;
  const dialogs = new Dialogs(
    (method, params) => host.daemon.call(method as never, params as never),
    () => sessionId,
  );
  const prompt = async <T>(kind: string, title: string, open: () => Promise<T>) => {
    host.feed.emit(["ui_prompt_start", { reason: "ui_prompt", kind, title }]);
    try {
      return await host.clock.stoppedDuring(open);
    } finally {
      host.feed.emit(["ui_prompt_end", { reason: "ui_prompt", kind, title }]);
    }
  };
  return {
    select: (title: string, choices: string[], options?: Options) =>
      prompt("select", title, () => dialogs.select(title, choices, restate(options))),
    confirm: (title: string, message: string, options?: Options) =>
      prompt("confirm", title, () => dialogs.confirm(title, { message, ...restate(options) })),
    input: (title: string, message?: string, options?: Options) =>
      prompt("input", title, () => dialogs.input(title, { message, ...restate(options) })),
    editor: (title: string, prefill?: string) =>
      prompt("editor", title, () => dialogs.editor(title, { prefill })),
    notify(message: string, type?: Level) {
      const level = type === "warning" || type === "error" ? type : "info";
      host.session.tell(member, "session/notify", { sessionId, message: plain(message), level });
    },
    setStatus(key: string, text?: string) {
      host.session.tell(member, "extension/badge", { key, text: text ? plain(text) : undefined });
    },
    theme,
    getTheme: nothing,
    getAllThemes: () => [],
    getEditorComponent: nothing,
    getToolsExpanded: () => false,
    ...host.reports.stubs(member, "ui", TERMINAL_ONLY),
  };
}

const plain = (text: string) => stripVTControlCharacters(String(text));

function restate({ signal, timeout }: Options = {}) {
  return { signal, timeoutMs: timeout && timeout > 0 ? Math.ceil(timeout) : undefined };
}
