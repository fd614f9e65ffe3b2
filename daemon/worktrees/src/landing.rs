//! The steps of a landing. The work becomes one commit on the target's tip, and the worktree's files
//! become that commit's, so that the caller can check them. Only then does the target move.

use agentd_platform::blocking;
use agentd_secrets::Secrets;
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use agentd_protocol::{ChangeKind, ChangedFile, Error, ErrorKind, text::name_some};

use crate::{
    Result,
    checkout::{Snapshot, cache_around, unstage},
    failed,
    git::{Provenance, listed},
    locks::Lock,
    open::OpenWorktree,
    record::{Conflicts, PastLanding},
    repository::Merged,
    submodules,
    target::Target,
};

/// Ends the message of each commit that a landing makes.
const TRAILER: &str = "Agentd-Session";
const MAX_MESSAGES: &str = "--max-count=50";
const MAX_COMPARED_BYTES: u64 = 64 << 20;
/// In a checkout's git folder, these say that a command of git's waits to be finished.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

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
    /// They are masked in the commit's message.
    pub secrets: Secrets,
}

pub enum Proposal {
    /// The target has all of the work.
    Nothing {
        /// The commit that brought it there, if a landing did.
        commit: Option<String>,
        /// That of a landing which the target no longer has, as after a reset or a rebase.
        lost: Option<String>,
        left_out: BTreeSet<PathBuf>,
    },
    /// The worktree is now on the target's tip, with conflicts in these files.
    Conflicts(Vec<String>),
    /// A commit hook has refused, with these words.
    Refused(String),
    Ready(Candidate),
}

pub struct Candidate {
    pub commit: String,
    pub files: Vec<ChangedFile>,
    /// What differs in the worktree and is not in the commit.
    pub left_out: BTreeSet<PathBuf>,
    /// The worktree began with changes of the user's that the target still lacks, and no longer has them.
    pub lacks_users_changes: bool,
    pub(crate) previous: String,
}

impl OpenWorktree {
    pub fn target(&self) -> Result<&str> {
        let record = &self.worktree.record;
        record.target.as_deref().ok_or_else(|| {
            failed(format!("it came from a detached HEAD; merge {} yourself", record.branch))
        })
    }

    /// The caller has the turn to land. The target is not changed.
    pub async fn propose(&mut self, terms: &Terms) -> Result<Proposal> {
        let tip = if terms.moves_target {
            self.tip_to_land_on().await?
        } else {
            self.published_tip().await?
        };
        self.ensure_at_rest()?;
        let is_missing =
            |path: &&PathBuf| self.worktree.folder.join(path).symlink_metadata().is_err();
        if let Some(path) = terms.included.iter().find(is_missing) {
            let problem =
                format!("the worktree has no {} to include; name it from the root", path.display());
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        let start = self.start(Some(&tip)).await?;
        let snapshot = self.snapshot(&start, &terms.included).await?;
        let unresolved = self.unresolved(&snapshot).await?;
        if !unresolved.is_empty() {
            return Ok(Proposal::Conflicts(unresolved));
        }
        self.ensure_submodules_are_shared(&snapshot).await?;
        let merged = self.repository.merge(&start, &tip, &snapshot.tree).await?;
        if merged.stages.is_empty() && merged.tree == self.repository.tree_of(&tip).await? {
            return self.nothing_new(&tip, snapshot).await;
        }
        let lacks_users_changes = self.lacks_users_changes(&start, &tip).await?;
        if !merged.stages.is_empty() && lacks_users_changes {
            let problem = format!(
                "the work builds on uncommitted changes of yours in {}; commit those to {}, and land again",
                name_some(&merged.conflicting_files()),
                self.target()?
            );
            return Err(Error::new(ErrorKind::Clash, problem));
        }
        if merged.stages.is_empty() && terms.moves_target {
            self.target_branch()?.rehearse(&tip, &merged.tree).await?;
        }
        self.gather_messages(&tip).await?;
        if !merged.stages.is_empty() {
            let files = merged.conflicting_files();
            let Merged { tree, stages, marks } = merged;
            let conflicts = Conflicts { files: files.clone(), stages };
            self.move_to(&snapshot, &tip, &tree, Some(conflicts), marks.into()).await?;
            return Ok(Proposal::Conflicts(files));
        }
        self.move_to(&snapshot, &tip, &merged.tree, None, Vec::new()).await?;
        let left_out = self.take_back_by_products(snapshot.left_out).await?;
        if let Some(refusal) = self.commit(terms).await? {
            return Ok(Proposal::Refused(refusal));
        }
        self.keep_out_of_commit(&merged.tree, &left_out).await?;
        let commit = self.signed(&tip).await?;
        let changes = self.repository.differences(&tip, &commit).await?;
        Ok(Proposal::Ready(Candidate {
            commit,
            files: changes.iter().map(|change| change.for_people()).collect(),
            left_out,
            lacks_users_changes,
            previous: tip,
        }))
    }

    /// What a check must not see, as the target will not have it: the files that the sessions and
    /// their checks have made and that the commit lacks, and other repositories. What the set-up has
    /// made stays, as do caches and files that the user's checkout has alike.
    pub async fn unlanded_files(&self, candidate: &Candidate) -> Result<BTreeSet<PathBuf>> {
        let Provenance { mut made, written, .. } = self.provenance().await?;
        let listing = ["ls-tree", "-r", "-z", "--name-only", &candidate.commit];
        for tracked in self.repository.git.run(&listing).paths().await? {
            made.remove(&tracked);
        }
        let mut repositories = candidate.left_out.clone();
        let root = self.worktree.folder.clone();
        let origin = self.worktree.origin().to_owned();
        let is_cache = self.toolkit.is_cache;
        blocking(move || {
            made.retain(|path| {
                let own = root.join(path);
                own.symlink_metadata().is_ok_and(|file| !file.is_dir())
                    && (written.contains(path) || cache_around(&root, path, is_cache).is_none())
                    && !are_alike(&own, &origin.join(path))
            });
            repositories.retain(|path| root.join(path).join(".git").exists());
            made.retain(|path| !repositories.iter().any(|outer| path.starts_with(outer)));
            Ok(made.into_iter().chain(repositories).collect())
        })
        .await
    }

    /// After a check. Says whether the commit's files are still as they were. New files are the check's.
    pub async fn is_unchanged(&mut self, candidate: &Candidate) -> Result<bool> {
        let Snapshot { changes, .. } = self.snapshot(&candidate.commit, &[]).await?;
        let is_new = |path: &PathBuf| {
            changes.iter().any(|it| it.path == *path && it.change == ChangeKind::Added)
        };
        if !changes.is_empty() {
            let mut made = self.checkout.dirty().await?;
            made.retain(|(path, _)| is_new(path));
            self.note_by_products(made).await?;
        }
        Ok(changes.iter().all(|change| change.change == ChangeKind::Added))
    }

    /// Says whether the target has moved to the commit. It has not if someone else moved it first.
    pub async fn land(&mut self, candidate: &Candidate, turn: &Lock) -> Result<bool> {
        let Candidate { commit, previous, .. } = candidate;
        let landing = PastLanding { commit: commit.clone(), previous: previous.clone() };
        let earlier = self.worktree.record.landing.clone();
        self.worktree.change(|record| record.landing = Some(landing)).await?;
        let has_landed = self.target_branch()?.shift(previous, commit, turn).await;
        if !matches!(has_landed, Ok(true)) {
            self.worktree.change(|record| record.landing = earlier).await?;
            return has_landed;
        }
        let _ = fs::remove_file(self.worktree.touched_file());
        let commit = commit.clone();
        self.worktree
            .change(|record| {
                record.base = commit;
                record.merged = None;
                record.messages.clear();
            })
            .await?;
        Ok(true)
    }

    pub(crate) fn target_branch(&self) -> Result<Target<'_>> {
        Ok(Target {
            repository: &self.repository,
            git_folder: self.worktree.repository(),
            branch: self.target()?,
        })
    }

    pub(crate) async fn tip_to_land_on(&self) -> Result<String> {
        let target = self.target()?;
        self.repository.tip(target).await?.ok_or_else(|| {
            failed(format!(
                "the branch {target}, which the worktree came from, is gone; make it again with `git branch {target} COMMIT`"
            ))
        })
    }

    async fn nothing_new(
        &self,
        tip: &str,
        Snapshot { left_out, .. }: Snapshot,
    ) -> Result<Proposal> {
        let mut commit = self.worktree.record.landing.clone().map(|landing| landing.commit);
        let mut lost = None;
        if let Some(landed) = &commit
            && !self.repository.is_ancestor(landed, tip).await?
        {
            lost = commit.take();
        }
        Ok(Proposal::Nothing { commit, lost, left_out })
    }

    /// Gives the check those files as the commit has them which only the set-up has changed, such as
    /// a lock file. Returns the rest of what is left out.
    async fn take_back_by_products(
        &self,
        mut left_out: BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        if left_out.is_empty() {
            return Ok(left_out);
        }
        let git = &self.checkout.git;
        let mut tracked = git.run(&["ls-files", "-z", "--modified"]).paths().await?;
        tracked.retain(|path| left_out.remove(path));
        git.run(&["checkout-index", "-f", "-u", "-z", "--stdin"])
            .input(listed(tracked))
            .done()
            .await?;
        Ok(left_out)
    }

    /// A commit hook may have staged every file, as formatters' hooks do. `tree` is what it was given.
    async fn keep_out_of_commit(&self, tree: &str, left_out: &BTreeSet<PathBuf>) -> Result<()> {
        let mut staged = self.repository.differences(tree, &self.checkout.head().await?).await?;
        staged.retain(|change| change.path.ancestors().any(|path| left_out.contains(path)));
        if staged.is_empty() {
            return Ok(());
        }
        let git = &self.checkout.git;
        unstage(git, &staged).await?;
        git.run(&["commit", "-q", "--no-gpg-sign", "--amend", "--no-edit"]).done().await
    }

    fn ensure_at_rest(&self) -> Result<()> {
        let git_folder = &self.worktree.record.git_folder;
        if UNFINISHED.iter().any(|trace| git_folder.join(trace).exists()) {
            return Err(failed(format!(
                "a merge, a rebase or a cherry-pick is unfinished in {}; finish or abort it there",
                self.worktree.folder.display()
            )));
        }
        // Nothing else runs in the worktree now, so a lock is one that a crash has left.
        let _ = fs::remove_file(git_folder.join("index.lock"));
        let _ = fs::remove_file(git_folder.join("HEAD.lock"));
        let branch = self.worktree.repository().join(self.worktree.branch_ref());
        let _ = fs::remove_file(branch.with_added_extension("lock"));
        Ok(())
    }

    async fn ensure_submodules_are_shared(&self, snapshot: &Snapshot) -> Result<()> {
        let Self { worktree, repository, checkout, .. } = self;
        let changed = submodules::with_own_work(
            repository,
            &checkout.git,
            &snapshot.tree,
            worktree.origin(),
            &worktree.folder,
        );
        match changed.await?.first() {
            Some(path) => Err(failed(format!(
                "the submodule {} has work that only {} holds, and a landing cannot carry that; \
                 commit it there, and fetch that commit into the submodule of {}",
                path.display(),
                worktree.folder.display(),
                worktree.origin().display()
            ))),
            None => Ok(()),
        }
    }

    async fn lacks_users_changes(&self, start: &str, tip: &str) -> Result<bool> {
        let record = &self.worktree.record;
        if !record.has_carried {
            return Ok(false);
        }
        // The user may have gone on with those changes before committing them.
        let committed = self.repository.differences(&record.base, tip).await?;
        let carried = self.repository.differences(&record.base, start).await?;
        Ok(carried.iter().any(|own| committed.iter().all(|change| change.path != own.path)))
    }

    /// The branch is about to lose its own commits, so the record takes their messages.
    async fn gather_messages(&mut self, tip: &str) -> Result<()> {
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
    async fn commit(&self, terms: &Terms) -> Result<Option<String>> {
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
        terms.secrets.mask(&mut text);
        let message = format!("{}\n\n{TRAILER}: {}\n", text.trim(), terms.session_id);
        let commit = git.run(&["commit", "-q", "--no-gpg-sign", "--cleanup=whitespace", "-F", "-"]);
        let output = commit.input(message).with_hooks(terms.verifies).output().await?;
        Ok(if output.has_succeeded() { None } else { Some(output.complaint()) })
    }

    /// The commit that was just made, signed if the user signs theirs. Their keys are outside the sandbox.
    async fn signed(&self, tip: &str) -> Result<String> {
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

fn are_alike(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    size(one).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && Some(bytes) == size(other))
        && fs::read(one).ok() == fs::read(other).ok()
}
