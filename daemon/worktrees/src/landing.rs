//! The steps of a landing. The work becomes one commit on the target's tip, and the worktree's files
//! become that commit's, so that the caller can check them. Only then does the target move.

use std::{collections::BTreeSet, fs, path::PathBuf};

use agentd_protocol::{ChangeKind, ChangedFile, Error, ErrorKind, text::name_some};

use crate::{
    Result,
    checkout::Snapshot,
    failed,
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
    pub runs_hooks: bool,
    /// Whether the target is to move, as it is not for a pull request.
    pub moves_target: bool,
    /// They land even if they are ignored, or would be left out.
    pub included: Vec<PathBuf>,
    /// New files that stay out, such as copies of secrets.
    pub not_work: BTreeSet<PathBuf>,
}

pub enum Proposal {
    /// The target has all of the work. This is the commit that brought it there, if a landing did.
    Nothing(Option<String>),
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
        let tip = self.tip_to_land_on().await?;
        self.ensure_at_rest()?;
        let unresolved = self.unresolved().await?;
        if !unresolved.is_empty() {
            return Ok(Proposal::Conflicts(unresolved));
        }
        let start = self.start(Some(&tip)).await?;
        let snapshot = self.snapshot(&start, &terms.included, terms.not_work.clone()).await?;
        self.ensure_submodules_are_shared(&snapshot).await?;
        let merged = self.repository.merge(&start, &tip, &snapshot.tree).await?;
        if merged.stages.is_empty() && merged.tree == self.repository.tree_of(&tip).await? {
            return Ok(Proposal::Nothing(self.landed(&tip).await?.map(|landing| landing.commit)));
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
            let conflicts = Conflicts { marks, files: files.clone(), stages };
            self.move_to(&snapshot, &tip, &tree, Some(conflicts)).await?;
            return Ok(Proposal::Conflicts(files));
        }
        self.move_to(&snapshot, &tip, &merged.tree, None).await?;
        if let Some(refusal) = self.commit(terms).await? {
            return Ok(Proposal::Refused(refusal));
        }
        let commit = self.signed(&tip).await?;
        let changes = self.repository.differences(&tip, &commit).await?;
        Ok(Proposal::Ready(Candidate {
            commit,
            files: changes.iter().map(|change| change.for_people()).collect(),
            left_out: snapshot.left_out,
            lacks_users_changes,
            previous: tip,
        }))
    }

    /// Those of the paths that are files, and that the commit does not have.
    pub async fn not_in(
        &self,
        candidate: &Candidate,
        mut paths: BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        let listing = ["ls-tree", "-r", "-z", "--name-only", &candidate.commit];
        for tracked in self.repository.git.run(&listing).paths().await? {
            paths.remove(&tracked);
        }
        let root = &self.worktree.folder;
        paths.retain(|path| root.join(path).symlink_metadata().is_ok_and(|file| !file.is_dir()));
        Ok(paths)
    }

    /// After a check. Says whether the commit's files are still as they were. New files are the check's.
    pub async fn is_unchanged(&mut self, candidate: &Candidate, terms: &Terms) -> Result<bool> {
        let Snapshot { changes, .. } =
            self.snapshot(&candidate.commit, &[], terms.not_work.clone()).await?;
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

    /// The last landing, if the target has it.
    async fn landed(&self, tip: &str) -> Result<Option<PastLanding>> {
        match &self.worktree.record.landing {
            Some(landing) if self.repository.is_ancestor(&landing.commit, tip).await? => {
                Ok(Some(landing.clone()))
            }
            _ => Ok(None),
        }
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
        let text = match &terms.message {
            Some(message) => message.clone(),
            None if own.is_empty() => terms.usual_message.clone(),
            None => own.join("\n\n"),
        };
        let message = format!("{}\n\n{TRAILER}: {}\n", text.trim(), terms.session_id);
        let commit = git.run(&["commit", "-q", "--no-gpg-sign", "--cleanup=whitespace", "-F", "-"]);
        let output = commit.input(message).with_hooks(terms.runs_hooks).output().await?;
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
