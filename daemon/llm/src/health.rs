//! How each provider has been answering, from the requests that were made anyway.

use std::collections::VecDeque;

use agentd_protocol::{Health, StopReason};
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::Reply;

const TIMED_REPLIES: usize = 20;

#[derive(Default)]
pub(crate) struct Record(Mutex<IndexMap<String, (Health, VecDeque<u64>)>>);

impl Record {
    pub fn note(&self, Reply { message, first_token, .. }: &Reply) {
        if message.stop_reason == StopReason::Aborted {
            return;
        }
        let mut providers = self.0.lock();
        let (health, times) = providers.entry(message.provider.clone()).or_default();
        health.requests += 1;
        health.errors += u64::from(message.failed());
        health.errors_in_a_row = if message.failed() { health.errors_in_a_row + 1 } else { 0 };
        health.last_error = message.error_message.clone().or(health.last_error.take());
        if let Some(time) = first_token {
            times.push_front(time.as_millis() as u64);
        }
        times.truncate(TIMED_REPLIES);
    }

    pub fn report(&self) -> Vec<Health> {
        let providers = self.0.lock();
        let report = |(provider, (health, times)): (&String, &(Health, VecDeque<u64>))| {
            let mut times = Vec::from(times.clone());
            times.sort_unstable();
            let first_token_ms = times.get(times.len() / 2).copied();
            Health { provider: provider.clone(), first_token_ms, ..health.clone() }
        };
        providers.iter().map(report).collect()
    }
}
