//! Finds the changed files that would bring the value of one of the user's secrets into a commit.

use agentd_platform::blocking;
use agentd_protocol::{ChangeKind, text::read_text};

use crate::{
    Result,
    checkout::Snapshot,
    open::{MAX_SEARCHED_BYTES, OpenWorktree},
    repository::Difference,
};

impl OpenWorktree {
    /// A value that the commit `start` has already, such as a default password, is no leak.
    pub(crate) async fn leaks(&self, snapshot: &Snapshot, start: &str) -> Result<Vec<Difference>> {
        let mut changes = snapshot.changes.clone();
        changes.retain(|change| change.change != ChangeKind::Deleted);
        if changes.is_empty() {
            return Ok(changes);
        }
        let root = self.worktree.folder.clone();
        let secrets_in = self.toolkit.secrets_in.clone();
        let found = blocking(move || {
            let secrets = secrets_in(&root)?;
            let mut found = Vec::new();
            for change in changes {
                let file = root.join(&change.path);
                if file.symlink_metadata().is_ok_and(|it| it.is_file())
                    && let Ok((text, _)) = read_text(&file, MAX_SEARCHED_BYTES)
                {
                    found.extend(
                        secrets.values_in(&text).into_iter().map(|it| (change.clone(), it)),
                    );
                }
            }
            Ok(found)
        })
        .await?;
        let mut leaks = Vec::<Difference>::new();
        for (change, value) in found {
            if leaks.last().is_some_and(|last| last.path == change.path) {
                continue;
            }
            // The value goes through a pipe, as any process can read a command line.
            let search = self.repository.git.run(&["grep", "-q", "-F", "-f", "-", start, "--"]);
            if search.input(value).answer().await?.is_none() {
                leaks.push(change);
            }
        }
        Ok(leaks)
    }
}
