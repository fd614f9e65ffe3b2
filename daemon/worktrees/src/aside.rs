//! Files that leave a worktree: for as long as a check runs without them, to be kept, or for good.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::PermissionsExt,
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

/// In the folder for what is set aside: the files, the list of their paths, and what they replace.
const ASIDE_FILES: &str = "files";
const ASIDE_LIST: &str = "list";
const REPLACED_FILES: &str = "replaced";

/// What becomes of a file that has taken the place of one that was set aside.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occupant {
    /// Only the set-up or the check can have made it.
    Deleted,
    /// After a crash, anyone may have.
    Kept,
}

impl Worktree {
    /// Takes files out of the worktree until [`Self::put_back`], which also follows a crash.
    pub(crate) async fn set_aside(&self, paths: BTreeSet<PathBuf>) -> Result<()> {
        let root = self.folder.clone();
        let aside = self.aside_folder();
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

    pub(crate) fn aside_files(&self) -> PathBuf {
        self.aside_folder().join(ASIDE_FILES)
    }

    pub(crate) async fn put_back(&self, occupant: Occupant) -> Result<()> {
        let worktree = self.clone();
        blocking(move || {
            let aside = worktree.aside_folder();
            let Ok(list) = fs::read(aside.join(ASIDE_LIST)) else { return Ok(()) };
            let files = aside.join(ASIDE_FILES);
            let mut is_complete = true;
            for path in fields(&list).map(path_of) {
                if files.join(&path).symlink_metadata().is_ok() {
                    if occupant == Occupant::Kept {
                        keep(&worktree, [&path])?;
                    } else {
                        move_file(&worktree.folder, &aside.join(REPLACED_FILES), &path)?;
                    }
                    is_complete &= move_file(&files, &worktree.folder, &path)?;
                }
            }
            if is_complete {
                return delete(&aside);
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

pub(crate) fn delete(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Some tools make their folders read-only, as Go does.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            for (path, _) in below(folder).filter(|(_, about)| about.is_dir()) {
                let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
            }
            fs::remove_dir_all(folder).map_err(unwritable(folder))
        }
        deleted => deleted.map_err(unwritable(folder)),
    }
}

/// A path and all that is below it. Links are not followed.
pub(crate) fn below(top: &Path) -> impl Iterator<Item = (PathBuf, fs::Metadata)> + use<> {
    let entries = walkdir::WalkDir::new(top).follow_root_links(false).into_iter().flatten();
    entries.filter_map(|entry| Some((entry.path().into(), entry.metadata().ok()?)))
}
