// The hooks that shape what the model is sent: the prompt, the system prompt, the history, the request.
import type { Block, Injection, InputChange, Message } from "agentd-client/protocol";
import { imageBlocks, injectionOf, split } from "../pi/content";
import { changedSections, promptOptions, READ_ONLY } from "../pi/prompt";
import type { CustomMessage } from "../pi/types";
import type { Hooks } from "./types";

export const requestHooks = {
  async input(dispatch, { text, images, delivery, fromExtension }) {
    const event = {
      text,
      images: imageBlocks(images),
      source: fromExtension ? "extension" : "rpc",
      streamingBehavior: delivery ?? undefined,
    };
    let change: InputChange = {};
    await dispatch.emit<{ action?: string; text: string; images?: Block[] }>("input", event, {
      result({ action, text, images = event.images }) {
        if (action === "handled") change = { handled: true };
        if (action === "transform") {
          change = { text: String(text), images: split(images).images };
          Object.assign(event, { text: change.text, images });
        }
        return change.handled;
      },
    });
    return change;
  },

  async beforeRun(dispatch, { prompt, images, systemPrompt, sections, tools, skills }) {
    const { launch, reports } = dispatch.host;
    const options = promptOptions(launch.cwd, tools, skills, sections);
    const fixed = new Map(READ_ONLY.map((name) => [name, JSON.stringify(options[name])]));
    const messages: Injection[] = [];
    let changed: Record<string, string | null> = {};
    const render = () => {
      if (options.forceSystemPrompt !== undefined) return String(options.forceSystemPrompt);
      const own = changedSections(options, sections);
      if (Object.keys(own).length === 0) return systemPrompt;
      return Object.values({ ...sections, ...own })
        .filter(Boolean)
        .join("\n\n");
    };
    const event = {
      messageType: "user",
      prompt,
      images: imageBlocks(images),
      systemPromptOptions: options,
      get systemPrompt() {
        return render();
      },
    };
    type Result = { message?: CustomMessage; systemPrompt?: string };
    await dispatch.emit<Result>("before_agent_start", event, {
      context: { getSystemPrompt: render },
      result({ message, systemPrompt }) {
        if (message) messages.push(injectionOf(message));
        options.forceSystemPrompt = systemPrompt ?? options.forceSystemPrompt;
      },
      after(member) {
        changed = changedSections(options, sections);
        for (const [name, before] of fixed) {
          const now = JSON.stringify(options[name]);
          if (now !== before) reports.unsupported(member, `changing systemPromptOptions.${name}`);
          fixed.set(name, now);
        }
      },
    });
    if (options.forceSystemPrompt === undefined) return { sections: changed, messages };
    return { systemPrompt: render(), messages };
  },

  async context(dispatch, { messages: original }) {
    const before = JSON.stringify(original);
    const pass = async (type: string, messages: Message[]) => {
      const event = { messages };
      await dispatch.emit<{ messages?: Message[] }>(type, event, {
        result({ messages }) {
          if (messages) event.messages = [...messages];
        },
      });
      return event.messages;
    };
    const isSystem = ({ role }: Message) => role === "system";
    const spoken = original.filter((message) => !isSystem(message));
    const passed = await pass("context", [...spoken]);
    const isSame = passed.length === spoken.length && passed.every((own, at) => own === spoken[at]);
    const whole = isSame ? original : [...original.filter(isSystem), ...passed];
    const messages = await pass("context_with_system", whole);
    return JSON.stringify(messages) === before ? {} : { messages };
  },

  async providerHeaders(dispatch, { headers: original }) {
    const event = { headers: { ...original } as Record<string, string | null> };
    await dispatch.emit("before_provider_headers", event);
    const changed = Object.keys({ ...original, ...event.headers })
      .filter((name) => event.headers[name] !== original[name])
      .map((name) => [name, event.headers[name]?.toString() ?? null] as const);
    return { headers: Object.fromEntries(changed) };
  },

  async providerRequest(dispatch, { payload }) {
    const before = JSON.stringify(payload);
    const event = { payload };
    await dispatch.emit<typeof payload>("before_provider_request", event, {
      result: (payload) => void (event.payload = payload),
    });
    return JSON.stringify(event.payload) === before ? {} : { payload: event.payload };
  },

  providerResponse: (dispatch, { status, headers }) =>
    dispatch.emit("after_provider_response", { status, headers }),
} satisfies Partial<Hooks>;
