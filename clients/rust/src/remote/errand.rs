//! The first line each way between a client and `agentd stdio --over-ssh`.
//!
//! Whatever the user has typed travels here, so the command that the far shell runs never varies.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

/// How often each end sends an empty line, by which the other knows that the link is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// After this many have not come, the link counts as dead.
pub const MAX_MISSED_BEATS: u32 = 4;
/// The bridge's exit status once its daemon has ended.
pub const DAEMON_ENDED: u8 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Errand {
    Connect { folder: Option<String>, start: bool },
    ReadLog { lines: usize },
}

/// Its tag tells it from whatever a login script prints.
#[derive(Serialize, Deserialize)]
#[serde(tag = "agentdBridge", rename_all = "camelCase")]
pub enum Report {
    /// The protocol follows. `folder` is a real path.
    Connected {
        folder: PathBuf,
    },
    NotRunning,
    Log {
        lines: Vec<String>,
    },
    Failed {
        problem: String,
    },
}
