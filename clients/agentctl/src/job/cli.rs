//! The command line of `agentctl job`.

use std::{num::NonZeroU32, path::PathBuf};

use agentd_cli::{Choices, JobTerms};
use agentd_protocol::JobChoices;
use clap::{Args, Subcommand};

const RUN_HELP: &str = r#"A job file:
  {"goal": "…", "tasks": [{"id": "t1", "description": "…", "verify": "a command"}]}

Closing the terminal stops nothing, and Ctrl-C pauses the job.
Exit status: 0 every task is done, 1 failed or blocked, 2 wrong usage, 3 stopped at a limit or out of quota,
4 a check still fails, 130 paused or cancelled."#;

#[derive(Args)]
pub struct JobArguments {
    #[command(subcommand)]
    pub command: JobCommand,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Have the model look at the project and draft a job file, for you to review
    Plan {
        goal: String,
        /// Write it to this new file, and not to stdout
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        choices: Choices,
    },
    /// Run a job, or resume it with any tasks that were added, and wait for its report
    #[command(after_help = RUN_HELP)]
    Run {
        #[arg(required_unless_present = "worktree")]
        file: Option<PathBuf>,
        /// Work in a git worktree of the job's own, which `agentctl land` lands
        #[arg(short, long, value_name = "NAME", conflicts_with = "parallel")]
        worktree: Option<Option<String>>,
        /// Take the file's changes to known tasks, checks and limits too
        #[arg(long)]
        update: bool,
        /// Forget the progress and start over
        #[arg(long)]
        fresh: bool,
        #[command(flatten)]
        launch: Launch,
    },
    /// Let a job go on without reading its file, and wait for its report
    Resume {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        launch: Launch,
    },
    /// Show a job's tasks
    Status(Which),
    /// List all jobs
    List,
    /// Stop a job for now
    Pause(Which),
    /// Stop a job for good. What it has changed stays
    Cancel(Which),
    /// Print a job's report in Markdown
    Report(Which),
}

#[derive(Args)]
pub struct Which {
    /// An id, the start of one, the job's file, or `.` for this project's latest
    #[arg(default_value = ".")]
    pub job: String,
}

#[derive(Args)]
pub struct Launch {
    /// Print the job's id and return at once
    #[arg(long)]
    pub detach: bool,
    /// Make a git commit of each task
    #[arg(long)]
    commit: bool,
    /// Make none, whatever the file or an earlier run said
    #[arg(long, conflicts_with = "commit")]
    no_commit: bool,
    /// Work on up to this many tasks at once, each in a worktree, and land each on this branch
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroU32>,
    #[command(flatten)]
    pub terms: JobTerms,
}

impl Launch {
    pub fn choices(&self) -> JobChoices {
        JobChoices {
            commit: (self.commit || self.no_commit).then_some(self.commit),
            parallel: self.parallel,
            ..self.terms.choices()
        }
    }
}
