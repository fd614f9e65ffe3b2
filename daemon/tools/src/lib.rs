//! The built-in tools. They take Pi's parameters, and each has bounded output that says how to get
//! more. A tool knows its session only as a [`Workspace`].

pub mod arguments;
mod background;
mod bash;
pub mod data;
mod edit;
mod editor;
mod files;
mod git;
pub mod images;
mod names;
mod notebook;
mod output;
pub mod package;
mod patch;
pub mod pdf;
mod read;
mod screen;
mod search;
mod testing;
mod timeout;
mod warden;
mod write;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use agentd_agent::Tool;
use agentd_platform::Processes;
use agentd_secrets::Secrets;

pub use self::{
    background::{CarriedTasks, Ended, Tasks},
    bash::MAX_COMMAND_BYTES,
    editor::{Editor, EditorSlot},
    warden::{FixedWarden, Terms, Warden},
};

/// The most that one result shows the model.
const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 50 * 1024;

/// Where a session's tools work. Nothing here comes from the daemon's own folder.
#[derive(Clone)]
pub struct Workspace {
    pub cwd: PathBuf,
    pub env: Arc<BTreeMap<String, String>>,
    /// The `PATH` for a tool's own helper, such as git, which runs outside the sandbox.
    pub unconfined_path: String,
    /// `bash` from the session's `PATH` unless set.
    pub shell: Option<String>,
    /// A line that runs before each command.
    pub shell_prefix: Option<String>,
    /// Where output that is too long to show is saved.
    pub output_folder: PathBuf,
    pub processes: Processes,
    pub warden: Arc<dyn Warden>,
    /// Whether a file that a call came upon, and did not name, may be shown.
    pub may_show: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// For text that a tool rearranges, after which masking would not know a secret in it.
    pub secrets: Secrets,
    /// How a file stands to what the model last saw of it.
    pub sight: Arc<dyn Fn(&Path) -> Sight + Send + Sync>,
    pub editor: Arc<EditorSlot>,
    /// When the run began.
    pub since: SystemTime,
}

/// How a file stands to what the model last saw of it.
pub enum Sight {
    Never,
    /// It is unchanged, and the model has seen only a part of it.
    Partly,
    Whole,
    /// It has changed since it held this, if that is still known.
    Outdated(Option<Vec<u8>>),
}

/// Tools that are switched on together.
pub struct Group {
    pub name: &'static str,
    /// The few words that the model decides by.
    pub summary: &'static str,
    pub tools: Vec<Arc<dyn Tool>>,
}

/// The tools that a session starts with, in the order in which the model is told of them.
pub fn basic(workspace: &Arc<Workspace>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read::Read(workspace.clone())),
        Arc::new(bash::Bash { workspace: workspace.clone(), is_for_model: true }),
        Arc::new(edit::Edit(workspace.clone())),
        Arc::new(write::Write(workspace.clone())),
    ]
}

pub fn groups(workspace: &Arc<Workspace>, tasks: &Arc<Tasks>) -> Vec<Group> {
    let here = || workspace.clone();
    let group = |name, summary, tools| Group { name, summary, tools };
    vec![
        group(
            "search",
            "find files by name or content",
            vec![Arc::new(search::Files(here())), Arc::new(search::Content(here()))],
        ),
        group("git", "status, diff, log, show, blame", vec![Arc::new(git::Git(here()))]),
        group(
            "tests",
            "run tests, get counts and failures",
            vec![Arc::new(testing::RunTests(here()))],
        ),
        group("data", "jq on large JSON, JSONL or YAML", vec![Arc::new(data::Query(here()))]),
        group(
            "background",
            "dev servers, long or interactive commands",
            vec![
                Arc::new(background::Start(here(), tasks.clone())),
                Arc::new(background::Check(tasks.clone())),
                Arc::new(background::Input(here(), tasks.clone())),
            ],
        ),
    ]
}

pub fn apply_patch(workspace: &Arc<Workspace>) -> Arc<dyn Tool> {
    Arc::new(patch::ApplyPatch(workspace.clone()))
}

/// `bash` for calls that are not the model's, whose `timeout` is always in seconds.
pub fn shell(workspace: &Arc<Workspace>) -> Arc<dyn Tool> {
    Arc::new(bash::Bash { workspace: workspace.clone(), is_for_model: false })
}
