// The context meter, and the breakdown of tokens and cost that it opens into.
import type { Part, Stats } from "agentd-client";
import { Button, Figures, Problem } from "../parts/controls";
import { Fold } from "../parts/fold";
import { useFetched } from "../parts/loading";
import { Modal, show } from "../parts/modal";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";
import { costOf, exact, percent, short } from "../text/format";
import { showCompact } from "./compact";
import type { InSession } from "./props";

const KINDS: Record<string, string> = {
  history: "Conversation",
  tool: "Tools",
  section: "System prompt",
  file: "Instruction files",
  skill: "Skills",
};

export const showContext = (conversation: Conversation) =>
  show(<Context conversation={conversation} />);

export function Meter({ conversation }: InSession) {
  const stats = conversation.stats.value;
  if (!stats) return null;
  const window = conversation.setup.value?.contextWindow ?? stats.contextWindow;
  const share = window ? stats.contextTokens / window : 0;
  const { spent, cached } = spending(stats);
  return (
    <button class="quiet meter" title="Context and cost" onClick={() => showContext(conversation)}>
      <span class="unseen">Context </span>
      <svg class={share > 0.8 ? "ring warn" : "ring"} viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={1} stroke-dasharray={`${share} 1`} />
      </svg>
      <span>{window ? percent(share) : short(stats.contextTokens)}</span>
      {stats.assistantMessages > 0 && (
        <span class="spent">{spent === "unknown" ? "cost unknown" : spent}</span>
      )}
      {cached && <span class="cached">{cached} cached</span>}
    </button>
  );
}

/** Replies from a server that reports no usage add up to zero, which is not what they cost. */
function spending({ usage, cacheHitRate, assistantMessages }: Stats) {
  const isCounted = Boolean(usage.input || usage.cacheRead || usage.cacheWrite || usage.output);
  return {
    spent: isCounted || assistantMessages === 0 ? costOf(usage) : "unknown",
    cached: isCounted ? percent(cacheHitRate) : undefined,
  };
}

function Context({ conversation }: InSession) {
  const stats = conversation.stats.value;
  const { value, problem } = useFetched(
    () => call("context/show", { session: conversation.id }),
    [stats],
  );
  const groups = new Map(Object.keys(KINDS).map((kind): [string, Part[]] => [kind, []]));
  for (const part of value?.parts ?? [])
    groups.set(part.kind, [...(groups.get(part.kind) ?? []), part]);
  const filled = [...groups].filter(([, parts]) => parts.length > 0);
  const sum = (parts: Part[]) => parts.reduce((total, { tokens }) => total + tokens, 0);
  const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = stats?.usage ?? {};
  return (
    <Modal title="Context and cost">
      <Problem>{problem}</Problem>
      {value && (
        <section class="breakdown" aria-label="Context">
          <p>
            <strong>{exact(value.countedTokens ?? value.tokens)}</strong>
            {value.contextWindow ? ` of ${exact(value.contextWindow)}` : ""} tokens
          </p>
          <div class="stack" aria-hidden="true">
            {filled.map(([kind, parts]) => {
              // Scaled to the provider's count, so that the bar agrees with the meter.
              const tokens = (sum(parts) / value.tokens) * (value.countedTokens ?? value.tokens);
              return (
                <span
                  class={`of-${kind}`}
                  style={{ width: `${(100 * tokens) / (value.contextWindow ?? value.tokens)}%` }}
                />
              );
            })}
          </div>
          {filled.map(([kind, parts]) => {
            const heading = (
              <>
                <span class={`swatch of-${kind}`} />
                <span class="name">{KINDS[kind] ?? kind}</span>
                <span class="amount">{exact(sum(parts))}</span>
              </>
            );
            const line = ({ name, tokens }: Part) => (
              <p>
                <span class="gist">{name}</span> <span class="amount">{exact(tokens)}</span>
              </p>
            );
            return (
              <Fold key={kind} id={kind} kind="part" heading={heading}>
                {() => parts.toSorted((a, b) => b.tokens - a.tokens).map(line)}
              </Fold>
            );
          })}
          <p class="dim">
            {value.countedTokens ? "The total is from the provider's count. " : ""}The parts are
            estimates, at four characters to a token.
          </p>
        </section>
      )}
      {stats && (
        <Figures
          figures={{
            Cost: spending(stats).spent,
            "Cache hit rate": spending(stats).cached ?? "unknown",
            "Tokens in": short(input + cacheRead + cacheWrite),
            "Tokens out": short(output),
          }}
        />
      )}
      <footer>
        <Button onClick={() => showCompact(conversation)}>Compact…</Button>
      </footer>
    </Modal>
  );
}
