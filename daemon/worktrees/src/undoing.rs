//! Takes a landing back. The worktree's files stay as they are, so its work is unlanded again.

use agentd_protocol::{Error, ErrorKind, text::name_some};

use crate::{
    Result,
    locks::Lock,
    open::OpenWorktree,
    record::{PastLanding, Record, Worktree},
};

/// A landing that the target has.
pub struct Undoing {
    landing: PastLanding,
    subject: String,
    /// As the worktree's record had them before the undo.
    start: Option<String>,
    messages: Vec<String>,
}

impl Worktree {
    pub fn has_landed(&self) -> bool {
        self.record.landing.is_some()
    }
}

impl Undoing {
    pub fn previous(&self) -> &str {
        &self.landing.previous
    }

    /// For the commit that reverts it.
    pub fn message(&self) -> String {
        format!("Revert \"{}\"\n\nThis reverts commit {}.", self.subject, self.landing.commit)
    }
}

impl OpenWorktree {
    pub async fn last_landing(&self) -> Result<Undoing> {
        let tip = self.tip_to_land_on().await?;
        let Some(landing) = self.landing_on(&tip).await? else {
            let problem = format!("{} has no landing of this worktree to undo", self.target()?);
            return Err(Error::new(ErrorKind::NotFound, problem));
        };
        let log = ["log", "-1", "--no-show-signature", "--format=%s", &landing.commit];
        let subject = self.repository.git.run(&log).text().await?;
        let Record { start, messages, .. } = self.worktree.record.clone();
        Ok(Undoing { landing, subject, start, messages })
    }

    /// Moves the target back, if the landing is its last commit and no remote is known to have it.
    /// Says whether it did.
    pub async fn rewind(&mut self, undoing: &Undoing, turn: &Lock) -> Result<bool> {
        let PastLanding { commit, previous } = &undoing.landing;
        let pushed = ["for-each-ref", "--count=1", "--contains", commit, "refs/remotes"];
        if !self.repository.git.run(&pushed).text().await?.is_empty() {
            return Ok(false);
        }
        self.target_branch()?.shift(commit, previous, turn).await
    }

    /// For a new worktree on the target's tip: takes the landing's changes out of its files.
    pub async fn revert(&mut self, undoing: &Undoing) -> Result<()> {
        let base = self.worktree.record.base.clone();
        let tree = self.without(undoing, &base).await?;
        let snapshot = self.snapshot(&base, &[]).await?;
        self.move_to(&snapshot, &base, &tree, None, Vec::new()).await
    }

    /// Measures the worktree's work from before the landing, so that it can land again. This comes
    /// before the target changes, so that a crash in between loses no work.
    pub async fn reopen(&mut self, undoing: &Undoing) -> Result<()> {
        let tip = self.tip_to_land_on().await?;
        let start = self.start(Some(&tip)).await?;
        let tree = self.without(undoing, &start).await?;
        let message = "The target without the worktree's last landing";
        let start = self.repository.own_commit(&tree, &[&start], message).await?;
        self.repository.set_ref(&self.worktree.own_ref("start"), &start).await?;
        let subject = undoing.subject.clone();
        self.worktree
            .change(|record| {
                record.start = Some(start);
                if !record.messages.contains(&subject) {
                    record.messages.insert(0, subject);
                }
            })
            .await
    }

    /// Takes [`Self::reopen`] back, for an undo that has failed.
    pub async fn note_not_undone(&mut self, undoing: Undoing) -> Result<()> {
        self.worktree
            .change(|record| {
                record.start = undoing.start;
                record.messages = undoing.messages;
            })
            .await
    }

    /// Once the target no longer has the landing's changes.
    pub async fn note_undone(&mut self) -> Result<()> {
        self.worktree.change(|record| record.landing = None).await
    }

    /// The tree of a commit, with the landing's changes taken out.
    async fn without(&self, undoing: &Undoing, later: &str) -> Result<String> {
        let PastLanding { commit, previous } = &undoing.landing;
        let merged = self.repository.merge(commit, later, previous).await?;
        if merged.stages.is_empty() {
            return Ok(merged.tree);
        }
        let problem = format!(
            "later commits build on the landing in {}, so it stays; `git revert {commit:.10}` lets you resolve that",
            name_some(&merged.conflicting_files())
        );
        Err(Error::new(ErrorKind::Clash, problem))
    }
}
