//! The ways in which a try at a landing ends without one, in words for the user and for the agent.

use std::{collections::BTreeSet, path::PathBuf};

use agentd_harness::verify::CheckedFiles;
use agentd_protocol::{text::name_some, *};
use agentd_worktrees::Candidate;

pub(super) const MAX_LISTED: usize = 200;

/// What has come of one try.
pub(super) struct Tried {
    pub landing: Landing,
    /// What to tell the agent, if it could mend the failure.
    pub repair: Option<String>,
}

pub(super) fn nothing_new(
    target: String,
    commit: Option<String>,
    left_out: &BTreeSet<PathBuf>,
) -> Tried {
    let outcome =
        if commit.is_some() { LandingOutcome::AlreadyLanded } else { LandingOutcome::Unchanged };
    let left_out = names(left_out);
    Tried { landing: Landing { commit, left_out, ..Landing::new(outcome, target) }, repair: None }
}

pub(super) fn conflict(target: String, files: Vec<String>) -> Tried {
    let named = name_some(&files);
    let repair = format!(
        "Your work could not land, as it conflicts with what has reached {target} since, in: {named}\n\n\
         Your folder now has the latest {target} with your changes merged in. Resolve each conflict so that \
         both changes keep their purpose. Between the markers, the first side is from {target} and the second \
         is yours. A conflict with no markers shows in `git status`. `git show :2:FILE` prints the version of \
         {target} and `git show :3:FILE` yours; write the right one, and settle it with `git add` or `git rm`. \
         Do not commit, merge or rebase. The landing is tried again when you have finished."
    );
    let mut landing = Landing::new(LandingOutcome::Conflict, target);
    landing.error =
        Some(format!("nothing landed: the work conflicts with {} in {named}", landing.target));
    let file = |path| ChangedFile { path, change: ChangeKind::Modified };
    landing.files.extend(files.into_iter().take(MAX_LISTED).map(file));
    Tried { landing, repair: Some(repair) }
}

pub(super) fn failed_set_up(target: String, failure: &str) -> Tried {
    let repair = format!(
        "Your work could not land. Your folder now has the latest {target} with your changes merged in, \
         and on that {failure}\n\nFix the cause, and do not commit. The landing is tried again when you have finished."
    );
    let mut landing = Landing::new(LandingOutcome::CheckFailed, target);
    landing.error = Some(format!("nothing landed: on the merged work, {failure}"));
    Tried { landing, repair: Some(repair) }
}

pub(super) fn leaking(target: String, files: &[String]) -> Tried {
    let named = name_some(files);
    let repair = format!(
        "Your work could not land on {target}, as these files hold the value of one of the user's secrets: {named}\n\n\
         Take the value out, and have the code read it from where it is kept. The landing is tried again when you have finished."
    );
    let mut landing = Landing::new(LandingOutcome::CheckFailed, target);
    landing.error = Some(format!(
        "nothing landed: the value of a secret is in {named}. Take it out, or land that file with --include"
    ));
    Tried { landing, repair: Some(repair) }
}

pub(super) fn refused(target: String, words: &str) -> Tried {
    let repair = format!(
        "Your work could not land on {target}, as git refused to commit it:\n\n<output>\n{words}\n</output>\n\n\
         Fix the cause without changing git's hooks, and do not commit. The landing is tried again when you have finished."
    );
    let mut landing = Landing::new(LandingOutcome::CheckFailed, target);
    landing.error = Some(format!(
        "nothing landed: git refused the commit. If that is for its message, give one with -m\n{words}"
    ));
    Tried { landing, repair: Some(repair) }
}

pub(super) fn failed_check(
    mut landing: Landing,
    candidate: &Candidate,
    checked: CheckedFiles,
) -> Tried {
    let target = &landing.target;
    let mut error = format!("nothing landed: the check fails on the work merged with {target}");
    let mut left_out = String::new();
    if !landing.left_out.is_empty() {
        left_out = format!(
            "These do not land, so the check ran without their changes: {}. ",
            name_some(&landing.left_out)
        );
    }
    let mut repair = Some(format!(
        "Your work could not land. Your folder now has the latest {target} with your changes merged in, \
         and the check fails on that.\n\n{}{left_out}Fix the cause without weakening the check or undoing \
         other people's work, and do not commit. The landing is tried again when you have finished.",
        checked.failures
    ));
    if let Some(lacks) = &candidate.lacks {
        error.push_str(&format!(". The work began with {lacks}"));
        repair = None;
    } else if checked.has_only_old_failures {
        error.push_str(", and also without the work");
        repair = None;
    }
    let output = checked.verification.detail.unwrap_or_default();
    error.push_str(&format!("\n{output}"));
    if !left_out.is_empty() {
        error.push_str(&format!(
            "\n{left_out}--include takes one along, and `worktrees.setup` can make one again."
        ));
    }
    landing.outcome = LandingOutcome::CheckFailed;
    landing.error = Some(error);
    Tried { landing, repair }
}

pub(super) fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().take(MAX_LISTED).map(|path| path.to_string_lossy().into()).collect()
}
