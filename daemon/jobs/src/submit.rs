//! From a job file and the user's choices to a checkpoint that can run.
//!
//! The model can write to the job file, so what is known of a task changes only on `update`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{
    json::{merge, to_value},
    method::{ContextShow, VerifyShow},
    *,
};

use crate::{
    Checkpoint, Head, Runner, Source,
    backlog::{Backlog, Fetched},
    file::filled,
    invalid, notes,
    placing::{check_choices, target_branch},
    project::Project,
    repository::Repository,
    tasks::check_order,
};

/// A job file as it is submitted, with the folder to work in.
#[derive(Clone)]
pub struct FileSubmission {
    pub job_id: String,
    pub source: Source,
    pub cwd: PathBuf,
    pub update: bool,
    pub fresh: bool,
}

/// What was found out before the checkpoint is changed.
#[derive(Clone)]
struct Found {
    options: SessionOptions,
    default_model: Option<String>,
    check: Option<Check>,
    fetched: Option<Fetched>,
}

/// With no `submission`, the job only resumes. Nothing is stored if anything is wrong.
pub async fn submit(
    runner: &Runner,
    submission: Option<FileSubmission>,
    choices: JobChoices,
) -> Result<Submitted, Error> {
    let fresh = submission.as_ref().is_some_and(|submission| submission.fresh);
    let known = if fresh { Arc::default() } else { runner.store.get() };
    check_choices(&known, &choices)?;
    let mut own_worktree = None;
    if known.job.job_id.is_empty()
        && choices.worktree.as_ref().is_some_and(WorktreeChoice::is_wanted)
        && let Some(submission) = &submission
    {
        let params = CreateParams {
            cwd: submission.cwd.clone(),
            worktree: choices.worktree.clone(),
            options: choices.options.clone(),
            ..CreateParams::default()
        };
        own_worktree = Some(runner.make_folder(params).await?);
    }
    let submitted = take(runner, known, submission, choices, own_worktree.clone()).await;
    if submitted.is_err()
        && let Some(cwd) = own_worktree
    {
        runner.remove_worktree(&cwd).await;
    }
    submitted
}

/// `own_worktree` is the folder that a new job works in, in place of the submission's.
async fn take(
    runner: &Runner,
    known: Arc<Checkpoint>,
    submission: Option<FileSubmission>,
    choices: JobChoices,
    own_worktree: Option<PathBuf>,
) -> Result<Submitted, Error> {
    let fresh = submission.as_ref().is_some_and(|submission| submission.fresh);
    let is_new = known.job.job_id.is_empty();
    if known.job.status == JobStatus::Cancelled {
        return Err(invalid(
            "the job was cancelled; `agentctl job run FILE --fresh` starts it over",
        ));
    }
    let takes_all = submission.as_ref().filter(|submission| is_new || submission.update);
    let cwd = match &submission {
        Some(submission) if is_new => submission.cwd.clone(),
        _ => known.job.project().clone(),
    };
    let options = laid_over(&known.options, choices.options.clone())?;
    let has_new_prompt = takes_all.is_some()
        || (&options.profile, options.trust) != (&known.options.profile, known.options.trust);

    let client = runner.site.connect()?;
    let scope =
        Scope { session: None, cwd: Some(cwd.clone()), options: runner.with_env(options.clone()) };
    let Breakdown { model, sections, findings, .. } = client.call::<ContextShow>(&scope).await?;
    let mut warnings = problems(findings, model.is_some())?;
    let check = client.call::<VerifyShow>(&scope).await?.check;
    let tracked = match takes_all {
        Some(submission) => submission.source.file.backlog.clone(),
        None if submission.is_some() => {
            known.backlog.as_ref().map(|backlog| backlog.tracked.clone())
        }
        None => None,
    };
    let fetched = match tracked {
        Some(tracked) => Some(tracked.fetch(&*runner.site, &runner.env()).await?),
        None => None,
    };
    let is_parallel = choices.parallel.or(known.job.parallel).is_some();
    let commit = !is_parallel
        && choices
            .commit
            .or(takes_all.and_then(|submission| submission.source.file.commit))
            .unwrap_or(known.commit);
    let is_under_way = !is_new
        && (known.job.current.is_some()
            || !matches!(known.job.status, JobStatus::Done | JobStatus::Blocked));
    // A finished job that gets no new work commits nothing.
    let has_work = known.job.status != JobStatus::Done
        || submission.as_ref().is_some_and(|submission| {
            submission.update
                || fetched.is_some()
                || submission
                    .source
                    .file
                    .tasks()
                    .iter()
                    .any(|task| known.job.task(&task.id).is_none())
        });
    let file = submission.as_ref().map_or(&known.job.file, |submission| &submission.source.path);
    let mut target = known.target.clone();
    let mut new_head = None;
    let begins_to_commit = !known.commit || has_work && (known.head.is_none() || !is_under_way);
    if commit && begins_to_commit {
        // What a finished job is given is new work, which goes where the user now is.
        let wanted = if known.job.status == JobStatus::Done { None } else { known.head.as_ref() };
        let own = if is_new { own_worktree.as_ref() } else { Some(&known.job.cwd) };
        let project = Project::open(client, own.unwrap_or(&cwd), file, scope.options).await?;
        let admitted = Repository(&project).admit(wanted, is_under_way).await;
        project.close().await?;
        new_head = Some(admitted?);
    } else if is_parallel && (target.is_none() || known.job.status == JobStatus::Done && has_work) {
        let project = Project::open(client, &cwd, file, scope.options).await?;
        let branch = target_branch(&project).await;
        project.close().await?;
        target = Some(branch?);
    }

    let seed = takes_all.map(|submission| submission.source.seed.clone());
    let default_model = if options.model.is_none() { model } else { None };
    let found = Found { default_model, options, check, fetched };
    let apply = move |checkpoint: &mut Checkpoint| {
        if fresh {
            *checkpoint = Checkpoint::default();
        }
        let (added, unheeded) = match submission {
            Some(submission) => checkpoint.take_file(submission, found.check, found.fetched)?,
            None => Default::default(),
        };
        if let Some(worktree) = own_worktree {
            checkpoint.job.origin = Some(std::mem::replace(&mut checkpoint.job.cwd, worktree));
        }
        checkpoint.target = target;
        checkpoint.options = found.options;
        checkpoint.default_model = found.default_model;
        checkpoint.take_commit(commit, new_head);
        checkpoint.take_choices(&choices).map(|()| (added, unheeded))
    };
    // The checkpoint is written last, as it is what makes the job exist, and so is tried on first.
    apply.clone()(&mut Checkpoint::clone(&known))?;
    if let Some(seed) = seed {
        runner
            .store
            .change_notes(move |old| notes::with_seed(if is_new { "" } else { old }, &seed))
            .await?;
    }
    if has_new_prompt {
        runner.store.set_sections(sections).await?;
    }
    let (added, unheeded) = runner.store.try_change(apply).await?;
    warnings.extend(unheeded);
    Ok(Submitted { job: runner.store.get().job.clone(), added, warnings })
}

impl Checkpoint {
    /// Returns the ids of the new tasks, and what was passed over.
    fn take_file(
        &mut self,
        submission: FileSubmission,
        check: Option<Check>,
        fetched: Option<Fetched>,
    ) -> Result<(Vec<String>, Vec<String>), Error> {
        let FileSubmission {
            job_id,
            source: Source { path, file, mut warnings, .. },
            cwd,
            update,
            ..
        } = submission;
        let is_new = self.job.job_id.is_empty();
        if is_new {
            self.job = Job { job_id, file: path, cwd, created: now_ms(), ..Job::default() };
        }
        let mut listed = file.tasks();
        listed.extend(fetched.iter().flat_map(|fetched| fetched.tasks()));
        check_order(&listed).map_err(in_file(&self.job.file))?;

        let own = filled(&file.verify).map(|command| Check { command, ..Check::default() });
        let mut differences = Vec::new();
        if is_new || update {
            let timeout_ms = file
                .verify_timeout_ms
                .map(Into::into)
                .or(check.as_ref().and_then(|check| check.timeout_ms));
            (self.job.check, self.verify_timeout_ms) = (own.or(check), timeout_ms);
            (self.job.goal, self.job.limits) =
                (file.goal.trim().into(), over(file.limits, self.job.limits));
            self.backlog = fetched.map(|fetched| Backlog::new(fetched, self.backlog.take()));
        } else {
            let command = |check: Option<&Check>| check.map(|check| check.command.clone());
            if command(own.or(check).as_ref()) != command(self.job.check.as_ref()) {
                differences.push("the check".into());
            }
            if file.goal.trim() != self.job.goal {
                differences.push("the goal".into());
            }
            if over(file.limits, self.job.limits) != self.job.limits {
                differences.push("the limits".into());
            }
            if let Some(backlog) = &mut self.backlog
                && let Some(fetched) = fetched
            {
                backlog.refresh(fetched);
            }
        }
        let (added, changed) = self.take_tasks(listed, update);
        check_order(&self.job.tasks).map_err(in_file(&self.job.file))?;
        let is_done =
            |id: &String| self.job.task(id).is_some_and(|task| task.status == TaskStatus::Done);
        if file.goal.trim() != self.job.goal && changed.iter().any(is_done) {
            let problem = "its goal and its finished tasks have changed; --fresh starts it as a new job, and --update takes the changes";
            return Err(in_file(&self.job.file)(problem.into()));
        }
        differences.extend(changed);
        if !differences.is_empty() {
            let all = text::clip(&differences.join(", "), 500).into_owned();
            warnings.push(format!("kept as first submitted, though changed since: {all}. Look the changes over, and --update takes them"));
        }
        Ok((added, warnings))
    }

    /// Returns the ids of the new tasks, and of those whose changes were passed over.
    fn take_tasks(&mut self, listed: Vec<Task>, update: bool) -> (Vec<String>, Vec<String>) {
        let in_hand = Vec::from_iter(self.job.sessions().map(|session| session.task_id.clone()));
        let tasks = &mut self.job.tasks;
        let mut added = Vec::new();
        let mut changed = Vec::new();
        let mut kept: HashSet<_> =
            listed.iter().map(|task| &task.id).chain(&in_hand).cloned().collect();
        let mut at = 0;
        for new in listed {
            let Some(found) = tasks.iter().position(|task| task.id == new.id) else {
                added.push(new.id.clone());
                tasks.insert(at, new);
                at += 1;
                continue;
            };
            at = at.max(found + 1);
            let parts = tasks
                .iter()
                .filter(|task| task.parent.as_ref() == Some(&new.id))
                .map(|task| task.id.clone());
            let depends_on: Vec<_> = new.depends_on.into_iter().chain(parts).collect();
            let old = &mut tasks[found];
            let differs = (&old.description, &old.verify, &old.depends_on)
                != (&new.description, &new.verify, &depends_on);
            let is_other = new.url.is_none()
                && new.status == TaskStatus::Pending
                && (&old.description, &old.verify) != (&new.description, &new.verify);
            match old.status {
                TaskStatus::Done if !is_other => continue,
                _ if differs && !update => changed.push(new.id),
                _ if differs => {
                    (old.description, old.verify, old.depends_on) =
                        (new.description, new.verify, depends_on);
                    (old.status, old.checked, old.attempts) = (TaskStatus::Pending, false, 0);
                }
                _ => {}
            }
            let is_closed_issue = new.url.is_some() && new.status == TaskStatus::Done;
            if (update || is_closed_issue)
                && new.status != TaskStatus::Pending
                && !in_hand.contains(&old.id)
            {
                (old.status, old.reason) = (new.status, new.reason);
            }
        }
        // Parts come ahead of the task that they were split from.
        for task in tasks.iter().rev() {
            if task.status == TaskStatus::Done
                || task.parent.as_ref().is_some_and(|parent| kept.contains(parent))
            {
                kept.insert(task.id.clone());
            }
        }
        if update {
            tasks.retain(|task| kept.contains(&task.id));
            for task in tasks {
                task.depends_on.retain(|id| kept.contains(id));
            }
        } else {
            changed.extend(
                tasks.iter().filter(|task| !kept.contains(&task.id)).map(|task| task.id.clone()),
            );
        }
        (added, changed)
    }

    fn take_commit(&mut self, commit: bool, new_head: Option<Head>) {
        if let Some(head) = new_head {
            if self.commit && self.head.as_ref() != Some(&head) {
                self.warn(format!("its commits now go on {head}"));
            }
            self.head = Some(head);
        }
        self.commit = commit;
        if !commit {
            self.head = None;
        }
    }

    fn take_choices(&mut self, choices: &JobChoices) -> Result<(), Error> {
        self.job.limits = over(choices.limits, self.job.limits);
        if self.job.limits.cost.is_some_and(|cost| cost < 0.0) {
            return Err(invalid("the limit on cost cannot be negative"));
        }
        self.job.parallel = choices.parallel.or(self.job.parallel);
        self.on_ask = choices.on_ask.unwrap_or(self.on_ask);
        self.resume_after_seconds =
            choices.resume_after_seconds.unwrap_or(self.resume_after_seconds);
        match (&mut self.backlog, choices.write_back) {
            (Some(backlog), Some(write_back)) => backlog.write_back = write_back,
            (None, Some(true)) => return Err(invalid("the job has no `backlog` to write back to")),
            _ => {}
        }
        if choices.retry {
            for task in self.job.tasks.iter_mut().filter(|task| task.status == TaskStatus::Blocked)
            {
                task.status = TaskStatus::Pending;
                task.attempts = 0;
            }
        }
        // Running it again and again after crashes must not get round the limit.
        if self.job.status != JobStatus::Running {
            self.job.spent.restarts = 0;
        }
        self.set_status(JobStatus::Running, None);
        Ok(())
    }
}

fn over(new: JobLimits, old: JobLimits) -> JobLimits {
    JobLimits {
        turns: new.turns.or(old.turns),
        sessions: new.sessions.or(old.sessions),
        attempts: new.attempts.or(old.attempts),
        restarts: new.restarts.or(old.restarts),
        cost: new.cost.or(old.cost),
        seconds: new.seconds.or(old.seconds),
    }
}

/// A job stores its options, so none may hold a secret.
pub fn storable(new: &SessionOptions) -> Result<(), Error> {
    let overrides = new.overrides.as_ref().map(to_value).unwrap_or_default();
    let mut keys = overrides.as_object().into_iter().flatten().map(|(key, _)| key);
    if let Some(key) = keys.find(|key| !["extensions", "flags", "without"].contains(&key.as_str()))
    {
        return Err(invalid(format!(
            "a job is stored, so it takes no `overrides.{key}`; use the configuration files"
        )));
    }
    if new.base_url.as_ref().is_some_and(|url| url.contains(['@', '?'])) {
        return Err(invalid(
            "a job is stored, so its base URL can have no password and no query; put the key in AGENTD_API_KEY",
        ));
    }
    Ok(())
}

fn laid_over(old: &SessionOptions, new: SessionOptions) -> Result<SessionOptions, Error> {
    storable(&new)?;
    let mut old = old.clone();
    if new.overrides.as_ref().is_some_and(|new| new.without.contains(&Resource::Extensions))
        && let Some(overrides) = &mut old.overrides
    {
        overrides.extensions.clear();
    }
    if new.model.is_some() {
        (old.base_url, old.api) = (None, None);
    }
    let mut all = to_value(&old);
    merge(&mut all, to_value(&SessionOptions { env: None, name: None, interactive: false, ..new }));
    serde_json::from_value(all).map_err(invalid)
}

/// The warnings about a configuration, or an error if it gives no model.
pub fn problems(findings: Vec<Finding>, has_model: bool) -> Result<Vec<String>, Error> {
    match findings.iter().rfind(|finding| finding.is_about(Topic::Model) && !has_model) {
        Some(finding) => Err(Error::new(ErrorKind::NoModel, &finding.message)),
        None => Ok(findings
            .iter()
            .filter(|finding| finding.status >= FindingStatus::Warning)
            .map(Finding::to_string)
            .collect()),
    }
}

fn in_file(path: &Path) -> impl Fn(String) -> Error {
    move |problem| invalid(format!("{}: {problem}", path.display()))
}
