//! The built-in features of the agent, each one [`Hook`](agentd_agent::Hook) in one module.
//!
//! A hook reaches its session only through the run's `Host`, and knows no other hook.

pub mod budget;
pub mod checkpoints;
pub mod compaction;
mod fallback;
mod instructions;
mod masking;
mod pauses;
mod permissions;
mod turn_limit;

use agentd_protocol::{Error, ErrorKind};

pub use self::{
    fallback::Fallback,
    instructions::{ContextFile, Instructions},
    masking::Masking,
    pauses::Pauses,
    permissions::{Permissions, Rules},
    turn_limit::TurnLimit,
};

/// Runs work that waits for the disk off the runtime's threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|crash| Error::new(ErrorKind::Internal, crash))?
}
