// How each kind of stored entry reads in the conversation, tool calls apart.
import type { AssistantMessage, BashExecution, Entry, Level, UserMessage } from "agentd-client";
import { IconButton, Picture, Prose } from "../parts/controls";
import { Fold } from "../parts/fold";
import { checklistOf, checkOf, imagesOf, receiptOf, textOf, thinkingOf } from "../state/rows";
import { plural, short } from "../text/format";
import { Markdown } from "../text/markdown";
import { visible } from "../text/visible";
import { fork } from "./actions";
import { ChecklistRow } from "./checklist";
import { Unverified } from "./compact";
import { goTo } from "./moves";
import type { InSession } from "./props";
import { Checks, ReceiptRow } from "./receipt";
import { Output } from "./tool";

const CUSTOM_TITLES: Record<string, string> = {
  "agentd.plan": "Answer to the plan",
  "agentd.background": "A background command ended",
  "agentd.nudge": "The model was asked to go on",
  "agentd.landing": "Landing",
  "agentd.revert": "Changes taken back",
  "agentd.attempt": "Attempts",
};

export function EntryRow({ entry, conversation }: InSession & { entry: Entry }) {
  const { id } = entry;
  if (entry.type === "compaction" || entry.type === "branch_summary")
    return <Summary entry={entry} />;
  if (entry.type === "model_change")
    return <NoteRow level="info" text={`Now on ${entry.provider}/${entry.modelId}`} />;
  if (entry.type === "custom_message")
    return <Custom id={id} type={entry.customType} text={textOf(entry.content)} />;
  const check = checkOf(entry);
  if (check) return <Checks id={id} verification={check} />;
  const receipt = receiptOf(entry);
  if (receipt) return <ReceiptRow id={id} receipt={receipt} />;
  const checklist = checklistOf(entry);
  if (checklist) return <ChecklistRow checklist={checklist} />;
  if (entry.type !== "message") return null;
  const { message } = entry;
  switch (message.role) {
    case "user":
      return <Prompt id={id} message={message} conversation={conversation} />;
    case "assistant":
      return <Reply id={id} message={message} />;
    case "bashExecution":
      return <Shell id={id} run={message} />;
    case "custom":
      return <Custom id={id} type={message.customType ?? ""} text={textOf(message.content)} />;
    default:
      return null;
  }
}

export function NoteRow({ level, text }: { level: Level; text: string }) {
  return (
    <p class={`note ${level} ${text.includes("\n") ? "listing" : ""}`}>
      <Prose text={text} />
    </p>
  );
}

export function Thinking({ id, text }: { id: string; text: string }) {
  const heading = (
    <>
      <span class="name">Thinking</span>
      <span class="gist">{text.trimStart().slice(0, 200).split("\n", 1)[0]}</span>
    </>
  );
  return (
    <Fold id={`${id}/thinking`} kind="thinking" heading={heading}>
      {() => <Markdown text={text} />}
    </Fold>
  );
}

function Prompt({ id, message, conversation }: InSession & { id: string; message: UserMessage }) {
  const text = textOf(message.content);
  return (
    <article class="prompt" aria-label="You">
      <div class="said">
        <p>{message.command ?? text}</p>
        {message.command && (
          <Fold id={id} kind="thinking" heading={<span class="name">As sent</span>}>
            {() => <Markdown text={text} />}
          </Fold>
        )}
        {imagesOf(message.content).map((image) => (
          <Picture image={image} />
        ))}
      </div>
      <div class="tools">
        <IconButton
          icon="edit"
          label="Edit on a new branch"
          onClick={() => goTo(conversation, { entry: id })}
        />
        <IconButton
          icon="fork"
          label="Fork into a new session"
          onClick={() => fork(conversation.id, id)}
        />
      </div>
    </article>
  );
}

function Reply({
  id,
  message: { content, stopReason, errorMessage },
}: {
  id: string;
  message: AssistantMessage;
}) {
  const [thinking, text] = [thinkingOf(content), textOf(content)];
  const hasFailed = stopReason === "error" || stopReason === "aborted";
  return (
    <article class={hasFailed ? "reply broken" : "reply"} aria-label="Model">
      {thinking && <Thinking id={id} text={thinking} />}
      {text && <Markdown text={text} />}
      {stopReason === "error" && (
        <NoteRow level="error" text={`This attempt failed: ${errorMessage ?? "no reason"}`} />
      )}
      {stopReason === "aborted" && <NoteRow level="info" text="Stopped." />}
      {stopReason === "length" && (
        <NoteRow level="warning" text="The reply reached the model's output limit." />
      )}
    </article>
  );
}

function Shell({ id, run }: { id: string; run: BashExecution }) {
  const heading = (
    <>
      <span class="name">{run.excludeFromContext ? "!!" : "!"}</span>
      <code class="gist">{visible(run.command ?? "")}</code>
      {run.cancelled ? (
        <span class="dim">stopped</span>
      ) : (
        !!run.exitCode && <span class="bad">exit {run.exitCode}</span>
      )}
    </>
  );
  return (
    <Fold id={id} kind="tool" heading={heading} isOpen>
      {() => <Output text={run.output || "No output."} />}
    </Fold>
  );
}

function Summary({ entry }: { entry: Extract<Entry, { type: "compaction" | "branch_summary" }> }) {
  const { unverified = [] } = (entry.details ?? {}) as { unverified?: string[] };
  // The daemon's own additions follow the written part, in tags.
  const cut = entry.summary.search(/\n\n<(unverified|user-messages|read-files|modified-files)>\n/);
  const heading = (
    <>
      <span class="name">
        {entry.type === "compaction"
          ? "Summary of earlier messages"
          : "Summary of the branch that was left"}
      </span>
      <span class="gist">
        {entry.type === "compaction" &&
          entry.tokensBefore &&
          `${short(entry.tokensBefore)} tokens before`}
      </span>
      {unverified.length > 0 && (
        <span class="warn">{plural(unverified.length, "unverified term")}</span>
      )}
    </>
  );
  return (
    <Fold id={entry.id} kind="summary" heading={heading}>
      {() => (
        <>
          <Unverified terms={unverified} />
          <Markdown text={cut < 0 ? entry.summary : entry.summary.slice(0, cut)} />
          {cut >= 0 && (
            <Fold
              id={`${entry.id}/added`}
              kind="custom"
              heading={<span class="dim">What the daemon added to it</span>}
            >
              {() => <Output text={entry.summary.slice(cut).trim()} />}
            </Fold>
          )}
        </>
      )}
    </Fold>
  );
}

function Custom({ id, type, text }: { id: string; type: string; text: string }) {
  const heading = (
    <>
      <span class="name">{Object.hasOwn(CUSTOM_TITLES, type) ? CUSTOM_TITLES[type] : type}</span>
      <span class="gist">{text.slice(0, 200)}</span>
    </>
  );
  return (
    <Fold id={id} kind="custom" heading={heading}>
      {() => <Output text={text} />}
    </Fold>
  );
}
