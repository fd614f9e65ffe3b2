//! What the daemon and a sandbox's keeper say to each other, as lines of JSON.
//!
//! The keeper's standard input is a socket. It reads a `Setup` there and answers with a
//! `Result` of its id. After that each byte brings two descriptors: a command's output, and a
//! socket of that command's own, on which a [`Request`] is answered with [`Report`]s.

use std::{fmt, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub policy: super::Policy,
    pub has_namespaces: bool,
    pub uses_landlock: bool,
    pub is_supervised: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    /// Whether it gets a terminal. What came as its output is then the socket to send that on.
    pub is_terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started {
        id: i32,
    },
    NotStarted {
        error: String,
    },
    /// `status` is as `wait` gives it.
    Ended {
        status: i32,
        refusals: Vec<Refusal>,
        /// What the sandbox's commands have made since the last such report.
        made: Vec<String>,
    },
}

/// Something that a command tried, and that its sandbox did not allow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    Read(String),
    Write(String),
    Connect(String),
    Network,
    /// Its memory was closed to the supervisor, which then cannot tell what it asks for.
    Unseen,
    /// Git was refused this file of a checkout, so its changes to the others were taken back.
    Checkout(String),
}

/// Where a sandbox that sees what commands do puts it, for the keeper's reports.
#[cfg_attr(target_os = "macos", expect(dead_code, reason = "Seatbelt tells the keeper nothing"))]
pub(super) struct Witness {
    /// It takes the id of the process that was refused.
    pub report: Arc<dyn Fn(i32, Refusal) + Send + Sync>,
    pub made: Arc<Mutex<Vec<String>>>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read(path) => write!(out, "read {path}"),
            Self::Write(path) | Self::Checkout(path) => write!(out, "write {path}"),
            Self::Connect(path) => write!(out, "connect to {path}"),
            Self::Network => write!(out, "use the network"),
            Self::Unseen => write!(out, "work with its memory closed to inspection"),
        }
    }
}

pub(super) fn line(message: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(message)?;
    bytes.push(b'\n');
    Ok(bytes)
}
