//! Carries out a job's steps. Each can be repeated, so a crash at any point loses no finished task.

use std::sync::Arc;

use agentd_client::Client;
use agentd_protocol::{method::SessionStats, *};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Checkpoint, Desk, Env, Site, Step, backlog, next,
    project::{Checked, Project, check_of},
    set_aside,
};

pub(crate) const LOST_ENV: &str = "The job's environment was lost in a restart: resume it from a shell that has its credentials and its PATH";

pub struct Runner {
    pub desk: Arc<Desk>,
    pub(crate) site: Arc<dyn Site>,
    /// Ends the session under way, and leaves the job as one that is to go on.
    pub(crate) stop: CancellationToken,
    /// And whether it is the daemon's, in place of the one that the job was given.
    env: Mutex<(Arc<Env>, bool)>,
}

impl Runner {
    pub fn new(
        desk: Arc<Desk>,
        site: Arc<dyn Site>,
        env: Arc<Env>,
        stop: CancellationToken,
    ) -> Self {
        Self { desk, site, stop, env: Mutex::new((env, false)) }
    }

    /// A step that fails pauses the job. An error means that not even that could be stored.
    pub async fn step(&self) -> Result<(), Error> {
        let done = match next(&self.desk.get().job) {
            Step::Conclude => self.conclude().await,
            Step::Work(task_id) => self.work(&task_id).await,
            Step::End(..) => self.end().await,
        };
        match done {
            Err(error) if !self.stop.is_cancelled() => {
                let (cause, reason) = self.trouble(error.message);
                let pause = move |checkpoint: &mut Checkpoint| match checkpoint.job.status {
                    JobStatus::Cancelled => checkpoint.warn(reason),
                    _ => checkpoint.pause(cause, reason),
                };
                self.desk.change(pause).await
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn set_env(&self, env: Arc<Env>, is_substitute: bool) {
        *self.env.lock() = (env, is_substitute);
    }

    pub(crate) fn env(&self) -> Arc<Env> {
        self.env.lock().0.clone()
    }

    /// A tracker's token is the job's. A model that reads strangers' issues does not get it.
    pub(crate) fn with_env(&self, options: SessionOptions) -> SessionOptions {
        let mut env = Env::clone(&self.env());
        if self.desk.get().backlog.is_some() {
            env.retain(|name, _| !backlog::TOKENS.contains(&name.as_str()));
        }
        SessionOptions { env: Some(env), ..options }
    }

    pub(crate) fn has_lost_env(&self) -> bool {
        self.env.lock().1
    }

    /// For a failure that needs a person.
    pub(crate) fn trouble(&self, problem: String) -> (PauseCause, String) {
        match self.has_lost_env() {
            true => (PauseCause::Environment, format!("{problem}. {LOST_ENV}")),
            false => (PauseCause::Error, problem),
        }
    }

    /// Returns once the work under way is to end.
    pub(crate) async fn unwanted(&self) {
        let halted = self.desk.until(|checkpoint| checkpoint.job.status != JobStatus::Running);
        self.stop.run_until_cancelled(halted).await;
    }

    /// A tracker that is down does not hold the work up. It is told at the next chance.
    pub(crate) async fn write_back(&self) -> Result<(), Error> {
        let env = self.env();
        match self
            .stop
            .run_until_cancelled(backlog::write_back(&self.desk, &*self.site, &env))
            .await
        {
            Some(Err(error)) => {
                self.desk
                    .change(move |checkpoint| {
                        checkpoint.warn(format!("{}{error}", backlog::BEHIND))
                    })
                    .await
            }
            _ => Ok(()),
        }
    }

    async fn project(&self, client: Client) -> Result<Project, Error> {
        let Checkpoint { job, options, .. } = &*self.desk.get();
        Project::open(client, &job.cwd, &job.file, self.with_env(options.clone())).await
    }

    /// Runs the check that the end of a session did not get to.
    async fn confirm(&self) -> Result<(), Error> {
        let checkpoint = self.desk.get();
        let check = checkpoint.in_hand().and_then(|task| check_of(&checkpoint.job, task));
        let checking = async {
            self.project(self.site.connect()?)
                .await?
                .check(check, checkpoint.verify_timeout_ms)
                .await
        };
        let checked = tokio::select! {
            biased;
            () = self.unwanted() => None,
            checked = checking => Some(checked?),
        };
        let has_lost_env = self.has_lost_env();
        self.desk
            .change(move |checkpoint| match checked {
                Some(Checked::Passed) => checkpoint.unconfirmed = false,
                Some(checked) if has_lost_env && checked.lacks_program() => {
                    checkpoint.pause_for_path()
                }
                Some(Checked::Failed { output, .. }) => checkpoint.fail_check(output),
                None if checkpoint.job.status != JobStatus::Cancelled => {}
                Some(Checked::NoCheck | Checked::NotInstalled(_)) | None => {
                    checkpoint.unconfirmed = false;
                    checkpoint.change_task(|task| task.checked = false);
                }
            })
            .await
    }

    async fn conclude(&self) -> Result<(), Error> {
        if self.desk.get().unconfirmed {
            self.confirm().await?;
        }
        let (checkpoint, client) = (self.desk.get(), self.site.connect()?);
        let job = &checkpoint.job;
        let session =
            job.current.as_ref().map(|current| current.session_id.clone()).unwrap_or_default();
        // A crash may have come before the session had a file.
        let stats = client.call::<SessionStats>(&Selector { session }).await.unwrap_or_default();
        self.desk.change(move |checkpoint| checkpoint.charge(stats.usage.cost.total)).await?;

        if checkpoint.unconfirmed {
            return Ok(());
        }
        let (mut commit, mut warning) = (None, None);
        if let Some(task) = checkpoint
            .in_hand()
            .filter(|task| checkpoint.commit && task.status != TaskStatus::Pending)
        {
            let project = self.project(client).await?;
            if task.status == TaskStatus::Done {
                let uncommitted = |error| {
                    Error::new(
                        ErrorKind::Failed,
                        format!("{} is done but not committed: {error}", task.id),
                    )
                };
                commit = project.commit(job, task).await.map_err(uncommitted)?;
            } else if project.stash(job, task).await? {
                warning = Some(set_aside(&task.id, "git stash list"));
            }
        }
        self.desk
            .change(|checkpoint| {
                checkpoint.change_task(|task| task.commit = commit.or(task.commit.take()));
                warning.into_iter().for_each(|warning| checkpoint.warn(warning));
                checkpoint.job.current = None;
            })
            .await?;
        self.write_back().await
    }

    /// It decides again, as tasks may have been added meanwhile.
    async fn end(&self) -> Result<(), Error> {
        self.write_back().await?;
        self.desk
            .change(|checkpoint| {
                if let (Step::End(status, reason), JobStatus::Running) =
                    (next(&checkpoint.job), checkpoint.job.status)
                {
                    checkpoint.set_status(status, reason);
                }
            })
            .await
    }
}
