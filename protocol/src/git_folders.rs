//! Finds a checkout's git folders from its own files. Git is not run.

use std::path::{Path, PathBuf};

use crate::text::read_text;

const MAX_POINTER_BYTES: u64 = 4096;

/// The folder with the checkout's index and `HEAD`. In a worktree or a submodule, `.git` is a file
/// that names it. The path may have links and `..` in it, and need not exist.
pub fn own(checkout: &Path) -> Option<PathBuf> {
    let dot_git = checkout.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(checkout.join(pointer(&dot_git)?.strip_prefix("gitdir:")?.trim()))
}

/// The folder with what all worktrees of the repository share.
pub fn shared(own: &Path) -> PathBuf {
    pointer(&own.join("commondir")).map_or(own.into(), |named| own.join(named.trim()))
}

fn pointer(file: &Path) -> Option<String> {
    read_text(file, MAX_POINTER_BYTES).ok().map(|(text, _)| text)
}
