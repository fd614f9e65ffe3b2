// The end of the conversation: what has been streamed and not yet stored, or the way to retry.
import { Button } from "../parts/controls";
import { draftOf } from "../state/draft";
import { tellToGoOn } from "../state/sending";
import { duration, short } from "../text/format";
import { Markdown } from "../text/markdown";
import { send } from "./composer";
import { Thinking } from "./entry";
import type { InSession } from "./props";
import { Output } from "./tool";

export function LiveRows({ conversation }: InSession) {
  const { reply, outputs, retry, check, isCompacting } = conversation.live.value;
  const shell = conversation.shell.value;
  const moving = conversation.moving.value;
  const isSilent = !reply.text && reply.toolCalls.length === 0 && Object.keys(outputs).length === 0;
  const isWaiting = conversation.status.value === "working" && isSilent && !retry && !isCompacting;
  return (
    <>
      {(reply.thinking || reply.text) && (
        <article class="row reply" aria-label="Model" aria-busy="true">
          {reply.thinking && <Thinking id="live" text={reply.thinking} />}
          {reply.text && <Markdown text={reply.text} />}
        </article>
      )}
      {reply.toolCalls.map(({ name, text }) => (
        <Activity name={name} gist={`${short(text.length)} characters so far`} />
      ))}
      {retry && (
        <Activity
          name={`Retry ${retry.attempt} of ${retry.maxAttempts}`}
          gist={`after ${duration(retry.delayMs)}: ${retry.error}`}
        />
      )}
      {(check ?? outputs.verify) !== undefined && (
        <Activity name="Checking" gist={check} output={outputs.verify} />
      )}
      {shell.length > 0 && <Activity name="!" gist={shell.join(" · ")} output={outputs.shell} />}
      {isCompacting && <Activity name="Summarising earlier messages" />}
      {(moving || isWaiting) && <Activity name={moving || "Working"} />}
      {conversation.canRetry.value && <Retry conversation={conversation} />}
    </>
  );
}

function Retry({ conversation }: InSession) {
  const retry = () => {
    const draft = draftOf(conversation.id);
    // The model has never seen a prompt that was refused, so it cannot go on with that.
    if (draft.isUnaccepted) return send(conversation, "followUp");
    return tellToGoOn(conversation);
  };
  return (
    <div class="row retry">
      <Button onClick={retry}>Retry</Button>
    </div>
  );
}

function Activity({ name, gist, output }: { name: string; gist?: string; output?: string }) {
  return (
    <div class="row fold activity">
      <p class="heading">
        <span class="spinner" />
        <span class="name">{name}</span>
        <span class="gist">{gist}</span>
      </p>
      {output && (
        <div class="unfolded">
          <Output text={output} follows />
        </div>
      )}
    </div>
  );
}
