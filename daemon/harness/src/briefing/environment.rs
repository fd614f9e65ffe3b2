//! The note that comes with a session's first prompt: the day, the machine, the repository and the checks.

use std::{env::consts, path::Path, sync::Arc, time::Duration};

use agentd_agent::{ActiveTools, Run, Tool, perform};
use agentd_platform::blocking;
use agentd_protocol::{
    Content, Error, Object, Sandbox, ToolCall,
    text::{clip, one_name},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{budget::time_zone, note::Note, verify::Checker};

const MAX_LISTED: usize = 40;
const MAX_UNCOMMITTED: usize = 20;
/// How many names of a folder are read at all.
const MAX_READ: usize = 2000;
const MAX_NAME_BYTES: usize = 120;
const MAX_COMMAND_BYTES: usize = 400;
/// The first request waits no longer for git.
const PATIENCE: Duration = Duration::from_secs(2);

const IN_A_WORKTREE: &str = "This is a git worktree of your own, and the user lands your work from it. \
Do not merge it or use `git stash`, which other checkouts share. For a server, use $PORT.";

pub struct Environment {
    pub checker: Arc<Checker>,
    /// Whether the checks run by themselves.
    pub is_checked: bool,
    pub sandbox: Sandbox,
    /// The tool of that name, which runs nothing that a repository's settings name.
    pub git: Option<Arc<dyn Tool>>,
    pub tools: ActiveTools,
}

impl Environment {
    /// `None` if the model has one of today's in view, or has no tool with which to look at files.
    pub(super) async fn note(&self, run: &Run, told: &[Value]) -> Result<Option<Note>, Error> {
        let zone = time_zone(self.checker.workspace.env.get("TZ").map(String::as_str));
        let date = zone.to_datetime(Timestamp::now()).date().to_string();
        let sees_files = ["read", "bash", "search_files"].iter().any(|name| self.tools.has(name));
        if !sees_files || told.iter().any(|about| about["environment"] == date) {
            return Ok(None);
        }
        let checker = self.checker.clone();
        let is_checked = self.is_checked;
        let look = move || {
            let checks = if is_checked { checker.commands() } else { Vec::new() };
            Ok((listing(&checker.places.cwd), checks))
        };
        let (found, status) = tokio::join!(blocking(look), self.git_status(run));
        let (listing, checks) = found?;

        let mut lines = vec![format!("Date: {date}. Platform: {} {}.", consts::OS, consts::ARCH)];
        lines.extend(status.as_deref().map(repository).unwrap_or_default());
        if self.checker.places.origin.is_some() {
            lines.push(IN_A_WORKTREE.into());
        }
        lines.push(format!("In the working folder: {listing}"));
        if self.tools.has("bash") && self.sandbox != Sandbox::Off {
            let network =
                if self.sandbox == Sandbox::Offline { "no network" } else { "the network" };
            lines.push(format!(
                "Commands run in a sandbox: they can write to the project, caches and /tmp, and have {network}."
            ));
        }
        if !checks.is_empty() {
            let checks =
                checks.iter().map(|command| format!("`{}`", clip(command, MAX_COMMAND_BYTES)));
            let checks = checks.collect::<Vec<_>>().join(", ");
            lines.push(format!(
                "If you change files, these run when you finish, unless you have just run them: {checks}"
            ));
        }
        let text = format!("<environment>\n{}\n</environment>", lines.join("\n"));
        Ok(Some(Note { text, about: json!({ "environment": date }) }))
    }

    async fn git_status(&self, run: &Run) -> Option<String> {
        let git =
            self.git.as_ref().filter(|_| self.checker.places.project.join(".git").exists())?;
        let arguments = Object::from_iter([("action".into(), "status".into())]);
        let call = ToolCall { name: git.name().into(), arguments, ..ToolCall::default() };
        let output =
            tokio::time::timeout(PATIENCE, perform(run, &[], &**git, &call)).await.ok()?.ok()?;
        (!output.is_error).then(|| Content::Blocks(output.content).text().into())
    }
}

/// From git's short status, whose first line has the branch.
fn repository(status: &str) -> Vec<String> {
    let mut lines = status.lines().skip_while(|line| !line.starts_with("## "));
    let Some(branch) = lines.next() else { return Vec::new() };
    let is_change = |line: &&str| line.as_bytes().get(2) == Some(&b' ');
    let changes: Vec<_> = lines.filter(is_change).map(|line| line.trim_start().into()).collect();
    vec![
        format!("Git branch: {}", plain(&branch[3..])),
        format!("Uncommitted: {}", some_of(&changes, MAX_UNCOMMITTED)),
    ]
}

fn listing(folder: &Path) -> String {
    let mut names = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_READ) {
        let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
        if entry.file_name() != ".git" {
            names.push(format!(
                "{}{}",
                entry.file_name().display(),
                if is_folder { "/" } else { "" }
            ));
        }
    }
    names.sort_by_key(|name| (name.starts_with('.'), name.clone()));
    some_of(&names, MAX_LISTED)
}

fn some_of(names: &[String], most: usize) -> String {
    let named: Vec<_> = names.iter().take(most).map(|name| plain(name)).collect();
    match names.len() {
        0 => "nothing".into(),
        count if count > most => format!("{}, and more", named.join(", ")),
        _ => named.join(", "),
    }
}

/// A name stays on its line, and closes no tag.
fn plain(name: &str) -> String {
    one_name(&clip(name, MAX_NAME_BYTES)).replace('<', "&lt;")
}
