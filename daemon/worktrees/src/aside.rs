//! Files that leave a worktree: for as long as a check runs without them, or to be kept.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use agentd_platform::blocking;
use agentd_protocol::disk::create_private_folder;

use crate::{
    Result, failed,
    git::{fields, listed, path_of},
    record::Worktree,
    unwritable,
};

/// In the folder for what is set aside: the files, and the list of their paths.
const ASIDE_FILES: &str = "files";
const ASIDE_LIST: &str = "list";

impl Worktree {
    /// Takes files out of the worktree until [`Self::put_back`], which also follows a crash.
    pub async fn set_aside(&self, paths: BTreeSet<PathBuf>) -> Result<()> {
        let root = self.folder.clone();
        let aside = self.aside_folder();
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
        let worktree = self.clone();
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
