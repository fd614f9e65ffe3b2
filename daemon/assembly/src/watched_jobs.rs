//! Picks out of a job's many announcements the one that says it has stopped by itself.

use std::collections::HashMap;

use agentd_outbound::notify::{Message, News};
use agentd_protocol::{JobState, JobStatus, PauseCause};
use parking_lot::Mutex;

/// The jobs that have run in this daemon and may go on, by id.
#[derive(Default)]
pub struct WatchedJobs(Mutex<HashMap<String, Watched>>);

#[derive(Default)]
struct Watched {
    is_running: bool,
    latest_session: Option<String>,
    /// The cause of the last pause that was told, and how many tasks were done then.
    told_pause: Option<(Option<PauseCause>, usize)>,
}

impl WatchedJobs {
    /// Returns the message that is due, if any.
    pub fn observe(&self, state: &JobState) -> Option<Message> {
        let JobState { job_id, status, cause, done, .. } = state;
        let mut jobs = self.0.lock();
        if *status == JobStatus::Running {
            let job = jobs.entry(job_id.clone()).or_default();
            job.is_running = true;
            if state.session_id.is_some() {
                job.latest_session.clone_from(&state.session_id);
            }
            return None;
        }
        let job = jobs.get_mut(job_id)?;
        let was_running = std::mem::take(&mut job.is_running);
        let session_id = job.latest_session.clone();
        let is_news = match status {
            // A job that waits out an outage pauses again and again.
            JobStatus::Paused if matches!(cause, Some(PauseCause::Quota | PauseCause::Outage)) => {
                job.told_pause.replace((*cause, *done)) != Some((*cause, *done))
            }
            JobStatus::Paused => *cause != Some(PauseCause::User),
            // With no reason, it is the daemon that stops.
            JobStatus::Interrupted => state.reason.is_some(),
            JobStatus::Done | JobStatus::Blocked | JobStatus::Limit => true,
            JobStatus::Running | JobStatus::Cancelled => false,
        };
        if *status != JobStatus::Paused {
            jobs.remove(job_id);
        }
        if !was_running || !is_news {
            return None;
        }
        let news = News::JobStopped { job_id: job_id.clone(), status: *status };
        Some(Message { session_id, name: job_id.clone(), news })
    }
}
