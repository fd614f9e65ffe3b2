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
        if self.max_retries == 0 {
            return Err(Stop::failed(message));
        }
        if retry > self.max_retries {
            return Err(Stop::failed(format!("{message} (gave up after {retry} attempts)")));
        }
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

impl Run {
    /// Waits in the frontends' view.
    pub async fn wait_to_retry(&self, retry: Retry) -> Result<(), Stop> {
        let delay = Duration::from_millis(retry.delay_ms);
        self.host.emit(Event::Retry(retry));
        self.unless_aborted(tokio::time::sleep(delay)).await
    }
}

#[cfg(test)]
mod tests {
    use agentd_protocol::Outcome;

    use super::*;

    const POLICY: RetryPolicy = RetryPolicy {
        max_retries: 5,
        base_delay: Duration::from_secs(1),
        max_delay: Duration::from_secs(5),
        max_requested_delay: Some(Duration::from_secs(60)),
    };
    const ANY_TIME: Remedy = Remedy::Retry(None);

    type Plan = Result<Retry, (Outcome, String)>;

    fn plan(policy: RetryPolicy, retry: u32, remedy: Remedy) -> Plan {
        let mut failure = Failure::lasting("busy");
        failure.remedy = remedy;
        policy.plan(retry, &failure).map_err(|Stop { outcome, reason }| (outcome, reason))
    }

    fn not_before(ms: u64) -> Remedy {
        Remedy::Retry(Some(Duration::from_millis(ms)))
    }

    fn waits(attempt: u32, max_attempts: u32, delay_ms: u64) -> Plan {
        Ok(Retry { attempt, max_attempts, delay_ms, error: "busy".into() })
    }

    fn fails(reason: &str) -> Plan {
        Err((Outcome::Failed, reason.into()))
    }

    #[test]
    fn a_failure_that_no_wait_mends_is_not_retried() {
        assert_eq!(plan(POLICY, 1, Remedy::None), fails("busy"));
        assert_eq!(plan(POLICY, 1, Remedy::Exhausted), fails("busy"));
        assert_eq!(plan(POLICY, 6, Remedy::None), fails("busy"));
    }

    #[test]
    fn the_delay_doubles_up_to_its_limit() {
        for (retry, delay_ms) in [(1, 1000), (2, 2000), (3, 4000), (4, 5000)] {
            assert_eq!(plan(POLICY, retry, ANY_TIME), waits(retry, 5, delay_ms));
        }
    }

    #[test]
    fn a_very_late_retry_does_not_overflow_the_delay() {
        let policy = RetryPolicy { max_retries: u32::MAX, base_delay: Duration::MAX, ..POLICY };
        assert_eq!(plan(policy, u32::MAX, ANY_TIME), waits(u32::MAX, u32::MAX, 5000));
    }

    #[test]
    fn after_the_last_retry_the_error_counts_the_attempts() {
        assert_eq!(plan(POLICY, 5, ANY_TIME), waits(5, 5, 5000));
        assert_eq!(plan(POLICY, 6, ANY_TIME), fails("busy (gave up after 6 attempts)"));
    }

    #[test]
    fn with_retries_off_the_error_is_the_providers_alone() {
        assert_eq!(plan(RetryPolicy { max_retries: 0, ..POLICY }, 1, ANY_TIME), fails("busy"));
    }

    #[test]
    fn a_provider_can_lengthen_the_delay_even_past_its_limit_but_not_shorten_it() {
        for (requested, delay_ms) in [(0, 2000), (1999, 2000), (2001, 2001), (30_000, 30_000)] {
            assert_eq!(plan(POLICY, 2, not_before(requested)), waits(2, 5, delay_ms));
        }
    }

    #[test]
    fn too_long_a_requested_wait_ends_the_run_with_advice_whatever_retries_are_left() {
        let advice = "busy. The provider asks for a wait of 60 s: prompt again then, \
                      or raise retry.provider.maxRetryDelayMs to sit it out";
        assert_eq!(plan(POLICY, 1, not_before(60_000)), waits(1, 5, 60_000));
        assert_eq!(plan(POLICY, 1, not_before(60_001)), fails(advice));
        assert_eq!(plan(POLICY, 6, not_before(60_001)), fails(advice));
    }

    #[test]
    fn with_no_limit_any_requested_wait_is_sat_out() {
        let policy = RetryPolicy { max_requested_delay: None, ..POLICY };
        assert_eq!(plan(policy, 1, not_before(86_400_000)), waits(1, 5, 86_400_000));
    }
}
