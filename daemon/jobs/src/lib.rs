//! Jobs: lists of tasks, each worked on in a fresh session and checked before it counts.
//!
//! This crate reaches sessions only through the public protocol, as any other client does.

mod backlog;
mod brief;
mod checkpoint;
mod commit;
mod file;
mod lanes;
mod next;
mod notes;
mod objects;
mod placing;
mod project;
mod report;
mod repository;
mod runner;
mod scratch;
mod seen;
mod separation;
mod session;
mod store;
mod submit;
mod supervisor;
mod tasks;
mod tools;
mod warning;
mod work;

use std::collections::BTreeMap;

use agentd_client::Client;
use agentd_protocol::{Error, ErrorKind, JobState};

pub use self::{
    checkpoint::Checkpoint,
    file::{JobFile, Source},
    next::{Step, next},
    report::{activity, report},
    repository::Head,
    runner::Runner,
    store::JobStore,
    submit::{FileSubmission, problems, storable, submit},
    supervisor::{CarriedJob, Supervisor},
    warning::Warning,
};

pub type Env = BTreeMap<String, String>;

/// Where jobs run.
pub trait Site: Send + Sync {
    /// A new connection to the daemon.
    fn connect(&self) -> Result<Client, Error>;

    /// A client for a backlog's tracker. It must follow no redirect.
    fn http(&self, url: &reqwest::Url, env: &Env) -> Result<reqwest::Client, String>;

    /// Tells frontends how the job stands, after each checkpoint.
    fn announce(&self, state: JobState);

    /// Whether nobody but the job writes in its repository. A task's commit then takes all that has
    /// changed, with no need of a ledger, and the site sets a blocked task's changes aside itself.
    fn is_sole_writer(&self) -> bool {
        false
    }
}

/// A name as a part of a job's id.
pub fn slug(name: &str) -> String {
    let plain: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(24).collect();
    Some(plain.trim_matches('-')).filter(|plain| !plain.is_empty()).unwrap_or("job").into()
}

fn invalid(problem: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidParams, problem)
}

/// The first line, short enough for a list.
fn headline(text: &str) -> String {
    const CHARS: usize = 120;
    let line = text.trim().lines().next().unwrap_or_default().replace(char::is_control, " ");
    match line.char_indices().nth(CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The text as a Markdown code block that nothing in the text can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|mark| mark != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim())
}
