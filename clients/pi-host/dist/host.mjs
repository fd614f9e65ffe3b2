// Generated from clients/pi-host/src by `npm run build`.

// ../typescript/src/protocol.ts
var ERROR_CODES = {
  /** The line is not JSON. */
  parse: -32700,
  /** The JSON is not a JSON-RPC 2.0 message. */
  invalid_request: -32600,
  /** There is no such method. */
  method_not_found: -32601,
  /** A parameter is missing or has a wrong value. */
  invalid_params: -32602,
  /** A fault in the daemon. */
  internal: -32603,
  /** No session, entry or folder matches. */
  not_found: -32001,
  /** Another process has the session open. */
  locked: -32002,
  /** No usable model is configured. */
  no_model: -32003,
  /** A configuration file is broken. */
  config: -32004,
  /** The session file cannot be read or written. */
  storage: -32005,
  /** The dialog was already answered, timed out or was withdrawn. */
  dialog_closed: -32006,
  /** A size or a count is past its limit. */
  limit: -32007,
  /** The daemon speaks another version of the protocol. */
  version: -32008,
  /** The connection is closed, or the daemon is shutting down. */
  closed: -32009,
  /** The session is working. Try again when it is idle. */
  busy: -32010,
  /** The work was started and did not succeed. */
  failed: -32011,
  /** The work was aborted. */
  aborted: -32012,
  /** An extension called it off. */
  cancelled: -32013,
  /** Someone else has changed the same lines or files, which `data.files` names. Nothing was changed. */
  clash: -32014
};

// ../typescript/src/error.ts
var AgentdError = class extends Error {
  name = "AgentdError";
  /** The JSON-RPC code. */
  code;
  /** A later daemon may send kinds that this type does not list. */
  kind;
  data;
  constructor(kind, message, options) {
    super(message, options);
    this.kind = kind;
    this.code = options?.code ?? ERROR_CODES[kind];
    this.data = options?.data ?? {};
  }
};
function fromWire({ code, message, data }) {
  const { kind, ...rest } = data ?? {};
  return new AgentdError(kind ?? "failed", message, { code, data: rest });
}
function toWire({ code, message, kind }) {
  return { code, message, data: { kind } };
}
function asError(thrown, kind) {
  if (thrown instanceof AgentdError) return thrown;
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  return new AgentdError(kind, message, { cause: thrown });
}

// ../typescript/src/extension/requests.ts
function hookOf(method) {
  return method.startsWith("hook/") ? method.slice("hook/".length) : void 0;
}
var Signals = class {
  #working = /* @__PURE__ */ new Map();
  async during(key, work) {
    const controller = new AbortController();
    this.#working.set(key, controller);
    try {
      return await work(controller.signal);
    } finally {
      if (this.#working.get(key) === controller) this.#working.delete(key);
    }
  }
  abort(key) {
    this.#working.get(key)?.abort();
  }
};

// src/pi/prompt.ts
import { dirname } from "node:path";
var READ_ONLY = [
  "cwd",
  "selectedTools",
  "hiddenTools",
  "toolSnippets",
  "toolGuidelines",
  "contextFiles",
  "skills"
];
function promptOptions(cwd, tools, skills, sections = {}) {
  return {
    cwd,
    appendSystemPrompt: sections.addendum?.replace(/^<addendum>\n|\n<\/addendum>$/g, "") ?? "",
    promptGuidelines: [],
    sections: {},
    selectedTools: [...tools],
    hiddenTools: [],
    toolSnippets: {},
    toolGuidelines: {},
    contextFiles: [],
    skills: skills.map(({ name, description, path, offered }) => ({
      name,
      description,
      filePath: path,
      baseDir: dirname(path),
      disableModelInvocation: !offered
    }))
  };
}
function changedSections(options, original) {
  const tagged = (name, text) => `<${name}>
${text}
</${name}>`;
  const { customPrompt, appendSystemPrompt } = options;
  const wanted = {
    addendum: appendSystemPrompt ? tagged("addendum", appendSystemPrompt) : null
  };
  if (customPrompt) wanted.preamble = String(customPrompt);
  const rules = options.promptGuidelines.map((rule) => `- ${rule}`).join("\n");
  for (const [name, text] of Object.entries({ rules, ...options.sections })) {
    if (text) wanted[name] = tagged(name, text);
  }
  const differs = ([name, text]) => text !== (original[name] ?? null);
  return Object.fromEntries(Object.entries(wanted).filter(differs));
}

// src/pi/ui.ts
import { stripVTControlCharacters } from "node:util";

// ../typescript/src/extension/dialogs.ts
import { randomUUID } from "node:crypto";
var Dialogs = class {
  #call;
  #sessionId;
  /** @internal */
  constructor(call, sessionId) {
    this.#call = call;
    this.#sessionId = sessionId;
  }
  async confirm(title, options) {
    return (await this.#open({ kind: "confirm", title }, options))?.optionId === "yes";
  }
  async select(title, choices, options) {
    if (choices.length === 0) return void 0;
    const offered = choices.map((label, index) => ({ id: String(index + 1), label }));
    const answer = await this.#open({ kind: "select", title, options: offered }, options);
    return offered.find(({ id }) => id === answer?.optionId)?.label;
  }
  async input(title, options) {
    return (await this.#open({ kind: "input", title }, options))?.text ?? void 0;
  }
  async editor(title, options) {
    return (await this.#open({ kind: "editor", title }, options))?.text ?? void 0;
  }
  async #open(question, { signal, ...rest } = {}) {
    if (signal?.aborted) return void 0;
    const ids = { sessionId: this.#sessionId(), dialogId: randomUUID() };
    const cancel = () => void this.#call("dialog/answer", { ...ids, cancelled: true }).catch(() => {
    });
    signal?.addEventListener("abort", cancel);
    try {
      const ended = await this.#call("dialog/open", { ...ids, ...question, ...rest });
      return ended.reason === "answered" && !ended.answer.cancelled ? ended.answer : void 0;
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }
};

// src/reports.ts
import { basename, dirname as dirname2 } from "node:path";
import { inspect } from "node:util";
var MAX_MESSAGE_LENGTH = 2e3;
var MAX_STRAYS = 20;
var Reports = class {
  #daemon;
  #launch;
  #members;
  #told = /* @__PURE__ */ new Set();
  #strays = 0;
  /** What came up while the extensions were loading. */
  #held = [];
  constructor(daemon2, launch, members) {
    this.#daemon = daemon2;
    this.#launch = launch;
    this.#members = members;
  }
  /** The daemon has the registration, and takes requests. */
  open() {
    const held = this.#held ?? [];
    this.#held = void 0;
    for (const send of held) send();
  }
  fault(member, during, thrown) {
    const message = `${during}: ${describe(thrown)}`;
    this.#send(() => this.#daemon.call("extension/report", { message, path: member?.path }));
  }
  /** An exception or a rejection that nothing caught. Only its stack can say whose it is. */
  stray(thrown) {
    if (++this.#strays > MAX_STRAYS) return;
    const stack = thrown instanceof Error ? String(thrown.stack) : "";
    const member = this.#members.all.find(({ path }) => stack.includes(path));
    this.fault(member, "uncaught error", thrown);
  }
  unsupported(member, what) {
    const { sessionId } = this.#launch;
    const key = `${member.path} ${what}`;
    if (this.#told.has(key)) return;
    this.#told.add(key);
    const message = `${nameOf(member.path)}: ${what} is unsupported in agentd, and has no effect`;
    this.#send(() => this.#daemon.call("session/notify", { sessionId, message, level: "warning" }));
  }
  /** Functions that report themselves as unsupported, and return what those in `results` do. */
  stubs(member, owner, results) {
    const stub = (name, result) => () => {
      this.unsupported(member, `${owner}.${name}`);
      return result();
    };
    return Object.fromEntries(Object.entries(results).map(([k, result]) => [k, stub(k, result)]));
  }
  #send(call) {
    if (this.#launch.isInspection) return;
    const send = () => this.#daemon.track(call().catch(() => {
    }));
    if (this.#held) this.#held.push(send);
    else send();
  }
};
var nothing = () => {
};
function describe(thrown) {
  const text = thrown instanceof Error ? thrown.message : thrown;
  return (typeof text === "string" && text ? text : inspect(thrown)).slice(0, MAX_MESSAGE_LENGTH);
}
function nameOf(path) {
  return /^index\.\w+$/.test(basename(path)) ? basename(dirname2(path)) : basename(path);
}

// src/pi/ui.ts
var TERMINAL_ONLY = {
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
  setWorkingVisible: nothing
};
var unchanged = (text) => text;
var uncoloured = (_colour, text) => text;
var theme = {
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
  getBashModeBorderColor: () => unchanged
};
function createUi(host2, member) {
  const { sessionId } = host2.launch;
  const dialogs = new Dialogs(
    (method, params) => host2.daemon.call(method, params),
    () => sessionId
  );
  const prompt = async (kind, title, open) => {
    host2.feed.emit(["ui_prompt_start", { reason: "ui_prompt", kind, title }]);
    try {
      return await host2.clock.stoppedDuring(open);
    } finally {
      host2.feed.emit(["ui_prompt_end", { reason: "ui_prompt", kind, title }]);
    }
  };
  return {
    select: (title, choices, options) => prompt("select", title, () => dialogs.select(title, choices, restate(options))),
    confirm: (title, message, options) => prompt("confirm", title, () => dialogs.confirm(title, { message, ...restate(options) })),
    input: (title, message, options) => prompt("input", title, () => dialogs.input(title, { message, ...restate(options) })),
    editor: (title, prefill) => prompt("editor", title, () => dialogs.editor(title, { prefill })),
    notify(message, type) {
      const level = type === "warning" || type === "error" ? type : "info";
      host2.session.tell(member, "session/notify", { sessionId, message: plain(message), level });
    },
    setStatus(key, text) {
      host2.session.tell(member, "extension/badge", { key, text: text ? plain(text) : void 0 });
    },
    theme,
    getTheme: nothing,
    getAllThemes: () => [],
    getEditorComponent: nothing,
    getToolsExpanded: () => false,
    ...host2.reports.stubs(member, "ui", TERMINAL_ONLY)
  };
}
var plain = (text) => stripVTControlCharacters(String(text));
function restate({ signal, timeout } = {}) {
  return { signal, timeoutMs: timeout && timeout > 0 ? Math.ceil(timeout) : void 0 };
}

// src/pi/context.ts
function createContext(host2, member, signal) {
  const { sessionId, cwd } = host2.launch;
  return {
    cwd,
    mode: "rpc",
    signal,
    ui: createUi(host2, member),
    sessionManager: host2.log,
    modelRegistry: host2.models.registryFor(member),
    scopedModels: [],
    get hasUI() {
      return host2.session.state().canAsk;
    },
    get model() {
      return host2.models.current;
    },
    get thinkingLevel() {
      return host2.models.thinking;
    },
    isIdle: () => host2.session.state().isIdle,
    isProjectTrusted: () => host2.session.state().isTrusted,
    hasPendingMessages: () => host2.session.state().hasQueued,
    getSystemPrompt: () => host2.session.state().systemPrompt,
    getContextUsage() {
      const { contextTokens: tokens, setup } = host2.session.state();
      const contextWindow = setup?.contextWindow;
      if (!contextWindow) return void 0;
      return { tokens, contextWindow, percent: 100 * tokens / contextWindow };
    },
    abort: () => host2.session.tell(member, "session/abort", { sessionId, only: "run" }),
    shutdown: () => host2.session.tell(member, "extension/quit", {}),
    compact: (options) => void compact(host2, member, options)
  };
}
function createToolContext(host2, member, signal) {
  const executeTool = () => Promise.reject(new Error("in agentd a tool cannot call another"));
  const stubs = host2.reports.stubs(member, "ctx", { executeTool });
  return Object.assign(createContext(host2, member, signal), { tools: [] }, stubs);
}
function createCommandContext(host2, member, signal, unfinished) {
  const { daemon: daemon2, launch } = host2;
  const cancelled = () => Promise.resolve({ cancelled: true });
  return Object.assign(createContext(host2, member, signal), {
    getSystemPromptOptions() {
      const { skills } = daemon2.read("skills/list", { session: launch.sessionId });
      return promptOptions(launch.cwd, host2.session.state().setup?.tools ?? [], skills);
    },
    waitForIdle: async () => host2.session.state().isIdle ? void 0 : host2.feed.idle(),
    reload: async () => void await daemon2.call("extension/reload", {}),
    navigateTree: (entry, options) => move(host2, entry, options),
    compact: (options) => void unfinished.push(compact(host2, member, options)),
    // Which session is open is a frontend's choice.
    ...host2.reports.stubs(member, "ctx", {
      newSession: cancelled,
      fork: cancelled,
      switchSession: cancelled
    })
  });
}
async function compact(host2, member, options = {}) {
  const params = { sessionId: host2.launch.sessionId, instructions: options.customInstructions };
  try {
    const compacted = await host2.daemon.call("session/compact", params);
    if (compacted.result === "nothing") throw new Error("there is nothing to compact");
    options.onComplete?.({ summary: "", ...compacted });
  } catch (error) {
    if (isKind(error, "busy")) void host2.feed.idle().then(() => compact(host2, member, options));
    else if (options.onError) options.onError(asError(error, "failed"));
    else host2.reports.fault(member, "ctx.compact", error);
  }
}
async function move(host2, entry, options = {}) {
  const { sessionId } = host2.launch;
  const { summarize, customInstructions: instructions, label } = options;
  try {
    await host2.daemon.call("session/goto", { sessionId, entry, summarize, instructions });
  } catch (error) {
    if (isKind(error, "cancelled")) return { cancelled: true };
    throw error;
  }
  if (label) await host2.daemon.call("session/label", { sessionId, entry, label });
  return { cancelled: false };
}
var isKind = (error, kind) => error instanceof AgentdError && error.kind === kind;

// src/commands.ts
function declareCommands(host2) {
  return commandsOf(host2).map(({ name, member, command }) => ({
    name,
    description: String(command.description ?? ""),
    path: member.path
  }));
}
async function runCommand(host2, call, signal) {
  const found = commandsOf(host2).find(({ name }) => name === call.name);
  if (!found) throw new Error(`no extension has the command /${call.name} any more`);
  const unfinished = [];
  const context = createCommandContext(host2, found.member, signal, unfinished);
  await found.command.handler(call.arguments, context);
  await Promise.all(unfinished);
  return {};
}
function commandsOf(host2) {
  return host2.members.loaded.flatMap(
    (member) => [...member.commands].map(([name, command]) => {
      const owners = host2.members.loaded.filter(({ commands }) => commands.has(name));
      const suffix = owners.length > 1 ? `:${owners.indexOf(member) + 1}` : "";
      return { name: name + suffix, member, command };
    })
  );
}

// ../typescript/src/peer.ts
var MAX_SENT_BYTES = 32 << 20;
var Peer = class {
  #transport;
  #serve;
  #onEnd;
  #pending = /* @__PURE__ */ new Map();
  #lastId = 0;
  #ended;
  #closing;
  /** An error with no id, which comes just before the other side hangs up. */
  #complaint;
  constructor(dial, serve2, onEnd) {
    this.#serve = serve2;
    this.#onEnd = onEnd;
    this.#transport = dial({
      message: (message) => this.#receive(message),
      closed: (reason) => {
        const complaint = this.#complaint && new AgentdError("closed", this.#complaint);
        void this.close(complaint || reason);
      }
    });
  }
  /** `onResult` runs before the next message is looked at, which a promise cannot assure. */
  call(method, params, onResult) {
    return new Promise((resolve3, reject) => {
      if (this.#ended) throw this.#ended;
      const id = ++this.#lastId;
      this.#send({ id, method, params });
      this.#pending.set(id, {
        resolve(result) {
          onResult?.(result);
          resolve3(result);
        },
        reject
      });
    });
  }
  /** Fails the calls under way with `reason`. */
  close(reason) {
    this.#closing ??= this.#transport.close();
    if (!this.#ended) {
      this.#ended = reason;
      for (const pending of this.#pending.values()) pending.reject(reason);
      this.#pending.clear();
      this.#onEnd(reason);
    }
    return this.#closing;
  }
  #receive(text) {
    if (this.#ended) return;
    const message = decode(text);
    if (!message) {
      const problem = `the other side does not speak JSON-RPC; it sent: ${text.slice(0, 80)}`;
      return void this.close(new AgentdError("parse", problem));
    }
    const { id, method, params, result, error } = message;
    this.#complaint = id === null ? error?.message : void 0;
    if (method !== void 0) return void this.#answer(id, method, params);
    if (id === void 0 || id === null) return;
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) pending?.reject(fromWire(error));
    else pending?.resolve(result);
  }
  async #answer(id, method, params) {
    try {
      const result = await this.#serve(method, params, id);
      if (id !== void 0) this.#send({ id, result: result ?? null });
    } catch (thrown) {
      const error = toWire(asError(thrown, "failed"));
      error.message = error.message.slice(0, MAX_SENT_BYTES / 8);
      if (id !== void 0) this.#send({ id, error });
    }
  }
  #send(message) {
    if (!this.#ended) this.#transport.send(encode(message));
  }
};
function decode(text) {
  try {
    const message = JSON.parse(text);
    return message.jsonrpc === "2.0" ? message : void 0;
  } catch {
    return void 0;
  }
}
function encode(message) {
  const text = JSON.stringify({ jsonrpc: "2.0", ...message }).replace(
    /\\(?:\\|ud[89a-f]..)/g,
    (escape) => escape === "\\\\" ? escape : "\uFFFD"
  );
  if (text.length * 3 > MAX_SENT_BYTES && new TextEncoder().encode(text).length > MAX_SENT_BYTES) {
    throw new AgentdError("limit", `a message has at most ${MAX_SENT_BYTES} bytes; send less`);
  }
  return text;
}

// src/channel.ts
import { readSync } from "node:fs";
import { Socket } from "node:net";
import { StringDecoder } from "node:string_decoder";

// ../typescript/src/extension/stdio.ts
import { closeSync, openSync, writeSync } from "node:fs";
var PAUSE_MS = 0.2;
var neverSet = new Int32Array(new SharedArrayBuffer(4));
function claimStdio() {
  const pipes = { input: move2(0, "r", "/dev/null"), output: move2(1, "a", "/dev/fd/2") };
  if (pipes.output === 1) process.stdout.write = process.stderr.write.bind(process.stderr);
  return pipes;
}
function writeLine(output, line) {
  const bytes = Buffer.from(`${line}
`);
  for (let written = 0; written < bytes.length; ) {
    written += whenReady(() => writeSync(output, bytes, written));
  }
}
function whenReady(transfer) {
  for (; ; ) {
    try {
      return transfer();
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(neverSet, 0, 0, PAUSE_MS);
    }
  }
}
function move2(descriptor, flags, substitute) {
  let moved;
  try {
    closeSync(openSync(substitute, flags));
    moved = openSync(`/dev/fd/${descriptor}`, flags);
  } catch {
    return descriptor;
  }
  closeSync(descriptor);
  openSync(substitute, flags);
  return moved;
}

// src/channel.ts
var CHUNK_BYTES = 64 << 10;
var Channel = class {
  #pipes = claimStdio();
  #chunk = Buffer.alloc(CHUNK_BYTES);
  #decoder = new StringDecoder();
  #lines = [];
  #onLine;
  #partial = "";
  constructor(onLine) {
    this.#onLine = onLine;
    const onread = { buffer: this.#chunk, callback: (length) => this.#receive(length) };
    const options = { fd: this.#pipes.input, writable: false, onread };
    new Socket(options).on("close", () => process.exit()).resume();
  }
  send(line) {
    try {
      writeLine(this.#pipes.output, line);
    } catch {
      process.exit(1);
    }
  }
  /** Blocks until `pick` takes a line, or the time is up. Other lines are delivered later, in order. */
  take(pick, timeoutMs) {
    const deadline = performance.now() + timeoutMs;
    const read = () => performance.now() < deadline ? readSync(this.#pipes.input, this.#chunk) : void 0;
    for (let index = this.#lines.length; ; index++) {
      while (index === this.#lines.length) {
        const length = whenReady(read);
        if (length === void 0) return void 0;
        if (length === 0) process.exit();
        this.#receive(length);
      }
      const picked = pick(this.#lines[index]);
      if (picked === void 0) continue;
      this.#lines.splice(index, 1);
      return picked;
    }
  }
  #receive(length) {
    const pieces = this.#decoder.write(this.#chunk.subarray(0, length)).split("\n");
    pieces[0] = this.#partial + pieces[0];
    this.#partial = pieces.pop();
    this.#lines.push(...pieces.filter(Boolean));
    setImmediate(() => {
      while (this.#lines.length > 0) this.#onLine(this.#lines.shift());
    });
    return true;
  }
};

// src/daemon.ts
var READ_TIMEOUT_MS = 1e4;
var Daemon = class {
  #peer;
  #channel;
  /** For each request being served, what has been sent since it came. */
  #flushes = /* @__PURE__ */ new Set();
  /** Results that hold until anything else runs or is sent, so a getter in a loop costs one trip. */
  #recent = /* @__PURE__ */ new Map();
  #lastRead = 0;
  constructor(serve2) {
    let deliver;
    const channel = this.#channel = new Channel((line) => deliver(line));
    this.#peer = new Peer(
      (receiver) => {
        deliver = (line) => receiver.message(line);
        return { send: (line) => channel.send(line), close: () => Promise.resolve() };
      },
      serve2,
      () => process.exit(1)
    );
  }
  call(method, params, onResult) {
    this.#recent.clear();
    return this.#peer.call(method, params, onResult);
  }
  /** Blocks. The daemon serves requests in order, so the result reflects what was sent before. */
  read(method, params) {
    const key = JSON.stringify([method, params]);
    if (!this.#recent.has(key)) {
      this.#recent.set(key, this.#roundTrip(method, params));
      queueMicrotask(() => this.#recent.clear());
    }
    return this.#recent.get(key);
  }
  /** Holds back the answers to the requests being served until `sent` has settled. */
  track(sent) {
    for (const flush of this.#flushes) flush.push(sent);
  }
  /** Earlier calls are not waited for, since one of them may be what waits for this request. */
  async flushing(work) {
    const flush = [];
    this.#flushes.add(flush);
    try {
      return await work();
    } finally {
      this.#flushes.delete(flush);
      await Promise.allSettled(flush);
    }
  }
  #roundTrip(method, params) {
    const id = `read-${++this.#lastRead}`;
    this.#channel.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    const response = this.#channel.take((line) => {
      const message = line.includes(id) ? JSON.parse(line) : void 0;
      return message?.id === id ? message : void 0;
    }, READ_TIMEOUT_MS);
    if (!response) throw new AgentdError("limit", `the daemon did not answer ${method} in time`);
    if (response.error) throw fromWire(response.error);
    return response.result;
  }
};

// src/budget.ts
import { createContext as createContext2, Script } from "node:vm";
var HANDLER_SHARE = 0.8;
var MIN_MS = 20;
var MAX_TIMER_MS = 2 ** 31 - 1;
var Clock = class {
  #stops = 0;
  #stoppedAt = 0;
  #stoppedFor = 0;
  now() {
    return (this.#stops > 0 ? this.#stoppedAt : performance.now()) - this.#stoppedFor;
  }
  async stoppedDuring(work) {
    if (this.#stops++ === 0) this.#stoppedAt = performance.now();
    try {
      return await work();
    } finally {
      if (--this.#stops === 0) this.#stoppedFor += performance.now() - this.#stoppedAt;
    }
  }
};
var Budget = class {
  #clock;
  #end;
  constructor(clock, totalMs) {
    this.#clock = clock;
    this.#end = clock.now() + totalMs;
  }
  /** Fails if `work` takes more than its share. Nothing can stop what it has begun. */
  async spend(work, share = HANDLER_SHARE) {
    const start2 = this.#clock.now();
    const allowed = bounded((this.#end - start2) * share);
    const overdue = () => new Error(`it did not finish within ${allowed} ms`);
    let timer;
    try {
      return await new Promise((resolve3, reject) => {
        const check = () => {
          const left = start2 + allowed - this.#clock.now();
          if (left > 0) timer = setTimeout(check, bounded(left));
          else reject(overdue());
        };
        check();
        Promise.resolve(interruptibly(work, allowed, overdue)).then(resolve3, reject);
      });
    } finally {
      clearTimeout(timer);
    }
  }
};
var bounded = (ms) => Math.min(Math.max(Math.round(ms), MIN_MS), MAX_TIMER_MS);
var caller = new Script("work()");
var scope = createContext2({});
function interruptibly(work, timeout, overdue) {
  scope.work = work;
  try {
    return caller.runInContext(scope, { timeout, displayErrors: false });
  } catch (error) {
    const code = error?.code;
    throw code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? overdue() : error;
  }
}

// src/dispatch.ts
var Dispatch = class {
  constructor(host2, signal, timeoutMs = host2.launch.timeoutMs) {
    this.host = host2;
    this.signal = signal;
    this.budget = new Budget(host2.clock, timeoutMs);
  }
  host;
  signal;
  budget;
  /** All handlers get the same `event`, so each sees what those before it have changed. */
  async emit(type, event = {}, listener = {}) {
    const { host: host2 } = this;
    Object.assign(event, { type });
    const calls = host2.members.loaded.flatMap(
      (member) => [...member.handlers].filter(({ event: event2 }) => event2 === type).map((own) => ({ member, ...own }))
    );
    for (const { member, handler } of calls) {
      const failed = new AbortController();
      const signal = AbortSignal.any([this.signal, failed.signal]);
      const context = Object.assign(createContext(host2, member, signal), listener.context);
      try {
        const result = await this.budget.spend(() => handler(event, context));
        if (result !== void 0 && result !== null) {
          if (listener.result?.(result, member)) return;
        }
        listener.after?.(member);
      } catch (error) {
        failed.abort();
        host2.reports.fault(member, type, error);
        if (listener.failure?.(error, member)) return;
      }
    }
  }
};
function dispatchWatched(host2, [type, event]) {
  const dispatch = new Dispatch(host2, new AbortController().signal);
  return dispatch.emit(type, event, {
    result({ message }, member) {
      if (message) host2.reports.unsupported(member, `replacing the message in ${type}`);
    }
  });
}

// src/pi/content.ts
function split(content) {
  const blocks = blocksOf(content);
  return {
    text: blocks.flatMap((block) => block.type === "text" ? [block.text] : []).join("\n"),
    images: blocks.filter((block) => block.type === "image")
  };
}
function blocksOf(content) {
  return typeof content === "string" ? [{ type: "text", text: content }] : [...content ?? []];
}
function imageBlocks(images) {
  return images.length > 0 ? images.map((image) => ({ ...image, type: "image" })) : void 0;
}
function injectionOf({ customType, content, display, details }) {
  return { ...split(content), customType: String(customType), hidden: !display, details };
}
function messageOf(entry) {
  if (entry.type === "message") return entry.message;
  if (entry.type !== "custom_message") return void 0;
  const { customType, content, display, details } = entry;
  const timestamp = Date.parse(entry.timestamp ?? "");
  return { role: "custom", customType, content, display, details, timestamp };
}

// src/tools.ts
var TIMEOUT_MS = 24 * 60 * 60 * 1e3;
function checkTool({ name, parameters }) {
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name)) {
    throw new Error(`the tool name "${name}" is not 1 to 64 letters, digits, _ and -`);
  }
  if (typeof parameters !== "object" || !JSON.stringify(parameters).startsWith("{")) {
    throw new Error(`the parameters of the tool ${name} are not a JSON Schema`);
  }
}
function toolsOf(host2) {
  const tools = /* @__PURE__ */ new Map();
  for (const member of host2.members.loaded) {
    for (const [name, tool] of member.tools) {
      if (!tools.has(name)) tools.set(name, { member, tool });
    }
  }
  return tools;
}
function declareTools(host2) {
  const isOffered = ({ name, exposure, defaultActive }) => exposure !== "hidden" && (defaultActive !== false || host2.chosenTools.has(name));
  const tools = [...toolsOf(host2).values()].map(({ tool }) => tool);
  return tools.filter(isOffered).map((tool) => ({
    name: tool.name,
    description: [tool.description, tool.promptSnippet, tool.promptGuidelines].flat().filter(Boolean).join("\n"),
    parameters: tool.parameters,
    readOnly: tool.annotations?.readOnlyHint === true,
    timeoutMs: TIMEOUT_MS
  }));
}
function validate(host2, tool, args) {
  const { validateToolArguments } = host2.packages.require("@earendil-works/pi-ai/utils/validation");
  return validateToolArguments(tool, { name: tool.name, arguments: args });
}
async function runTool(host2, { callId, name, arguments: args }, signal) {
  const found = toolsOf(host2).get(name);
  if (!found) throw new Error(`no extension has the tool ${name} any more`);
  const { member, tool } = found;
  let shown = "";
  const onUpdate = (update) => {
    const { text } = split(update?.content);
    const added = text.startsWith(shown) ? text.slice(shown.length) : `
${text}`;
    shown = text;
    if (!added) return;
    host2.daemon.track(
      host2.daemon.call("extension/output", { callId, text: added }).catch(() => {
      })
    );
  };
  const context = createToolContext(host2, member, signal);
  const outcome = await tool.execute(callId, validate(host2, tool, args), signal, onUpdate, context);
  return {
    ...split(outcome?.content),
    details: outcome?.details,
    isError: outcome?.isError === true,
    isFinal: outcome?.terminate === true
  };
}

// src/hooks/calls.ts
var callHooks = {
  async toolCall(dispatch, { callId, name, arguments: given }) {
    const { host: host2 } = dispatch;
    const before = JSON.stringify(given);
    let input;
    try {
      input = prepare(host2, name, given);
    } catch (error) {
      return { block: describe(error) };
    }
    const event = { toolCallId: callId, toolName: name, input };
    let block;
    await dispatch.emit("tool_call", event, {
      result(result, member) {
        if (!result.block) return false;
        block = String(result.reason || `${nameOf(member.path)} blocked this call`);
        if (result.terminate) host2.reports.unsupported(member, "terminate in tool_call");
        return true;
      },
      failure(error, member) {
        block = `${nameOf(member.path)} failed to check this call: ${describe(error)}`;
        return true;
      }
    });
    if (block !== void 0) return { block };
    return JSON.stringify(event.input) === before ? {} : { arguments: event.input };
  },
  async toolResult(dispatch, { callId, name, arguments: input, content, details, isError }) {
    const event = { toolCallId: callId, toolName: name, input, content, details, isError };
    const change = {};
    await dispatch.emit("tool_result", event, {
      result({ content: content2, details: details2, isError: isError2 }) {
        if (content2 !== void 0) change.content = blocksOf(content2);
        if (details2 !== void 0) change.details = details2;
        if (isError2 !== void 0) change.isError = Boolean(isError2);
        Object.assign(event, change);
      }
    });
    return change;
  }
};
function prepare(host2, name, given) {
  const tool = toolsOf(host2).get(name)?.tool;
  if (!tool) return given;
  const prepared = tool.prepareArguments?.(given) ?? given;
  try {
    return validate(host2, tool, prepared);
  } catch {
    return prepared;
  }
}

// src/hooks/requests.ts
var requestHooks = {
  async input(dispatch, { text, images, delivery, fromExtension }) {
    const event = {
      text,
      images: imageBlocks(images),
      source: fromExtension ? "extension" : "rpc",
      streamingBehavior: delivery ?? void 0
    };
    let change = {};
    await dispatch.emit("input", event, {
      result({ action, text: text2, images: images2 = event.images }) {
        if (action === "handled") change = { handled: true };
        if (action === "transform") {
          change = { text: String(text2), images: split(images2).images };
          Object.assign(event, { text: change.text, images: images2 });
        }
        return change.handled;
      }
    });
    return change;
  },
  async beforeRun(dispatch, { prompt, images, systemPrompt, sections, tools, skills }) {
    const { launch, reports } = dispatch.host;
    const options = promptOptions(launch.cwd, tools, skills, sections);
    const fixed = new Map(READ_ONLY.map((name) => [name, JSON.stringify(options[name])]));
    const messages = [];
    let changed = {};
    const render = () => {
      if (options.forceSystemPrompt !== void 0) return String(options.forceSystemPrompt);
      const own = changedSections(options, sections);
      if (Object.keys(own).length === 0) return systemPrompt;
      return Object.values({ ...sections, ...own }).filter(Boolean).join("\n\n");
    };
    const event = {
      messageType: "user",
      prompt,
      images: imageBlocks(images),
      systemPromptOptions: options,
      get systemPrompt() {
        return render();
      }
    };
    await dispatch.emit("before_agent_start", event, {
      context: { getSystemPrompt: render },
      result({ message, systemPrompt: systemPrompt2 }) {
        if (message) messages.push(injectionOf(message));
        options.forceSystemPrompt = systemPrompt2 ?? options.forceSystemPrompt;
      },
      after(member) {
        changed = changedSections(options, sections);
        for (const [name, before] of fixed) {
          const now = JSON.stringify(options[name]);
          if (now !== before) reports.unsupported(member, `changing systemPromptOptions.${name}`);
          fixed.set(name, now);
        }
      }
    });
    if (options.forceSystemPrompt === void 0) return { sections: changed, messages };
    return { systemPrompt: render(), messages };
  },
  async context(dispatch, { messages: original }) {
    const before = JSON.stringify(original);
    const pass = async (type, messages2) => {
      const event = { messages: messages2 };
      await dispatch.emit(type, event, {
        result({ messages: messages3 }) {
          if (messages3) event.messages = [...messages3];
        }
      });
      return event.messages;
    };
    const isSystem = ({ role }) => role === "system";
    const spoken = original.filter((message) => !isSystem(message));
    const passed = await pass("context", [...spoken]);
    const isSame = passed.length === spoken.length && passed.every((own, at) => own === spoken[at]);
    const whole = isSame ? original : [...original.filter(isSystem), ...passed];
    const messages = await pass("context_with_system", whole);
    return JSON.stringify(messages) === before ? {} : { messages };
  },
  async providerHeaders(dispatch, { headers: original }) {
    const event = { headers: { ...original } };
    await dispatch.emit("before_provider_headers", event);
    const changed = Object.keys({ ...original, ...event.headers }).filter((name) => event.headers[name] !== original[name]).map((name) => [name, event.headers[name]?.toString() ?? null]);
    return { headers: Object.fromEntries(changed) };
  },
  async providerRequest(dispatch, { payload }) {
    const before = JSON.stringify(payload);
    const event = { payload };
    await dispatch.emit("before_provider_request", event, {
      result: (payload2) => void (event.payload = payload2)
    });
    return JSON.stringify(event.payload) === before ? {} : { payload: event.payload };
  },
  providerResponse: (dispatch, { status, headers }) => dispatch.emit("after_provider_response", { status, headers })
};

// src/hooks/session.ts
import { resolve } from "node:path";

// src/hooks/events.ts
var WATCHED = [
  "message_start",
  "message_update",
  "message_end",
  "tool_execution_start",
  "tool_execution_update",
  "tool_execution_end",
  "session_compact",
  "session_compact_failed",
  "session_info_changed"
];
var NEEDS = new Map([
  ["project_trust", ["projectTrust"]],
  ["resources_discover", ["sessionStart"]],
  ["session_start", ["sessionStart"]],
  ["session_shutdown", ["sessionEnd"]],
  ["session_before_switch", ["beforeLeave"]],
  ["session_before_fork", ["beforeFork"]],
  ["session_before_compact", ["beforeCompaction"]],
  ["session_before_tree", ["beforeMove"]],
  ["session_tree", ["afterMove"]],
  ["model_select", ["modelSelect"]],
  ["thinking_level_select", ["modelSelect"]],
  ["input", ["input"]],
  ["before_agent_start", ["beforeRun"]],
  ["context", ["context"]],
  ["context_with_system", ["context"]],
  ["before_provider_headers", ["providerHeaders"]],
  ["before_provider_request", ["providerRequest"]],
  ["after_provider_response", ["providerResponse"]],
  ["tool_call", ["toolCall"]],
  ["tool_result", ["toolResult"]],
  ["turn_start", ["turnStart"]],
  ["turn_end", ["turnStart", "turnEnd"]],
  // Only a turn tells a run of the model from one that just carries out a command.
  ["agent_start", ["turnStart"]],
  ["agent_end", ["turnStart", "beforeSettle", "runEnd"]],
  ["agent_before_settle", ["beforeSettle"]],
  ["agent_settled", ["turnStart", "runEnd"]],
  ["ui_prompt_start", []],
  ["ui_prompt_end", []],
  // The host attaches in that hook.
  ...WATCHED.map((event) => [event, ["sessionStart"]])
]);
function isSupported(event) {
  return NEEDS.has(event);
}
function hooksFor(events) {
  return [...new Set(events.flatMap((event) => NEEDS.get(event) ?? []))].sort();
}

// src/registration.ts
function firstRegistration(host2) {
  const registration = registrationOf(host2);
  host2.session.registered = JSON.stringify(registration);
  setImmediate(() => host2.reports.open());
  return registration;
}
function renewRegistration(host2) {
  const { session, feed } = host2;
  if (!session.isOpen) return;
  const registration = registrationOf(host2);
  const text = JSON.stringify(registration);
  if (text === session.registered) return;
  session.registered = text;
  session.tell(void 0, "extension/register", registration);
  feed.attachIfWanted();
}
function registrationOf(host2) {
  const { all, loaded } = host2.members;
  const events = loaded.flatMap(({ events: events2 }) => events2);
  if ([...toolsOf(host2).values()].some(({ tool }) => "prepareArguments" in tool)) {
    events.push("tool_call");
  }
  const flags = new Map(loaded.flatMap(({ flags: flags2 }) => [...flags2]));
  return {
    hooks: hooksFor(events),
    tools: declareTools(host2),
    commands: declareCommands(host2),
    flags: [...flags].map(([name, flag]) => ({
      name,
      description: String(flag.description ?? "")
    })),
    ...host2.resources,
    checksArguments: true,
    members: all.map((member) => member.info())
  };
}

// src/hooks/session.ts
var sessionHooks = {
  async projectTrust(dispatch, { folder }) {
    let decision = {};
    await dispatch.emit(
      "project_trust",
      { cwd: folder },
      {
        result({ trusted, remember }) {
          if (trusted !== "yes" && trusted !== "no") return false;
          decision = { trusted: trusted === "yes", remember: remember === true };
          return true;
        }
      }
    );
    return decision;
  },
  async sessionStart(dispatch, { isReload }) {
    const { host: host2 } = dispatch;
    const { cwd } = host2.launch;
    const reason = isReload ? "reload" : "startup";
    host2.feed.attachIfWanted();
    await dispatch.emit("session_start", { reason });
    await dispatch.emit(
      "resources_discover",
      { cwd, reason },
      {
        result({ skillPaths = [], promptPaths = [] }) {
          host2.resources.skills.push(...skillPaths.map((path) => resolve(cwd, path)));
          host2.resources.prompts.push(...promptPaths.map((path) => resolve(cwd, path)));
        }
      }
    );
    renewRegistration(host2);
  },
  sessionEnd: (dispatch, { isReload }) => dispatch.emit("session_shutdown", { reason: isReload ? "reload" : "quit" }),
  beforeLeave: (dispatch, { to }) => intervene(dispatch, "session_before_switch", {
    reason: to ? "resume" : "new",
    targetSessionFile: to ?? void 0
  }),
  beforeFork: (dispatch, { entryId, isClone }) => intervene(dispatch, "session_before_fork", {
    entryId: entryId ?? "",
    position: isClone ? "at" : "before"
  }),
  beforeCompaction(dispatch, { reason, instructions, previousSummary, messages, ...rest }) {
    const preparation = {
      ...rest,
      messagesToSummarize: messages.filter(({ role }) => role !== "system"),
      turnPrefixMessages: [],
      isSplitTurn: false,
      previousSummary: previousSummary ?? void 0,
      fileOps: {
        read: pathsGivenTo("read", messages),
        written: pathsGivenTo("write", messages),
        edited: pathsGivenTo("edit", messages)
      }
    };
    return intervene(dispatch, "session_before_compact", {
      preparation,
      branchEntries: dispatch.host.log.getBranch(),
      customInstructions: instructions ?? void 0,
      reason,
      willRetry: reason === "overflow",
      signal: dispatch.signal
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
      userWantsSummary: summarize
    };
    return intervene(dispatch, "session_before_tree", { preparation, signal: dispatch.signal });
  },
  afterMove(dispatch, { fromId, toId, summarize }) {
    const { log } = dispatch.host;
    const summaryEntry = log.getBranch().findLast((entry) => summarize && entry.type === "branch_summary" && entry.fromId === fromId);
    const newLeafId = summaryEntry?.id ?? toId;
    return dispatch.emit("session_tree", { oldLeafId: fromId, newLeafId, summaryEntry });
  },
  async modelSelect(dispatch, { model, thinking, previousModel, previousThinking }) {
    const { host: host2 } = dispatch;
    if (model !== previousModel && host2.members.want("model_select")) {
      await dispatch.emit("model_select", {
        model: host2.models.named(model),
        previousModel: previousModel ? host2.models.named(previousModel) : void 0,
        source: "set"
      });
    }
    const previousLevel = previousThinking ?? thinking;
    if (thinking !== previousLevel) {
      await dispatch.emit("thinking_level_select", { level: thinking, previousLevel });
    }
  }
};
async function intervene(dispatch, type, event) {
  const intervention = {};
  await dispatch.emit(type, event, {
    result({ cancel, compaction, summary }) {
      intervention.summary = (compaction ?? summary)?.summary ?? intervention.summary;
      return intervention.cancel = Boolean(cancel);
    }
  });
  return intervention;
}
function pathsGivenTo(tool, messages) {
  const blocks = messages.flatMap((own) => own.role === "assistant" ? blocksOf(own.content) : []);
  const calls = blocks.filter((block) => block.type === "toolCall");
  return new Set(calls.filter(({ name }) => name === tool).map((call) => call.arguments?.path));
}

// src/pi/messages.ts
function sendMessage(host2, member, message, { triggerTurn, deliverAs } = {}) {
  const params = {
    ...injectionOf(message),
    delivery: deliverAs === "followUp" ? "followUp" : "steer",
    whenIdle: deliverAs === "nextTurn" ? "hold" : triggerTurn ? "run" : "store"
  };
  const send = () => host2.session.tell(member, "extension/send", params);
  const wantsNoAnswer = triggerTurn === false || deliverAs === "nextTurn";
  if (wantsNoAnswer && !host2.session.state().isIdle) void host2.feed.idle().then(send);
  else send();
}

// src/hooks/turns.ts
var turnHooks = {
  async turnStart(dispatch, { turn }) {
    const { host: host2 } = dispatch;
    const { progress } = host2;
    progress.hasTurns = true;
    if (turn === 1 || !progress.pass) {
      const branch = host2.members.want("agent_end") ? host2.log.getBranch() : [];
      const start2 = branch.findLastIndex((entry) => has(entry, "assistant", "toolResult")) + 1;
      progress.pass = { firstTurn: turn, start: start2 };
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
      toolResultEntryIds: results.map(({ id }) => id)
    });
  },
  async beforeSettle(dispatch) {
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
  }
};
function has(entry, ...roles) {
  return entry.type === "message" && roles.includes(entry.message.role);
}
async function endPass(dispatch) {
  const { host: host2 } = dispatch;
  const { pass } = host2.progress;
  host2.progress.pass = void 0;
  if (!pass || !host2.members.want("agent_end")) return;
  const entries = host2.log.getBranch().slice(pass.start);
  const messages = entries.map(messageOf).filter((message) => message && message.role !== "system");
  await dispatch.emit("agent_end", { messages });
}
async function boundary(dispatch, type, goesOn, fields) {
  const { host: host2 } = dispatch;
  const event = {
    ...fields,
    entries: [],
    continue: false,
    get context() {
      return preview(host2);
    }
  };
  const authors = /* @__PURE__ */ new Map();
  let continuer;
  await dispatch.emit(type, event, {
    result(result, member) {
      event.entries = [...result.entries ?? event.entries];
      event.continue = result.continue ?? event.continue;
      if (result.continue) continuer = member;
    },
    after(member) {
      for (const draft of event.entries) if (!authors.has(draft)) authors.set(draft, member);
    }
  });
  for (const [draft, member] of authors) {
    if (event.entries.includes(draft)) append(host2, member, draft, goesOn || event.continue);
  }
  const hasMessage = event.entries.some(({ type: type2 }) => type2 === "custom_message");
  if (event.continue && continuer && !goesOn && !hasMessage) {
    host2.reports.unsupported(continuer, `continue without a custom_message in ${type}`);
  }
}
function append(host2, member, draft, triggerTurn) {
  const { type, customType, data } = draft;
  if (type === "custom") host2.session.tell(member, "extension/store", { customType, data });
  else if (type === "custom_message") sendMessage(host2, member, draft, { triggerTurn });
  else host2.reports.unsupported(member, `drafting a ${type} entry`);
}
function preview(host2) {
  const { entries: contextEntries, messages: contextMessages } = host2.log.buildSessionProjection();
  const { convertToLlm } = host2.packages.require("./dist/core/messages.js");
  const llmMessages = convertToLlm(contextMessages);
  const canContinue = llmMessages.at(-1)?.role !== "assistant";
  return { contextEntries, contextMessages, llmMessages, pendingMessages: [], canContinue };
}

// src/hooks/index.ts
var HOOKS = { ...sessionHooks, ...requestHooks, ...turnHooks, ...callHooks };
var MAX_SESSION_END_MS = 1e4;
var CATCH_UP_SHARE = 0.1;
async function serveHook(host2, hook, params, signal) {
  const dispatch = new Dispatch(host2, signal, timeFor(hook, host2.launch.timeoutMs));
  if (hook !== "modelSelect") {
    await dispatch.budget.spend(() => host2.feed.handled, CATCH_UP_SHARE).catch(() => {
    });
  }
  return HOOKS[hook](dispatch, params);
}
function timeFor(hook, timeoutMs) {
  if (hook === "beforeCompaction" || hook === "beforeMove") return timeoutMs * 10;
  return hook === "sessionEnd" ? Math.min(timeoutMs, MAX_SESSION_END_MS) : timeoutMs;
}

// src/translator.ts
var MAX_OUTPUT_LENGTH = 50 << 10;
var Translator = class {
  #calls = /* @__PURE__ */ new Map();
  /** The blocks of the reply that is streaming, by their kind and for calls their index. */
  #reply;
  #reason = "manual";
  translate(event) {
    switch (event.type) {
      case "text_delta":
      case "thinking_delta":
      case "tool_call_delta":
        return this.#delta(event);
      case "entry":
        return this.#entry(event.entry);
      case "tool_start": {
        const call = { toolName: event.name, args: event.arguments };
        this.#calls.set(event.callId, { ...call, output: "" });
        return [["tool_execution_start", { toolCallId: event.callId, ...call }]];
      }
      case "tool_output":
        return this.#output(event.callId, event.text);
      case "compaction_start":
        this.#reason = event.reason;
        return [];
      case "compaction_end": {
        const aborted = event.aborted ?? false;
        const failure = { errorMessage: event.error, aborted, fromExtension: false };
        return event.error ? [["session_compact_failed", { ...this.#cause(), ...failure }]] : [];
      }
      case "retry":
      case "run_end":
        this.#reply = void 0;
        this.#calls.clear();
        return [];
      default:
        return [];
    }
  }
  #cause() {
    return { reason: this.#reason, willRetry: this.#reason === "overflow" };
  }
  #entry(entry) {
    if (entry.type === "session_info") {
      return [["session_info_changed", { name: entry.name || void 0 }]];
    }
    if (entry.type === "compaction") {
      const fromExtension = entry.fromHook === true;
      return [["session_compact", { ...this.#cause(), compactionEntry: entry, fromExtension }]];
    }
    const message = messageOf(entry);
    return message ? this.#message(message) : [];
  }
  #message(message) {
    const events = [];
    if (message.role === "toolResult") {
      const { toolCallId = "", toolName, content, details, isError, durationMs } = message;
      this.#calls.delete(toolCallId);
      const result = { content, details };
      events.push(["tool_execution_end", { toolCallId, toolName, result, isError, durationMs }]);
    }
    if (message.role === "assistant" && this.#reply) this.#reply = void 0;
    else events.push(["message_start", { message }]);
    return [...events, ["message_end", { message }]];
  }
  #output(toolCallId, text) {
    const call = this.#calls.get(toolCallId);
    if (!call) return [];
    call.output = (call.output + text).slice(-MAX_OUTPUT_LENGTH);
    const { toolName, args, output } = call;
    const partialResult = { content: [{ type: "text", text: output }] };
    return [["tool_execution_update", { toolCallId, toolName, args, partialResult }]];
  }
  #delta(delta) {
    const events = this.#reply ? [] : [["message_start", { message: partial([]) }]];
    const blocks = this.#reply ??= /* @__PURE__ */ new Map();
    const key = delta.type === "tool_call_delta" ? String(delta.index) : delta.type;
    const message = partial([...blocks.set(key, grown(blocks.get(key), delta)).values()]);
    const assistantMessageEvent = {
      type: delta.type.replace("tool_call", "toolcall"),
      contentIndex: [...blocks.keys()].indexOf(key),
      delta: delta.text,
      partial: message
    };
    return [...events, ["message_update", { message, assistantMessageEvent }]];
  }
};
function partial(content) {
  return { role: "assistant", content, stopReason: "pending", timestamp: Date.now() };
}
function grown(block, delta) {
  switch (delta.type) {
    case "text_delta":
      return { type: "text", text: (block?.type === "text" ? block.text : "") + delta.text };
    case "thinking_delta": {
      const thinking = (block?.type === "thinking" ? block.thinking : "") + delta.text;
      return { type: "thinking", thinking };
    }
    case "tool_call_delta":
      return { type: "toolCall", id: delta.callId, name: delta.name, arguments: {} };
  }
}

// src/feed.ts
var MAX_BACKLOG = 1e3;
var Feed = class {
  /** Settles when the handlers have seen every event so far. */
  handled = Promise.resolve();
  #session;
  #members;
  #deliver;
  #translator = new Translator();
  #idlers = [];
  #attached;
  #status;
  #backlog = 0;
  constructor(session, members, deliver) {
    this.#session = session;
    this.#members = members;
    this.#deliver = deliver;
  }
  attachIfWanted() {
    const { daemon: daemon2, reports } = this.#session;
    if (this.#attached || !WATCHED.some((event) => this.#members.want(event))) return;
    daemon2.track(this.#attach().catch((error) => reports.fault(void 0, "attaching", error)));
  }
  /** Resolves when no run, compaction or move is under way. */
  async idle() {
    await this.#attach();
    if (this.#status !== "idle") await new Promise((resolve3) => this.#idlers.push(resolve3));
  }
  receive(event) {
    if (event.type === "status") this.#setStatus(event.status);
    for (const translated of this.#translator.translate(event)) this.emit(translated);
  }
  /** Nothing waits for the handlers, which get the events in order. */
  emit([type, event]) {
    if (!this.#members.want(type)) return;
    if (this.#backlog > MAX_BACKLOG && type.endsWith("_update")) return;
    this.#backlog++;
    this.handled = this.handled.then(async () => {
      await this.#deliver([type, event]);
      this.#backlog--;
    });
  }
  #attach() {
    const { daemon: daemon2, launch } = this.#session;
    const params = { sessionId: launch.sessionId, limit: 1 };
    this.#attached ??= daemon2.call(
      "session/attach",
      params,
      ({ status }) => this.#setStatus(status)
    );
    return this.#attached;
  }
  #setStatus(status) {
    this.#status = status;
    if (status === "idle") for (const resolve3 of this.#idlers.splice(0)) resolve3();
  }
};

// src/member.ts
var Member = class {
  constructor(path) {
    this.path = path;
  }
  path;
  /** In the order of their registration. */
  handlers = /* @__PURE__ */ new Set();
  tools = /* @__PURE__ */ new Map();
  commands = /* @__PURE__ */ new Map();
  flags = /* @__PURE__ */ new Map();
  /** Why it did not load. Nothing that it has registered counts then. */
  error;
  get events() {
    return [...new Set([...this.handlers].map(({ event }) => event))];
  }
  info() {
    const { path, error } = this;
    if (error !== void 0) return { path, isPi: true, error };
    return {
      path,
      isPi: true,
      hooks: this.events,
      tools: [...this.tools.keys()],
      commands: [...this.commands.keys()],
      flags: [...this.flags.keys()]
    };
  }
};

// src/members.ts
var MAX_OF_A_KIND = 128;
var Members = class {
  all;
  constructor(paths) {
    this.all = paths.map((path) => new Member(path));
  }
  get loaded() {
    return this.all.filter(({ error }) => error === void 0);
  }
  want(event) {
    return this.loaded.some(({ events }) => events.includes(event));
  }
  /** Throws if `member` cannot register one more. */
  requireRoom(member, kind, name) {
    const taken = this.loaded.reduce((sum, own) => sum + own[kind].size, 0);
    if (taken < MAX_OF_A_KIND || member[kind].has(name)) return;
    throw new Error(`Pi's extensions can have at most ${MAX_OF_A_KIND} ${kind} in all`);
  }
};

// src/packages.ts
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve as resolve2 } from "node:path";
import { fileURLToPath } from "node:url";
var SCOPE = "@earendil-works";
var FORMER_SCOPE = "@mariozechner";
var SCOPED = [
  "pi-coding-agent",
  "pi-agent-core",
  "pi-tui",
  "pi-ai",
  "pi-ai/compat",
  "pi-ai/models",
  "pi-ai/oauth",
  "pi-ai/providers/all"
];
var TYPEBOX = ["typebox", "typebox/compile", "typebox/value"];
var Packages = class {
  #folder;
  #require;
  #resolver;
  #loader;
  constructor(home) {
    const modules = resolve2(process.env.AGENTD_PI_MODULES ?? "", "node_modules");
    const folder = join(modules, SCOPE, "pi-coding-agent");
    if (!process.env.AGENTD_PI_MODULES || !existsSync(folder)) {
      throw new Error(`Pi's packages are not in ${modules}; run \`agentctl extensions setup\``);
    }
    const quiet = { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };
    Object.assign(process.env, quiet, { PI_CODING_AGENT_DIR: home });
    this.#folder = realpathSync(folder);
    const base = join(this.#folder, "package.json");
    this.#require = createRequire(base);
    const { createJiti } = this.#require("jiti");
    const fsCache = join(home, "cache", "jiti");
    this.#resolver = createJiti(base, { fsCache: false });
    this.#loader = createJiti(base, { fsCache, moduleCache: false, alias: this.#aliases() });
  }
  importDefault(path) {
    return this.#loader.import(realpathSync(path), { default: true });
  }
  /** `specifier` may also be a path from the folder of Pi's main package. */
  require(specifier) {
    return this.#require(this.#resolve(specifier) ?? specifier);
  }
  #resolve(specifier) {
    const url = this.#resolver.esmResolve(specifier, { try: true });
    return url && fileURLToPath(url);
  }
  #aliases() {
    const aliases = {};
    const add = (names, path) => {
      if (path) for (const name of names) aliases[name] = path;
    };
    const scoped = (name) => [`${SCOPE}/${name}`, `${FORMER_SCOPE}/${name}`];
    for (const name of TYPEBOX) add([name, `@sinclair/${name}`], this.#resolve(name));
    for (const name of SCOPED) add(scoped(name), this.#resolve(`${SCOPE}/${name}`));
    add(scoped("pi-ai"), this.#resolve("./dist/core/extensions/pi-ai-extension-view.js"));
    return aliases;
  }
};

// src/pi/log.ts
import { dirname as dirname3 } from "node:path";
var Log = class {
  #session;
  #packages;
  #entries = [];
  #byId = /* @__PURE__ */ new Map();
  #labels = /* @__PURE__ */ new Map();
  #header;
  #leafId = null;
  constructor(session, packages) {
    this.#session = session;
    this.#packages = packages;
  }
  getCwd() {
    return this.#session.launch.cwd;
  }
  getSessionId() {
    return this.#session.launch.sessionId;
  }
  getSessionName() {
    return this.#session.state().name ?? void 0;
  }
  getSessionFile() {
    return this.#session.state().path ?? void 0;
  }
  getSessionDir() {
    const file = this.getSessionFile();
    return file ? dirname3(file) : "";
  }
  getHeader() {
    return this.#current().#header;
  }
  getEntries() {
    return [...this.#current().#entries];
  }
  getEntry(id) {
    return this.#current().#byId.get(id);
  }
  getLabel(id) {
    return this.#current().#labels.get(id);
  }
  getLeafId() {
    return this.#current().#leafId;
  }
  getLeafEntry() {
    return this.#byId.get(this.getLeafId() ?? "");
  }
  /** From the root down. */
  getBranch(fromId) {
    const leafId = this.getLeafId();
    const branch = /* @__PURE__ */ new Set();
    let entry = this.#byId.get(fromId ?? leafId ?? "");
    for (; entry && !branch.has(entry); entry = this.#byId.get(entry.parentId ?? "")) {
      branch.add(entry);
    }
    return [...branch].reverse();
  }
  getTree() {
    const nodes = /* @__PURE__ */ new Map();
    const roots = [];
    for (const entry of this.getEntries()) {
      const node = { entry, children: [], label: this.#labels.get(entry.id) };
      (nodes.get(entry.parentId ?? "")?.children ?? roots).push(node);
      nodes.set(entry.id, node);
    }
    return roots;
  }
  buildContextEntries() {
    return this.#build("buildContextEntries");
  }
  buildSessionProjection() {
    return this.#build("buildSessionProjection");
  }
  #build(name) {
    const path = "./dist/core/session-manager.js";
    const builders = this.#packages.require(path);
    return builders[name](this.getEntries(), this.#leafId);
  }
  #current() {
    for (let hasMore = true; hasMore; ) {
      const params = { session: this.getSessionId(), from: this.#entries.length };
      const page = this.#session.daemon.read("session/log", params);
      for (const entry of page.entries) {
        this.#entries.push(entry);
        this.#byId.set(entry.id, entry);
        if (entry.type === "label") this.#labels.set(entry.targetId, entry.label || void 0);
      }
      this.#header = page.header;
      this.#leafId = page.leafId ?? null;
      hasMore = page.hasMore;
    }
    return this;
  }
};

// src/pi/models.ts
var LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
var FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
var Models = class {
  #session;
  #clock;
  /** The catalog is long, and `ctx.model` is read often. */
  #known = /* @__PURE__ */ new Map();
  /** A level on its way: the daemon serves `session/configure` beside the reads that follow it. */
  #chosen;
  constructor(session, clock) {
    this.#session = session;
    this.#clock = clock;
  }
  get current() {
    const name = this.#session.state().setup?.model;
    return name === void 0 ? void 0 : this.named(name);
  }
  get thinking() {
    return this.#chosen?.level ?? this.#session.state().setup?.thinking ?? "off";
  }
  /** `name` is `PROVIDER/ID`. */
  named(name) {
    let model = this.#known.get(name);
    if (!model) {
      const [provider = "", ...rest] = name.split("/");
      const id = rest.join("/");
      const info = this.#find({ provider, id });
      model = restate2(
        info ?? { provider, id, api: "", contextWindow: 0, images: false, thinkingLevels: [] }
      );
      this.#known.set(name, model);
    }
    return model;
  }
  async select(model) {
    const { daemon: daemon2, launch } = this.#session;
    if (this.#find(model)?.problem) return false;
    const sent = daemon2.call("session/configure", {
      sessionId: launch.sessionId,
      model: nameOf2(model)
    });
    daemon2.track(sent);
    return sent.then(() => true).catch(() => false);
  }
  setThinking(member, wanted) {
    const { daemon: daemon2, launch, reports } = this.#session;
    const offered = this.#session.state().setup?.thinkingLevels ?? [];
    const atLeast = offered.find((own) => LEVELS.indexOf(own) >= LEVELS.indexOf(wanted));
    const level = atLeast ?? offered.at(-1) ?? "off";
    if (level === this.thinking) return;
    const chosen = this.#chosen = { level };
    const sent = daemon2.call("session/configure", { sessionId: launch.sessionId, thinking: level }).catch((error) => reports.fault(member, "setThinkingLevel", error)).finally(() => this.#chosen === chosen && (this.#chosen = void 0));
    daemon2.track(sent);
  }
  registryFor(member) {
    const isUsable = (info) => info !== void 0 && !info.problem;
    const refuse = () => {
      throw new Error("agentd does not support this; use `modelRegistry.complete`");
    };
    return {
      getAll: () => this.#list().map(restate2),
      getAvailable: () => this.#list().filter(isUsable).map(restate2),
      find: (provider, id) => {
        const info = this.#find({ provider, id });
        return info && restate2(info);
      },
      hasConfiguredAuth: (model) => isUsable(this.#find(model)),
      getProviderDisplayName: (provider) => provider,
      isUsingOAuth: () => false,
      getError: nothing,
      refresh: () => Promise.resolve(this.#known.clear()),
      complete: (model, conversation, options) => {
        if (conversation.tools?.length) {
          this.#session.reports.unsupported(member, "giving tools to modelRegistry.complete");
        }
        return this.#complete(model, conversation, options);
      },
      ...this.#session.reports.stubs(member, "modelRegistry", {
        getApiKeyAndHeaders: () => Promise.resolve({ ok: false, error: "agentd shows no keys" }),
        getApiKeyForProvider: () => Promise.resolve(),
        getProviderAuth: () => Promise.resolve(),
        getProvider: nothing,
        registerProvider: nothing,
        unregisterProvider: nothing,
        registerVirtualModel: nothing,
        unregisterVirtualModel: nothing,
        stream: refuse,
        streamSimple: refuse,
        classify: refuse,
        generateImages: refuse
      })
    };
  }
  #complete(model, conversation, options = {}) {
    const { daemon: daemon2 } = this.#session;
    const { signal, reasoning: thinking } = options;
    const { systemPrompt: system, messages } = conversation;
    return this.#clock.stoppedDuring(
      () => new Promise((resolve3, reject) => {
        const abort = () => resolve3({ role: "assistant", content: [], stopReason: "aborted" });
        if (signal?.aborted) return abort();
        signal?.addEventListener("abort", abort);
        daemon2.call("extension/complete", { model: nameOf2(model), thinking, system, messages }).then((reply) => resolve3({ ...reply, role: "assistant" }), reject).finally(() => signal?.removeEventListener("abort", abort));
      })
    );
  }
  #find({ provider, id }) {
    return this.#list().find((info) => info.provider === provider && info.id === id);
  }
  #list() {
    const { daemon: daemon2, launch } = this.#session;
    this.#session.requireOpen();
    return daemon2.read("models/list", { session: launch.sessionId }).models;
  }
};
var nameOf2 = ({ provider, id }) => `${provider}/${id}`;
function restate2(info) {
  const { provider, id, api, contextWindow } = info;
  return {
    provider,
    id,
    name: id,
    api,
    contextWindow,
    maxTokens: info.maxTokens ?? void 0,
    reasoning: info.thinkingLevels.some((level) => level !== "off"),
    input: info.images ? ["text", "image"] : ["text"],
    cost: info.prices ?? FREE
  };
}

// src/session.ts
var Session = class {
  constructor(daemon2, launch, reports) {
    this.daemon = daemon2;
    this.launch = launch;
    this.reports = reports;
  }
  daemon;
  launch;
  reports;
  /** The latest registration, as JSON. There is none while the extensions load. */
  registered;
  get isOpen() {
    return this.registered !== void 0 && !this.launch.isInspection;
  }
  requireOpen() {
    if (this.isOpen) return;
    throw new Error("there is no session while an extension loads; do this in `session_start`");
  }
  state() {
    this.requireOpen();
    return this.daemon.read("extension/state", {});
  }
  /** For a void setter, whose caller cannot be told of a failure. */
  tell(member, method, params) {
    this.requireOpen();
    const sent = this.daemon.call(method, params);
    this.daemon.track(sent.catch((error) => this.reports.fault(member, method, error)));
  }
};

// src/host.ts
var Host = class {
  constructor(daemon2, launch, deliver) {
    this.daemon = daemon2;
    this.launch = launch;
    this.members = new Members(launch.paths);
    this.packages = new Packages(launch.home);
    this.reports = new Reports(daemon2, launch, this.members);
    this.session = new Session(daemon2, launch, this.reports);
    this.feed = new Feed(this.session, this.members, deliver);
    this.log = new Log(this.session, this.packages);
    this.models = new Models(this.session, this.clock);
  }
  daemon;
  launch;
  members;
  packages;
  clock = new Clock();
  reports;
  session;
  feed;
  log;
  models;
  progress = { hasTurns: false };
  resources = { skills: [], prompts: [] };
  /** The tools that `setActiveTools` has ever named. */
  chosenTools = /* @__PURE__ */ new Set();
};

// src/pi/exec.ts
import { spawn } from "node:child_process";
import { constants } from "node:os";
var MAX_OUTPUT_BYTES = 256 << 20;
var KILL_AFTER_MS = 5e3;
var QUIET_AFTER_EXIT_MS = 100;
function exec(program, args, options) {
  const { signal, timeout, cwd, maxBuffer = MAX_OUTPUT_BYTES } = options;
  const result = { stdout: "", stderr: "", code: 0, killed: false, truncated: false };
  const child = spawn(program, args, { cwd, stdio: ["ignore", "pipe", "pipe"] });
  const timers = [];
  let quiet;
  let bytes = 0;
  const kill = () => {
    if (result.killed) return;
    result.killed = true;
    child.kill();
    timers.push(setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MS));
  };
  if (timeout) timers.push(setTimeout(kill, timeout));
  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      bytes += Buffer.byteLength(text);
      result.truncated = bytes > maxBuffer;
      if (result.truncated) return kill();
      result[name] += text;
      if (!result.killed) quiet?.refresh();
    });
  }
  child.on("error", ({ message }) => Object.assign(result, { code: 1, stderr: message }));
  child.on("exit", (code, name) => {
    result.code = code ?? 128 + constants.signals[name];
    const hangUp = () => [child.stdout, child.stderr].forEach((stream) => stream.destroy());
    timers.push(quiet = setTimeout(() => setImmediate(hangUp), QUIET_AFTER_EXIT_MS));
  });
  return new Promise((resolve3) => {
    child.on("close", () => {
      timers.forEach(clearTimeout);
      signal?.removeEventListener("abort", kill);
      resolve3({ ...result, code: result.code || Number(result.truncated) });
    });
  });
}

// src/pi/api.ts
var UNSUPPORTED = {
  appendUsage: nothing,
  getMcpServers: () => [],
  getPendingNamespaces: () => [],
  registerEntryRenderer: nothing,
  registerMarkdownTransformer: nothing,
  registerMcpServer: nothing,
  registerMessageRenderer: nothing,
  registerPendingNamespace: nothing,
  registerProvider: nothing,
  registerShortcut: nothing,
  registerToolRenderer: nothing,
  registerVirtualModel: nothing,
  unregisterMcpServer: nothing,
  unregisterProvider: nothing,
  unregisterVirtualModel: nothing
};
var UNSUPPORTED_IN_TOOLS = ["renderCall", "renderResult", "prepareLoadout"];
function createApi(host2, member, bus) {
  return {
    ...registering(host2, member),
    ...acting(host2, member),
    ...reading(host2),
    ...host2.reports.stubs(member, "pi", UNSUPPORTED),
    events: bus.viewFor(member)
  };
}
function registering(host2, member) {
  return {
    on(event, handler) {
      const subscription = { event: String(event), handler };
      if (!isSupported(event)) host2.reports.unsupported(member, `the event ${event}`);
      member.handlers.add(subscription);
      renewRegistration(host2);
      return () => {
        member.handlers.delete(subscription);
        renewRegistration(host2);
      };
    },
    registerTool(tool) {
      checkTool(tool);
      host2.members.requireRoom(member, "tools", tool.name);
      for (const name of UNSUPPORTED_IN_TOOLS) {
        if (name in tool) host2.reports.unsupported(member, `a tool's ${name}`);
      }
      member.tools.set(tool.name, tool);
      renewRegistration(host2);
    },
    registerCommand(name, command) {
      host2.members.requireRoom(member, "commands", name);
      member.commands.set(String(name), { ...command });
      renewRegistration(host2);
    },
    registerFlag(name, flag) {
      host2.members.requireRoom(member, "flags", name);
      member.flags.set(String(name), { ...flag });
      renewRegistration(host2);
    },
    getFlag(name) {
      const flag = member.flags.get(name);
      const given = host2.launch.flags[name];
      if (!flag || given === void 0) return flag?.default;
      if (flag.type === "boolean") return given !== "false";
      return typeof given === "string" ? given : flag.default;
    }
  };
}
function acting(host2, member) {
  const { sessionId, cwd } = host2.launch;
  return {
    sendMessage: (message, options) => sendMessage(host2, member, message, options),
    sendUserMessage(content, options) {
      const { deliverAs: delivery, expandPromptTemplates: mayBeCommand } = options ?? {};
      host2.session.tell(member, "extension/send", { ...split(content), delivery, mayBeCommand });
    },
    appendEntry: (customType, data) => host2.session.tell(member, "extension/store", { customType, data }),
    setSessionName: (name) => host2.session.tell(member, "session/rename", { sessionId, name }),
    setLabel: (entry, label) => host2.session.tell(member, "session/label", { sessionId, entry, label: label ?? "" }),
    setActiveTools(names) {
      for (const name of names) host2.chosenTools.add(name);
      renewRegistration(host2);
      host2.session.tell(member, "extension/tools", { tools: names });
    },
    setModel: (model) => host2.models.select(model),
    setThinkingLevel: (level) => host2.models.setThinking(member, level),
    exec: (program, args = [], options) => exec(program, args, { ...options, cwd: options?.cwd ?? cwd })
  };
}
function reading(host2) {
  const scope2 = () => (host2.session.requireOpen(), { session: host2.launch.sessionId });
  return {
    getSessionName: () => host2.log.getSessionName(),
    getThinkingLevel: () => host2.models.thinking,
    getActiveTools: () => [...host2.session.state().setup?.tools ?? []],
    getAllTools() {
      const own = toolsOf(host2);
      const others = host2.session.state().tools.filter(({ name = "" }) => !own.has(name));
      return [
        ...others.map((tool) => ({
          ...tool,
          sourceInfo: source(`builtin:${tool.name}`, "builtin")
        })),
        ...[...own.values()].map(({ member, tool }) => {
          const { name, description, parameters, promptGuidelines } = tool;
          return {
            name,
            description,
            parameters,
            promptGuidelines,
            sourceInfo: source(member.path)
          };
        })
      ];
    },
    getCommands: () => host2.daemon.read("commands/list", scope2()).commands.flatMap(restateCommand),
    getSettings() {
      const settings = {};
      for (const { key, value } of host2.daemon.read("config/show", scope2()).values) {
        const names = key.split(".");
        const last = names.pop();
        const owner = names.reduce((outer, name) => outer[name] ??= {}, settings);
        owner[last] = value;
      }
      return settings;
    }
  };
}
function source(path, source2 = "local") {
  return { path, source: source2, scope: "temporary", origin: "top-level" };
}
function restateCommand({ name, description, path, fromExtension }) {
  if (!path) return [];
  const kind = fromExtension ? "extension" : name.startsWith("skill:") ? "skill" : "prompt";
  return [{ name, description, source: kind, sourceInfo: source(path) }];
}

// src/pi/bus.ts
var Bus = class {
  #host;
  #subscriptions = /* @__PURE__ */ new Set();
  constructor(host2) {
    this.#host = host2;
  }
  viewFor(member) {
    return {
      emit: (channel, data) => this.#emit(channel, data),
      on: (channel, listener) => {
        const subscription = { member, channel, listener };
        this.#subscriptions.add(subscription);
        return () => void this.#subscriptions.delete(subscription);
      }
    };
  }
  #emit(channel, data) {
    for (const { member, channel: own, listener } of [...this.#subscriptions]) {
      if (own !== channel || member.error !== void 0) continue;
      new Promise((resolve3) => resolve3(listener(data))).catch(
        (error) => this.#host.reports.fault(member, channel, error)
      );
    }
  }
};

// src/loader.ts
async function load(host2) {
  const budget = new Budget(host2.clock, host2.launch.timeoutMs - performance.now());
  const bus = new Bus(host2);
  for (const member of host2.members.all) {
    try {
      await budget.spend(async () => {
        const factory = await host2.packages.importDefault(member.path);
        if (typeof factory !== "function") throw new Error("its default export is not a function");
        await factory(createApi(host2, member, bus));
      });
    } catch (error) {
      member.error = describe(error);
    }
  }
}

// src/main.ts
var signals = new Signals();
var daemon = new Daemon(
  (method, params, id) => serve({ method, params }, Number(id))
);
var host;
function serve({ method, params }, id) {
  switch (method) {
    case "extension/start":
      return start(params);
    case "tool/call":
      return attend(params.callId, (signal) => runTool(host, params, signal));
    case "command/run":
      return attend(params.callId, (signal) => runCommand(host, params, signal));
    case "tool/cancel":
      return signals.abort(params.callId);
    case "hook/cancel":
      return signals.abort(params.requestId);
    case "session/event":
      return host.feed.receive(params.event);
  }
  const hook = hookOf(method);
  if (!hook) throw new AgentdError("method_not_found", `the host does not serve ${method}`);
  return attend(id, (signal) => serveHook(host, hook, params, signal));
}
async function start(launch) {
  host = new Host(daemon, launch, (event) => dispatchWatched(host, event));
  process.on("uncaughtException", (error) => host.reports.stray(error));
  process.on("unhandledRejection", (reason) => host.reports.stray(reason));
  await load(host);
  return firstRegistration(host);
}
function attend(key, work) {
  host.reports.open();
  return signals.during(key, (signal) => daemon.flushing(() => work(signal)));
}
