// A tool call: what was asked, its output as it comes, and its result or its diff.
import { useComputed } from "@preact/signals";
import type { ToolCall, ToolResult } from "agentd-client";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Picture, StatusDot } from "../parts/controls";
import { Fold } from "../parts/fold";
import { hrefOf } from "../state/route";
import { type CallRow, imagesOf, textOf } from "../state/rows";
import { childrenOf } from "../state/sessions";
import { Counts, Lines, Patch } from "../text/diff";
import { duration, plural } from "../text/format";
import { highlight, languageOf } from "../text/highlight";
import { Markdown } from "../text/markdown";
import { parsePatch, type PatchFile } from "../text/patch";
import { visible } from "../text/visible";
import type { InSession } from "./props";

type Arguments = Record<string, unknown>;

interface Details {
  patch?: unknown;
  subagents?: { sessionId: string | null; agent: string; outcome: string }[];
}

type ToolProps = InSession & { row: CallRow };

const DIFF_LINES = 24;
const HEADING_CHARS = 300;

export function ToolRow({ row, conversation }: ToolProps) {
  return row.result ? (
    <Finished row={row} result={row.result} />
  ) : (
    <Running row={row} conversation={conversation} />
  );
}

/** With `follows`, it keeps its end in view. */
export function Output({
  text,
  language,
  follows,
}: {
  text: string;
  language?: string;
  follows?: boolean;
}) {
  const element = useRef<HTMLPreElement>(null);
  useLayoutEffect(
    () => void (follows && element.current?.scrollTo(0, element.current.scrollHeight)),
    [text],
  );
  return (
    <pre ref={element} class={follows ? "output follows" : "output"} tabIndex={0}>
      {highlight(text.trimEnd(), language)}
    </pre>
  );
}

function Running({ row: { key: id, call }, conversation }: ToolProps) {
  const output = useComputed(() => conversation.live.value.outputs[call.id ?? ""]).value;
  const isAsking = conversation.dialogs.value.some(({ callId }) => callId === call.id);
  const heading = (
    <>
      <Title call={call} />
      {isAsking && <span class="warn">needs approval</span>}
      {!isAsking && output !== undefined && (
        <span class="spinner" role="img" aria-label="Running" />
      )}
      {!isAsking && output === undefined && conversation.status.value === "idle" && (
        <span class="dim">no result</span>
      )}
    </>
  );
  const isDelegating = call.name === "subagent";
  const children = isDelegating
    ? childrenOf(conversation.id).filter((child) => output?.includes(child.id))
    : [];
  return (
    <Fold id={id} kind="tool" heading={heading} isOpen={Boolean(output)}>
      {() => (
        <>
          <Asked call={call} />
          {output && !isDelegating && <Output text={output} follows />}
          {children.map(({ id, title, status }) => (
            <a class="subagent" href={hrefOf(id)}>
              <StatusDot status={status} /> {title}
            </a>
          ))}
        </>
      )}
    </Fold>
  );
}

function Finished({
  row: { key: id, call, isDenied },
  result,
}: {
  row: CallRow;
  result: ToolResult;
}) {
  const { patch, subagents } = (result.details ?? {}) as Details;
  // A patch may have several files, and its heading names only the first.
  const ofFiles = call.name === "apply_patch" && typeof patch === "string" ? patch : "";
  const file = useMemo(() => {
    if (ofFiles) return undefined;
    return typeof patch === "string" ? parsePatch(patch)[0] : written(call, result);
  }, [result]);
  const { isError, durationMs } = result;
  const heading = (
    <>
      <Title call={call} />
      {file && typeof patch === "string" && <Counts file={file} />}
      {file && typeof patch !== "string" && (
        <span class="dim">{plural(file.lines.length, "line")}</span>
      )}
      {isError && <span class="bad">{isDenied ? "denied" : "failed"}</span>}
      {!!durationMs && durationMs >= 1000 && <span class="dim">{duration(durationMs)}</span>}
    </>
  );
  const body = () => {
    const text = textOf(result.content);
    if (ofFiles) {
      return (
        <>
          <Output text={text} />
          <Patch patch={ofFiles} />
        </>
      );
    }
    if (file) return <Lines file={file} limit={DIFF_LINES} />;
    if (call.name === "subagent" && Array.isArray(subagents))
      return <Answers call={call} text={text} subagents={subagents} />;
    return (
      <>
        <Asked call={call} />
        {text && (
          <Output
            text={text}
            language={call.name === "read" && !isError ? languageOf(subjectOf(call)) : ""}
          />
        )}
        {imagesOf(result.content).map((image) => (
          <Picture image={image} />
        ))}
      </>
    );
  };
  return (
    <Fold id={id} kind="tool" heading={heading} isOpen={Boolean(file || ofFiles || isError)}>
      {body}
    </Fold>
  );
}

function Title({ call }: { call: ToolCall }) {
  return (
    <>
      <span class="name">{call.name}</span>
      <code class="gist">{visible(subjectOf(call).slice(0, HEADING_CHARS))}</code>
    </>
  );
}

/** The arguments, unless the heading shows them all. */
function Asked({ call }: { call: ToolCall }) {
  const [args, subject] = [call.arguments ?? {}, subjectOf(call)];
  if (call.invalidArguments) return <Output text={call.invalidArguments} />;
  if (Object.keys(args).length > 1 || Object.values(args).some((value) => value !== subject)) {
    if (call.name === "subagent") return null;
    return <Output text={JSON.stringify(args, null, 2)} language="json" />;
  }
  return subject.length > HEADING_CHARS ? <pre class="output asked">{visible(subject)}</pre> : null;
}

function Answers({
  call,
  text,
  subagents,
}: {
  call: ToolCall;
  text: string;
  subagents: Details["subagents"] & {};
}) {
  const answers = text.split(/^<task number="\d+">\n/m).slice(1);
  return subagents.map(({ sessionId, agent, outcome }, index) => (
    <div class="answer">
      <a class="subagent" href={sessionId ? hrefOf(sessionId) : undefined}>
        <strong>{agent}</strong> {tasksOf(call.arguments)[index]}
        <span class={outcome === "done" ? "good" : "bad"}>{outcome}</span>
      </a>
      <Markdown text={answers[index]?.replace(/<\/task>\s*$/, "") ?? ""} />
    </div>
  ));
}

/** A write has no patch if there was nothing to compare, as for a new file. Its text is shown. */
function written({ name, arguments: args }: ToolCall, result: ToolResult): PatchFile | undefined {
  if (name !== "write" || result.isError || typeof args?.content !== "string") return undefined;
  const texts = args.content.replace(/\r?\n$/, "").split(/\r?\n/);
  const lines = texts.map((text, index) => ({ kind: "same" as const, text, after: index + 1 }));
  return { path: String(args.path), lines, remarks: [] };
}

function subjectOf({ arguments: args = {} }: ToolCall): string {
  const likely = [
    args.command,
    args.pattern,
    args.path,
    /^\*\*\* \w+ File: (.+)/m.exec(String(args.input))?.[1],
    args.question,
    args.query,
    ...Object.values(args),
  ];
  const found = likely.find((value) => typeof value === "string");
  return tasksOf(args).join(" · ") || (found ?? "");
}

function tasksOf(args: Arguments = {}): string[] {
  return [args.tasks].flat().filter((task) => typeof task === "string");
}
