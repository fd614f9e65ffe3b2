//! What the daemon needs of the operating system: processes, the sandbox, real paths, and threads
//! for work that waits for the disk. It knows no agent and no session.

pub mod awake;
mod children;
mod journal;
mod links;
mod orphans;
mod pattern;
mod processes;
mod program;
mod sandbox;
mod terminal;

use agentd_protocol::{Error, ErrorKind};

pub use self::{
    links::{resolve, resolve_from},
    orphans::process_working_in,
    pattern::PathPattern,
    processes::{CarriedGroup, CarriedProcesses, LastWords, ProcessGroup, Processes, Service},
    program::{limit_resources, this_program},
    sandbox::{
        Access, CarriedSandboxes, Confinement, Creations, Layers, Planner, Policy, Refusal,
        Sandboxes, keep_sandbox,
    },
    terminal::{CarriedTerminal, Terminal},
};

/// Runs work that waits for the disk off the runtime's threads. A panic in it becomes an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    // In a box, it needs no copy of Tokio's task code for itself.
    let work: Box<dyn FnOnce() -> Result<T, Error> + Send> = Box::new(work);
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(crash) => Err(Error::new(ErrorKind::Internal, crash)),
    }
}
