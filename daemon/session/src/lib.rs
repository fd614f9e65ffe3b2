//! Session files in Pi's version 3 format: an append-only tree of entries, and the context that
//! its active branch gives. Knows no model and no frontend.

mod branch;
mod choices;
mod context;
mod copy;
pub mod folder;
mod gaps;
mod header;
mod index;
mod lines;
mod log;
mod migrate;
mod outline;
pub mod size;
pub mod spending;
mod stats;
mod store;
mod system;
mod tree;

use std::{io, path::PathBuf};

pub use self::{
    choices::Choices,
    context::{Context, Placed, messages_of},
    copy::Extent,
    header::Header,
    log::Log,
    store::Durability,
    system::SystemState,
    tree::{kind_of, text_of},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is open in another process. End that process, or attach through its daemon")]
    Locked(PathBuf),
    #[error("{path} is not a session file: {problem}. It was left unchanged")]
    NotASession { path: PathBuf, problem: String },
    #[error("cannot {action} {path}: {source}. Check the disk's free space and permissions")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{0}")]
    NotFound(String),
}

impl From<Error> for agentd_protocol::Error {
    fn from(error: Error) -> Self {
        use agentd_protocol::ErrorKind;
        let kind = match error {
            Error::Locked(_) => ErrorKind::Locked,
            Error::NotFound(_) => ErrorKind::NotFound,
            Error::NotASession { .. } | Error::Io { .. } => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

impl Error {
    fn io(action: &'static str, path: &std::path::Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.into(), source }
    }
}

/// The present as an entry's `timestamp`.
fn timestamp() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
