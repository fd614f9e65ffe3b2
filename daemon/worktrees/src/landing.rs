//! The steps of a landing. The work becomes one commit on the target's tip, and the worktree's files
//! become that commit's, so that the caller can check them. Only then does the target move.

use agentd_platform::blocking;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use agentd_protocol::{ChangeKind, ChangedFile, Error, ErrorKind, text::name_some};

use crate::{
    Result,
    checkout::{Snapshot, cache_around},
    committing::Terms,
    failed,
    git::{Provenance, listed},
    locks::Lock,
    open::OpenWorktree,
    record::{Conflicts, PastLanding},
    repository::Merged,
    submodules,
    target::Target,
};

const MAX_COMPARED_BYTES: u64 = 64 << 20;
/// In a checkout's git folder, these say that a command of git's waits to be finished.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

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
    /// These files have the value of a secret.
    Leaks(Vec<String>),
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
        let mut leaks = self.leaks(&snapshot, &start).await?;
        leaks.retain(|leak| !terms.included.contains(&leak.path));
        if !leaks.is_empty() {
            return Ok(Proposal::Leaks(leaks.iter().map(|leak| leak.for_people().path).collect()));
        }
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
}

fn are_alike(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
    size(one).is_some_and(|bytes| bytes <= MAX_COMPARED_BYTES && Some(bytes) == size(other))
        && fs::read(one).ok() == fs::read(other).ok()
}
