//! A job's branch: how work, notes and checkpoint get from one worker to the next.
//!
//! It has one commit for each finished task, and then two that every push replaces. The first of
//! them adds the job's state and the unfinished work. The second takes both away again, so that the
//! branch's diff is the finished tasks alone, and has the report as its message.

use std::fs;

use agentd_jobs::JobStore;
use agentd_protocol::json::to_value;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    misuse,
    payloads::JobStep,
    workspace::{Workspace, remove},
};

const STATE: &str = ".agentd-job";
const PUSH_FILE: &str = "fleet.json";
const VERSION: u32 = 1;
const TRAILER: &str = "Job-Report";
const FETCHED: &str = "refs/fetched";
/// What is still to be pushed.
const SAVED: &str = "refs/saved";

/// Which attempt at which step made a push.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushRecord {
    pub submission: String,
    pub step: u32,
    pub attempt: u32,
    /// Otherwise the attempt has only claimed the step.
    pub is_finished: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredPush {
    version: u32,
    /// One more with each push. A person's merge can put an older checkpoint nearer the tip.
    serial: u64,
    #[serde(flatten)]
    record: PushRecord,
    /// The tip that this push was made to replace.
    replaces: Option<String>,
}

pub struct Branch<'a> {
    job_step: &'a JobStep,
    workspace: &'a Workspace,
    /// The branch's tip as last seen on the remote. A push replaces this commit or nothing.
    tip: Option<String>,
    /// The last commit of finished work.
    head: String,
    /// The commit with the job's state, unless the job is new.
    state: Option<String>,
    pub last_push: Option<PushRecord>,
    serial: u64,
}

pub enum PushError {
    /// Somebody else has pushed.
    Overtaken,
    Failed(anyhow::Error),
}

impl<'a> Branch<'a> {
    pub async fn fetch(job_step: &'a JobStep, workspace: &'a Workspace) -> Result<Self> {
        let JobStep { repository, branch, base, .. } = job_step;
        let mut this = Self {
            job_step,
            workspace,
            tip: None,
            head: String::new(),
            state: None,
            last_push: None,
            serial: 0,
        };
        let fetched = async {
            let exists = this.remote_tip().await?.is_some();
            let wanted = if exists { this.name() } else { base.clone().unwrap_or("HEAD".into()) };
            workspace
                .mirror
                .run(&["fetch", "--quiet", "--", repository, &format!("+{wanted}:{FETCHED}")])
                .await?;
            anyhow::Ok((
                exists,
                workspace.mirror.run(&["rev-parse", &format!("{FETCHED}^{{commit}}")]).await?,
            ))
        };
        let next = "check its URL, the worker's access, and that it has a commit on --base or its default branch";
        let (exists, commit) =
            fetched.await.with_context(|| format!("cannot clone {repository} ({next})"))?;
        if !exists {
            return Ok(Self { head: commit, ..this });
        }
        this.tip = Some(commit.clone());
        if !this.read(commit).await? {
            bail!(misuse(format!(
                "{branch} of {repository} is not a job's branch; name another with --branch"
            )));
        }
        Ok(this)
    }

    /// Goes on from work that this worker saved for the remote's present tip but could not push.
    pub async fn adopt_unpushed(&mut self) -> Result<bool> {
        let Some(saved) = self.workspace.mirror.find(SAVED).await else { return Ok(false) };
        let stored = self.stored_push(&format!("{saved}^")).await?;
        let is_for_present_tip = self.tip.is_some() && stored.replaces == self.tip;
        // A submission that has failed must not take effect with the next one.
        let is_finished_step = stored.record.is_finished && stored.record.step > 0;
        Ok(is_for_present_tip && is_finished_step && self.read(saved).await?)
    }

    /// Fills the store and the checkout. Says whether the unfinished work, if any, could be restored.
    pub async fn unpack(&self) -> Result<bool> {
        let Workspace { mirror, checkout, store, .. } = self.workspace;
        self.reset_git().await?;
        self.workspace.discard_changes().await?;
        let Some(state) = &self.state else { return Ok(true) };
        let folder = format!("{state}:{STATE}");
        for name in mirror
            .run(&["ls-tree", "--name-only", &folder])
            .await?
            .lines()
            .filter(|name| is_portable(name))
        {
            fs::write(
                store.join(name),
                mirror.pipe(&["cat-file", "blob", &format!("{folder}/{name}")], &[]).await?,
            )?;
        }
        let applies = checkout.run(&["cherry-pick", "--no-commit", state]).await.is_ok();
        if !applies {
            self.workspace.discard_changes().await?;
        }
        checkout.run(&["rm", "-r", "--quiet", "--force", "--ignore-unmatch", STATE]).await?;
        checkout.run(&["reset", "--quiet", "--intent-to-add"]).await?;
        Ok(applies)
    }

    /// Folds any commits that a session has made back into its changes.
    pub async fn reset_git(&self) -> Result<()> {
        remove(&self.workspace.checkout.0.join(STATE)).await?;
        self.workspace.reset_git(&self.job_step.branch, &self.head).await
    }

    /// Moves a blocked task's changes out of the checkout, into a patch that travels with the
    /// state. Returns the command that shows it, if there were any.
    pub async fn set_aside_changes(&self, number: u32) -> Result<Option<String>> {
        self.workspace.stage().await;
        let patch = self
            .workspace
            .checkout
            .pipe(&["diff-index", "--cached", "--binary", "HEAD"], &[])
            .await?;
        self.workspace.discard_changes().await?;
        if patch.is_empty() {
            return Ok(None);
        }
        let name = format!("blocked-{number}.patch");
        fs::write(self.workspace.store.join(&name), patch)?;
        Ok(Some(format!("git show {}~:{STATE}/{name}", self.job_step.branch)))
    }

    /// Commits the store and the checkout as they are, on this worker.
    pub async fn save(&mut self, record: PushRecord, report: &str) -> Result<()> {
        let Workspace { mirror, checkout, store, .. } = self.workspace;
        let stored = StoredPush {
            version: VERSION,
            serial: self.serial + 1,
            record: record.clone(),
            replaces: self.tip.clone(),
        };
        let mut files =
            vec![(PUSH_FILE.to_owned(), format!("{:#}\n", to_value(&stored)).into_bytes())];
        for entry in fs::read_dir(store)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if is_portable(&name) {
                files.push((name.clone(), fs::read(store.join(name))?));
            }
        }
        self.workspace.stage().await;
        for (name, content) in files {
            let blob = checkout.pipe(&["hash-object", "-w", "--stdin"], &content).await?;
            let entry = format!("100644,{},{STATE}/{name}", String::from_utf8_lossy(&blob).trim());
            checkout.run(&["update-index", "--add", "--cacheinfo", &entry]).await?;
        }
        let head = checkout.run(&["rev-parse", "HEAD"]).await?;
        let tree = checkout.run(&["write-tree"]).await?;
        let state =
            self.commit(&tree, &head, "Save the job's checkpoint and unfinished work\n").await?;
        let message =
            format!("Report on the job\n\n{report}\n\n{TRAILER}: {}\n", self.job_step.branch);
        let tip = self.commit("HEAD^{tree}", &state, &message).await?;
        checkout.run(&["rm", "-r", "--quiet", "--force", "--cached", STATE]).await?;
        checkout.run(&["reset", "--quiet", "--intent-to-add"]).await?;
        let source = checkout.0.to_str().context("the work folder's path is not UTF-8")?;
        checkout.run(&["update-ref", SAVED, &tip]).await?;
        mirror
            .run(&["fetch", "--quiet", "--no-tags", source, &format!("+{SAVED}:{SAVED}")])
            .await?;
        (self.head, self.state, self.last_push) = (head, Some(state), Some(record));
        self.serial += 1;
        Ok(())
    }

    /// Pushes what was saved, if the remote is still as it was seen.
    pub async fn push(&mut self) -> Result<(), PushError> {
        let JobStep { repository, branch, .. } = self.job_step;
        let mirror = &self.workspace.mirror;
        let saved = mirror.find(SAVED).await;
        let lease = format!(
            "--force-with-lease={}:{}",
            self.name(),
            self.tip.as_deref().unwrap_or_default()
        );
        let pushed = mirror
            .run(&[
                "push",
                "--quiet",
                &lease,
                "--",
                repository,
                &format!("{SAVED}:{}", self.name()),
            ])
            .await;
        if let Err(error) = pushed {
            match self.remote_tip().await {
                // Only the answer was lost.
                Ok(tip) if tip == saved => {}
                Ok(tip) if tip != self.tip => return Err(PushError::Overtaken),
                _ => {
                    return Err(PushError::Failed(
                        error.context(format!("cannot push {branch} to {repository}")),
                    ));
                }
            }
        }
        self.tip = saved;
        let moved = format!("update {FETCHED} {SAVED}\ndelete {SAVED}\n");
        mirror
            .pipe(&["update-ref", "--stdin"], moved.as_bytes())
            .await
            .map(drop)
            .map_err(PushError::Failed)
    }

    /// Puts what was saved where no later push replaces it, and says where.
    pub async fn keep(&self, attempt: u32) -> Result<String> {
        let name = format!("refs/kept-{}-{attempt}", self.serial);
        self.workspace.mirror.run(&["update-ref", &name, SAVED]).await?;
        Ok(format!(
            "The work is kept for a week, as {name} in {}",
            self.workspace.mirror.0.display()
        ))
    }

    /// Says whether `tip` has the job's state behind it. People may have added commits.
    async fn read(&mut self, tip: String) -> Result<bool> {
        let mirror = &self.workspace.mirror;
        let wanted = format!("--grep=^{TRAILER}: ");
        let format = format!("--format=%H %(trailers:key={TRAILER},valueonly)");
        let reports = mirror.run(&["log", "--basic-regexp", &wanted, &format, &tip]).await?;
        let reports = reports.lines().filter_map(|line| line.split_once(' '));
        let mut found = Vec::new();
        for (report, _) in reports.filter(|(_, branch)| *branch == self.job_step.branch) {
            match self.stored_push(&format!("{report}~")).await {
                Ok(stored) => found.push((stored, report)),
                // A squash may have kept the message of an earlier job on this branch.
                Err(_) if !found.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        let Some((stored, report)) =
            found.into_iter().rev().max_by_key(|(stored, _)| stored.serial)
        else {
            return Ok(false);
        };
        let finished = format!("{report}~2");
        let is_untouched =
            report == tip && mirror.run(&["diff-tree", "--quiet", &finished, &tip]).await.is_ok();
        self.head = if is_untouched { finished } else { tip };
        (self.state, self.last_push, self.serial) =
            (Some(format!("{report}~")), Some(stored.record), stored.serial);
        Ok(true)
    }

    async fn stored_push(&self, state: &str) -> Result<StoredPush> {
        let path = format!("{state}:{STATE}/{PUSH_FILE}");
        let damaged = || {
            format!(
                "the checkpoint on {} is damaged; restore the branch, or use another",
                self.job_step.branch
            )
        };
        let text =
            self.workspace.mirror.run(&["cat-file", "blob", &path]).await.with_context(damaged)?;
        let value: serde_json::Value = serde_json::from_str(&text).with_context(damaged)?;
        ensure!(
            value["version"].as_u64() <= Some(VERSION.into()),
            "the branch is from a later release; update this worker"
        );
        serde_json::from_value(value).with_context(damaged)
    }

    async fn commit(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let message = message.replace('\0', "");
        let id = self
            .workspace
            .checkout
            .pipe(&["commit-tree", tree, "-p", parent], message.as_bytes())
            .await?;
        Ok(String::from_utf8_lossy(&id).trim().into())
    }

    async fn remote_tip(&self) -> Result<Option<String>> {
        let name = self.name();
        let listed = self
            .workspace
            .mirror
            .run(&["ls-remote", "--", &self.job_step.repository, &name])
            .await?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name)
            .map(|(id, _)| id.into()))
    }

    fn name(&self) -> String {
        format!("refs/heads/{}", self.job_step.branch)
    }
}

fn is_portable(name: &str) -> bool {
    JobStore::PORTABLE.contains(&name)
        || name.starts_with("blocked-") && name.ends_with(".patch") && !name.contains('/')
}
