//! Shifts as Temporal's activities: heartbeats, cancellation, and which failures to retry.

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
    order::{Beat, Opened, Opening, Ticket},
    shift::{Duty, Shift},
};

/// The SDK passes on fewer.
const BEAT_INTERVAL: Duration = Duration::from_millis(250);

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
        opening: Opening,
    ) -> Result<Opened, ActivityError> {
        self.serve(&context, opening.ticket, Duty::Open(Box::new(opening.submission))).await
    }

    #[activity(name = "agentd.step")]
    pub async fn step(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
    ) -> Result<Job, ActivityError> {
        Ok(self.serve(&context, ticket, Duty::Step).await?.outline)
    }

    #[activity(name = "agentd.cancel")]
    pub async fn cancel(
        self: Arc<Self>,
        context: ActivityContext,
        ticket: Ticket,
    ) -> Result<Job, ActivityError> {
        Ok(self.serve(&context, ticket, Duty::Cancel).await?.outline)
    }
}

impl Activities {
    async fn serve(
        &self,
        context: &ActivityContext,
        ticket: Ticket,
        duty: Duty,
    ) -> Result<Opened, ActivityError> {
        let lost: Beat =
            context.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        let shift = Shift {
            ticket,
            attempt: context.info().attempt,
            env: self.env.clone(),
            stop: CancellationToken::new(),
            beat: watch::Sender::new(Beat { problem: None, ..lost }),
        };
        let work = shift.serve(&self.work_dir, duty);
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = keep_in_touch(context, &shift) => match never {},
        };
        beat(context, &shift).await;
        outcome.map_err(|error| {
            let message =
                format!("{error:#} (on the worker {})", context.client().connection().identity());
            warn!(job = shift.ticket.job_id, "{message}");
            let is_final = error
                .downcast_ref::<Error>()
                .is_some_and(|error| error.is(ErrorKind::InvalidParams));
            ActivityError::application(match is_final {
                true => ApplicationFailure::non_retryable(message),
                false => ApplicationFailure::new(message),
            })
        })
    }
}

/// It goes on after a cancellation, as the shift still has to push.
async fn keep_in_touch(context: &ActivityContext, shift: &Shift) -> std::convert::Infallible {
    loop {
        beat(context, shift).await;
        tokio::select! {
            () = tokio::time::sleep(BEAT_INTERVAL) => {}
            () = context.cancelled(), if !shift.stop.is_cancelled() => shift.stop.cancel(),
        }
    }
}

async fn beat(context: &ActivityContext, shift: &Shift) {
    let beat = shift.beat.borrow().clone();
    let _ = context.record_heartbeat(beat).await;
}
