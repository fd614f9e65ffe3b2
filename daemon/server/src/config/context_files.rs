//! Finds the `AGENTS.md` files that apply to a folder.

use std::path::{Path, PathBuf};

use agentd_harness::ContextFile;

use super::read_text;
use crate::Daemon;

/// A folder contributes the first of these that it has.
const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
const MAX_FILE_BYTES: u64 = 256 * 1024;

/// The home's file, and then one from each folder from the root down to `cwd`.
pub fn context_files(daemon: &Daemon, cwd: &Path, warnings: &mut Vec<String>) -> Vec<ContextFile> {
    let mut found: Vec<_> =
        cwd.ancestors().filter_map(|folder| Some((folder, file_in(folder)?))).collect();
    // A worktree inside its main checkout has its own copy of the same file.
    let hidden: Vec<_> = found.iter().filter_map(|(folder, _)| main_checkout(folder)).collect();
    found.retain(|(folder, _)| !hidden.iter().any(|checkout| checkout == folder));
    let from_home = daemon.homes().find_map(|home| file_in(home));

    let (mut files, mut seen) = (Vec::new(), Vec::new());
    for path in from_home.into_iter().chain(found.into_iter().rev().map(|(_, path)| path)) {
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if seen.contains(&real) {
            continue;
        }
        seen.push(real);
        match read_text(&path, MAX_FILE_BYTES) {
            Ok((text, is_whole)) => {
                if !is_whole {
                    let (path, limit) = (path.display(), MAX_FILE_BYTES >> 10);
                    warnings
                        .push(format!("only the first {limit} KiB of {path} are used; shorten it"));
                }
                files.extend((!text.trim().is_empty()).then_some(ContextFile { path, text }));
            }
            Err(error) => warnings.push(format!("{} is left out: {error}", path.display())),
        }
    }
    files
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// A linked worktree's `.git` is a file that reads `gitdir: CHECKOUT/.git/worktrees/NAME`.
fn main_checkout(folder: &Path) -> Option<PathBuf> {
    let (link, _) = read_text(&folder.join(".git"), 4096).ok()?;
    let git_folder = folder.join(link.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let worktrees = git_folder.parent().filter(|parent| parent.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.into())
}
