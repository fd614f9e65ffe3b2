//! Where a job works, if not in the folder that it was started in: in a worktree of its own, or in
//! one for each task.

use std::path::{Path, PathBuf};

use agentd_protocol::{
    method::{SessionCreate, WorktreesRemove},
    *,
};

use crate::{
    Checkpoint, Runner, invalid,
    lanes::MAX_LANES,
    project::{Project, root},
    repository::Repository,
};

impl Runner {
    /// Returns the folder that a session with these params would have. A worktree that they ask for
    /// is made, and one that was removed is made again.
    pub(crate) async fn make_folder(&self, params: CreateParams) -> Result<PathBuf, Error> {
        let client = self.site.connect()?;
        let params =
            CreateParams { no_session: true, options: self.with_env(params.options), ..params };
        let Opened { session_id, cwd, .. } = client.call::<SessionCreate>(&params).await?;
        client.detach(&session_id).await.map(|()| cwd)
    }

    /// A new worktree of a parallel job's branch, as the user's checkout has their own changes and
    /// may be on another branch. Returns the job's folder in it.
    pub(crate) async fn check_out_target(&self) -> Result<PathBuf, Error> {
        let Checkpoint { job, target, options, .. } = &*self.store.get();
        self.make_folder(CreateParams {
            cwd: job.cwd.clone(),
            worktree: Some(WorktreeChoice::Wanted(true)),
            target: target.clone(),
            options: options.clone(),
            ..CreateParams::default()
        })
        .await
    }

    /// One that stays is cleaned up later, as any idle worktree is.
    pub(crate) async fn remove_worktree(&self, cwd: &Path) {
        let params = RemoveWorktreeParams { worktree: root(cwd).to_string_lossy().into() };
        if let Ok(client) = self.site.connect() {
            let _ = client.call::<WorktreesRemove>(&params).await;
        }
    }
}

/// Refuses choices that do not go together, or with the job as it stands.
pub(crate) fn check_choices(known: &Checkpoint, choices: &JobChoices) -> Result<(), Error> {
    let job = &known.job;
    let wants_worktree = choices.worktree.as_ref().is_some_and(WorktreeChoice::is_wanted);
    if wants_worktree && !job.job_id.is_empty() && job.origin.is_none() {
        return Err(invalid("the job began without --worktree; --fresh starts it over in one"));
    }
    let Some(lanes) = choices.parallel.or(job.parallel) else { return Ok(()) };
    if lanes.get() > MAX_LANES {
        return Err(invalid(format!("--parallel takes from 1 to {MAX_LANES} tasks at once")));
    }
    if wants_worktree || job.origin.is_some() {
        return Err(invalid("--parallel gives each task a worktree, so it takes no --worktree"));
    }
    if choices.commit == Some(false) {
        return Err(invalid("--parallel lands each task as a commit, so it takes no --no-commit"));
    }
    let has_work_in_folder = job.current.is_some()
        || !known.uncommitted.is_empty()
        || !known.commit && job.tasks.iter().any(|task| task.session_id.is_some());
    if job.parallel.is_none() && has_work_in_folder {
        return Err(invalid(
            "the job may have uncommitted work in its folder, which worktrees would lack; go on \
             without --parallel, or commit that work and start the rest as a new job",
        ));
    }
    Ok(())
}

/// The branch that a parallel job's tasks land on.
pub(crate) async fn target_branch(project: &Project) -> Result<String, Error> {
    let script = "git rev-parse --verify -q HEAD >/dev/null && git symbolic-ref --short HEAD";
    Repository(project).ask(script).await.map_err(|_| {
        invalid("--parallel lands each task on a branch; check out one that has a commit")
    })
}
