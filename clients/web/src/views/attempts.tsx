// The attempts at one prompt side by side, and the way to take another in place of the winner.
import type { Entry, ReviewedAttempt } from "agentd-client";
import { Button, Problem, Prose } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { href } from "../state/route";
import { messageOf } from "../state/toast";
import { Patch } from "../text/diff";
import { plural } from "../text/format";
import { Markdown } from "../text/markdown";
import { goTo } from "./moves";
import type { InSession } from "./props";
import { Verdict } from "./receipt";

export interface Round {
  /** Unset until the daemon has answered. */
  attempts?: ReviewedAttempt[];
  problem?: string;
}

type RoundProps = InSession & { round: Round };

/** The latest round on the active branch. It is fetched again after each run and each move. */
export function useRound({ id, history, status }: Conversation): Round {
  const last = history.value.entries.findLast(({ type }) => type === "message");
  const { value, problem } = useFetched(
    () => call("session/attempts", { session: id }),
    [status.value === "idle" && last?.id],
  );
  return { attempts: value?.attempts, problem };
}

export function AttemptsView({ conversation, round: { attempts, problem } }: RoundProps) {
  const isIdle = conversation.status.value === "idle";
  if (attempts?.length === 0) {
    return (
      <div class="blank">
        <h1>{isIdle ? "No attempts" : "No attempt has been judged yet"}</h1>
        <p>When a prompt has been tried several times at once, the attempts show here.</p>
      </div>
    );
  }
  return (
    <div class="attempts">
      <Problem>{problem}</Problem>
      {attempts && hasGoneOn(conversation, attempts) && (
        <p class="dim">
          The session has gone on since. Taking another attempt also takes that later work out of
          the files; the tree keeps it.
        </p>
      )}
      <div class="columns">
        {attempts?.map((attempt, index) => (
          <Column key={attempt.sessionId} number={index + 1} {...{ attempt, conversation }} />
        ))}
      </div>
    </div>
  );
}

/** Leads from the conversation to the attempts, until the next prompt. */
export function AttemptsNotice({ conversation, round: { attempts } }: RoundProps) {
  const isIdle = conversation.status.value === "idle";
  if (!attempts?.length || !isIdle || hasGoneOn(conversation, attempts)) return null;
  const passed = attempts.filter(({ verified }) => verified).length;
  return (
    <p class="attempts-notice">
      <span class="gist">
        <strong>{plural(attempts.length, "attempt")}</strong>
        {passed > 0 && ` · ${passed} passed the check`}
      </span>
      <a class="button" href={href({ view: "attempts", id: conversation.id })}>
        Compare
      </a>
    </p>
  );
}

function Column(props: InSession & { number: number; attempt: ReviewedAttempt }) {
  const { conversation, number, attempt } = props;
  const { model, error, entryId, applied, text, patch, truncated, fileCount } = attempt;
  const take = (entry: string) => goTo(conversation, { entry, files: true });
  return (
    <article class={applied ? "attempt applied" : "attempt"} aria-label={`Attempt ${number}`}>
      <header>
        <div>
          <h2>Attempt {number}</h2>
          <p class="dim" title={model}>
            {model}
          </p>
        </div>
        {applied && <span class="tag">Applied</span>}
        {!applied && entryId && (
          <Button disabled={conversation.status.value !== "idle"} onClick={() => take(entryId)}>
            Take this one
          </Button>
        )}
      </header>
      <div class="said">
        <p>
          <Verdict {...attempt} /> <span class="dim">{plural(fileCount, "file")} changed</span>
        </p>
        {error && (
          <p class="bad cause">
            <Prose text={messageOf(error)} />
          </p>
        )}
        {text && <Markdown text={text} />}
      </div>
      <div class="files">
        <Patch patch={patch} />
        {truncated && <p class="warn">The diff is too long, and was cut here.</p>}
      </div>
    </article>
  );
}

/** Whether a prompt has followed the round. A round before the fetched entries has had one. */
function hasGoneOn({ history }: Conversation, attempts: ReviewedAttempt[]): boolean {
  const { entries } = history.value;
  const endsRound = (entry: Entry) =>
    attempts.some(({ entryId }) => entryId === entry.id) ||
    (entry.type === "custom" && entry.customType === "agentd.attempts");
  const since = entries.slice(entries.findLastIndex(endsRound) + 1);
  return since.some((entry) => entry.type === "message" && entry.message.role === "user");
}
