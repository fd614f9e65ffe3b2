//! The commit of a landing: its message, git's hooks, and its signature.

use std::{collections::BTreeSet, path::PathBuf};

use agentd_platform::blocking;

use crate::{Result, checkout::unstage, failed, open::OpenWorktree};

/// Ends the message of each commit that a landing makes.
pub(crate) const TRAILER: &str = "Agentd-Session";
const MAX_MESSAGES: &str = "--max-count=50";

#[derive(Clone, Default)]
pub struct Terms {
    pub session_id: String,
    /// In place of the messages of the worktree's own commits.
    pub message: Option<String>,
    /// For a worktree that has none.
    pub usual_message: String,
    /// Whether the set-up, git's commit hooks and the check run.
    pub verifies: bool,
    /// Whether the target is to move, as it is not for a pull request.
    pub moves_target: bool,
    /// They land even if they are ignored, or would be left out.
    pub included: Vec<PathBuf>,
}

impl OpenWorktree {
    /// A commit hook may have staged every file, as formatters' hooks do. `tree` is what it was given.
    pub(crate) async fn keep_out_of_commit(
        &self,
        tree: &str,
        left_out: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        let mut staged = self.repository.differences(tree, &self.checkout.head().await?).await?;
        staged.retain(|change| change.path.ancestors().any(|path| left_out.contains(path)));
        if staged.is_empty() {
            return Ok(());
        }
        let git = &self.checkout.git;
        unstage(git, &staged).await?;
        git.run(&["commit", "-q", "--no-gpg-sign", "--amend", "--no-edit"]).done().await
    }

    /// The branch is about to lose its own commits, so the record takes their messages.
    pub(crate) async fn gather_messages(&mut self, tip: &str) -> Result<()> {
        let head = self.checkout.head().await?;
        let base = &self.worktree.record.base;
        let log = ["log", "-z", "--reverse", "--no-merges", "--no-show-signature", MAX_MESSAGES];
        let own = ["--format=%ae%n%B", &head, "--not", tip, base, "--"];
        let log = self.repository.git.run(&[&log[..], &own].concat()).text().await?;
        let mut messages = self.worktree.record.messages.clone();
        for (author, message) in log.split('\0').filter_map(|commit| commit.split_once('\n')) {
            let message = message.trim().to_owned();
            let is_ours =
                author == "agentd@localhost" || message.contains(&format!("\n{TRAILER}: "));
            if !is_ours && !messages.contains(&message) {
                messages.push(message);
            }
        }
        if messages == self.worktree.record.messages {
            return Ok(());
        }
        self.worktree.change(|record| record.messages = messages).await
    }

    /// Commits the index. Returns the words of a hook that refuses.
    pub(crate) async fn commit(&self, terms: &Terms) -> Result<Option<String>> {
        let git = &self.checkout.git_for_hooks;
        if git.run(&["var", "GIT_COMMITTER_IDENT"]).answer().await?.is_none() {
            return Err(failed(
                "git does not know who commits; set user.name and user.email with `git config`",
            ));
        }
        let own = &self.worktree.record.messages;
        let mut text = match &terms.message {
            Some(message) => message.clone(),
            None if own.is_empty() => terms.usual_message.clone(),
            None => own.join("\n\n"),
        };
        let root = self.worktree.folder.clone();
        let secrets_in = self.toolkit.secrets_in.clone();
        blocking(move || secrets_in(&root)).await?.mask(&mut text);
        let message = format!("{}\n\n{TRAILER}: {}\n", text.trim(), terms.session_id);
        let commit = git.run(&["commit", "-q", "--no-gpg-sign", "--cleanup=whitespace", "-F", "-"]);
        let output = commit.input(message).with_hooks(terms.verifies).output().await?;
        Ok(if output.has_succeeded() { None } else { Some(output.complaint()) })
    }

    /// The commit that was just made, signed if the user signs theirs. Their keys are outside the sandbox.
    pub(crate) async fn signed(&self, tip: &str) -> Result<String> {
        let git = &self.repository.git;
        let commit = self.checkout.head().await?;
        if self.repository.resolve(&format!("{commit}^")).await?.as_deref() != Some(tip) {
            return Err(failed(
                "a commit hook has moved the worktree's branch; land with --no-verify",
            ));
        }
        let signs = git.run(&["config", "--bool", "commit.gpgSign"]).answer().await?;
        if signs.as_deref() != Some("true") {
            return Ok(commit);
        }
        let message = git.run(&["log", "-1", "--no-show-signature", "--format=%B", &commit]);
        let message = message.text().await? + "\n";
        let tree = format!("{commit}^{{tree}}");
        let signed =
            git.run(&["commit-tree", "-S", "-p", tip, &tree]).input(message).text().await?;
        self.repository.set_ref(&self.worktree.branch_ref(), &signed).await?;
        Ok(signed)
    }
}
