//! Whether to ask again after a failed attempt, and when.

use std::time::Duration;

use agentd_llm::{Failure, Remedy};
use agentd_protocol::{Event, Retry};

use crate::{Run, Stop};

#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    pub max_retries: u32,
    /// Doubles with each retry, up to `max_delay`.
    pub base_delay: Duration,
    pub max_delay: Duration,
    /// The longest wait that a provider may ask for. With none, any wait is sat out.
    pub max_requested_delay: Option<Duration>,
}

impl RetryPolicy {
    /// Retry number `retry`, counted from 1, or why there will be none.
    pub fn plan(&self, retry: u32, failure: &Failure) -> Result<Retry, Stop> {
        let Failure { message, remedy, .. } = failure;
        let requested = match remedy {
            Remedy::None | Remedy::Exhausted => return Err(Stop::failed(message)),
            Remedy::Retry(requested) => requested.unwrap_or_default(),
        };
        if self.max_requested_delay.is_some_and(|limit| requested > limit) {
            return Err(Stop::failed(format!(
                "{message}. The provider asks for a wait of {} s: prompt again then, \
                 or raise retry.provider.maxRetryDelayMs to sit it out",
                requested.as_secs()
            )));
        }
        match (retry > self.max_retries, self.max_retries) {
            (true, 0) => Err(Stop::failed(message)),
            (true, _) => Err(Stop::failed(format!("{message} (gave up after {retry} attempts)"))),
            (false, _) => {
                let backoff = self.base_delay.saturating_mul(2u32.saturating_pow(retry - 1));
                let delay_ms = backoff.min(self.max_delay).max(requested).as_millis() as u64;
                Ok(Retry {
                    attempt: retry,
                    max_attempts: self.max_retries,
                    delay_ms,
                    error: message.clone(),
                })
            }
        }
    }
}

impl Run {
    /// Waits in the frontends' view.
    pub async fn wait_to_retry(&self, retry: Retry) -> Result<(), Stop> {
        let delay = Duration::from_millis(retry.delay_ms);
        self.host.emit(Event::Retry(retry));
        self.unless_aborted(tokio::time::sleep(delay)).await
    }
}
