// The jobs in the list beside the view and in the inbox, and the marks of how one stands.
import type { JobState, JobStatus } from "agentd-client";
import { useState } from "preact/hooks";
import { Prose } from "../parts/controls";
import { jobs, jobWarnings } from "../state/jobs";
import { href, route } from "../state/route";
import { known } from "../state/sessions";
import { messageOf } from "../state/toast";
import { folderName } from "../text/format";

const FIRST_FEW = 3;
const STANDINGS: Record<JobStatus, [text: string, tone: string]> = {
  running: ["running", "busy"],
  interrupted: ["interrupted", "warn"],
  paused: ["paused", "dim"],
  done: ["done", "good"],
  blocked: ["blocked", "warn"],
  limit: ["at a limit", "warn"],
  cancelled: ["cancelled", "dim"],
};

/** The end of a reason, where it names the flag for something that this page shows or does. */
const FLAG_ADVICE = /; [^;]*--(retry|max-cost|max-time|max-sessions|on-ask)[^;]*$/;

export const withoutFlags = (reason: string) => reason.replace(FLAG_ADVICE, "");

export function JobList() {
  const [isWhole, setWhole] = useState(false);
  if (jobs.value.length + jobWarnings.value.length === 0) return null;
  const matters = ({ jobId, status }: JobState) =>
    status === "running" || jobId === route.value.job;
  const shown = jobs.value.filter((job, index) => isWhole || index < FIRST_FEW || matters(job));
  return (
    <section class="jobs" aria-label="Jobs">
      <header>
        <h2>Jobs</h2>
      </header>
      <ul>
        {shown.map((job) => (
          <li key={job.jobId}>
            <a
              href={href({ view: "job", job: job.jobId })}
              title={`${job.goal} · ${folderName(job.cwd)}`}
              aria-current={job.jobId === route.value.job && "page"}
            >
              <span class="title">{job.goal}</span>
              <Standing status={job.status} sessionId={job.sessionId} />
              <Progress done={job.done} blocked={job.blocked} total={job.total} />
            </a>
          </li>
        ))}
      </ul>
      {shown.length < jobs.value.length && (
        <button class="more" onClick={() => setWhole(true)}>
          {jobs.value.length - shown.length} more
        </button>
      )}
      {jobWarnings.value.map((warning) => (
        <p class="warn">
          <Prose text={warning} />
        </p>
      ))}
    </section>
  );
}

export function JobCard({ job }: { job: JobState }) {
  const { jobId, goal, cwd, status, sessionId, task, reason } = job;
  return (
    <article class="card" aria-label={goal} data-row={jobId}>
      <header>
        <h3>
          <a href={href({ view: "job", job: jobId })}>{goal}</a>
        </h3>
        <span class="place" title={cwd}>
          {folderName(cwd)}
        </span>
        <Standing status={status} sessionId={sessionId} />
      </header>
      {status === "running" && task && <p class="dim gist">{task}</p>}
      {status !== "running" && reason && (
        <p class="cause">
          <Prose text={messageOf(withoutFlags(reason))} />
        </p>
      )}
      <Progress done={job.done} blocked={job.blocked} total={job.total} />
    </article>
  );
}

export function Standing({ status, sessionId }: Pick<JobState, "status" | "sessionId">) {
  const waits = status === "running" && known.value.get(sessionId ?? "")?.status === "blocked";
  const [text, tone] = waits ? ["waits for you", "warn"] : STANDINGS[status];
  return <span class={`standing ${tone}`}>{text}</span>;
}

export function Progress({ done, blocked, total }: Pick<JobState, "done" | "blocked" | "total">) {
  const text = `${done}/${total} done${blocked > 0 ? `, ${blocked} blocked` : ""}`;
  const share = (count: number) => ({ width: `${(100 * count) / Math.max(total, 1)}%` });
  return (
    <div
      class="progress"
      role="progressbar"
      aria-label="Tasks"
      aria-valuenow={done}
      aria-valuemax={total}
      aria-valuetext={text}
    >
      <div>
        <span class="of-done" style={share(done)} />
        <span class="of-blocked" style={share(blocked)} />
      </div>
      {text}
    </div>
  );
}
