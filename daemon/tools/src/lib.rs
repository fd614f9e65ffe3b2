//! The built-in tools. They take Pi's parameters, and each has bounded output that says how to get
//! more. A tool knows its session only as a [`Workspace`].

mod arguments;
mod bash;
mod edit;
mod files;
pub mod images;
mod processes;
mod read;
mod sandbox;
mod write;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::Tool;

pub use self::{
    bash::MAX_COMMAND_BYTES, files::resolve, processes::Processes, sandbox::Confinement,
};

/// The most that one result shows the model.
const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 50 * 1024;

/// Where a session's tools work. Nothing here comes from the daemon's own folder.
pub struct Workspace {
    pub cwd: PathBuf,
    pub env: Arc<BTreeMap<String, String>>,
    /// `bash` from the session's `PATH` unless set.
    pub shell: Option<String>,
    /// A line that runs before each command.
    pub shell_prefix: Option<String>,
    /// Where output that is too long to show is saved.
    pub output_folder: PathBuf,
    pub processes: Processes,
    /// Asked for each command, as it may change in mid-run.
    pub confinement: Box<dyn Fn() -> Option<Confinement> + Send + Sync>,
}

/// The names of [`all`] the tools.
pub const NAMES: [&str; 4] = ["read", "bash", "edit", "write"];

/// Every built-in tool, in the order in which the model is told of them.
pub fn all(workspace: &Arc<Workspace>) -> Vec<Box<dyn Tool>> {
    vec![
        Box::new(read::Read(workspace.clone())),
        shell(workspace),
        Box::new(edit::Edit(workspace.clone())),
        Box::new(write::Write(workspace.clone())),
    ]
}

pub fn shell(workspace: &Arc<Workspace>) -> Box<dyn Tool> {
    Box::new(bash::Bash(workspace.clone()))
}
