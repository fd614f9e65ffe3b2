// The session's tree, one row to an entry, with what can be done at the selected one.
import type { TreeFilter, TreeNode } from "agentd-client";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Button, Problem, Segments } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { Form, show } from "../parts/modal";
import { call } from "../state/connection";
import { fetchTree, type Line, place, type Placed } from "../state/tree";
import { fork } from "./actions";
import { compare } from "./comparison";
import { goTo } from "./moves";
import type { InSession } from "./props";

const ROW_PX = 32;
const LANE_PX = 18;
const SPARE_ROWS = 10;
const FILTERS: [TreeFilter, string][] = [
  ["noTools", "Messages"],
  ["default", "With tools"],
  ["user", "Prompts"],
  ["labelled", "Labelled"],
  ["all", "All"],
];
const KINDS: Record<string, string> = {
  user: "You",
  assistant: "Model",
  toolResult: "Result",
  bashExecution: "Shell",
  compaction: "Summary",
  branch_summary: "Summary",
};

export function TreeView({ conversation }: InSession) {
  const { id: session } = conversation;
  const [filter, setFilter] = useState<TreeFilter>("noTools");
  const [search, setSearch] = useState("");
  const [chosen, setChosen] = useState("");
  const [marked, setMarked] = useState<TreeNode | undefined>(undefined);
  const [summarize, setSummarize] = useState(false);
  const footer = useRef<HTMLElement>(null);
  // While it works, a long tree would be fetched again for every entry.
  const version =
    conversation.status.value === "working" ? conversation.stats.value : conversation.history.value;
  const { value: nodes, problem } = useFetched(
    () => fetchTree({ session, filter, search }),
    [filter, search, version],
  );
  const rows = useMemo(() => place(nodes ?? []), [nodes]);
  const here = nodes?.findLast(({ active }) => active);
  const selected = nodes?.find(({ id }) => id === chosen) ?? here ?? nodes?.[0];

  const other = marked?.id === selected?.id ? undefined : marked;
  const actions = selected && [
    {
      text: "Go here",
      keys: "Enter",
      run: () => goTo(conversation, { entry: selected.id, summarize }),
    },
    {
      text: "Go here with files",
      keys: "Shift+Enter",
      run: () => goTo(conversation, { entry: selected.id, summarize, files: true }),
    },
    { text: "Label", keys: "l", run: () => label(session, selected) },
    other
      ? {
          text: "Compare with marked",
          keys: "d",
          run: () => {
            compare(session, other, selected);
            setMarked(undefined);
          },
        }
      : {
          text: marked ? "Unmark" : "Mark to compare",
          keys: "d",
          run: () => setMarked(marked ? undefined : selected),
        },
    { text: "Compare with now", run: () => compare(session, selected) },
    ...(selected.kind === "user"
      ? [{ text: "Fork", keys: "f", run: () => fork(session, selected.id) }]
      : []),
  ];
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !selected) return;
    const step = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -15,
      PageDown: 15,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    const action = actions?.find(
      ({ keys }) => keys === (event.shiftKey ? "Shift+" : "") + event.key,
    );
    if (!step && !action) return;
    event.preventDefault();
    if (action) {
      // By way of its button, which does not act twice.
      const button = `[aria-keyshortcuts="${action.keys}"]`;
      if (!event.repeat) footer.current?.querySelector<HTMLElement>(button)?.click();
      return;
    }
    const index = rows.findIndex(({ node }) => node === selected) + (step ?? 0);
    setChosen(rows[Math.max(0, Math.min(index, rows.length - 1))]?.node.id ?? "");
  };

  return (
    <div class="tree">
      <div class="filters">
        <Segments label="Show" options={FILTERS} value={filter} onChange={setFilter} />
        <input
          type="search"
          aria-label="Search the tree"
          placeholder="Search"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      <Problem>{problem}</Problem>
      {nodes?.length === 0 && <p class="dim none">No entry matches.</p>}
      <Nodes {...{ rows, selected, here, marked, onKeyDown }} onSelect={setChosen} />
      {actions && (
        <section class="selection" aria-label="Selected entry">
          <p>
            <Preview node={selected} />
          </p>
          <footer ref={footer}>
            {actions.map(({ text, keys, run }, index) => (
              <Button
                key={text}
                class={index === 0 ? "primary" : undefined}
                title={keys}
                aria-keyshortcuts={keys}
                onClick={run}
              >
                {text}
              </Button>
            ))}
          </footer>
          <label class="choice dim">
            <input type="checkbox" checked={summarize} onChange={() => setSummarize(!summarize)} />
            Summarise the branch that is left
          </label>
        </section>
      )}
    </div>
  );
}

function label(sessionId: string, node: TreeNode): void {
  const submit = (label: string) => call("session/label", { sessionId, entry: node.id, label });
  show(
    <Form
      title="Label this entry"
      action="Save"
      onSubmit={(field) => submit(field("label").trim())}
    >
      <label>
        Label
        <input
          name="label"
          defaultValue={node.label ?? ""}
          placeholder="Empty for none"
          autocomplete="off"
        />
      </label>
    </Form>,
  );
}

interface NodesProps {
  rows: Placed[];
  selected?: TreeNode;
  here?: TreeNode;
  marked?: TreeNode;
  onSelect: (id: string) => void;
  onKeyDown: (event: KeyboardEvent) => void;
}

/** Rows have one height, so only those in view are drawn. */
function Nodes({ rows, selected, here, marked, onSelect, onKeyDown }: NodesProps) {
  const element = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const index = rows.findIndex(({ node }) => node === selected);
  useLayoutEffect(() => element.current?.focus(), []);
  useLayoutEffect(() => {
    const list = element.current as HTMLElement;
    const lowest = (index + 2) * ROW_PX - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), (index - 1) * ROW_PX);
  }, [index]);
  const first = Math.max(0, Math.floor(top / ROW_PX) - SPARE_ROWS);
  const shown = rows.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
  return (
    <div
      ref={element}
      class="nodes"
      role="tree"
      aria-label="Entries"
      aria-activedescendant={selected && `node-${selected.id}`}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: `${rows.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}>
        {shown.map((row) => {
          const { id, kind, label, depth, active } = row.node;
          return (
            <div
              key={id}
              id={`node-${id}`}
              class={`node ${active ? "active" : "left"} ${kind === "user" ? "yours" : ""}`}
              role="treeitem"
              aria-level={depth + 1}
              aria-selected={id === selected?.id}
              aria-current={id === here?.id}
              onClick={() => onSelect(id)}
            >
              <Graph {...row} />
              <span class="kind">{KINDS[kind] ?? kind.replaceAll("_", " ")}</span>
              {label && <span class="tag">{label}</span>}
              <Preview node={row.node} />
              {id === marked?.id && <span class="tag warn">marked</span>}
              {id === here?.id && <span class="tag here">you are here</span>}
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** A reply's preview is its Markdown on one line, and then each call after a "●". */
function Preview({ node: { kind, preview } }: { node: TreeNode }) {
  const [text = "", ...calls] =
    kind === "assistant" ? preview.replace(/\*\*|`|(^| )#+(?= )/g, "$1").split("● ") : [preview];
  return (
    <span class="gist">
      {text}
      {calls.length > 0 && <code class="dim">{calls.join("· ")}</code>}
    </span>
  );
}

function Graph({ node: { depth, startsBranch, parentId, active, kind }, passing, below }: Placed) {
  const x = (lane: number) => (lane + 0.5) * LANE_PX;
  const [own, middle] = [active ? "active" : "left", ROW_PX / 2] as const;
  const lines: [Line, string][] = [
    [startsBranch ? own : undefined, `M${x(depth - 1)} 0v${middle - 8}q0 8 8 8H${x(depth)}`],
    [!startsBranch && parentId ? own : undefined, `M${x(depth)} 0V${middle}`],
    [below, `M${x(depth)} ${middle}V${ROW_PX}`],
    ...passing.map((line, lane): [Line, string] => [line, `M${x(lane)} 0V${ROW_PX}`]),
  ];
  // Where two overlap, the active one is on top.
  const drawn = ["left", "active"].flatMap((wanted) => lines.filter(([line]) => line === wanted));
  return (
    <svg class="graph" width={(depth + 1) * LANE_PX} height={ROW_PX} aria-hidden="true">
      {drawn.map(([line, path]) => (
        <path class={line} d={path} />
      ))}
      <circle class={own} cx={x(depth)} cy={middle} r={kind === "user" ? 4 : 3} />
    </svg>
  );
}
