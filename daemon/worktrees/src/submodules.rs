//! A worktree's submodules. Each is a clone that borrows the objects of the same submodule in the
//! user's checkout, so nothing is fetched, and one that the user has not checked out stays empty.

use std::path::{Path, PathBuf};

use crate::{Result, failed, git::Git, repository::Repository};

const MAX_DEPTH: usize = 8;

/// Puts each submodule of a tree, and theirs, at its recorded commit.
pub(crate) async fn check_out(
    repository: &Repository,
    git: &Git,
    tree: &str,
    origin: &Path,
    root: &Path,
) -> Result<()> {
    let mut pending = vec![(PathBuf::new(), tree.to_owned(), 0)];
    while let Some((above, tree, depth)) = pending.pop() {
        if depth == MAX_DEPTH || !root.join(&above).join(".gitmodules").exists() {
            continue;
        }
        let outer = Repository { git: repository.git.at(&origin.join(&above)) };
        for (name, commit) in outer.submodules(&tree).await? {
            let path = above.join(name);
            let source = origin.join(&path);
            let own = root.join(&path);
            if !source.join(".git").exists() {
                continue;
            }
            if !own.join(".git").exists() {
                let git = git.at(root);
                let clone = git.run(&["clone", "-q", "--shared", "--no-checkout", "--"]);
                clone.arg(&source).arg(&own).done().await?;
            }
            let moved = git.at(&own).run(&["checkout", "-q", "--detach", &commit]).done().await;
            moved.map_err(|error| {
                failed(format!(
                    "the submodule {} cannot be put at {commit:.10}; run `git submodule update` in {}. {}",
                    path.display(),
                    origin.display(),
                    error.message
                ))
            })?;
            pending.push((path, commit, depth + 1));
        }
    }
    Ok(())
}

/// The submodules of a tree that hold changes or commits which exist only in this worktree.
pub(crate) async fn with_own_work(
    repository: &Repository,
    git: &Git,
    tree: &str,
    origin: &Path,
    root: &Path,
) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if !root.join(".gitmodules").exists() {
        return Ok(found);
    }
    for (path, commit) in repository.submodules(tree).await? {
        let own = root.join(&path);
        if !own.join(".git").exists() {
            if own.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
                found.push(path);
            }
            continue;
        }
        let status =
            ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        let is_dirty = !git.at(&own).run(&status).bytes().await?.is_empty();
        let source = origin.join(&path);
        let is_known = source.join(".git").exists()
            && repository
                .git
                .at(&source)
                .run(&["cat-file", "-e", &commit])
                .answer()
                .await?
                .is_some();
        if is_dirty || !is_known {
            found.push(path);
        }
    }
    Ok(found)
}
