// The session's model and thinking level, and `ctx.modelRegistry`. It never sees a key.
import type { Message, ModelInfo, ThinkingLevel } from "agentd-client/protocol";
import type { Clock } from "../budget";
import type { Member } from "../member";
import { nothing } from "../reports";
import type { Session } from "../session";
import type { Model } from "./types";

const LEVELS: ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

interface Conversation {
  systemPrompt?: string;
  messages: Message[];
  tools?: unknown[];
}

interface CompleteOptions {
  signal?: AbortSignal;
  reasoning?: ThinkingLevel;
}

export class Models {
  readonly #session: Session;
  readonly #clock: Clock;
  /** The catalog is long, and `ctx.model` is read often. */
  readonly #known = new Map<string, Model>();
  /** A level on its way: the daemon serves `session/configure` beside the reads that follow it. */
  #chosen?: { level: ThinkingLevel };

  constructor(session: Session, clock: Clock) {
    this.#session = session;
    this.#clock = clock;
  }

  get current(): Model | undefined {
    const name = this.#session.state().setup?.model;
    return name === undefined ? undefined : this.named(name);
  }

  get thinking(): ThinkingLevel {
    return this.#chosen?.level ?? this.#session.state().setup?.thinking ?? "off";
  }

  /** `name` is `PROVIDER/ID`. */
  named(name: string): Model {
    let model = this.#known.get(name);
    if (!model) {
      const [provider = "", ...rest] = name.split("/");
      const id = rest.join("/");
      const info = this.#find({ provider, id });
      model = restate(
        info ?? { provider, id, api: "", contextWindow: 0, images: false, thinkingLevels: [] },
      );
      this.#known.set(name, model);
    }
    return model;
  }

  async select(model: Model): Promise<boolean> {
    const { daemon, launch } = this.#session;
    if (this.#find(model)?.problem) return false;
    const sent = daemon.call("session/configure", {
      sessionId: launch.sessionId,
      model: nameOf(model),
    });
    daemon.track(sent);
    return sent.then(() => true).catch(() => false);
  }

  setThinking(member: Member, wanted: ThinkingLevel): void {
    const { daemon, launch, reports } = this.#session;
    const offered = this.#session.state().setup?.thinkingLevels ?? [];
    const atLeast = offered.find((own) => LEVELS.indexOf(own) >= LEVELS.indexOf(wanted));
    const level = atLeast ?? offered.at(-1) ?? "off";
    if (level === this.thinking) return;
    const chosen = (this.#chosen = { level });
    const sent = daemon
      .call("session/configure", { sessionId: launch.sessionId, thinking: level })
      .catch((error) => reports.fault(member, "setThinkingLevel", error))
      .finally(() => this.#chosen === chosen && (this.#chosen = undefined));
    daemon.track(sent);
  }

  registryFor(member: Member): object {
    const isUsable = (info?: ModelInfo) => info !== undefined && !info.problem;
    const refuse = () => {
      throw new Error("agentd does not support this; use `modelRegistry.complete`");
    };
    return {
      getAll: () => this.#list().map(restate),
      getAvailable: () => this.#list().filter(isUsable).map(restate),
      find: (provider: string, id: string) => {
        const info = this.#find({ provider, id });
        return info && restate(info);
      },
      hasConfiguredAuth: (model: Model) => isUsable(this.#find(model)),
      getProviderDisplayName: (provider: string) => provider,
      isUsingOAuth: () => false,
      getError: nothing,
      refresh: () => Promise.resolve(this.#known.clear()),
      complete: (model: Model, conversation: Conversation, options?: CompleteOptions) => {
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
        generateImages: refuse,
      }),
    };
  }

  #complete(model: Model, conversation: Conversation, options: CompleteOptions = {}) {
    const { daemon } = this.#session;
    const { signal, reasoning: thinking } = options;
    const { systemPrompt: system, messages } = conversation;
    return this.#clock.stoppedDuring(
      () =>
        new Promise((resolve, reject) => {
          const abort = () => resolve({ role: "assistant", content: [], stopReason: "aborted" });
          if (signal?.aborted) return abort();
          signal?.addEventListener("abort", abort);
          daemon
            .call("extension/complete", { model: nameOf(model), thinking, system, messages })
            .then((reply) => resolve({ ...reply, role: "assistant" }), reject)
            .finally(() => signal?.removeEventListener("abort", abort));
        }),
    );
  }

  #find({ provider, id }: Model): ModelInfo | undefined {
    return this.#list().find((info) => info.provider === provider && info.id === id);
  }

  #list(): ModelInfo[] {
    const { daemon, launch } = this.#session;
    this.#session.requireOpen();
    return daemon.read("models/list", { session: launch.sessionId }).models;
  }
}

const nameOf = ({ provider, id }: Model) => `${provider}/${id}`;

function restate(info: ModelInfo) {
  const { provider, id, api, contextWindow } = info;
  return {
    provider,
    id,
    name: id,
    api,
    contextWindow,
    maxTokens: info.maxTokens ?? undefined,
    reasoning: info.thinkingLevels.some((level) => level !== "off"),
    input: info.images ? ["text", "image"] : ["text"],
    cost: info.prices ?? FREE,
  };
}
