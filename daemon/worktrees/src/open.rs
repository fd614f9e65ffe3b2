//! A worktree that git can be run in: what its work is, and changing its files so that a crash at
//! any point can be mended.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::blocking;
use agentd_protocol::{ChangeKind, disk::create_private_folder, now_ms, text::read_text};

use crate::{
    Result,
    checkout::{Checkout, Snapshot, stamp},
    failed,
    git::{Toolkit, fields, listed, path_of},
    record::{Conflicts, Move, Worktree},
    repository::Repository,
    submodules, unwritable,
};

/// No more of a file is searched for conflict markers.
const MAX_SEARCHED_BYTES: u64 = 64 << 20;
/// In the folder for what is set aside: the files, and the list of their paths.
const ASIDE_FILES: &str = "files";
const ASIDE_LIST: &str = "list";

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
        let mut written = self.checkout.dirty().await?;
        written.retain(|file| !before.0.contains(file));
        self.note_by_products(written).await?;
        self.worktree
            .change(move |record| {
                // After an earlier run, the ignored files may hold the session's work too.
                if !record.has_been_used {
                    record.ready_at = now_ms();
                }
                record.is_set_up = Some(has_passed);
            })
            .await
    }

    /// Takes files out of the worktree until [`Self::put_back`], which also follows a crash.
    pub async fn set_aside(&self, paths: BTreeSet<PathBuf>) -> Result<()> {
        let root = self.worktree.folder.clone();
        let aside = self.worktree.aside_folder();
        if paths.is_empty() {
            return Ok(());
        }
        blocking(move || {
            create_private_folder(&aside).map_err(unwritable(&aside))?;
            fs::write(aside.join(ASIDE_LIST), listed(&paths)).map_err(unwritable(&aside))?;
            for path in paths {
                move_file(&root, &aside.join(ASIDE_FILES), &path)?;
            }
            Ok(())
        })
        .await
    }

    /// What a check has made in a file's place meanwhile is kept.
    pub async fn put_back(&self) -> Result<()> {
        let worktree = self.worktree.clone();
        blocking(move || {
            let aside = worktree.aside_folder();
            let Ok(list) = fs::read(aside.join(ASIDE_LIST)) else { return Ok(()) };
            let files = aside.join(ASIDE_FILES);
            let mut is_complete = true;
            for path in fields(&list).map(path_of) {
                if files.join(&path).symlink_metadata().is_ok() {
                    keep(&worktree, [&path])?;
                    is_complete &= move_file(&files, &worktree.folder, &path)?;
                }
            }
            if is_complete {
                return fs::remove_dir_all(&aside).map_err(unwritable(&aside));
            }
            let kept = new_kept_folder(&worktree)?;
            fs::rename(&aside, &kept).map_err(unwritable(&kept))
        })
        .await
    }

    /// Finishes what a crash has cut short.
    pub(crate) async fn mend(&mut self) -> Result<()> {
        self.put_back().await?;
        let Some(Move { from, to }) = self.worktree.record.moving.clone() else { return Ok(()) };
        let _ = fs::remove_file(self.worktree.record.git_folder.join("index.lock"));
        // Someone may have worked in the folder since.
        let snapshot = self.snapshot(&from, &[], BTreeSet::new()).await?;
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
        let shared = self.repository.merge_base(&head, tip.unwrap_or(&record.base)).await?;
        let Some(shared) = shared.filter(|shared| *shared != record.base) else {
            return Ok(record.base.clone());
        };
        let has_lost_base = self.repository.is_ancestor(&record.base, &head).await?
            && !self.repository.is_ancestor(&record.base, &shared).await?;
        Ok(if has_lost_base { record.base.clone() } else { shared })
    }

    /// `not_work` are new files that stay out, beside the usual ones.
    pub(crate) async fn snapshot(
        &self,
        start: &str,
        included: &[PathBuf],
        not_work: BTreeSet<PathBuf>,
    ) -> Result<Snapshot> {
        let root = self.worktree.folder.clone();
        let by_products = self.worktree.record.by_products.clone();
        let leaves_out = move |path: &Path, is_new| {
            let known = by_products.get(&*path.to_string_lossy());
            is_new && not_work.contains(path)
                || known.is_some_and(|known| *known == stamp(&root.join(path)))
        };
        self.checkout.snapshot(&self.repository, start, included, Arc::new(leaves_out)).await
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
        let moving = Move { from: snapshot.tree.clone(), to: tree.into() };
        let base = base.to_owned();
        self.worktree
            .change(|record| {
                record.moving = Some(moving);
                record.base = base;
                record.start = None;
                record.has_carried = false;
                record.conflicts = conflicts;
            })
            .await?;
        self.finish_move(&snapshot.tree, tree).await
    }

    /// The files that still have the markers of the last landing's conflicts, or that git has as unmerged.
    pub(crate) async fn unresolved(&self) -> Result<Vec<String>> {
        let arguments =
            ["diff-files", "-z", "--name-only", "--diff-filter=U", "--ignore-submodules"];
        let unmerged = self.checkout.git.run(&arguments).paths().await?;
        let mut files = self.with_markers().await?;
        files.extend(unmerged.iter().map(|path| path.to_string_lossy().into()));
        files.sort();
        files.dedup();
        Ok(files)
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
        // A conflict with no markers would not show in the files, so it shows in `git status`.
        if let Some(Conflicts { files, stages, .. }) = &worktree.record.conflicts {
            let marked = self.with_markers().await?;
            let unmarked: Vec<_> = files.iter().filter(|file| !marked.contains(file)).collect();
            let is_unmarked = |stage: &&String| {
                stage
                    .split_once('\t')
                    .is_some_and(|(_, path)| unmarked.iter().any(|it| *it == path))
            };
            let nothing = "0".repeat(to.len());
            let removals = unmarked.iter().map(|file| format!("0 {nothing}\t{file}"));
            let entries = listed(removals.chain(stages.iter().filter(is_unmarked).cloned()));
            git.run(&["update-index", "-z", "--index-info"]).input(entries).done().await?;
        }
        self.worktree.change(|record| record.moving = None).await
    }

    async fn with_markers(&self) -> Result<Vec<String>> {
        let Some(Conflicts { marks, mut files, .. }) = self.worktree.record.conflicts.clone()
        else {
            return Ok(Vec::new());
        };
        let root = self.worktree.folder.clone();
        blocking(move || {
            files.retain(|file| {
                let read = read_text(&root.join(file), MAX_SEARCHED_BYTES);
                read.is_ok_and(|(text, _)| marks.iter().any(|mark| text.contains(mark)))
            });
            Ok(files)
        })
        .await
    }
}

/// Moves files and folders of the worktree to where they outlive it.
pub(crate) fn keep<'a>(
    worktree: &Worktree,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let mut present = Vec::from_iter(paths);
    present.retain(|path| worktree.folder.join(path).symlink_metadata().is_ok());
    if present.is_empty() {
        return Ok(());
    }
    let kept = new_kept_folder(worktree)?;
    for path in present {
        move_file(&worktree.folder, &kept, path)?;
    }
    Ok(())
}

/// They are numbered, so that none replaces an earlier one.
fn new_kept_folder(worktree: &Worktree) -> Result<PathBuf> {
    let all = worktree.kept_folder();
    create_private_folder(&all).map_err(unwritable(&all))?;
    let mut folders = (1..u32::MAX).map(|number| all.join(number.to_string()));
    folders.find(|folder| !folder.exists()).ok_or_else(|| failed("too many files are kept"))
}

/// Says whether it was moved. It is not if it is gone, or if either way leads through a link.
fn move_file(from: &Path, to: &Path, path: &Path) -> Result<bool> {
    let mut folders = path.ancestors().skip(1);
    if folders.any(|folder| from.join(folder).is_symlink() || to.join(folder).is_symlink()) {
        return Ok(false);
    }
    let destination = to.join(path);
    fs::create_dir_all(destination.parent().unwrap_or(to)).map_err(unwritable(to))?;
    match fs::rename(from.join(path), &destination) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        moved => moved.map(|()| true).map_err(unwritable(&destination)),
    }
}
