// Where prompts are written, with the queue and badges above and the session's settings below.
import type { Delivery, Image } from "agentd-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { IconButton, IMAGE_TYPES, Picture, touch } from "../parts/controls";
import { Icon, type IconName } from "../parts/icon";
import { useOptions } from "../parts/options";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { draftOf, handBack } from "../state/draft";
import { attempt } from "../state/toast";
import { plural } from "../text/format";
import { useCompletions } from "./completion";
import { askForKey, lacksKey } from "./keys";
import { pickMode, pickModel, pickThinking } from "./pickers";
import type { InSession } from "./props";

export async function stop({ id, session }: Conversation): Promise<void> {
  handBack(id, await session.abort());
}

export function Composer({ conversation }: InSession) {
  const { text, images } = draftOf(conversation.id);
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  /** At 0, nothing is completed. */
  const [caret, setCaret] = useState(0);
  const choices = useCompletions(conversation, text.value, caret, (completed, at) => {
    const element = field.current as HTMLTextAreaElement;
    element.value = text.value = completed;
    element.setSelectionRange(at, at);
    setCaret(at);
  });
  const options = useOptions("completions", "Completions", choices);
  const isBusy = conversation.status.value !== "idle";
  const isEmpty = !text.value.trim() && images.value.length === 0;

  useLayoutEffect(() => {
    // Only where writing is the likely next step, since the focus here turns shortcuts into letters.
    const isFresh = conversation.rows.peek().length === 0 || text.peek() !== "";
    if (isFresh && !touch.matches && conversation.dialogs.peek().length === 0)
      field.current?.focus();
  }, []);

  const submit = (delivery: Delivery) => isEmpty || attempt(() => send(conversation, delivery));
  const attach = (files: FileList | null | undefined, event: Event) => {
    if (!files?.length) return;
    event.preventDefault();
    const reading = Promise.all([...files].map(readImage));
    attempt(() => reading.then((read) => (images.value = [...images.value, ...read])));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (options.onKey(event, ["Enter", "Tab"]) || event.isComposing) return;
    if (event.key === "Escape" && choices.length > 0) setCaret(0);
    else if (event.key !== "Enter" || event.shiftKey || touch.matches) return;
    else submit(isBusy && !event.altKey ? "steer" : "followUp");
    event.preventDefault();
  };
  const track = () => setCaret(field.current?.selectionStart ?? 0);

  return (
    <>
      <Queue conversation={conversation} />
      <Badges conversation={conversation} />
      <div
        class="composer"
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => attach(event.dataTransfer?.files, event)}
      >
        {options.list}
        <div class="attached">
          {images.value.map((image) => (
            <span>
              <Picture image={image} />
              <IconButton
                icon="close"
                label="Remove image"
                onClick={() => (images.value = images.value.filter((one) => one !== image))}
              />
            </span>
          ))}
        </div>
        <div class="grows" data-text={text.value}>
          <textarea
            {...options.field}
            ref={field}
            rows={1}
            aria-label="Prompt"
            placeholder={
              isBusy ? "Steer, or queue a follow-up" : "Prompt, /command, @file or !shell"
            }
            value={text.value}
            onInput={(event) => ((text.value = event.currentTarget.value), track())}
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
              onClick={() => chooser.current?.click()}
            />
            <input
              ref={chooser}
              type="file"
              accept={IMAGE_TYPES.join()}
              multiple
              hidden
              onChange={(event) => (
                attach(event.currentTarget.files, event),
                (event.currentTarget.value = "")
              )}
            />
            <Settings conversation={conversation} />
          </div>
          <div class="sending">
            {(isBusy || conversation.shell.value) && (
              <button title="Ctrl ." onClick={() => attempt(() => stop(conversation))}>
                <Icon name="stop" /> Stop
              </button>
            )}
            {isBusy && !isEmpty && (
              <button
                title="When the run would otherwise end (Alt Enter)"
                onClick={() => submit("followUp")}
              >
                Follow up
              </button>
            )}
            {!(isBusy && isEmpty) && (
              <button
                class="primary"
                title="Enter"
                disabled={isEmpty}
                onClick={() => submit(isBusy ? "steer" : "followUp")}
              >
                {isBusy ? "Steer" : "Send"}
              </button>
            )}
          </div>
        </footer>
      </div>
    </>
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
    <button
      class="quiet"
      aria-label={`${name}: ${shown}`}
      title={conversation.setupProblem.value || name}
      onClick={() => attempt(() => pick(conversation))}
    >
      {icon && <Icon name={icon} />}
      <span>{shown}</span>
    </button>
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

function Queue({ conversation: { id, queue } }: InSession) {
  const shown = queue.value.filter(({ sender }) => !sender?.hidden);
  if (shown.length === 0) return null;
  const takeBack = async () => handBack(id, (await call("queue/clear", { sessionId: id })).prompts);
  return (
    <section class="queue" aria-label="Queue">
      <ol>
        {shown.map(({ id, delivery, command, text, images }) => (
          <li key={id}>
            <span class="tag">{delivery === "steer" ? "Steer" : "Follow-up"}</span>
            <span class="gist">{command ?? text}</span>
            {!!images?.length && <span class="dim">{plural(images.length, "image")}</span>}
          </li>
        ))}
      </ol>
      <button class="quiet" onClick={() => attempt(takeBack)}>
        Take back
      </button>
    </section>
  );
}

/** The draft is emptied at once, so that typing can go on, and comes back if it is refused. */
async function send(conversation: Conversation, delivery: Delivery): Promise<void> {
  const draft = draftOf(conversation.id);
  const [text, images] = [draft.text.value.trimEnd(), draft.images.value];
  const [, bangs, command] = (images.length === 0 && /^(!!?)\s*(\S[^]*)/.exec(text)) || [];
  [draft.text.value, draft.images.value, conversation.pinned.value] = ["", [], undefined];
  try {
    if (!command) return void (await conversation.session.prompt(text, { images, delivery }));
    conversation.shell.value = command;
    await call("session/shell", { sessionId: conversation.id, command, hidden: bangs === "!!" });
  } catch (error) {
    handBack(conversation.id, [{ text, images }]);
    if (!lacksKey(error)) throw error;
    askForKey(() => void attempt(() => send(conversation, delivery)));
  } finally {
    if (command) conversation.shell.value = "";
  }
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
