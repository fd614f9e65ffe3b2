// The form that asks how a worktree's work is to land.
import { useState } from "preact/hooks";
import { Segments } from "../parts/controls";
import { Form, show } from "../parts/modal";
import { land, type LandDraft, landDraftOf, landings } from "../state/landing";
import { reviewOf } from "../state/review";
import { plural } from "../text/format";
import { visible } from "../text/visible";
import { submitOnKey, Tick, typed, VERBATIM } from "./fields";

export const showLandForm = (id: string, target: string) =>
  show(<LandForm id={id} target={target} />);

function LandForm({ id, target }: { id: string; target: string }) {
  const draft = landDraftOf(id);
  const { message, pr, check, repairs } = draft.value;
  const change = (part: Partial<LandDraft>) => {
    draft.value = { ...draft.peek(), ...part };
  };
  const [hadChoices] = useState(check !== "" || !repairs);
  const [skipVerify, setSkipVerify] = useState(false);
  const [include, setInclude] = useState<string[]>([]);
  const last = landings.peek().get(id);
  const leftOut = (last?.phase === "over" && last.landing.leftOut) || [];
  const review = reviewOf(id);
  const unsent = review.shown.value?.comments.filter(({ sent }) => !sent).length ?? 0;

  // The form closes at once, and the bar below the changes follows the landing.
  const submit = () => {
    void land({
      sessionId: id,
      message: message.trim() || undefined,
      pr,
      check: (!skipVerify && check.trim()) || undefined,
      skipVerify,
      skipRepair: !repairs,
      include,
    });
    return Promise.resolve();
  };
  const toggle = (path: string, isOn: boolean) =>
    setInclude(isOn ? [...include, path] : include.filter((other) => other !== path));

  return (
    <Form
      title="Land the work"
      action={pr ? "Push and open" : "Land"}
      onKeyDown={submitOnKey}
      onSubmit={submit}
    >
      <Segments
        label="How"
        options={[
          [false, `On ${target}`],
          [true, "As a pull request"],
        ]}
        value={pr}
        onChange={(pr) => change({ pr })}
      />
      <p class="dim">
        All that is in the worktree is merged with <code>{target}</code>
        {skipVerify ? ". " : " and checked. "}
        {pr ? "It is then pushed, and your branch stays where it is." : "Then the branch moves."}
      </p>
      <label>
        Commit message
        <textarea
          rows={3}
          placeholder="Optional: the agent's own, or the prompt"
          {...typed(message, (message) => change({ message }))}
        />
      </label>
      {leftOut.length > 0 && (
        <fieldset>
          <legend>Also land what was left out. It may hold secrets.</legend>
          {leftOut.map((path) => (
            <Tick value={include.includes(path)} onChange={(isOn) => toggle(path, isOn)}>
              <code>{visible(path)}</code>
            </Tick>
          ))}
        </fieldset>
      )}
      <details open={hadChoices}>
        <summary>Check and repair</summary>
        <label>
          Another check
          <input
            placeholder="The project's"
            disabled={skipVerify}
            {...VERBATIM}
            {...typed(check, (check) => change({ check }))}
          />
        </label>
        <Tick value={repairs} onChange={(repairs) => change({ repairs })}>
          Send a conflict or a failing check back to the agent once
        </Tick>
        <Tick value={skipVerify} onChange={setSkipVerify}>
          Run no check and no commit hooks
        </Tick>
      </details>
      {unsent > 0 && <p class="warn">You have {plural(unsent, "unsent comment")}.</p>}
    </Form>
  );
}
