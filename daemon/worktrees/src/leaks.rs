//! Finds the changed files that would bring the value of one of the user's secrets into a commit.

use std::{fmt, path::PathBuf};

use agentd_platform::blocking;
use agentd_protocol::{ChangeKind, text::read_text};

use crate::{Result, open::OpenWorktree, record::MAX_SEARCHED_BYTES, repository::Difference};

/// It is shown as the file, with the secret's name.
pub(crate) struct Leak {
    pub path: PathBuf,
    name: Option<String>,
}

impl fmt::Display for Leak {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.path.display(), self.name.as_deref().unwrap_or("a key"))
    }
}

impl OpenWorktree {
    /// The `changes` lead to the worktree's files. A value that the commit `base` has already is no
    /// leak, and neither is one that only the worktree's own secret files have.
    pub(crate) async fn leaks(&self, changes: &[Difference], base: &str) -> Result<Vec<Leak>> {
        let present = changes.iter().filter(|change| change.change != ChangeKind::Deleted);
        let paths = Vec::from_iter(present.map(|change| change.path.clone()));
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let worktree = self.worktree.clone();
        let secrets_in = self.toolkit.secrets_in.clone();
        let found = blocking(move || {
            let secrets = secrets_in(worktree.origin())?;
            let mut found = Vec::new();
            for path in paths {
                let file = worktree.folder.join(&path);
                if file.symlink_metadata().is_ok_and(|it| it.is_file())
                    && let Ok((text, _)) = read_text(&file, MAX_SEARCHED_BYTES)
                {
                    for (value, name) in secrets.values_in(&text) {
                        found.push((Leak { path: path.clone(), name }, value));
                    }
                }
            }
            Ok(found)
        })
        .await?;
        let mut leaks = Vec::new();
        for (leak, value) in found {
            // The value goes through a pipe, as any process can read a command line.
            let search = self.repository.git.run(&["grep", "-q", "-F", "-f", "-", base, "--"]);
            if search.input(value).answer().await?.is_none() {
                leaks.push(leak);
            }
        }
        Ok(leaks)
    }
}
