//! Pushes a checked commit and opens its pull request, with the user's own git and `gh`.

use crate::{Result, failed, landing::Candidate, open::OpenWorktree};

impl OpenWorktree {
    /// Fails as [`Self::open_pull_request`] would for want of a remote or of `gh`.
    pub async fn ensure_may_push(&self) -> Result<()> {
        self.remote().await?;
        self.repository.git.program("gh", &["--version"]).done().await
    }

    /// The target as the remote was last known to have it. A pull request builds on that, so that it
    /// publishes none of the user's own commits.
    pub(crate) async fn published_tip(&self) -> Result<String> {
        let remote = self.remote().await?;
        let target = self.target()?;
        self.repository.resolve(&format!("refs/remotes/{remote}/{target}")).await?.ok_or_else(
            || {
                failed(format!(
                    "{remote} is not known to have the branch {target}; push or fetch that first"
                ))
            },
        )
    }

    async fn remote(&self) -> Result<String> {
        let git = &self.repository.git;
        let setting = format!("branch.{}.remote", self.target()?);
        let named = git.run(&["config", &setting]).answer().await?;
        let remote = named.filter(|name| name != ".").unwrap_or("origin".into());
        if git.run(&["remote", "get-url", "--", &remote]).answer().await?.is_none() {
            return Err(failed(format!(
                "the repository has no remote {remote:?} to push to; add it with `git remote add`"
            )));
        }
        Ok(remote)
    }

    /// Returns the address of the pull request. A later call pushes to the same one, while that is open.
    pub async fn open_pull_request(
        &mut self,
        candidate: &Candidate,
        receipt: &str,
    ) -> Result<String> {
        let remote = self.remote().await?;
        let git = self.repository.git.clone().with("GH_PROMPT_DISABLED", "1");
        let branch = self.worktree.branch_ref();
        // Only what this worktree has pushed is ever replaced.
        let mut pushed = self.worktree.record.pushed.clone().unwrap_or_default();
        if !pushed.is_empty()
            && git.run(&["ls-remote", "--", &remote, &branch]).text().await?.is_empty()
        {
            pushed.clear();
        }
        let lease = format!("--force-with-lease={branch}:{pushed}");
        let update = format!("{}:{branch}", candidate.commit);
        // The user's own hooks upload what Git LFS stores.
        git.run(&["push", "-q", &lease, "--", &remote, &update]).with_hooks(true).done().await?;
        let commit = candidate.commit.clone();
        self.worktree.change(|record| record.pushed = Some(commit)).await?;
        if let Some(url) = &self.worktree.record.pull_request
            && git.program("gh", &["pr", "view", url, "--json=state", "--jq=.state"]).text().await?
                == "OPEN"
        {
            let comment = ["pr", "comment", url, "--body-file", "-"];
            git.program("gh", &comment).input(receipt).done().await?;
            return Ok(url.clone());
        }
        let log = ["log", "-1", "--no-show-signature", "--format=%s%n%b", &candidate.commit];
        let message = git.run(&log).text().await?;
        let (title, body) = message.split_once('\n').unwrap_or((&message, ""));
        let create = git
            .program("gh", &["pr", "create", "--body-file", "-"])
            .arg(format!("--base={}", self.target()?))
            .arg(format!("--head={}", self.worktree.branch()))
            .arg(format!("--title={title}"));
        let said = create.input(format!("{}\n\n{receipt}", body.trim())).text().await;
        let said = said.map_err(|error| {
            failed(format!("{} is pushed, but {}", self.worktree.branch(), error.message))
        })?;
        let url = said.lines().last().unwrap_or_default().to_owned();
        let stored = url.clone();
        self.worktree.change(|record| record.pull_request = Some(stored)).await?;
        Ok(url)
    }
}
