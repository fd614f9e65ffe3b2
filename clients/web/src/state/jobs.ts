// Every job of the home, without its tasks, in the order of the list.
import { computed, signal } from "@preact/signals";
import type { Jobs, JobState } from "agentd-client";
import { call, client, coalesce, persist } from "./connection";
import { report } from "./toast";

const listed = signal<Jobs>({ jobs: [] });

/** Running ones come first, and by id, so that their checkpoints do not make them swap places. */
export const jobs = computed(() => {
  const isRunning = ({ status }: JobState) => status === "running";
  const all = listed.value.jobs;
  const running = all.filter(isRunning).sort((a, b) => a.jobId.localeCompare(b.jobId));
  return [...running, ...all.filter((job) => !isRunning(job))];
});

export const unfinishedJobs = computed(() =>
  jobs.value.filter(({ status }) => status !== "done" && status !== "cancelled"),
);

/** One for each checkpoint that cannot be read. */
export const jobWarnings = computed(() => listed.value.warnings ?? []);

const relist = coalesce(async () => void (listed.value = await call("job/list")), report);

export async function followJobs(): Promise<void> {
  const watcher = (changed?: JobState) => {
    // A job that could not save its checkpoint says why only here.
    if (changed?.status === "interrupted" && changed.reason) report(changed.reason);
    relist();
  };
  await persist(() => client().watchJobs(watcher));
  // A private daemon's jobs change with no word on the feed.
  addEventListener("focus", relist);
}
