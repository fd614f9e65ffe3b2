// Where prompts are written, with the queue and badges above and the session's settings below.
import type { Delivery, Image } from "agentd-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, IconButton, IMAGE_TYPES, Picture, touch } from "../parts/controls";
import { Icon, type IconName } from "../parts/icon";
import { useOptions } from "../parts/options";
import { watchPatience } from "../state/arrival";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { draftOf, handBack } from "../state/draft";
import { intent } from "../state/focus";
import { blindModel, planQuestion, sendDraft } from "../state/sending";
import { attempt } from "../state/toast";
import { useCompletions } from "./completion";
import { askForKey, lacksKey } from "./keys";
import { pickMode, pickModel, pickThinking } from "./pickers";
import type { InSession } from "./props";
import { Outbox, Queue } from "./queue";

/** Enter sends what was typed, unless the arrows have picked a completion. */
const NO_CHOICE = -1;

export async function stop({ id }: Conversation): Promise<void> {
  handBack(id, (await call("session/abort", { sessionId: id })).prompts);
}

/** Sends the draft, after asking for a key if that is all that is missing. */
export async function send(conversation: Conversation, delivery: Delivery): Promise<void> {
  if (draftOf(conversation.id).isEmpty) return;
  const blind = blindModel(conversation);
  if (blind) throw new Error(`that was not sent, as ${blind} takes no images`);
  const isWaiting = watchPatience();
  try {
    await sendDraft(conversation, delivery);
  } catch (error) {
    if (!lacksKey(error) || !isWaiting()) throw error;
    askForKey(() => attempt(() => send(conversation, delivery)));
  }
}

export function Composer({ conversation }: InSession) {
  const { text, images } = draftOf(conversation.id);
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  /** At 0, nothing is completed. */
  const [caret, setCaret] = useState(0);
  const choices = useCompletions(conversation, text.value, caret, (completed, at) => {
    const element = field.current as HTMLTextAreaElement;
    text.value = completed;
    element.value = completed;
    element.setSelectionRange(at, at);
    setCaret(at);
  });
  const options = useOptions("completions", "Completions", text.value, choices, NO_CHOICE);
  const isBusy = conversation.status.value !== "idle";

  const focus = () => {
    if (!touch.matches) field.current?.focus();
  };
  useLayoutEffect(() => {
    // Whoever came by a shortcut may be about to press the next.
    if (intent.peek() !== "commanding") focus();
  }, []);

  const submit = (delivery: Delivery) => {
    focus();
    attempt(() => send(conversation, delivery));
  };
  const attach = (files: FileList | null | undefined, event: Event) => {
    if (!files?.length) return;
    event.preventDefault();
    attempt(async () => {
      const read = await Promise.all([...files].map(readImage));
      images.value = [...images.value, ...read];
    });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (options.onKey(event, ["Enter", "Tab"]) || event.isComposing) return;
    if (event.key === "Escape" && choices.length > 0) setCaret(0);
    else if (event.key === "Tab" && !event.shiftKey && choices[0]) choices[0].choose();
    else if (event.key !== "Enter" || event.shiftKey || touch.matches) return;
    else submit(isBusy && !event.altKey ? "steer" : "followUp");
    event.preventDefault();
  };
  const track = () => setCaret(field.current?.selectionStart ?? 0);

  return (
    <>
      <Queue conversation={conversation} />
      <Outbox conversation={conversation} />
      <Badges conversation={conversation} />
      <div
        class="composer"
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => attach(event.dataTransfer?.files, event)}
      >
        {options.list}
        <Attached conversation={conversation} />
        <div class="grows" data-text={text.value}>
          <textarea
            {...options.field}
            ref={field}
            rows={1}
            aria-label="Prompt"
            placeholder={placeholderOf(conversation)}
            value={text.value}
            onInput={(event) => {
              text.value = event.currentTarget.value;
              track();
            }}
            onKeyUp={({ key }) => /^(ArrowLeft|ArrowRight|Home|End)$/.test(key) && track()}
            onClick={track}
            onBlur={() => setCaret(0)}
            onKeyDown={onKeyDown}
            onPaste={(event) =>
              event.clipboardData?.getData("text/plain") ||
              attach(event.clipboardData?.files, event)
            }
          />
        </div>
        <footer>
          <div class="settings">
            <IconButton
              icon="image"
              label="Attach an image"
              isLocal
              onClick={() => chooser.current?.click()}
            />
            <input
              ref={chooser}
              type="file"
              accept={IMAGE_TYPES.join()}
              multiple
              hidden
              onChange={(event) => {
                attach(event.currentTarget.files, event);
                event.currentTarget.value = "";
              }}
            />
            <Settings conversation={conversation} />
          </div>
          <Sending conversation={conversation} submit={submit} />
        </footer>
      </div>
    </>
  );
}

function placeholderOf(conversation: Conversation): string {
  if (intent.value === "commanding") return "Keys are shortcuts now. Press i to write";
  if (planQuestion(conversation)) return "Correct the plan";
  if (conversation.status.value === "blocked") return "Steer";
  if (conversation.status.value === "working") return "Steer, or queue a follow-up";
  return "Prompt, /command, @file or !shell";
}

/** Each button keeps its place when the draft is sent, so that Stop never takes that of another. */
function Sending({ conversation, submit }: InSession & { submit: (delivery: Delivery) => void }) {
  const isBusy = conversation.status.value !== "idle";
  const isCorrection = planQuestion(conversation) !== undefined;
  const disabled = draftOf(conversation.id).isEmpty || blindModel(conversation) !== undefined;
  return (
    <div class="sending">
      {(isBusy || conversation.shell.value.length > 0) && (
        <Button key="stop" title="Ctrl ." isSudden onClick={() => stop(conversation)}>
          <Icon name="stop" /> Stop
        </Button>
      )}
      {isBusy && !isCorrection && (
        <Button
          key="follow"
          class="sends"
          title="When the run would otherwise end (Alt Enter)"
          disabled={disabled}
          onClick={() => submit("followUp")}
        >
          Follow up
        </Button>
      )}
      <Button
        key="send"
        class="sends primary"
        title="Enter"
        disabled={disabled}
        onClick={() => submit(isBusy ? "steer" : "followUp")}
      >
        {isBusy && !isCorrection ? "Steer" : "Send"}
      </Button>
    </div>
  );
}

function Attached({ conversation }: InSession) {
  const { images } = draftOf(conversation.id);
  const blind = blindModel(conversation);
  return (
    <div class="attached">
      {images.value.map((image) => (
        <span>
          <Picture image={image} />
          <IconButton
            icon="close"
            label="Remove image"
            isLocal
            onClick={() => (images.value = images.value.filter((one) => one !== image))}
          />
        </span>
      ))}
      {blind && (
        <p class="warn" role="alert">
          {blind} takes no images. Remove them, or choose another model.
        </p>
      )}
    </div>
  );
}

function Settings({ conversation }: InSession) {
  const setup = conversation.setup.value;
  const setting = (
    name: string,
    shown: string,
    pick: (conversation: Conversation) => unknown,
    icon?: IconName,
  ) => (
    <Button
      key={name}
      class="quiet"
      aria-label={`${name}: ${shown}`}
      title={conversation.setupProblem.value || name}
      onClick={() => pick(conversation)}
    >
      {icon && <Icon name={icon} />}
      <span>{shown}</span>
    </Button>
  );
  if (!setup)
    return conversation.setupProblem.value ? setting("Model", "Choose a model", pickModel) : null;
  return (
    <>
      {setting("Model", setup.model.slice(setup.model.indexOf("/") + 1), pickModel)}
      {setup.thinkingLevels.length > 1 &&
        setting("Thinking level", setup.thinking, pickThinking, "bulb")}
      {setting("Mode", setup.mode, pickMode, "shield")}
    </>
  );
}

function Badges({ conversation: { badges } }: InSession) {
  if (badges.value.size === 0) return null;
  return (
    <ul class="badges" aria-label="Extensions">
      {[...badges.value].map(([key, text]) => (
        <li key={key} title={text}>
          {text}
        </li>
      ))}
    </ul>
  );
}

function readImage(file: File): Promise<Image> {
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(file.type))
      throw new Error(`cannot attach ${file.name}; use a PNG, JPEG, GIF, WebP or BMP`);
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ mimeType: file.type, data: (reader.result as string).replace(/^[^,]*,/, "") });
    reader.onerror = () => reject(new Error(`cannot read ${file.name}`));
    reader.readAsDataURL(file);
  });
}
