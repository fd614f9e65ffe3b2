//! How a worktree stands, and removing it. Its unlanded work goes to its branch first, and the files
//! that no commit can hold go to a folder that stays.

use std::{collections::BTreeSet, fs, os::unix::fs::MetadataExt, path::PathBuf, time::UNIX_EPOCH};

use agentd_platform::{blocking, process_working_in, resolve};
use agentd_protocol::{
    Error, ErrorKind, WorktreeInfo, WorktreeState,
    disk::create_private_folder,
    now_ms,
    text::{name_some, read_text},
};

use crate::{
    Result,
    aside::{below, delete, keep},
    checkout::Snapshot,
    failed,
    git::Toolkit,
    open::OpenWorktree,
    record::{Removal, State, Worktree},
    repository::Repository,
    submodules, unwritable,
};

/// A worktree's files, and whether the target lacks any of their changes.
struct Standing {
    snapshot: Snapshot,
    start: String,
    is_unlanded: bool,
}

impl Worktree {
    pub async fn state(&self, toolkit: &Toolkit) -> Result<WorktreeState> {
        let record = &self.record;
        match record.state {
            State::Removed => return Ok(WorktreeState::Removed),
            State::Saved if record.was_deleted => return Ok(WorktreeState::Missing),
            State::Saved => {
                let repository = Repository::new(self.origin(), &toolkit.env);
                let is_there = self.ensure_repository().is_ok()
                    && repository.tip(&record.branch).await?.is_some();
                return Ok(if is_there { WorktreeState::Saved } else { WorktreeState::Removed });
            }
            State::Creating | State::Present => {}
        }
        if self.try_take()?.is_none() {
            return Ok(WorktreeState::Working);
        }
        if !self.folder.is_dir() || !record.git_folder.is_dir() {
            return Ok(WorktreeState::Missing);
        }
        // Only a landing with work to land changes the files, and halfway they say nothing of that work.
        if record.moving.is_some() {
            return Ok(WorktreeState::Unlanded);
        }
        let open = OpenWorktree::new(self.clone(), toolkit).await?;
        Ok(match open.standing().await? {
            Standing { is_unlanded: true, .. } => WorktreeState::Unlanded,
            _ if record.landing.is_some() => WorktreeState::Landed,
            _ => WorktreeState::Unchanged,
        })
    }

    /// It measures the folder, so it belongs on a blocking thread.
    pub fn info(&self, state: WorktreeState) -> WorktreeInfo {
        let kept = self.kept_folder();
        let (first_port, last_port) = self.ports();
        let used = self.last_used().duration_since(UNIX_EPOCH).unwrap_or_default();
        WorktreeInfo {
            name: self.name().into(),
            path: self.folder.clone(),
            branch: self.branch().into(),
            project: self.origin().into(),
            target: self.record.target.clone(),
            session_id: self.owner().map(|owner| owner.session_id.clone()),
            state,
            first_port,
            last_port,
            bytes: below(&self.folder).chain(below(&kept)).map(|(_, it)| it.blocks() * 512).sum(),
            used: used.as_millis() as u64,
            kept: if kept.exists() { Some(kept) } else { None },
        }
    }

    /// The caller has [`Worktree::take`]. Work that is all in the files `saved_elsewhere` gets no branch.
    pub async fn remove(
        &mut self,
        toolkit: &Toolkit,
        saved_elsewhere: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        self.reload().await?;
        let folder = self.folder.clone();
        if let Some(process) = blocking(move || Ok(process_working_in(&folder))).await? {
            let problem = format!(
                "the process {process} works in {}; end it, or leave that folder",
                self.folder.display()
            );
            return Err(Error::new(ErrorKind::Busy, problem));
        }
        let mut state = self.record.state;
        let was_deleted = state == State::Present && !self.folder.is_dir();
        if state == State::Creating && self.lacks_branch(toolkit).await? {
            // As a saved one, it would take the branch of a later worktree of that name for its own.
            state = State::Removed;
        } else if was_deleted || state == State::Creating {
            state = State::Saved;
        } else if state == State::Present {
            self.ensure_repository()?;
            let mut open = OpenWorktree::new(self.clone(), toolkit).await?;
            open.mend().await?;
            state = open.save(saved_elsewhere).await?;
            open.note_saved().await?;
        }
        self.begin_removal(state, was_deleted, toolkit).await?;
        self.finish_removal(toolkit).await
    }

    /// Whether it counts as removed, and its folder or its refs may still be there.
    pub fn is_half_removed(&self) -> bool {
        self.record.removal.is_some()
    }

    /// Deletes what is left of one that is half removed, also after a crash. It needs no lock of the caller's.
    pub async fn finish_removal(&mut self, toolkit: &Toolkit) -> Result<()> {
        let _preparing = self.take_for_preparing().await?;
        let folder = self.folder.clone();
        let Some(current) = blocking(move || Self::load(&folder)).await? else { return Ok(()) };
        *self = current;
        self.delete_remains(toolkit).await
    }

    /// Where its work is, to follow the word "is".
    pub fn whereabouts(&self) -> String {
        let mut places = Vec::new();
        match self.record.state {
            State::Creating | State::Present => {
                places.push(format!("in {}", self.folder.display()))
            }
            State::Saved => places.push(format!("on the branch {}", self.branch())),
            State::Removed => {}
        }
        if self.kept_folder().exists() {
            places.push(format!("in {}", self.kept_folder().display()));
        }
        places.join(" and ")
    }

    /// For one that nobody has worked in, and that no session refers to.
    pub async fn discard(&self, toolkit: &Toolkit) -> Result<()> {
        let mut worktree = self.clone();
        if worktree.begin_removal(State::Removed, false, toolkit).await.is_err() {
            // On a full disk, the record can be written only once the folder has made room.
            delete_folder(self).await?;
            worktree = self.clone();
            worktree.begin_removal(State::Removed, false, toolkit).await?;
        }
        worktree.finish_removal(toolkit).await?;
        self.forget();
        Ok(())
    }

    pub(crate) fn ensure_repository(&self) -> Result<()> {
        if self.repository().is_dir() && self.origin().is_dir() {
            return Ok(());
        }
        Err(failed(format!(
            "the worktree {} belongs to {}, which is no longer there; move that checkout back",
            self.folder.display(),
            self.origin().display()
        )))
    }

    /// The same as [`Self::finish_removal`], for a caller that has [`Self::take_for_preparing`].
    pub(crate) async fn delete_remains(&mut self, toolkit: &Toolkit) -> Result<()> {
        let Some(removal) = self.record.removal.clone() else { return Ok(()) };
        delete_folder(self).await?;
        if self.record.state == State::Removed && self.ensure_repository().is_ok() {
            self.delete_refs(removal, toolkit).await?;
        }
        self.change(|record| record.removal = None).await
    }

    async fn lacks_branch(&self, toolkit: &Toolkit) -> Result<bool> {
        let repository = Repository::new(self.origin(), &toolkit.env);
        Ok(self.ensure_repository().is_ok() && repository.tip(self.branch()).await?.is_none())
    }

    /// Records the state that it ends in, and what is to be deleted for that.
    async fn begin_removal(
        &mut self,
        state: State,
        was_deleted: bool,
        toolkit: &Toolkit,
    ) -> Result<()> {
        let mut branch_tip = None;
        if state == State::Removed && !self.is_removed() {
            branch_tip = Repository::new(self.origin(), &toolkit.env).tip(self.branch()).await?;
        }
        self.change(move |record| {
            record.state = state;
            record.was_deleted |= was_deleted;
            record.removal.get_or_insert(Removal { branch_tip });
            if state == State::Removed {
                record.start = None;
                record.has_carried = false;
                record.conflicts = None;
                record.merged = None;
                record.messages.clear();
            }
        })
        .await
    }

    async fn delete_refs(&self, Removal { branch_tip }: Removal, toolkit: &Toolkit) -> Result<()> {
        let repository = Repository::new(self.origin(), &toolkit.env);
        let _list = self.take_gits_list().await?;
        if branch_tip.is_some() && repository.tip(self.branch()).await? == branch_tip {
            // Unlike `update-ref`, this leaves a branch that someone has checked out.
            repository.git.run(&["branch", "-q", "-D", "--", self.branch()]).answer().await?;
        }
        for purpose in ["start", "before", "merged"] {
            repository.delete_ref(&self.own_ref(purpose)).await?;
        }
        Ok(())
    }
}

impl OpenWorktree {
    async fn standing(&self) -> Result<Standing> {
        let tip = self.target_tip().await?;
        let start = self.start(tip.as_deref()).await?;
        let snapshot = self.snapshot(&start, &[]).await?;
        let mut is_unlanded = !snapshot.changes.is_empty();
        // It may have reached the target in another way, as by a pull request.
        if is_unlanded && let Some(tip) = &tip {
            let merged = self.repository.merge(&start, tip, &snapshot.tree).await?;
            is_unlanded =
                !merged.stages.is_empty() || merged.tree != self.repository.tree_of(tip).await?;
        }
        // The file of such a conflict has the target's version, and only the index has the work.
        is_unlanded |= !self.unmerged().await?.is_empty();
        Ok(Standing { snapshot, start, is_unlanded })
    }

    /// The index goes with the folder, so the record keeps the conflicts that are still open there.
    async fn note_saved(&mut self) -> Result<()> {
        let unmerged = self.unmerged().await?;
        self.worktree
            .change(move |record| {
                record.saved_at = now_ms();
                record.merged = None;
                if let Some(conflicts) = &mut record.conflicts {
                    conflicts.files.retain(|file| unmerged.contains(file));
                }
            })
            .await
    }

    /// Returns the state that it has once its folder is gone.
    async fn save(&self, saved_elsewhere: &BTreeSet<PathBuf>) -> Result<State> {
        let Self { worktree, repository, checkout, .. } = self;
        let Standing { snapshot, start, is_unlanded } = self.standing().await?;
        let is_saved_elsewhere = !saved_elsewhere.is_empty()
            && snapshot.changes.iter().all(|change| saved_elsewhere.contains(&change.path));
        let parents = self.own_commits(&start).await?;
        let has_commits = !parents.is_empty();
        let needs_branch = !is_saved_elsewhere && (is_unlanded || has_commits);
        if needs_branch {
            let leaks = self.leaks(&snapshot.changes, &start).await?;
            if !leaks.is_empty() {
                return Err(failed(format!(
                    "{} stays, as its work would be saved in a commit with the value of a secret: {}. \
                     Take that out of the files in {}",
                    worktree.name(),
                    name_some(&Vec::from_iter(leaks.iter().map(ToString::to_string))),
                    worktree.folder.display()
                )));
            }
            let mut parents: Vec<_> = parents.iter().map(String::as_str).collect();
            let head = checkout.head().await?;
            if parents.is_empty() {
                parents.push(if worktree.record.has_carried { &start } else { &head });
            }
            let commit = match parents[..] {
                [only] if repository.tree_of(only).await? == snapshot.tree => only.into(),
                _ => repository.own_commit(&snapshot.tree, &parents, "Unlanded work").await?,
            };
            repository.set_ref(&worktree.branch_ref(), &commit).await?;
        }
        let Snapshot { tree, left_out, .. } = snapshot;
        let changed_submodules = submodules::with_own_work(
            repository,
            &checkout.git,
            &tree,
            worktree.origin(),
            &worktree.folder,
        )
        .await?;
        self.keep_loose_files(left_out, saved_elsewhere).await?;
        let worktree = worktree.clone();
        blocking(move || keep(&worktree, &changed_submodules)).await?;
        Ok(if needs_branch { State::Saved } else { State::Removed })
    }

    /// Of `HEAD` and the branch, those with commits that neither the target nor the start has.
    async fn own_commits(&self, start: &str) -> Result<Vec<String>> {
        let repository = &self.repository;
        let mut heads = vec![self.checkout.head().await?];
        heads.extend(repository.resolve(&self.worktree.branch_ref()).await?);
        heads.dedup();
        let tip = self.target_tip().await?.unwrap_or(start.into());
        let mut own = Vec::new();
        for head in heads {
            if !repository.is_ancestor(&head, &tip).await?
                && !repository.is_ancestor(&head, start).await?
            {
                own.push(head);
            }
        }
        Ok(own)
    }
}

/// Also takes it off git's list. `git worktree prune` would take the user's own along, where their
/// disk is not mounted.
pub(crate) async fn delete_folder(worktree: &Worktree) -> Result<()> {
    let worktree = worktree.clone();
    blocking(move || {
        let _ = fs::remove_file(worktree.touched_file());
        let doomed = worktree.doomed_folder();
        delete(&doomed)?;
        if worktree.folder.symlink_metadata().is_ok() {
            create_private_folder(doomed.parent().unwrap_or(&doomed))
                .and_then(|()| fs::rename(&worktree.folder, &doomed))
                .map_err(unwritable(&doomed))?;
        }
        let doomed_git_folder = worktree.doomed_git_folder();
        delete(&doomed_git_folder)?;
        let known = fs::read_dir(worktree.repository().join("worktrees"));
        for git_folder in known.into_iter().flatten().flatten().map(|entry| entry.path()) {
            if let Ok((back, _)) = read_text(&git_folder.join("gitdir"), 4096)
                && resolve(&git_folder.join(back.trim())) == worktree.folder.join(".git")
            {
                // Half deleted in place, it might no longer say whose it is.
                let is_moved = fs::rename(&git_folder, &doomed_git_folder).is_ok();
                delete(if is_moved { &doomed_git_folder } else { &git_folder })?;
            }
        }
        delete(&doomed)
    })
    .await
}
