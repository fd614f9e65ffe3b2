//! The command line.

use std::{num::NonZeroUsize, path::PathBuf};

use agentd_cli::{JobTerms, flags::seconds};
use clap::{Args, Parser, Subcommand};

const HELP: &str = "Temporal's own settings apply: TEMPORAL_API_KEY, TEMPORAL_TLS and the other TEMPORAL_TLS_* variables,
TEMPORAL_PROFILE and temporal.toml.
Exit status: as with `agentctl job run`, for the first job that is not done.";

/// Runs agentd's jobs across many machines, on Temporal
#[derive(Parser)]
#[command(version, after_help = HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Server {
    /// Temporal's HOST:PORT [default: $TEMPORAL_ADDRESS, or localhost:7233]
    #[arg(long, global = true)]
    pub address: Option<String>,
    /// [default: $TEMPORAL_NAMESPACE, or default]
    #[arg(long, global = true)]
    pub namespace: Option<String>,
    /// The task queue that jobs and their workers share
    #[arg(long, global = true, env = "AGENTD_FLEET_QUEUE", default_value = "agentd")]
    pub queue: String,
}

#[derive(Subcommand)]
pub enum Command {
    /// Work on jobs, with this user's agentd configuration and git credentials
    Worker(WorkerArguments),
    /// Start or resume a job in each repository, and wait for them
    Submit(Box<SubmitArguments>),
    /// Follow jobs until they stop
    Watch(WatchArguments),
    /// Stop jobs. Their branches keep the work, and submitting them again resumes it
    Cancel(CancelArguments),
}

#[derive(Args)]
pub struct WorkerArguments {
    /// Sessions at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub sessions: NonZeroUsize,
    /// Where checkouts are kept [default: ~/.local/state/agentd-fleet]
    #[arg(long, value_name = "FOLDER")]
    pub work_dir: Option<PathBuf>,
    /// Start with no model configured, for jobs that name theirs with --base-url
    #[arg(long)]
    pub without_model: bool,
}

#[derive(Args)]
pub struct SubmitArguments {
    pub file: PathBuf,
    /// As the workers' git would clone it
    #[arg(value_name = "REPOSITORY", required_unless_present = "list")]
    pub repositories: Vec<String>,
    /// A file with one repository to a line
    #[arg(long, value_name = "FILE")]
    pub list: Option<PathBuf>,
    /// The job's branch [default: agentd/ and the file's name]
    #[arg(long)]
    pub branch: Option<String>,
    /// The branch or tag that a new job starts from [default: the repository's default]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Take the file's changes to known tasks, checks and limits too
    #[arg(long)]
    pub update: bool,
    /// Forget the progress and start over. The commits stay
    #[arg(long)]
    pub fresh: bool,
    /// How long a worker may be silent before another takes over
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = seconds)]
    pub heartbeat_timeout: u32,
    /// Print the jobs' ids and return at once
    #[arg(long)]
    pub detach: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub terms: JobTerms,
}

#[derive(Args)]
pub struct WatchArguments {
    /// An id, or the start of several [default: all that run on the queue]
    #[arg(value_name = "JOB")]
    pub jobs: Vec<String>,
    /// Print how they stand now, and return
    #[arg(long)]
    pub once: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct CancelArguments {
    /// An id, or the start of several
    #[arg(value_name = "JOB", required = true)]
    pub jobs: Vec<String>,
}
