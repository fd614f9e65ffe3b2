//! Moves the branch that work lands on. Where the user has it checked out, git brings their files
//! along, and changes nothing if their uncommitted work is in the way.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_protocol::{
    Error, ErrorKind,
    text::{name_some, read_text},
};

use crate::{
    Result, failed,
    git::{Output, fields, path_of},
    locks::Lock,
    record::Worktree,
    repository::Repository,
};

/// An editor takes the lock of the index for a moment whenever it looks at the status.
const LOCKED_INDEX_TRIES: u32 = 20;
const LOCKED_INDEX_WAIT: Duration = Duration::from_millis(100);
/// In a checkout's git folder, these name the branch that a rebase or a bisection will go back to.
const OPERATIONS: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "a rebase"),
    ("rebase-apply/head-name", "a rebase"),
    ("BISECT_START", "a bisection"),
];

pub(crate) struct Target<'a> {
    pub repository: &'a Repository,
    pub worktree: &'a Worktree,
    pub branch: &'a str,
}

impl Target<'_> {
    /// Fails as [`Self::shift`] would now, so that no check runs in vain.
    pub async fn rehearse(&self, from: &str, to: &str) -> Result<()> {
        self.ensure_no_operation()?;
        match self.checkout().await? {
            Some(checkout) => self.ensure_nothing_in_the_way(&checkout, from, to).await,
            None => Ok(()),
        }
    }

    /// Moves the branch forward or back. Says whether it did, which it does not if the branch is no
    /// longer at `from`.
    pub async fn shift(&self, from: &str, to: &str, turn: &Lock) -> Result<bool> {
        for _ in 0..LOCKED_INDEX_TRIES {
            if self.repository.tip(self.branch).await?.as_deref() != Some(from) {
                return Ok(false);
            }
            let output = self.try_shift(from, to, turn).await?;
            match self.repository.tip(self.branch).await?.as_deref() {
                _ if output.has_succeeded() => return Ok(true),
                Some(now) if now != from => return Ok(now == to),
                _ if output.stderr.contains(".lock") => tokio::time::sleep(LOCKED_INDEX_WAIT).await,
                _ => {
                    let complaint = output.complaint();
                    return Err(failed(format!("git did not move {}: {complaint}", self.branch)));
                }
            }
        }
        Err(failed(format!(
            "git did not move {}, as another git process holds a lock; if none is running, delete the .lock file in {}",
            self.branch,
            self.worktree.repository().display()
        )))
    }

    async fn try_shift(&self, from: &str, to: &str, turn: &Lock) -> Result<Output> {
        self.rehearse(from, to).await?;
        let Some(checkout) = self.checkout().await? else {
            let name = format!("refs/heads/{}", self.branch);
            let update = ["update-ref", "-m", "agentd: land", &name, to, from];
            return self.repository.git.run(&update).holding(turn).output().await;
        };
        let git = self.repository.git.at(&checkout).with("GIT_REFLOG_ACTION", "agentd");
        let no_options = format!("branch.{}.mergeOptions=", self.branch);
        let command = if self.repository.is_ancestor(from, to).await? {
            let flags = ["--ff-only", "--no-autostash", "--no-verify-signatures"];
            git.run(&[&["-c", &no_options, "merge"], &flags[..]].concat())
        } else {
            git.run(&["checkout", "--no-track", "-B", self.branch])
        };
        command.arg("-q").arg("--no-overwrite-ignore").arg(to).holding(turn).output().await
    }

    /// The checkout that has the branch, if any does.
    async fn checkout(&self) -> Result<Option<PathBuf>> {
        let _list = self.worktree.take_gits_list().await?;
        let list = self.repository.git.run(&["worktree", "list", "--porcelain", "-z"]);
        let list = list.bytes().await?;
        let wanted = format!("branch refs/heads/{}", self.branch);
        let mut folder = None;
        for line in fields(&list) {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                folder = Some(path_of(path));
            } else if line == wanted.as_bytes() {
                return Ok(folder.filter(|folder| folder.is_dir()));
            }
        }
        Ok(None)
    }

    fn ensure_no_operation(&self) -> Result<()> {
        let others =
            self.worktree.repository().join("worktrees").read_dir().into_iter().flatten().flatten();
        for folder in others.map(|entry| entry.path()).chain([self.worktree.repository().into()]) {
            for (trace, operation) in OPERATIONS {
                if let Ok((text, _)) = read_text(&folder.join(trace), 4096)
                    && text.trim().trim_start_matches("refs/heads/") == self.branch
                {
                    let problem = format!(
                        "{} is in the middle of {operation}; finish or abort that first",
                        self.branch
                    );
                    return Err(Error::new(ErrorKind::Busy, problem));
                }
            }
        }
        Ok(())
    }

    /// Git itself would bring back a file that the user has deleted, and names the others only in prose.
    async fn ensure_nothing_in_the_way(&self, checkout: &Path, from: &str, to: &str) -> Result<()> {
        let git = self.repository.git.at(checkout);
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
            "--ignore-submodules",
        ];
        let status = git.run(&status).bytes().await?;
        let dirty: Vec<_> = fields(&status).filter_map(|line| line.get(3..)).map(path_of).collect();
        let mut files = Vec::new();
        for change in self.repository.differences(from, to).await? {
            let is_new = change.change == agentd_protocol::ChangeKind::Added;
            let found = checkout.join(&change.path).symlink_metadata();
            if dirty.contains(&change.path) || is_new && found.is_ok_and(|file| !file.is_dir()) {
                files.push(change.path.to_string_lossy().into());
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        let problem = format!(
            "{} stays where it is, as that would change files with uncommitted work in {}: {}. \
             Commit or stash that work, and try again",
            self.branch,
            checkout.display(),
            name_some(&files)
        );
        let mut error = Error::new(ErrorKind::Clash, problem);
        if let Some(data) = &mut error.data {
            data["files"] = files.into();
        }
        Err(error)
    }
}
