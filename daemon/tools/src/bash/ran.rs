//! How a command has ended, and what the model is told of that.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

/// A command that has ended.
pub(crate) struct Ran {
    /// The end of its output.
    pub text: String,
    /// The file with all of it.
    pub saved: Option<String>,
    /// How many lines came before `text`.
    pub(super) omitted_lines: usize,
    pub ending: Ending,
    /// What the sandbox did not let it do, if its output complains of that.
    pub cause: Option<String>,
    /// Whether the sandbox has undone a checkout of which it refused a part.
    pub(super) took_back_checkout: bool,
    pub(super) may_ask_to_leave: bool,
}

pub(crate) enum Ending {
    Exited(io::Result<ExitStatus>),
    TimedOut(Duration),
    Aborted,
}

impl Ran {
    /// For the model, which would otherwise try to mend permissions that are not the cause.
    pub fn sandbox_note(&self) -> Option<String> {
        let cause = self.cause.as_ref()?;
        let advice = if self.may_ask_to_leave {
            "If it has to, run it with `outside` set to the reason, and the user is asked"
        } else {
            "Do not try to get round that"
        };
        let of_git = self.git_note().unwrap_or_default();
        Some(format!(
            "[The command ran in a sandbox, which did not let it {cause}.{of_git} {advice}.]"
        ))
    }

    /// What a refused file has left of git's work, if git was at work.
    pub(super) fn git_note(&self) -> Option<&'static str> {
        if self.took_back_checkout {
            return Some(
                " The other files of that step are as they were before it, unless someone else has changed them. \
                 Git's earlier steps stand, so look at `git status` and `git stash list` first. \
                 Finish or abort what is under way, and restore what was stashed. \
                 A cherry-pick or `am` that goes on leaves out the refused commit, so apply that one first.",
            );
        }
        if has_left_a_stale_file(&self.text) {
            return Some(
                " Git has left that file as it was, so it shows as changed: do not commit it, and have `git restore` mend it outside.",
            );
        }
        None
    }

    /// The cause, if the command failed for it.
    pub fn blocked(&self) -> Option<String> {
        let has_failed = matches!(&self.ending, Ending::Exited(Ok(status)) if !status.success());
        if has_failed { self.cause.clone() } else { None }
    }
}

impl Ending {
    pub(crate) fn failure(&self) -> Option<String> {
        match self {
            Self::Exited(Ok(status)) => match status.code() {
                Some(0) => None,
                Some(code) => Some(format!("Exit status {code}")),
                None => Some(format!("Killed by signal {}", status.signal().unwrap_or_default())),
            },
            Self::Exited(Err(error)) => Some(format!("Lost track of the command: {error}")),
            Self::TimedOut(limit) => Some(format!("Timed out after {limit:?} and was ended")),
            Self::Aborted => Some("The run was aborted, and the command was ended".into()),
        }
    }
}

/// With no supervisor to take its step back, git goes on past a file that it cannot replace, and
/// may even succeed. A later commit would take the old file back in.
pub(super) fn has_left_a_stale_file(output: &str) -> bool {
    output.contains("error: unable to unlink") || output.contains("error: unable to create file")
}
