//! The steps of a landing. The work becomes one commit on the target's tip, and the worktree's files
//! become that commit's, so that the caller can check them. Only then does the target move.

use std::{collections::BTreeSet, fs, path::PathBuf};

use agentd_protocol::{ChangeKind, ChangedFile, Error, ErrorKind, text::name_some};

use crate::{
    Result,
    checkout::Snapshot,
    committing::{TRAILER, Terms},
    failed,
    locks::Lock,
    open::OpenWorktree,
    record::{Conflicts, PastLanding},
    repository::{Difference, Merged},
    submodules,
    target::Target,
};

/// In a checkout's git folder, these say that a command of git's waits to be finished.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub enum Proposal {
    /// The target has all of the work.
    Nothing {
        /// The commit that brought it there, if a landing did.
        commit: Option<String>,
        /// That of a landing which the target no longer has, as after a reset.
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
    /// If the worktree began with work of the user's that the commit lacks: what that is, and the next step.
    pub lacks: Option<String>,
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
        if let Some(refusal) = self.refuse_leaks(&snapshot.changes, &start, terms).await? {
            return Ok(refusal);
        }
        let merged = self.repository.merge(&start, &tip, &snapshot.tree).await?;
        if merged.stages.is_empty() && merged.tree == self.repository.tree_of(&tip).await? {
            return self.nothing_new(&tip, snapshot).await;
        }
        let lacks = self.lacks(&start, &tip, terms).await?;
        if !merged.stages.is_empty()
            && let Some(lacks) = lacks
        {
            let problem = format!(
                "nothing landed: in {}, the work builds on {lacks}",
                name_some(&merged.conflicting_files())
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
        // A hook may have added one, and `start` may have the user's uncommitted changes.
        if let Some(refusal) = self.refuse_leaks(&changes, &tip, terms).await? {
            return Ok(refusal);
        }
        Ok(Proposal::Ready(Candidate {
            commit,
            files: changes.iter().map(|change| change.for_people()).collect(),
            left_out,
            lacks,
            previous: tip,
        }))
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
            worktree: &self.worktree,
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

    async fn refuse_leaks(
        &self,
        changes: &[Difference],
        base: &str,
        terms: &Terms,
    ) -> Result<Option<Proposal>> {
        let mut leaks = self.leaks(changes, base).await?;
        leaks.retain(|leak| !terms.included.contains(&leak.path));
        if leaks.is_empty() {
            return Ok(None);
        }
        Ok(Some(Proposal::Leaks(leaks.iter().map(ToString::to_string).collect())))
    }

    /// The last landing as the target has it, which is as another commit after a rebase or an amendment.
    pub(crate) async fn landing_on(&self, tip: &str) -> Result<Option<PastLanding>> {
        let Some(landing) = self.worktree.record.landing.clone() else { return Ok(None) };
        if self.repository.is_ancestor(&landing.commit, tip).await? {
            return Ok(Some(landing));
        }
        let git = &self.repository.git;
        let format = format!("--format=%H %P|%at %(trailers:key={TRAILER},separator=%x2C)");
        let log = ["log", "--no-show-signature", "--no-merges", &format];
        let own = git.run(&log).arg("-1").arg(&landing.commit).answer().await?.unwrap_or_default();
        let Some((_, mark)) = own.split_once('|') else { return Ok(None) };
        let later = git.run(&log).arg(format!("{}..{tip}", landing.previous)).text().await?;
        let found =
            later.lines().filter_map(|line| line.split_once('|')).find(|(_, its)| *its == mark);
        let ids = found.and_then(|(ids, _)| ids.split_once(' '));
        Ok(ids.map(|(commit, previous)| PastLanding {
            commit: commit.into(),
            previous: previous.into(),
        }))
    }

    async fn nothing_new(
        &self,
        tip: &str,
        Snapshot { left_out, .. }: Snapshot,
    ) -> Result<Proposal> {
        let commit = self.landing_on(tip).await?.map(|landing| landing.commit);
        let mut lost = None;
        if commit.is_none() {
            lost = self.worktree.record.landing.clone().map(|landing| landing.commit);
        }
        Ok(Proposal::Nothing { commit, lost, left_out })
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

    async fn lacks(&self, start: &str, tip: &str, terms: &Terms) -> Result<Option<String>> {
        let target = self.target()?;
        if self.lacks_carried_changes(start, tip).await? {
            return Ok(Some(format!(
                "uncommitted changes of yours; commit those to {target}, and land again"
            )));
        }
        let is_unpushed = !terms.moves_target
            && !self.repository.is_ancestor(&self.worktree.record.base, tip).await?;
        Ok(if is_unpushed {
            Some(format!("commits of {target} that are not pushed; push those, and land again"))
        } else {
            None
        })
    }

    async fn lacks_carried_changes(&self, start: &str, tip: &str) -> Result<bool> {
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
