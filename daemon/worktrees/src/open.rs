//! A worktree that git can be run in: what its work is, and changing its files so that a crash at
//! any point can be mended.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::blocking;
use agentd_protocol::{ChangeKind, now_ms};

use crate::{
    Result,
    aside::{Occupant, keep},
    checkout::{Checkout, Selection, Snapshot, stamp},
    git::{Provenance, Toolkit, listed},
    record::{Conflicts, Move, Worktree},
    repository::Repository,
    submodules,
};

pub struct OpenWorktree {
    pub worktree: Worktree,
    pub(crate) repository: Repository,
    pub(crate) checkout: Checkout,
    pub(crate) toolkit: Toolkit,
}

/// The files that differ from the index at one moment, to tell later what a command has written.
pub struct DirtyFiles(Vec<(PathBuf, String)>);

impl OpenWorktree {
    /// Its folder has to be there.
    pub(crate) async fn new(worktree: Worktree, toolkit: &Toolkit) -> Result<Self> {
        Ok(Self {
            repository: Repository::new(worktree.origin(), &toolkit.env),
            checkout: Checkout::open(&worktree.folder, &worktree.record.git_folder, toolkit)
                .await?,
            toolkit: toolkit.clone(),
            worktree,
        })
    }

    pub async fn dirty_files(&self) -> Result<DirtyFiles> {
        Ok(DirtyFiles(self.checkout.dirty().await?))
    }

    /// What the set-up command has written since `before` is not the session's work.
    pub async fn note_set_up(&mut self, before: DirtyFiles, has_passed: bool) -> Result<()> {
        self.note_written_since(before).await?;
        self.worktree
            .change(move |record| {
                // After a run or a set-up that failed, the ignored files may hold someone's work too.
                if !record.has_been_used && record.is_set_up.is_none() {
                    record.ready_at = now_ms();
                }
                record.is_set_up = Some(has_passed);
            })
            .await
    }

    /// For a set-up that has run again ahead of a check, which has to see the commit's own files.
    pub async fn take_back_set_up(&mut self, before: DirtyFiles) -> Result<()> {
        let written = self.note_written_since(before).await?;
        self.take_back_by_products(written).await.map(drop)
    }

    /// Puts those of the files that git tracks back as the index has them, and returns the others.
    pub(crate) async fn take_back_by_products(
        &self,
        mut files: BTreeSet<PathBuf>,
    ) -> Result<BTreeSet<PathBuf>> {
        if files.is_empty() {
            return Ok(files);
        }
        let git = &self.checkout.git;
        let mut tracked = git.run(&["ls-files", "-z", "--modified"]).paths().await?;
        tracked.retain(|path| files.remove(path));
        // Installers rewrite lock files. Any other may be one that a person edited during the set-up.
        let mut others = tracked.clone();
        others.retain(|path| {
            !path.file_name().unwrap_or_default().to_string_lossy().contains("lock")
        });
        let worktree = self.worktree.clone();
        blocking(move || keep(&worktree, &others)).await?;
        git.run(&["checkout-index", "-f", "-u", "-z", "--stdin"])
            .input(listed(tracked))
            .done()
            .await?;
        Ok(files)
    }

    async fn note_written_since(&mut self, before: DirtyFiles) -> Result<BTreeSet<PathBuf>> {
        let mut written = self.checkout.dirty().await?;
        written.retain(|file| !before.0.contains(file));
        let paths = written.iter().map(|(path, _)| path.clone()).collect();
        self.note_by_products(written).await?;
        Ok(paths)
    }

    /// Finishes what a crash has cut short.
    pub(crate) async fn mend(&mut self) -> Result<()> {
        self.worktree.put_back(Occupant::Kept).await?;
        let Some(Move { from, to }) = self.worktree.record.moving.clone() else { return Ok(()) };
        let _ = fs::remove_file(self.worktree.record.git_folder.join("index.lock"));
        // Someone may have worked in the folder since.
        let snapshot = self.snapshot(&from, &[]).await?;
        self.save_state(&snapshot.tree).await?;
        self.finish_move(&from, &to).await
    }

    pub(crate) async fn target_tip(&self) -> Result<Option<String>> {
        match &self.worktree.record.target {
            Some(target) => self.repository.tip(target).await,
            None => Ok(None),
        }
    }

    /// The commit that the work is measured from. The agent may have merged or rebased by itself,
    /// and the target may have lost commits that the worktree still has.
    pub(crate) async fn start(&self, tip: Option<&str>) -> Result<String> {
        let record = &self.worktree.record;
        if let Some(start) = &record.start {
            return Ok(start.clone());
        }
        let head = self.checkout.head().await?;
        if let (Some(pushed), Some(tip)) = (&record.pushed, tip)
            && self.repository.is_ancestor(pushed, &head).await?
            && self.repository.has_changes_of(tip, pushed).await?
        {
            // Its pull request has been merged, perhaps as another commit.
            return Ok(pushed.clone());
        }
        let shared = self.repository.merge_base(&head, tip.unwrap_or(&record.base)).await?;
        let Some(shared) = shared.filter(|shared| *shared != record.base) else {
            return Ok(record.base.clone());
        };
        let has_lost_base = self.repository.is_ancestor(&record.base, &head).await?
            && !self.repository.is_ancestor(&record.base, &shared).await?;
        Ok(if has_lost_base { record.base.clone() } else { shared })
    }

    async fn provenance(&self) -> Result<Provenance> {
        let worktree = self.worktree.clone();
        let provenance = self.toolkit.provenance.clone();
        blocking(move || provenance(&worktree.folder, &worktree.record.sessions)).await
    }

    /// The files that are the worktree's work, and those at or below `included`.
    pub(crate) async fn snapshot(&self, start: &str, included: &[PathBuf]) -> Result<Snapshot> {
        let root = self.worktree.folder.clone();
        let by_products = self.worktree.record.by_products.clone();
        let Provenance { secrets, of_checks, written } = self.provenance().await?;
        let leaves_out = move |path: &Path, is_new| {
            let known = by_products.get(&*path.to_string_lossy());
            is_new && (secrets.contains(path) || of_checks.contains(path))
                || known.is_some_and(|known| *known == stamp(&root.join(path)))
        };
        let selection = Selection {
            included: included.into(),
            written,
            leaves_out: Some(Arc::new(leaves_out)),
        };
        self.checkout.snapshot(&self.repository, start, selection).await
    }

    pub(crate) async fn note_by_products(&mut self, files: Vec<(PathBuf, String)>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let named = files.into_iter().map(|(path, stamp)| (path.to_string_lossy().into(), stamp));
        self.worktree.change(|record| record.by_products.extend(named)).await
    }

    /// Puts the branch at `base`, and the files and the index at `tree`.
    pub(crate) async fn move_to(
        &mut self,
        snapshot: &Snapshot,
        base: &str,
        tree: &str,
        conflicts: Option<Conflicts>,
        marks: Vec<String>,
    ) -> Result<()> {
        self.save_state(&snapshot.tree).await?;
        let incoming = self.repository.differences(&snapshot.tree, tree).await?;
        let mut left_out = snapshot.left_out.clone();
        let worktree = self.worktree.clone();
        blocking(move || {
            // What is in no tree has to make way.
            left_out.retain(|path| incoming.iter().any(|change| change.path == *path));
            let gone: BTreeSet<_> = (incoming.iter())
                .filter(|change| change.change == ChangeKind::Deleted)
                .flat_map(|change| change.path.ancestors())
                .collect();
            for added in incoming.iter().filter(|change| change.change == ChangeKind::Added) {
                let is_in_the_way = |path: &&Path| {
                    let found = worktree.folder.join(path).symlink_metadata();
                    !gone.contains(path)
                        && found.is_ok_and(|it| !it.is_dir() || *path == added.path)
                };
                left_out.extend(added.path.ancestors().filter(is_in_the_way).map(Into::into));
            }
            keep(&worktree, &left_out)
        })
        .await?;
        let merged = self.repository.own_commit(tree, &[base], "After a merge").await?;
        self.repository.set_ref(&self.worktree.own_ref("merged"), &merged).await?;
        let moving = Move { from: snapshot.tree.clone(), to: tree.into() };
        let base = base.to_owned();
        self.worktree
            .change(|record| {
                record.moving = Some(moving);
                record.base = base;
                record.start = None;
                record.has_carried = false;
                record.merged = Some(merged);
                record.saved_at = now_ms();
                record.marks.extend(marks);
                record.conflicts = conflicts;
            })
            .await?;
        self.finish_move(&snapshot.tree, tree).await
    }

    /// The files that have the markers of any landing's conflicts, or that git has as unmerged. An
    /// undo can bring markers back, and a file can be renamed with them.
    pub(crate) async fn unresolved(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let changed = snapshot.changes.iter().map(|change| change.path.to_string_lossy().into());
        let mut files = self.with_markers(changed.collect()).await?;
        files.extend(self.unmerged().await?);
        files.sort();
        files.dedup();
        Ok(files)
    }

    pub(crate) async fn unmerged(&self) -> Result<Vec<String>> {
        let arguments =
            ["diff-files", "-z", "--name-only", "--diff-filter=U", "--ignore-submodules"];
        let paths = self.checkout.git.run(&arguments).paths().await?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into()).collect())
    }

    /// The files as they were, and the branch's own commits, stay within reach of `git reflog`.
    async fn save_state(&self, tree: &str) -> Result<()> {
        let mut parents = vec![self.checkout.head().await?];
        parents.extend(self.repository.resolve(&self.worktree.branch_ref()).await?);
        parents.dedup();
        let parents: Vec<_> = parents.iter().map(String::as_str).collect();
        let commit = self.repository.own_commit(tree, &parents, "Before a landing").await?;
        self.repository.set_ref(&self.worktree.own_ref("before"), &commit).await
    }

    async fn finish_move(&mut self, from: &str, to: &str) -> Result<()> {
        let Self { worktree, repository, checkout, .. } = &*self;
        let git = &checkout.git;
        checkout.change_files(from, to).await?;
        repository.set_ref(&worktree.branch_ref(), &worktree.record.base).await?;
        git.run(&["symbolic-ref", "HEAD", &worktree.branch_ref()]).done().await?;
        if repository.differences(from, to).await?.iter().any(|change| change.is_submodule()) {
            submodules::check_out(repository, git, to, worktree.origin(), &worktree.folder).await?;
        }
        self.show_conflicts().await?;
        self.worktree.change(|record| record.moving = None).await
    }

    /// A conflict with no markers would not show in the files, so it shows in `git status`.
    pub(crate) async fn show_conflicts(&self) -> Result<()> {
        let Some(Conflicts { files, stages, .. }) = &self.worktree.record.conflicts else {
            return Ok(());
        };
        let marked = self.with_markers(files.clone()).await?;
        let unmarked: Vec<_> = files.iter().filter(|file| !marked.contains(file)).collect();
        let is_unmarked = |stage: &&String| {
            stage.split_once('\t').is_some_and(|(_, path)| unmarked.iter().any(|it| *it == path))
        };
        let nothing = "0".repeat(self.worktree.record.base.len());
        let removals = unmarked.iter().map(|file| format!("0 {nothing}\t{file}"));
        let entries = listed(removals.chain(stages.iter().filter(is_unmarked).cloned()));
        self.checkout.git.run(&["update-index", "-z", "--index-info"]).input(entries).done().await
    }

    async fn with_markers(&self, files: Vec<String>) -> Result<Vec<String>> {
        let worktree = self.worktree.clone();
        blocking(move || Ok(worktree.with_markers(files))).await
    }
}
