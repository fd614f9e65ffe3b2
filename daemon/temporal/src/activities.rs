//! Attempts at steps as Temporal's activities: heartbeats, cancellation, and which failures to retry.

use std::{path::PathBuf, sync::Arc, time::Duration};

use agentd_jobs::Env;
use agentd_protocol::{Error, ErrorKind, Job};
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::{
    attempt::{Action, Attempt},
    payloads::{Heartbeat, JobStep, OpenInput, StepOutput},
};

/// How often the SDK is given a heartbeat. It passes on fewer.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);

pub struct Activities {
    pub work_dir: PathBuf,
    pub env: Arc<Env>,
}

#[activities]
impl Activities {
    #[activity(name = "agentd.open")]
    pub async fn open(
        self: Arc<Self>,
        context: ActivityContext,
        input: OpenInput,
    ) -> Result<StepOutput, ActivityError> {
        self.attempt(&context, input.job_step, Action::Open(Box::new(input.submission))).await
    }

    #[activity(name = "agentd.step")]
    pub async fn step(
        self: Arc<Self>,
        context: ActivityContext,
        job_step: JobStep,
    ) -> Result<Job, ActivityError> {
        Ok(self.attempt(&context, job_step, Action::Step).await?.outline)
    }

    #[activity(name = "agentd.cancel")]
    pub async fn cancel(
        self: Arc<Self>,
        context: ActivityContext,
        job_step: JobStep,
    ) -> Result<Job, ActivityError> {
        Ok(self.attempt(&context, job_step, Action::Cancel).await?.outline)
    }
}

impl Activities {
    async fn attempt(
        &self,
        context: &ActivityContext,
        job_step: JobStep,
        action: Action,
    ) -> Result<StepOutput, ActivityError> {
        let lost: Heartbeat =
            context.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        let attempt = Attempt {
            job_step,
            number: context.info().attempt,
            env: self.env.clone(),
            stop: CancellationToken::new(),
            heartbeat: watch::Sender::new(Heartbeat { problem: None, ..lost }),
        };
        let work = attempt.run(&self.work_dir, action);
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = send_heartbeats(context, &attempt) => match never {},
        };
        send_heartbeat(context, &attempt).await;
        outcome.map_err(|error| {
            let message =
                format!("{error:#} (on the worker {})", context.client().connection().identity());
            warn!(job = attempt.job_step.job_id, "{message}");
            let is_final = error
                .downcast_ref::<Error>()
                .is_some_and(|error| error.is(ErrorKind::InvalidParams));
            ActivityError::application(if is_final {
                ApplicationFailure::non_retryable(message)
            } else {
                ApplicationFailure::new(message)
            })
        })
    }
}

/// It goes on after a cancellation, as the attempt still has to push.
async fn send_heartbeats(context: &ActivityContext, attempt: &Attempt) -> std::convert::Infallible {
    loop {
        send_heartbeat(context, attempt).await;
        tokio::select! {
            () = tokio::time::sleep(HEARTBEAT_INTERVAL) => {}
            () = context.cancelled(), if !attempt.stop.is_cancelled() => attempt.stop.cancel(),
        }
    }
}

async fn send_heartbeat(context: &ActivityContext, attempt: &Attempt) {
    let heartbeat = attempt.heartbeat.borrow().clone();
    let _ = context.record_heartbeat(heartbeat).await;
}
