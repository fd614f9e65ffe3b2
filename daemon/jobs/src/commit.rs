//! Commits a finished task's changes, or stashes a blocked one's, in a repository that others work
//! in too. Either can be repeated after a crash at any point.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use agentd_client::Client;
use agentd_protocol::{
    Error, ErrorKind, Job, Task,
    text::{name_some, shell_quoted},
};

use crate::{
    checkpoint::TaskSession,
    objects::Objects,
    project::{commit_message, trailer},
    scratch::Scratch,
    separation::{Missing, Separated, Separation},
    warning::Warning,
    work::TaskWork,
};

/// How many files that could not be stashed get a warning each.
const MAX_NAMED: usize = 20;

pub(crate) struct Committer<'a> {
    pub job: &'a Job,
    pub task: &'a Task,
    /// The sessions whose work it is, oldest first.
    pub sessions: &'a [TaskSession],
    /// The job's own files.
    pub own: &'a [String],
    pub client: &'a Client,
    pub scratch: &'a Scratch,
    pub objects: &'a Objects<'a>,
    pub work: &'a TaskWork,
}

pub(crate) enum Conclusion {
    Reached {
        commit: Option<String>,
        warnings: Vec<Warning>,
    },
    /// What is in the way, and what the user can do about it.
    Obstructed(String),
}

impl Committer<'_> {
    pub async fn commit(&self) -> Result<Conclusion, Error> {
        let objects = self.objects;
        let mut warnings = self.missing().await?;
        let start = self.sessions.last().and_then(|session| session.head.as_deref());
        let mut commit = match start {
            Some(start) => self.commit_since(start).await?,
            None => None,
        };
        let mut strayed_from = None;
        if commit.is_none() {
            let Separated { edits, inseparable, .. } = self.separate(&BTreeSet::new()).await?;
            if !inseparable.is_empty() {
                return Ok(self.obstructed(&inseparable));
            }
            if !edits.is_empty() {
                let script = format!(
                    "git commit -q --cleanup=whitespace -m {} >&2; git rev-parse HEAD",
                    shell_quoted(&commit_message(self.job, self.task))
                );
                let branch = self.branch().await?;
                commit = Some(objects.with_index(&edits, &script).await.map_err(refused)?);
                // A hook can take long enough for the user to switch.
                if self.branch().await? != branch {
                    strayed_from = Some(branch);
                }
            } else if start.is_none() {
                commit = self.commit_since("HEAD^").await?;
            }
        }
        // A hook may have changed what went into the commit.
        let (parent, edits) = match &commit {
            Some(commit) => {
                let parent = format!("{commit}^");
                let edits = objects.differences(&parent, Some(commit)).await?;
                (parent, edits)
            }
            None => (objects.head.clone(), Default::default()),
        };
        let mut wanted = self.separation().of_index(&parent, &edits, true).await?;
        if let Some(commit) = &commit {
            // The user may have made more commits since a crash.
            let later = objects.differences(commit, Some("HEAD")).await?;
            wanted.retain(|path, _| !later.contains_key(path));
        }
        objects.stage(&wanted).await?;
        if let (Some(branch), Some(commit)) = (strayed_from, &commit) {
            return Ok(Conclusion::Obstructed(format!(
                "another branch was checked out while its commit {commit} was made; switch back to \
                 {branch}, cherry-pick the commit unless it is there"
            )));
        }
        warnings.extend(self.left_out().await?);
        Ok(Conclusion::Reached { commit, warnings })
    }

    pub async fn stash(&self) -> Result<Conclusion, Error> {
        let Self { job, task, objects, work, .. } = self;
        let Separated { edits, steps_since_commit, inseparable } =
            self.separate(&work.unsaved).await?;
        if !inseparable.is_empty() {
            return Ok(self.obstructed(&inseparable));
        }
        let session_id = self.sessions.last().map_or("", |session| &session.session_id);
        let message = format!("{}/{} (session {session_id})", job.job_id, task.id);
        let stashes = objects.ask("git stash list --format=%gs".into(), &[]).await?;
        let was_stashed = stashes.lines().any(|line| line == message);
        if !was_stashed && !edits.is_empty() {
            let script = format!(
                r#"message={}
                tree=$(git write-tree)
                index=$(git commit-tree 'HEAD^{{tree}}' -p HEAD -m "index of $message")
                stash=$(git commit-tree "$tree" -p HEAD -p "$index" -m "$message")
                git stash store -q -m "$message" "$stash""#,
                shell_quoted(&message)
            );
            objects.with_index(&edits, &script).await?;
        }
        let mut warnings = if was_stashed { Vec::new() } else { self.missing().await? };
        if was_stashed || !edits.is_empty() {
            warnings.push(Warning::set_aside(&task.id, "git stash list"));
        }
        if !edits.is_empty() {
            let stashed = edits.keys().cloned().collect();
            warnings.push(Warning::from(format!(
                "the stash of {} has: {}",
                task.id,
                named(&stashed)
            )));
            let version = |path: &PathBuf| match steps_since_commit.get(path) {
                Some(back) => Path::new("steps").join(back.to_string()).join(path),
                None => Path::new("before").join(path),
            };
            let versions: Vec<_> = edits.keys().map(version).collect();
            let restored = match work.withdraw(self.client, &versions, self.scratch).await {
                Err(error) if error.is(ErrorKind::Clash) => {
                    return Ok(self.obstructed(&clashing_files(&error)));
                }
                restored => restored?,
            };
            for skipped in restored.skipped.iter().take(MAX_NAMED) {
                warnings
                    .push(Warning::from(format!("{} is stashed, but still in {skipped}", task.id)));
            }
        }
        objects.stage(&self.separation().of_index(&objects.head, &edits, false).await?).await?;
        warnings.extend(self.left_out().await?);
        Ok(Conclusion::Reached { commit: None, warnings })
    }

    /// A file that is as `HEAD` has it holds nothing of the task's: someone has committed its
    /// change, or discarded it.
    async fn separate(&self, passed_over: &BTreeSet<PathBuf>) -> Result<Separated, Error> {
        let mut paths = self.dirty().await?;
        // A folder that its repository ignores is a project of its own to the ledger.
        let is_same_project = self.work.root == self.objects.root;
        paths.retain(|path| is_same_project && self.work.has(path) && !passed_over.contains(path));
        let held_back = self.new_secrets(&paths).await?;
        self.separation().of_head(&(&paths - &held_back), self.first_commit()).await
    }

    /// Those of the files that may hold secrets, and that the repository does not have yet.
    async fn new_secrets(&self, paths: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>, Error> {
        let mut secret = paths & &self.work.secret;
        if !secret.is_empty() {
            let head = self.objects.tree(&self.objects.head).await?;
            secret.retain(|path| !head.contains_key(path));
        }
        Ok(secret)
    }

    /// Warnings of work that is in no file and no commit.
    async fn missing(&self) -> Result<Vec<Warning>, Error> {
        let Missing { destroyed, discarded } =
            self.separation().missing(&self.dirty().await?, self.first_commit()).await?;
        let id = &self.task.id;
        let mut warnings = Vec::new();
        if !destroyed.is_empty() {
            let sessions: Vec<_> =
                self.sessions.iter().map(|session| &*session.session_id).collect();
            warnings.push(Warning::from(format!(
                "{id} removed uncommitted work that was not its own from {}; `agentctl session revert` \
                 on that call of the session {} brings it back",
                named(&destroyed),
                sessions.join(" or ")
            )));
        }
        if !discarded.is_empty() {
            warnings.push(Warning::from(format!(
                "what {id} changed in {} has since been discarded or stashed, and is in no commit",
                named(&discarded)
            )));
        }
        Ok(warnings)
    }

    /// The commit that the work began on.
    fn first_commit(&self) -> Option<&str> {
        self.sessions.first()?.head.as_deref()
    }

    async fn branch(&self) -> Result<String, Error> {
        self.objects
            .ask("git symbolic-ref -q --short HEAD || echo 'the detached HEAD'".into(), &[])
            .await
    }

    /// The task's commit, if a crash came after it.
    async fn commit_since(&self, start: &str) -> Result<Option<String>, Error> {
        let trailer = trailer(self.job, self.task);
        let script = format!(
            "git log -z --ignore-missing --fixed-strings --grep={} --format=%H%n%B HEAD {} --",
            shell_quoted(&trailer),
            shell_quoted(&format!("^{start}"))
        );
        let log = self.objects.ask(script, &[]).await?;
        let found = log.split('\0').find(|commit| commit.lines().any(|line| line == trailer));
        Ok(found.and_then(|commit| commit.lines().next()).map(Into::into))
    }

    async fn left_out(&self) -> Result<Vec<Warning>, Error> {
        let dirty = self.dirty().await?;
        let mut warnings = Vec::new();
        let unproven = &dirty & &self.work.unproven;
        if !unproven.is_empty() {
            warnings.push(Warning::from(format!(
                "these changed while {} ran, but someone else may have done it, so that is left \
                 in the working tree: {}",
                self.task.id,
                named(&unproven)
            )));
        }
        let secret = self.new_secrets(&dirty).await?;
        if !secret.is_empty() {
            warnings.push(Warning::from(format!(
                "these may hold secrets, so no job commits them: {}",
                named(&secret)
            )));
        }
        if !dirty.is_empty() {
            warnings.push(Warning::left_out(&named(&dirty)));
        }
        Ok(warnings)
    }

    async fn dirty(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let mut dirty = self.objects.dirty().await?;
        for own in self.own {
            dirty.remove(Path::new(own));
        }
        Ok(dirty)
    }

    fn obstructed(&self, paths: &BTreeSet<PathBuf>) -> Conclusion {
        Conclusion::Obstructed(format!(
            "the changes of {} cannot be told apart from other uncommitted ones in {}: they are in \
             the same lines, or the file is someone else's and untracked, or was moved or copied \
             from one with such changes, or is too large to compare; \
             commit those files yourself as you want them, or discard their changes",
            self.task.id,
            named(paths)
        ))
    }

    fn separation(&self) -> Separation<'_> {
        Separation { objects: self.objects, work: self.work }
    }
}

fn refused(error: Error) -> Error {
    let advice = "If a hook refused it, a fix by hand is your change and not the task's: commit \
                  those files yourself, and then resume the job. If signing failed, the sandbox \
                  keeps git from your key: run the job with `--sandbox off`";
    Error { message: format!("{}. {advice}", error.message.trim_end_matches([':', ' '])), ..error }
}

fn clashing_files(error: &Error) -> BTreeSet<PathBuf> {
    let files = error.data.as_ref().and_then(|data| data["files"].as_array());
    files.into_iter().flatten().filter_map(|file| Some(file.as_str()?.into())).collect()
}

fn named(paths: &BTreeSet<PathBuf>) -> String {
    let name = |path: &PathBuf| path.to_string_lossy().replace(char::is_control, "?");
    name_some(&paths.iter().map(name).collect::<Vec<_>>())
}
