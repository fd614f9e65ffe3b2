// Every command, once: the palette, the session's menu, the shortcuts and their help all read it.
import { Modal, show } from "../parts/modal";
import { type Choice, Picker } from "../parts/options";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { intent } from "../state/focus";
import { jobs } from "../state/jobs";
import { opened } from "../state/open";
import { go, route } from "../state/route";
import { blocked, ordered } from "../state/sessions";
import { folderName } from "../text/format";
import { clone, exportSession, pickFork, remove, rename } from "./actions";
import { showCompact } from "./compact";
import { stop } from "./composer";
import { showContext } from "./context";
import { listen } from "./keyboard";
import { travel } from "./moves";
import { pickMode, pickModel, pickTheme, pickThinking } from "./pickers";
import { newSession } from "./start";
import { newJob } from "./start-job";

interface Command<Argument> {
  label: string;
  keys?: string;
  run: (argument: Argument) => unknown;
}

const GENERAL: Command<void>[] = [
  { label: "New session", keys: "n", run: newSession },
  { label: "Inbox", keys: "h", run: () => go({ view: "home" }) },
  { label: "New job", run: newJob },
  { label: "Trash", run: () => go({ view: "trash" }) },
  { label: "Next session that waits", keys: "b", run: () => step(blocked.value, 1) },
  { label: "Next session", keys: "j", run: () => step(ordered.value, 1) },
  { label: "Previous session", keys: "k", run: () => step(ordered.value, -1) },
  { label: "Usage", keys: "u", run: () => go({ view: "usage" }) },
  { label: "Theme", run: pickTheme },
  { label: "Keyboard shortcuts", keys: "?", run: showShortcuts },
];

const IN_SESSION: Command<Conversation>[] = [
  { label: "Write a prompt", keys: "i", run: write },
  {
    label: "Conversation or tree",
    keys: "t",
    run: ({ id }) => go({ view: isInTree() ? "conversation" : "tree", id }),
  },
  { label: "Changes", keys: "g", run: ({ id }) => go({ view: "changes", id }) },
  { label: "Attempts", run: ({ id }) => go({ view: "attempts", id }) },
  { label: "Model", keys: "m", run: pickModel },
  { label: "Thinking level", keys: "e", run: pickThinking },
  { label: "Mode", keys: "o", run: pickMode },
  { label: "Context and cost", keys: "c", run: showContext },
  { label: "Stop", keys: "Ctrl .", run: stop },
];

const MENU: Command<Conversation>[] = [
  { label: "Rename", keys: "r", run: ({ id }) => rename(id) },
  { label: "Fork", run: ({ id }) => pickFork(id) },
  { label: "Clone", run: ({ id }) => clone(id) },
  { label: "Compact", run: showCompact },
  { label: "Undo the last run or move", run: (conversation) => travel(conversation, "undo") },
  { label: "Redo", run: (conversation) => travel(conversation, "redo") },
  { label: "Export", run: ({ id }) => exportSession(id) },
  { label: "Delete", run: remove },
];

const OTHER_KEYS = {
  Anywhere: { "Find a session or a command": "Ctrl K", "Leave the text, for these keys": "Esc" },
  "In the composer": {
    "Send, or steer a run": "Enter",
    "Follow up after the run": "Alt Enter",
    "New line": "Shift Enter",
    Complete: "Tab",
  },
  "With a question open": {
    "Move to it, or to the next": "Esc",
    "Then choose that answer": "1…9",
    "Send an edited text": "Ctrl Enter",
  },
  "In the tree": {
    "Go here": "Enter",
    "Go here with files": "Shift Enter",
    Label: "l",
    "Mark, and then compare": "d",
    Fork: "f",
  },
};

export function showPalette(): void {
  const sessions = ordered.value.map(({ id, title, cwd, status }) => ({
    id,
    label: title,
    detail: status === "idle" ? folderName(cwd) : `${folderName(cwd)} · ${status}`,
    choose: () => go({ view: "conversation", id }),
  }));
  const goals = jobs.value.map(({ jobId, goal, cwd, status }) => ({
    label: goal,
    detail: `job in ${folderName(cwd)} · ${status}`,
    choose: () => go({ view: "job", job: jobId }),
  }));
  show(
    <Picker
      title="Go to"
      choices={[...sessions.slice(0, 5), ...available(), ...goals, ...sessions.slice(5)]}
      search={searchSessions}
    />,
  );
}

/** The page lists only the latest sessions, and knows only their titles. */
async function searchSessions(search: string): Promise<Choice[]> {
  const { sessions } = await call("session/list", { search });
  return sessions.map(({ sessionId: id, name, preview, project, cwd }) => ({
    id,
    label: name ?? preview,
    detail: folderName(project ?? cwd),
    choose: () => go({ view: "conversation", id }),
  }));
}

export function showMenu(conversation: Conversation): void {
  show(<Picker title="Session" choices={bind(MENU, conversation)} />);
}

export function showShortcuts(): void {
  const keysOf = (commands: Command<never>[]) =>
    Object.fromEntries(commands.flatMap(({ label, keys }) => (keys ? [[label, keys]] : [])));
  const groups = {
    "Outside a text field": keysOf(GENERAL),
    "In a session, after Esc": keysOf([...IN_SESSION, ...MENU]),
    ...OTHER_KEYS,
  };
  show(
    <Modal title="Keyboard shortcuts" kind="wide">
      <div class="shortcuts">
        {Object.entries(groups).map(([title, keys]) => (
          <section>
            <h3>{title}</h3>
            {Object.entries(keys).map(([label, key]) => (
              <p>
                {label} <kbd>{key}</kbd>
              </p>
            ))}
          </section>
        ))}
      </div>
    </Modal>,
  );
}

export function listenForKeys(): void {
  listen((keys) => {
    if (keys === "Ctrl k") return showPalette;
    return available().find((choice) => choice.keys === keys)?.choose;
  });
}

function available(): Choice[] {
  const conversation = opened.value?.conversation;
  return [
    ...(conversation ? bind([...IN_SESSION, ...MENU], conversation) : []),
    ...bind(GENERAL, undefined),
  ];
}

function bind<T>(commands: Command<T>[], argument: T): Choice[] {
  return commands.map(({ label, keys, run }) => ({ label, keys, choose: () => run(argument) }));
}

function step(sessions: { id: string }[], by: 1 | -1): void {
  const at = sessions.findIndex(({ id }) => id === route.value.id);
  const next = sessions.at(at < 0 ? Math.min(by, 0) : (at + by) % sessions.length);
  if (next) go({ view: "conversation", id: next.id });
}

function write({ id }: Conversation): void {
  go({ view: "conversation", id });
  intent.value = "writing";
  // After the drawing that the route may cause.
  setTimeout(() => document.querySelector<HTMLElement>(".composer textarea")?.focus());
}

const isInTree = () => route.value.view === "tree";
