//! Changes several files, and takes the changes back if one of them fails. Knows no patch.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_workspace::disk;
use tempfile::TempPath;
use tokio_util::sync::CancellationToken;

use crate::{Workspace, editor::Target, files};

/// Dropping it keeps the changes. All its methods block.
pub(super) struct Transaction {
    workspace: Arc<Workspace>,
    /// Ahead of the locks, so that what was set aside is deleted while they are held.
    done: Vec<Done>,
    locks: Vec<File>,
}

enum Done {
    MadeFolder(PathBuf),
    Wrote { path: PathBuf, before: Option<Vec<u8>>, after: Vec<u8>, is_by_editor: bool },
    Moved { from: PathBuf, to: PathBuf },
    Removed { path: PathBuf, aside: TempPath },
}

impl Transaction {
    /// Locks each folder once, and in an order that no two daemons can differ on.
    pub fn begin(workspace: &Arc<Workspace>, paths: &[&Path]) -> Result<Self, String> {
        let mut by_folder = BTreeMap::new();
        for path in paths {
            by_folder.insert(path.ancestors().skip(1).find(|folder| folder.is_dir()), path);
        }
        let mut locks = Vec::new();
        for path in by_folder.values() {
            locks.extend(files::lock(path).map_err(|why| format!("{}: {why}", path.display()))?);
        }
        Ok(Self { workspace: workspace.clone(), done: Vec::new(), locks })
    }

    /// Returns what the file then holds. An editor may take long, and locks for itself, so writes
    /// through one must come last.
    pub fn write(
        &mut self,
        path: &Path,
        file: &Target,
        before: Option<&[u8]>,
        content: Vec<u8>,
    ) -> Result<Vec<u8>, String> {
        let is_by_editor = file.writer().is_some();
        if is_by_editor {
            self.locks.clear();
        }
        self.make_folders(path)?;
        let after = file.replace(content)?;
        let before = before.map(Into::into);
        self.done.push(Done::Wrote {
            path: path.into(),
            before,
            after: after.clone(),
            is_by_editor,
        });
        Ok(after)
    }

    /// The file is renamed, and so keeps its mode, owner and hard links.
    pub fn rename(&mut self, from: &Path, to: &Path, content: &[u8]) -> Result<(), String> {
        let before = fs::read(from).map_err(files::describe)?;
        self.make_folders(to)?;
        fs::rename(from, to).map_err(|error| match error.kind() {
            ErrorKind::CrossesDevices => {
                "the new path is on another file system. Move it with bash.".into()
            }
            _ => files::describe(error),
        })?;
        self.done.push(Done::Moved { from: from.into(), to: to.into() });
        if before != content {
            files::replace(to, content)?;
            self.done.push(Done::Wrote {
                path: to.into(),
                before: Some(before),
                after: content.into(),
                is_by_editor: false,
            });
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &Path) -> Result<(), String> {
        let aside = disk::set_aside(path).map_err(files::describe)?;
        self.done.push(Done::Removed { path: path.into(), aside });
        Ok(())
    }

    /// Returns the files that could not be put back, each with the cause.
    pub fn roll_back(mut self) -> Vec<(PathBuf, String)> {
        let mut failures = Vec::new();
        while let Some(done) = self.done.pop() {
            let (path, outcome) = match done {
                Done::MadeFolder(folder) => {
                    // One that someone else has put a file into is theirs.
                    let _ = fs::remove_dir(folder);
                    continue;
                }
                Done::Wrote { path, before, after, is_by_editor } => {
                    let outcome = self.restore(&path, before, &after, is_by_editor);
                    (path, outcome)
                }
                Done::Moved { from, to } => {
                    let outcome = ensure_free(&from)
                        .and_then(|()| fs::rename(&to, from).map_err(files::describe));
                    (to, outcome)
                }
                Done::Removed { path, aside } => {
                    let outcome = put_back(aside, &path);
                    (path, outcome)
                }
            };
            if let Err(why) = outcome {
                failures.push((path, why));
            }
        }
        failures
    }

    fn restore(
        &self,
        path: &Path,
        before: Option<Vec<u8>>,
        after: &[u8],
        is_by_editor: bool,
    ) -> Result<(), String> {
        if fs::read(path).map_err(files::describe)? != after {
            return Err("someone else has changed it since.".into());
        }
        match before {
            None => fs::remove_file(path).map_err(files::describe),
            // An abort must not stop this.
            Some(before) if is_by_editor => {
                Target::new(path.into(), &self.workspace, CancellationToken::new())
                    .replace(before)
                    .map(drop)
            }
            Some(before) => files::replace(path, &before),
        }
    }

    fn make_folders(&mut self, path: &Path) -> Result<(), String> {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|up| !up.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir_all(folder).map_err(files::describe)?;
            self.done.push(Done::MadeFolder(folder.into()));
        }
        Ok(())
    }
}

/// A file that cannot go back stays where it was set aside, as that may be its only copy.
fn put_back(mut aside: TempPath, path: &Path) -> Result<(), String> {
    aside.disable_cleanup(true);
    let outcome =
        ensure_free(path).and_then(|()| fs::rename(&aside, path).map_err(files::describe));
    outcome.map_err(|why| format!("{why} What it held is in {}.", aside.display()))
}

fn ensure_free(path: &Path) -> Result<(), String> {
    match path.symlink_metadata() {
        Ok(_) => Err(format!("someone else has made {} since.", path.display())),
        Err(_) => Ok(()),
    }
}
