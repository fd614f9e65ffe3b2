// The form that resumes a job which has reached a limit. It takes only limits that let it go on.
import type { Job } from "agentd-client";
import { Form, show } from "../parts/modal";
import { call } from "../state/connection";
import { dollars, duration, exact } from "../text/format";

const LIMITS = [
  { name: "cost", label: "Cost, in dollars", step: "any", format: dollars },
  {
    name: "seconds",
    label: "Time, in seconds",
    step: 1,
    format: (seconds: number) => duration(seconds * 1000),
  },
  { name: "sessions", label: "Sessions", step: 1, format: exact },
] as const;

type Limit = (typeof LIMITS)[number]["name"];

/** A job also stops after sessions that made no progress, and then needs only to be resumed. */
export const needsHigherLimits = (job: Job) =>
  job.status === "limit" && LIMITS.some(({ name }) => isReached(job, name));

export function askForHigherLimits(job: Job, retry: boolean): void {
  const { jobId, spent } = job;
  const submit = async (field: (name: string) => string) => {
    for (const { name, label, format } of LIMITS) {
      const floor = Math.max(spent[name], limitOf(job, name) ?? 0);
      const isTooLow = field(name) === "" ? isReached(job, name) : Number(field(name)) <= floor;
      if (isTooLow) throw new Error(`${label}: give more than ${format(floor)}`);
    }
    const given = LIMITS.filter(({ name }) => field(name) !== "");
    const raised = Object.fromEntries(given.map(({ name }) => [name, Number(field(name))]));
    await call("job/resume", { job: jobId, retry, limits: raised });
  };
  const rank = (name: Limit) => (isReached(job, name) ? 0 : 1);
  const reachedFirst = LIMITS.toSorted((a, b) => rank(a.name) - rank(b.name));
  show(
    <Form title="Raise the limits" action="Resume" onSubmit={submit}>
      {reachedFirst.map(({ name, label, step, format }) => {
        const limit = limitOf(job, name);
        const isUnknown = name === "cost" && spent.costUnknown;
        const used = `${isUnknown ? "At least " : ""}${format(spent[name])} used`;
        const standing = limit == null ? `${used}, no limit` : `${used} of ${format(limit)}`;
        return (
          <label>
            {label}
            <input type="number" name={name} min={0} step={step} placeholder={standing} />
          </label>
        );
      })}
      <p class="dim">Each is for the whole job. One that is left empty stays as it is.</p>
    </Form>,
  );
}

/** A job has a limit on its sessions even if none was given. */
function limitOf({ limits, tasks }: Job, name: Limit) {
  return name === "sessions" ? (limits.sessions ?? Math.max(20, 2 * tasks.length)) : limits[name];
}

const isReached = (job: Job, name: Limit) => job.spent[name] >= (limitOf(job, name) ?? Infinity);
