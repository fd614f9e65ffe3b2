//! What a job has seen of a session's run. With it, a runner goes on after a restart of the daemon.

use std::collections::VecDeque;

use agentd_protocol::Usage;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Seen {
    pub prompt_id: String,
    /// The number of the last event.
    pub seq: u64,
    pub usage: Usage,
    pub calls: Calls,
    pub was_answered: bool,
    /// By us.
    pub was_stopped: bool,
}

/// What the job's tools have observed of the session's calls.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Calls {
    pub waiting: VecDeque<String>,
    pub is_touched: bool,
}
