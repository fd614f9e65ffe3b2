//! A job as a workflow. It is replayed, so it reads nothing but its input and activities' results.

use std::time::{Duration, UNIX_EPOCH};

use agentd_jobs::{Step, next};
use agentd_protocol::{Job, JobStatus};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ContinueAsNewOptions,
    MemoValue, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

use crate::{
    activities::Activities,
    payloads::{JobMemo, JobStep, OpenInput, Stage, StepOutput, WorkflowInput},
};

pub const TYPE: &str = "agentd.job";
/// After this many steps, the workflow goes on in a new run with an empty history.
const STEPS_PER_RUN: u32 = 25;
/// Heartbeats find a dead worker. This is for a session that waits for good.
const LONGEST_STEP: Duration = Duration::from_secs(24 * 3600);
/// Whoever has just submitted or cancelled a job wants to hear of a failure soon.
const FEW_ATTEMPTS: u32 = 3;
/// With the longest delay, they sit out an outage of about an hour.
const MANY_ATTEMPTS: u32 = 20;
const LONGEST_DELAY: Duration = Duration::from_secs(300);

#[workflow]
#[derive(Default)]
pub struct JobWorkflow;

type Context = WorkflowContext<JobWorkflow>;

#[workflow_methods]
impl JobWorkflow {
    /// Returns the outline of the job as it has stopped.
    #[run(name = "agentd.job")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        input: WorkflowInput,
    ) -> WorkflowResult<Job> {
        let WorkflowInput { mut job_step, heartbeat_seconds, stage } = input;
        let options = |summary: &str, attempts| options(summary, attempts, heartbeat_seconds);
        let (mut job, notices) = match stage {
            Stage::Begun { outline, notices } => (*outline, notices),
            Stage::Submitted(submission) => {
                let input = OpenInput { job_step: job_step.clone(), submission: *submission };
                let opened = context.execute_activity(
                    Activities::open,
                    input,
                    options("open", FEW_ATTEMPTS),
                );
                let StepOutput { outline, notices } = opened.await?;
                (outline, notices)
            }
        };
        for steps in 0.. {
            let task = match next(&job) {
                Step::Work(task) if job.is_live() => Some(task),
                Step::Work(_) | Step::Conclude | Step::End(..) => None,
            };
            let memo = JobMemo { task: task.clone(), ..JobMemo::of(&job_step, &job, &notices) };
            context.upsert_memo([(JobMemo::KEY, Some(MemoValue::new(memo)))])?;
            if !job.is_live() {
                break;
            }
            wait_until_resume(context, &job).await;
            if !is_cancelled(context)
                && (steps == STEPS_PER_RUN || context.continue_as_new_suggested())
            {
                let stage =
                    Stage::Begun { outline: Box::new(job.clone()), notices: notices.clone() };
                let input = WorkflowInput { job_step: job_step.clone(), heartbeat_seconds, stage };
                context.continue_as_new(input, ContinueAsNewOptions::default())?;
            }
            job_step.step += 1;
            let was_cancelled = is_cancelled(context);
            let options = if was_cancelled {
                options("cancel", FEW_ATTEMPTS)
            } else {
                options(task.as_deref().unwrap_or("end"), MANY_ATTEMPTS)
            };
            match step(context, job_step.clone(), options).await {
                // However the step has ended, the next one records the cancellation.
                Err(_) if is_cancelled(context) && !was_cancelled => {}
                Err(error) if was_cancelled => {
                    let cause = error.cause().map(|cause| cause.failure().message.clone());
                    (job.status, job.reason, job.resume_at) = (JobStatus::Cancelled, cause, None);
                }
                stepped => job = stepped?,
            }
        }
        Ok(job)
    }
}

async fn step(
    context: &Context,
    job_step: JobStep,
    mut options: ActivityOptions,
) -> Result<Job, ActivityExecutionError> {
    if !is_cancelled(context) {
        return context.execute_activity(Activities::step, job_step, options).await;
    }
    options.cancellation_token = Some(WorkflowCancellationToken::new());
    context.execute_activity(Activities::cancel, job_step, options).await
}

async fn wait_until_resume(context: &Context, job: &Job) {
    let until = job.resume_at.map(|at| UNIX_EPOCH + Duration::from_millis(at));
    if let Some(left) =
        until.zip(context.workflow_time()).and_then(|(until, now)| until.duration_since(now).ok())
    {
        context.timer(left).await;
    }
}

fn is_cancelled(context: &Context) -> bool {
    context.cancellation_token().is_cancelled()
}

fn options(summary: &str, attempts: u32, heartbeat_seconds: u32) -> ActivityOptions {
    let retries = RetryPolicy::builder().maximum_attempts(attempts).maximum_interval(LONGEST_DELAY);
    ActivityOptions::with_start_to_close_timeout(LONGEST_STEP)
        .heartbeat_timeout(Duration::from_secs(heartbeat_seconds.into()))
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .retry_policy(retries.build())
        .summary(summary.to_owned())
        .build()
}
