//! What the daemon needs of the operating system: processes, the sandbox, real paths, watching
//! files, and threads for work that waits for the disk. It knows no agent and no session.

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("agentd runs on Linux and macOS. On Windows, build it in WSL 2");

pub mod awake;
mod children;
mod inherited;
mod input;
mod journal;
mod links;
mod names;
mod orphans;
mod pattern;
mod processes;
mod program;
mod room;
mod sandbox;
mod temporary;
mod terminal;
mod watcher;

use agentd_protocol::{Error, ErrorKind, task::Erased};

pub use self::{
    input::{input_in_memory, take_input},
    links::{resolve, resolve_from},
    names::{ignores_case, stored_otherwise},
    orphans::process_working_in,
    pattern::PathPattern,
    processes::{CarriedGroup, CarriedProcesses, LastWords, ProcessGroup, Processes, Service},
    program::{hold_program, limit_resources, this_program},
    room::claim_room,
    sandbox::{
        Access, CarriedSandboxes, Confinement, Creations, Planner, Policy, Refusal, Sandboxes,
        keep_sandbox,
    },
    temporary::system_temporary_folders,
    terminal::{CarriedTerminal, Terminal},
    watcher::Watcher,
};

/// Runs work that waits for the disk off the runtime's threads. A panic in it becomes an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let work: Box<dyn FnOnce() -> Result<Erased, Error> + Send> =
        Box::new(|| work().map(Erased::new));
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome.map(Erased::restore),
        Err(crash) => Err(Error::new(ErrorKind::Internal, crash)),
    }
}
