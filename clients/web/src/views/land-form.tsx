// The form that asks how a worktree's work is to land.
import { useMemo, useState } from "preact/hooks";
import { Segments } from "../parts/controls";
import { Form, show } from "../parts/modal";
import { land, landings } from "../state/landing";
import { reviewOf } from "../state/review";
import { stored } from "../state/storage";
import { plural } from "../text/format";
import { visible } from "../text/visible";
import { submitOnKey, Tick, typed, VERBATIM } from "./fields";

export const showLandForm = (id: string, target: string) =>
  show(<LandForm id={id} target={target} />);

function LandForm({ id, target }: { id: string; target: string }) {
  const message = useMemo(() => stored("sessionStorage", `agentd.commit.${id}`), [id]);
  const [pr, setPr] = useState(false);
  const [check, setCheck] = useState("");
  const [skipVerify, setSkipVerify] = useState(false);
  const [repairs, setRepairs] = useState(true);
  const [include, setInclude] = useState<string[]>([]);
  const last = landings.peek().get(id);
  const leftOut = (last?.phase === "over" && last.landing.leftOut) || [];
  const review = reviewOf(id);
  const unsent = review.shown.value?.comments.filter(({ sent }) => !sent).length ?? 0;

  const run = async () => {
    await land({
      sessionId: id,
      message: message.peek().trim() || undefined,
      pr,
      check: (!skipVerify && check.trim()) || undefined,
      skipVerify,
      skipRepair: !repairs,
      include,
    });
    // The message stays for the next try unless it has been used.
    const state = landings.peek().get(id);
    if (state?.phase === "over" && !state.landing.error) message.value = "";
  };
  // The form closes at once, and the bar below the changes follows the landing.
  const submit = () => {
    void run();
    return Promise.resolve();
  };
  const toggle = (path: string, isOn: boolean) =>
    setInclude(isOn ? [...include, path] : include.filter((other) => other !== path));

  return (
    <Form title="Land the work" action={pr ? "Push and open" : "Land"} onSubmit={submit}>
      <Segments
        label="How"
        options={[
          [false, `On ${target}`],
          [true, "As a pull request"],
        ]}
        value={pr}
        onChange={setPr}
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
          onKeyDown={submitOnKey}
          {...typed(message.value, (text) => (message.value = text))}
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
      <details>
        <summary>Check and repair</summary>
        <label>
          Another check
          <input
            placeholder="The project's"
            disabled={skipVerify}
            {...VERBATIM}
            {...typed(check, setCheck)}
          />
        </label>
        <Tick value={repairs} onChange={setRepairs}>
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
