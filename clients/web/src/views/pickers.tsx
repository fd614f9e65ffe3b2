// The choices of model, thinking level, mode and theme.
import type { ConfigureParams, Mode, ModelInfo } from "agentd-client";
import { show } from "../parts/modal";
import { FetchingPicker, Picker } from "../parts/options";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { theme } from "../state/storage";
import { short } from "../text/format";
import { askForKey } from "./keys";

const MODES: Record<Mode, string> = {
  default: "Asks before risky commands",
  ask: "Also asks before every change",
  plan: "Changes nothing, and ends in a plan",
  teacher: "Changes nothing, and explains",
  auto: "Never asks",
};

export function pickModel(conversation: Conversation): void {
  const fetch = async () => {
    const { models, current } = await call("models/list", { session: conversation.id });
    const usable = models.filter(({ problem }) => !problem);
    const choices = usable.map((info) => {
      const model = `${info.provider}/${info.id}`;
      const choose = () => configure(conversation, { model });
      return { label: model, detail: describe(info), isCurrent: model === current, choose };
    });
    const setUp = {
      label: "Set up a model…",
      detail: "With a key, or a ChatGPT plan",
      choose: () => askForKey(conversation.fetchSetup),
    };
    return [...choices, setUp];
  };
  show(<FetchingPicker title="Model" fetch={fetch} />);
}

export function pickThinking(conversation: Conversation): void {
  const setup = conversation.setup.value;
  const choices = (setup?.thinkingLevels ?? []).map((thinking) => ({
    label: thinking,
    isCurrent: thinking === setup?.thinking,
    choose: () => configure(conversation, { thinking }),
  }));
  show(<Picker title="Thinking level" choices={choices} />);
}

export function pickMode(conversation: Conversation): void {
  const choices = (Object.keys(MODES) as Mode[]).map((mode) => ({
    label: mode,
    detail: MODES[mode],
    isCurrent: mode === conversation.setup.value?.mode,
    choose: () => configure(conversation, { mode }),
  }));
  show(<Picker title="Mode" choices={choices} />);
}

export function pickTheme(): void {
  const choices = Object.entries({ System: "", Light: "light", Dark: "dark" }).map(
    ([label, name]) => ({
      label,
      isCurrent: theme.value === name,
      choose: () => (theme.value = name),
    }),
  );
  show(<Picker title="Theme" choices={choices} />);
}

async function configure({ id, setup }: Conversation, options: Omit<ConfigureParams, "sessionId">) {
  setup.value = await call("session/configure", { sessionId: id, ...options });
}

function describe({ contextWindow, prices }: ModelInfo): string {
  return `${short(contextWindow)} · ${prices ? `$${prices.input} in, $${prices.output} out` : "price unknown"}`;
}
