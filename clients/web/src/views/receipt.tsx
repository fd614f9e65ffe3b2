// The checks of a run's work, and the receipt that the run ends with.
import type { ChangedFile, CheckRun, Outcome, Receipt, Verification } from "agentd-client";
import { Prose } from "../parts/controls";
import { Fold } from "../parts/fold";
import { Icon } from "../parts/icon";
import { plural } from "../text/format";
import { visible } from "../text/visible";
import { Output } from "./tool";

type Check = Pick<CheckRun, "result" | "detail" | "before"> & { command?: string | null };

const BEFORE = {
  passed: "passes without this run's changes",
  failed_alike: "already fails without this run's changes",
  failed_otherwise: "fails in another way without this run's changes",
};
const RESULTS = { passed: "passed", failed: "failed", not_run: "did not run" };
const CHANGES = { added: " (new)", modified: "", deleted: " (deleted)" };
const VERDICTS: Record<Outcome, [text: string, tone: string]> = {
  done: ["Not checked", "dim"],
  unverified: ["Not verified", "bad"],
  failed: ["Failed", "bad"],
  aborted: ["Stopped", "warn"],
  limit: ["At a limit", "warn"],
};

/** One that names no single check stands for itself. */
export function Checks({ id, verification }: { id: string; verification: Verification }) {
  const checks: Check[] = verification.checks?.length ? verification.checks : [verification];
  return (
    <>
      {checks.map((check, index) => (
        <CheckRow id={`${id}/${index}`} check={check} />
      ))}
    </>
  );
}

/** How a run ended, in a word or two. */
export function Verdict({ outcome, verified }: { outcome?: Outcome | null; verified?: boolean }) {
  if (!outcome) return null;
  const [text, tone] = outcome === "done" && verified ? ["Verified", "good"] : VERDICTS[outcome];
  return <span class={`tag verdict ${tone}`}>{text}</span>;
}

interface ReceiptProps {
  id: string;
  receipt: Receipt;
  title?: string;
  isFolded?: boolean;
}

/** Unless `isFolded`, it opens by itself when something in it needs a look. */
export function ReceiptRow({ id, receipt, title = "Receipt", isFolded }: ReceiptProps) {
  const { files = [], unproven = [], commands = [], checks = [], changedTests = [] } = receipt;
  const { fileCount = 0, commandCount = 0, unchecked } = receipt;
  const passed = checks.filter((check) => check.result === "passed").length;
  const needsLook =
    passed < checks.length ||
    checks.some((check) => check.changed?.length) ||
    changedTests.length + unproven.length > 0 ||
    (fileCount > 0 && Boolean(unchecked));
  const gist = [
    `${plural(fileCount, "file")} changed`,
    isFolded && commandCount === 0 ? "" : `${plural(commandCount, "command")} run`,
    checks.length ? `${passed} of ${plural(checks.length, "check")} passed` : "no check ran",
  ];
  // With no room to open by itself, it leads with what needs the look.
  if (isFolded && changedTests.length > 0) gist.unshift("existing tests changed");
  if (isFolded && unproven.length > 0) gist.unshift(plural(unproven.length, "unproven change"));
  const heading = (
    <>
      <span class="name">{title}</span>
      <span class="gist">{gist.filter(Boolean).join(" · ")}</span>
    </>
  );
  const more = (shown: number, count: number) =>
    count > shown ? [`and ${count - shown} more`] : [];
  const sections: [string, string[]][] = [
    ["Files changed", [...files.map(fileLine), ...more(files.length, fileCount)]],
    ["Changed, perhaps by someone else", unproven.map(fileLine)],
    [
      "Commands run",
      [
        ...commands.map(({ command, failed }) => (failed ? `${command} (failed)` : command)),
        ...more(commands.length, commandCount),
      ],
    ],
    ["Checks", checks.map(checkLine)],
    [checks.length ? "Not covered" : "Why no check ran", unchecked ? [unchecked] : []],
    [
      "Existing tests changed",
      changedTests.map(
        ({ path, name, change }) => `${path}${name ? `: ${name}` : ""}${CHANGES[change]}`,
      ),
    ],
  ];
  return (
    <Fold id={id} kind="receipt" heading={heading} isOpen={needsLook && !isFolded}>
      {() => (
        <dl>
          {sections
            .filter(([, lines]) => lines.length)
            .map(([title, lines]) => (
              <>
                <dt>{title}</dt>
                {lines.map((line) => (
                  <dd>{isProse(title) ? <Prose text={line} isExact /> : visible(line)}</dd>
                ))}
              </>
            ))}
        </dl>
      )}
    </Fold>
  );
}

function CheckRow({ id, check }: { id: string; check: Check }) {
  const { result, command, detail, before } = check;
  const [title, tone] = {
    passed: ["Check passed", "good"],
    failed: ["Check failed", "bad"],
    not_run: ["No check ran", "dim"],
  }[result];
  const heading = (
    <>
      <span class={`name ${tone}`}>{title}</span>
      {result === "not_run" ? (
        <span class="gist">
          <Prose text={detail ?? ""} />
        </span>
      ) : (
        <code class="gist">{command}</code>
      )}
      {before && <span class="dim">{BEFORE[before]}</span>}
    </>
  );
  if (result === "failed") {
    return (
      <Fold id={id} kind="check" heading={heading} isOpen>
        {() => <Output text={detail ?? ""} />}
      </Fold>
    );
  }
  return (
    <div class="fold check">
      <p class={`heading ${tone}`}>
        <Icon name={result === "passed" ? "check" : "close"} />
        {heading}
      </p>
    </div>
  );
}

/** The other sections have commands and paths, whose backticks are their own. */
const isProse = (title: string) => title === "Not covered" || title === "Why no check ran";

const fileLine = ({ path, change }: ChangedFile) => `${path}${CHANGES[change]}`;

function checkLine(check: CheckRun): string {
  const { command, result, detail, before, reused, earlierScripts, changed } = check;
  const parts = [reused ? "had already passed on these files" : RESULTS[result]];
  if (detail) parts.push(detail);
  if (before) parts.push(BEFORE[before]);
  if (earlierScripts) parts.push("with the scripts from before the run");
  if (changed?.length) parts.push(`changed while it ran: ${changed.join(", ")}`);
  return `${command}: ${parts.join("; ")}`;
}
