//! What features share across a daemon, and what they keep for each loaded session.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use agentd_agent::{ActiveTools, Hook};
use agentd_config::{Config, Env, Homes};
use agentd_extensions::{Extensions, FrontendTools, Launcher};
use agentd_harness::{
    ledger::ChangedFiles,
    modes::CurrentMode,
    subagents::{Definition, Tree},
};
use agentd_outbound::{Poster, notify::Notifier, traces::Tracer};
use agentd_platform::{Processes, Sandboxes};
use agentd_protocol::{Changed, Error, thread_safe};
use agentd_runtime::Registry;
use agentd_secrets::Watch;
use agentd_session::spending;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    inbox::Inbox, logins::PendingLogins, session_scan::LatestScan, status_command::StatusCommand,
    watched_jobs::WatchedJobs,
};

pub struct Services {
    pub sessions: Arc<Registry<Resources>>,
    pub homes: Arc<Homes>,
    pub socket: PathBuf,
    /// For sessions whose frontend sent none.
    pub env: Env,
    pub models: Arc<agentd_llm::Client>,
    pub processes: Processes,
    pub shutdown: CancellationToken,
    pub(crate) spending: Arc<spending::Ledger>,
    pub(crate) latest_scan: LatestScan,
    /// Of changes to files, one for each working tree.
    pub(crate) ledgers: agentd_workspace::Ledgers,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) logins: PendingLogins,
    pub(crate) launcher: Arc<Launcher>,
    pub(crate) status_command: StatusCommand,
    /// It carries the notifier's messages and the tracer's spans.
    pub(crate) poster: Arc<Poster>,
    pub notifier: Arc<Notifier>,
    pub(crate) watched_jobs: WatchedJobs,
    pub(crate) tracer: Arc<Tracer>,
    pub(crate) extra_hooks: ExtraHooks,
}

thread_safe!(
    Services: sessions, homes, socket, env, models, processes, shutdown, spending, latest_scan,
    ledgers, inbox, logins, launcher, status_command, poster, notifier, watched_jobs, tracer,
    extra_hooks
);

/// The hooks that a program which embeds the daemon adds to each run, given the run's environment.
pub type ExtraHooks = fn(&Env) -> Vec<Arc<dyn Hook>>;

/// What a session keeps between its runs.
#[derive(Default)]
pub struct Resources {
    pub(crate) tasks: Arc<agentd_tools::Tasks>,
    pub(crate) inlined: agentd_harness::PendingInlined,
    /// A program has given it an environment of its own, whose keys no frontend's may replace.
    pub(crate) has_own_env: AtomicBool,
    /// It is blocked, and the notification of that is yet to be sent.
    pub(crate) owes_notification: AtomicBool,
    pub(crate) programs: Programs,
    pub(crate) protection: Protection,
    /// Cancels the user's own shell commands.
    pub(crate) shells: Mutex<CancellationToken>,
    /// Those of them that are running, masked.
    pub(crate) shell_commands: Mutex<Vec<String>>,
    /// The latest prompts that came with an id of their frontend's, each with its reply.
    pub(crate) taken_prompts:
        tokio::sync::Mutex<std::collections::VecDeque<(String, agentd_protocol::Accepted)>>,
    /// While it runs as a subagent.
    pub(crate) lineage: Mutex<Option<Arc<Lineage>>>,
}

thread_safe!(
    Resources: tasks, inlined, has_own_env, owes_notification, programs, protection, shells,
    shell_commands, taken_prompts, lineage
);

/// The outside programs that take part in a session.
#[derive(Clone, Default)]
pub(crate) struct Programs {
    pub servers: Arc<agentd_mcp::Pool>,
    pub frontend_tools: Arc<FrontendTools>,
    pub extensions: Arc<Extensions>,
}

/// What takes time to set up for a session's safety, and so lasts from run to run.
#[derive(Clone, Default)]
pub(crate) struct Protection {
    pub sandboxes: Arc<Sandboxes>,
    pub secret_files: Arc<Watch>,
}

/// What a subagent inherits for its one run. Afterwards it is an ordinary session, with the mode and
/// the sandbox that it has recorded.
pub(crate) struct Lineage {
    pub agent: Definition,
    /// It stands in for its parent, with the same instructions and the same check.
    pub is_attempt: bool,
    /// The tools that its parent's model had at its start.
    pub parents_tools: Vec<String>,
    /// An empty set, which loses whatever is taken from the parent.
    pub tools: ActiveTools,
    /// The root's own, so that a change there holds here at once.
    pub mode: CurrentMode,
    pub tree: Arc<Tree>,
    /// Its parent's, unless it has a copy of the files to itself.
    pub changed: Option<Arc<ChangedFiles>>,
    /// In place of its own.
    pub programs: Programs,
    pub protection: Protection,
    pub root_file: Option<PathBuf>,
}

impl Services {
    /// That of the homes alone. It reads files.
    pub fn home_config(&self) -> Config {
        Config::load(&self.homes, None, None)
    }

    /// Remembers a decision for a folder, and so for the worktrees that were made from it. It writes a file.
    pub(crate) fn set_trust(&self, folder: &Path, trusted: Option<bool>) -> Result<Changed, Error> {
        let changed = self.homes.set_trust(folder, trusted)?;
        let (mut worktrees, _) = self.homes.worktrees().all(None);
        worktrees.retain(|it| it.origin().starts_with(folder) || folder.starts_with(it.origin()));
        let folders = worktrees.into_iter().map(|worktree| worktree.folder).chain([folder.into()]);
        self.sessions.trust_changed(&Vec::from_iter(folders), trusted);
        Ok(changed)
    }

    /// Where output that is too long to show is saved.
    pub fn output_folder(&self) -> PathBuf {
        self.homes.ours.join("output")
    }

    /// Ends what sessions have left running, once they have ended themselves.
    pub async fn shut_down(&self) {
        tokio::join!(self.processes.shut_down(), self.flush());
    }

    /// Waits a short while for what is being told to the outside.
    pub(crate) async fn flush(&self) {
        tokio::join!(self.status_command.finish(), self.poster.flush());
    }

    pub fn background_commands(&self) -> usize {
        let sessions = self.sessions.all_loaded();
        let of_sessions = sessions.iter().map(|session| session.resources.tasks.running_count());
        of_sessions.sum::<usize>() + self.processes.leftover_count()
    }
}
