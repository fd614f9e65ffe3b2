// An open job: how far it is, why it has stopped, what can be done to it, and its tasks.
import type { Job, Task, TaskStatus } from "agentd-client";
import { Button, Figures, Problem, Prose } from "../parts/controls";
import { Fold } from "../parts/fold";
import { useFetched } from "../parts/loading";
import { Form, show } from "../parts/modal";
import { call } from "../state/connection";
import { itemOf } from "../state/inbox";
import { jobs } from "../state/jobs";
import { hrefOf } from "../state/route";
import { messageOf } from "../state/toast";
import { cost, dollars, duration, exact, folderName, plural } from "../text/format";
import { visible } from "../text/visible";
import { BackLink } from "./back";
import { Progress, Standing, withoutFlags } from "./jobs";
import { askForHigherLimits, needsHigherLimits } from "./job-limits";
import { Question } from "./question";
import { Output } from "./tool";

export function JobView({ id }: { id: string }) {
  const listed = jobs.value.find(({ jobId }) => jobId.startsWith(id));
  const { value: job, problem } = useFetched(() => call("job/status", { job: id }), [listed]);
  const [goal, more] = split(job?.goal ?? "Job");
  return (
    <>
      <header class="bar">
        <BackLink />
        <div class="identity">
          <h1>{goal}</h1>
          <span class="place" title={job?.cwd}>
            {job && folderName(job.origin ?? job.cwd)}
          </span>
        </div>
      </header>
      <div class="job">
        <Problem>{problem}</Problem>
        {job && (
          <div>
            <Summary job={job} />
            {more && <Folded id={job.jobId} title="The whole goal" text={job.goal} />}
            <ol aria-label="Tasks">
              {job.tasks.map((task) => (
                <TaskRow key={task.id} job={job} task={task} />
              ))}
            </ol>
          </div>
        )}
      </div>
    </>
  );
}

function Summary({ job }: { job: Job }) {
  const { status, reason, resumeAt, spent, limits, tasks, warnings = [] } = job;
  const within = (used: number, limit: number | null | undefined, format: typeof exact) =>
    limit == null ? format(used) : `${format(used)} of ${format(limit)}`;
  const paid = cost(spent.cost, spent.costUnknown === true);
  return (
    <>
      <header>
        <h2 aria-live="polite">
          <Standing status={status} sessionId={(job.current ?? job.open?.[0])?.sessionId} />
        </h2>
        <Controls job={job} />
      </header>
      {reason && <Reason text={messageOf(withoutFlags(reason))} />}
      {status === "interrupted" && <p class="reason">It was cut off while it was running.</p>}
      {resumeAt && <p class="dim">It tries again at {new Date(resumeAt).toLocaleString()}.</p>}
      <Progress done={count(job, "done")} blocked={count(job, "blocked")} total={tasks.length} />
      <Figures
        figures={{
          Cost: limits.cost == null ? paid : `${paid} of ${dollars(limits.cost)}`,
          Time: within(spent.seconds, limits.seconds, (seconds) => duration(seconds * 1000)),
          Sessions: within(spent.sessions, limits.sessions, exact),
        }}
      />
      {warnings.map((warning) => (
        <p class="warn">
          <Prose text={warning} />
        </p>
      ))}
    </>
  );
}

function Controls({ job }: { job: Job }) {
  const { jobId, status, resumeAt } = job;
  if (status === "done" || status === "cancelled") return null;
  const pause = () => call("job/pause", { job: jobId });
  const isRunning = status === "running";
  return (
    <>
      {/* One button for both, so that it keeps the focus. */}
      {status !== "blocked" && (
        <Button
          class={isRunning ? undefined : "primary"}
          onClick={isRunning ? pause : () => resume(job, false)}
        >
          {isRunning ? "Pause" : "Resume"}
        </Button>
      )}
      {resumeAt && <Button onClick={pause}>Stay paused</Button>}
      {count(job, "blocked") > 0 && (
        <Button isSudden onClick={() => resume(job, true)}>
          Retry blocked tasks
        </Button>
      )}
      <Button onClick={() => cancel(job)}>Cancel job</Button>
    </>
  );
}

function TaskRow({ job, task }: { job: Job; task: Task }) {
  const { id, status, reason, failure, attempts = 0, commit, url } = task;
  const sessions = job.current ? [job.current] : (job.open ?? []);
  const current =
    job.status === "running" ? sessions.find((session) => session.taskId === id) : undefined;
  const sessionId = current?.sessionId ?? task.sessionId;
  const dialog = current?.sessionId && itemOf(current.sessionId)?.dialog;
  const check = task.verify ?? job.check?.command;
  const [title, more] = split(task.description);
  const key = `${job.jobId}/${id}`;
  return (
    <li>
      {current && status === "pending" ? (
        <Standing status="running" sessionId={sessionId} />
      ) : (
        <span class={`standing ${{ pending: "dim", done: "good", blocked: "warn" }[status]}`}>
          {status}
        </span>
      )}
      <div>
        <h3>{title}</h3>
        {reason && <Reason text={withoutFlags(reason)} />}
        {status !== "done" && <Denials task={task} />}
        <p class="facts">
          <code>{id}</code>
          {status === "done" && !task.checked && <span class="warn">unchecked</span>}
          {status === "pending" && task.dependsOn && <span>after {task.dependsOn.join(", ")}</span>}
          {attempts > 1 && <span>{plural(attempts, "attempt")}</span>}
          {commit && <code title={commit}>commit {commit.slice(0, 8)}</code>}
          {url && /^https?:\/\//i.test(url) && (
            <a href={url} title={url} target="_blank" rel="noopener noreferrer">
              Issue
            </a>
          )}
          {sessionId && <a href={hrefOf(sessionId)}>{current ? "Watch session" : "Session"}</a>}
        </p>
        {dialog && <Question dialog={dialog} />}
        {more && <Folded id={key} title="Description" text={more} />}
        {failure && (
          <Fold
            id={`${key}/check`}
            kind="failure"
            isOpen
            heading={
              <>
                <span class="name bad">Check failed</span>
                <code class="gist">{visible(check ?? "")}</code>
              </>
            }
          >
            {() => <Output text={failure} />}
          </Fold>
        )}
      </div>
    </li>
  );
}

function Reason({ text }: { text: string }) {
  return (
    <p class="reason">
      <Prose text={text} />
    </p>
  );
}

/** A check that fails says nothing of the calls that were never let run. */
function Denials({ task: { denied = [] } }: { task: Task }) {
  return denied.map(({ tool, reason }) => (
    <p class="reason warn">
      A call of <code class="span">{tool}</code> was denied:{" "}
      <Prose text={reason.replace(/^This call was denied: /, "")} />
    </p>
  ));
}

function Folded({ id, title, text }: { id: string; title: string; text: string }) {
  return (
    <Fold id={id} kind="dim" heading={title}>
      {() => <Output text={text} />}
    </Fold>
  );
}

/** At a limit it would stop again at once, so that asks for higher ones first. */
async function resume(job: Job, retry: boolean): Promise<void> {
  if (needsHigherLimits(job)) askForHigherLimits(job, retry);
  else await call("job/resume", { job: job.jobId, retry });
}

function cancel({ jobId, goal }: Job): void {
  const submit = () => call("job/cancel", { job: jobId });
  show(
    <Form title="Cancel job" action="Stop for good" isDangerous onSubmit={submit}>
      <p>
        <strong>{split(goal)[0]}</strong> stops, and cannot be resumed. The files that it has
        changed stay as they are.
      </p>
    </Form>,
  );
}

const count = ({ tasks }: Job, wanted: TaskStatus) =>
  tasks.filter(({ status }) => status === wanted).length;

/** A text's first line, and the rest. */
function split(text: string): [string, string] {
  const [first = "", ...rest] = text.trim().split("\n");
  return [first, rest.join("\n").trim()];
}
