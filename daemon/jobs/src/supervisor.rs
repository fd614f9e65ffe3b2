//! The jobs of a home, and the tasks that run those which this daemon owns.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use agentd_platform::blocking;
use agentd_protocol::{
    socket::digest,
    standstill::{self, rest},
    *,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

use crate::{
    Checkpoint, Env, FileSubmission, JobStore, Runner, Site, Source, invalid,
    project::root,
    report,
    seen::Seen,
    slug,
    store::{read_checkpoint, read_notes},
    submit,
};

const MAX_RUNNING: usize = 100;

pub struct Supervisor {
    folder: PathBuf,
    site: Arc<dyn Site>,
    /// A slot for each job in use. Whoever starts or stops a job holds the lock of its slot.
    slots: parking_lot::Mutex<HashMap<String, Weak<Mutex<Slot>>>>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

/// While a task runs the job, this has its runner, and a token that is cancelled when that task has ended.
type Slot = Option<(Arc<Runner>, CancellationToken)>;

/// A job whose slot is locked for one request.
struct LockedJob {
    slot: OwnedMutexGuard<Slot>,
    runner: Arc<Runner>,
    /// It was running when its last daemon stopped.
    was_interrupted: bool,
    /// The environment that came with the request.
    env: Arc<Env>,
}

/// A job that was running when the daemon restarted. It has the job's environment.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CarriedJob {
    id: String,
    env: Arc<Env>,
    has_lost_env: bool,
    following: HashMap<String, Seen>,
}

impl Supervisor {
    pub fn new(folder: PathBuf, site: Arc<dyn Site>, stop: CancellationToken) -> Self {
        Self { folder, site, slots: Default::default(), tasks: TaskTracker::new(), stop }
    }

    pub async fn save(&self, text: String) -> Result<SavedJob, Error> {
        let folder = self.folder.clone();
        blocking(move || Ok(SavedJob { file: Source::save(&text, &folder)? })).await
    }

    /// `file` and `cwd` are absolute.
    pub async fn run(
        &self,
        params: JobParams,
        cwd: PathBuf,
        env: Arc<Env>,
    ) -> Result<Submitted, Error> {
        let JobParams { file, update, fresh, choices, .. } = params;
        let submission = blocking(move || {
            let source = Source::read(&file)?;
            Ok(FileSubmission { job_id: id_of(&source.path, &cwd), source, cwd, update, fresh })
        });
        let submission = submission.await?;
        let mut job = self.lock_job(&submission.job_id, env.clone()).await?;
        // Its last checkpoint is seen a moment before its task has left.
        if fresh
            && !job.runner.store.get().job.is_live()
            && let Some((_, ended)) = job.slot.clone()
        {
            drop(job);
            ended.cancelled().await;
            job = self.lock_job(&submission.job_id, env).await?;
        }
        if fresh && job.slot.is_some() {
            return Err(Error::new(
                ErrorKind::Busy,
                "the job is running; pause or cancel it before you start it over",
            ));
        }
        self.submit(job, Some(submission), choices).await
    }

    pub async fn resume(
        &self,
        id: &str,
        recover: bool,
        choices: JobChoices,
        env: Arc<Env>,
    ) -> Result<Job, Error> {
        let job = self.lock_job(id, env.clone()).await?;
        let checkpoint = job.runner.store.get();
        if !recover || checkpoint.job.cause == Some(PauseCause::Environment) {
            return Ok(self.submit(job, None, choices).await?.job);
        }
        job.runner.set_env(env, false);
        self.start(job).await.map(|()| checkpoint.job.clone())
    }

    /// Takes up the jobs that were running when their daemon stopped.
    pub async fn recover(&self, env: Arc<Env>) {
        let (all, damaged) = self.all().await.unwrap_or_default();
        for problem in damaged {
            warn!("{problem}");
        }
        for Checkpoint { job, .. } in all.iter().filter(|known| {
            known.job.status == JobStatus::Interrupted || known.job.resume_at.is_some()
        }) {
            let recovered = async {
                let job = self.lock_job(&job.job_id, env.clone()).await?;
                if job.slot.is_none() {
                    job.runner.set_env(env.clone(), true);
                }
                self.start(job).await
            };
            if let Err(error) = recovered.await {
                warn!(job = job.job_id, "cannot recover it: {error}");
            }
        }
    }

    /// At a standstill.
    pub async fn carry(&self) -> Vec<CarriedJob> {
        let slots: Vec<_> = self.slots.lock().values().filter_map(Weak::upgrade).collect();
        let mut carried = Vec::new();
        for slot in slots {
            let Some((runner, _)) = slot.lock().await.clone() else { continue };
            // Every change books the time.
            let _ = runner.store.change(|_| ()).await;
            carried.push(CarriedJob {
                id: runner.store.get().job.job_id.clone(),
                env: runner.env(),
                has_lost_env: runner.has_lost_env(),
                following: runner.shared.following.lock().clone(),
            });
        }
        carried
    }

    pub async fn take_up(&self, carried: CarriedJob) -> Result<(), Error> {
        let CarriedJob { id, env, has_lost_env, following } = carried;
        let job = self.lock_job(&id, env.clone()).await?;
        job.runner.set_env(env, has_lost_env);
        *job.runner.shared.following.lock() = following;
        // This tells the site that the job is running.
        job.runner.store.change(|_| ()).await?;
        self.start(LockedJob { was_interrupted: false, ..job }).await
    }

    /// Pauses or cancels it, and waits for its session to end.
    pub async fn halt(&self, id: &str, for_good: bool, env: Arc<Env>) -> Result<Job, Error> {
        let LockedJob { slot, runner, .. } = self.lock_job(id, env).await?;
        let halt = move |checkpoint: &mut Checkpoint| {
            match (checkpoint.job.status, for_good) {
                (JobStatus::Done | JobStatus::Cancelled, _)
                | (JobStatus::Blocked | JobStatus::Limit, false) => {}
                (_, true) => checkpoint.set_status(JobStatus::Cancelled, None),
                (_, false) => checkpoint.pause(PauseCause::User, "it was paused by hand".into()),
            };
        };
        runner.store.change(halt).await?;
        let ended = slot.as_ref().map(|(_, ended)| ended.clone());
        drop(slot);
        if let Some(ended) = ended {
            ended
                .run_until_cancelled(runner.store.until(|checkpoint| checkpoint.job.is_live()))
                .await;
        }
        if runner.store.get().job.status == JobStatus::Cancelled {
            runner.store.change(Checkpoint::abandon_lanes).await?;
        }
        Ok(runner.store.get().job.clone())
    }

    /// Every job, the latest first, and what is wrong with those that cannot be read.
    pub async fn all(&self) -> Result<(Vec<Checkpoint>, Vec<String>), Error> {
        let folder = self.folder.clone();
        blocking(move || {
            let mut all = Vec::new();
            let mut damaged = Vec::new();
            for entry in fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.path().is_dir())
            {
                match read_checkpoint(&entry.path()) {
                    Ok(found) => all.extend(found),
                    Err(error) => damaged.push(error.message),
                }
            }
            all.sort_by_key(|checkpoint: &Checkpoint| std::cmp::Reverse(checkpoint.job.updated));
            Ok((all, damaged))
        })
        .await
    }

    pub async fn find(&self, name: &str, cwd: Option<PathBuf>) -> Result<Job, Error> {
        let folder = self.folder.join(name);
        let id = name.to_owned();
        let is_id = !name.is_empty() && !name.contains(['/', '.']);
        if is_id && let Some(found) = blocking(move || read_checkpoint(&folder)).await? {
            return Ok(found.job);
        }
        let (all, damaged) = self.all().await?;
        blocking(move || {
            let cwd = cwd.and_then(|cwd| cwd.canonicalize().ok());
            let file = cwd.as_ref().map_or(id.clone().into(), |cwd| cwd.join(&id));
            let file = file.canonicalize().unwrap_or(file);
            let is_here =
                |job: &Job| cwd.as_ref().is_some_and(|cwd| root(cwd) == root(job.project()));
            let fits = |job: &Job| {
                if id == "." {
                    is_here(job)
                } else {
                    job.file == file || is_id && job.job_id.starts_with(&id)
                }
            };
            let mut found: Vec<_> =
                all.into_iter().map(|checkpoint| checkpoint.job).filter(fits).collect();
            if !is_id && let Some(at) = found.iter().position(is_here) {
                return Ok(found.swap_remove(at));
            }
            match (found.pop(), found.len()) {
                (Some(job), 0) => Ok(job),
                (Some(_), _) => Err(invalid(format!(
                    "several jobs fit {id:?}; `agentctl job list` has their ids"
                ))),
                (None, _) => {
                    let what = if id == "." {
                        "this project has no job".into()
                    } else {
                        format!("there is no job {id:?}")
                    };
                    let damaged: String =
                        damaged.iter().map(|problem| format!(". {problem}")).collect();
                    Err(Error::new(
                        ErrorKind::NotFound,
                        format!("{what}; `agentctl job list` shows all{damaged}"),
                    ))
                }
            }
        })
        .await
    }

    pub async fn report(&self, job: Job) -> Result<Reported, Error> {
        let folder = self.folder.join(&job.job_id);
        blocking(move || Ok(Reported { text: report(&job, &read_notes(&folder)?), job })).await
    }

    /// Waits for the runners to end, once `stop` is cancelled. The jobs stay as ones that are to go on.
    pub async fn wait(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn lock_job(&self, id: &str, env: Arc<Env>) -> Result<LockedJob, Error> {
        let slot = {
            let mut slots = self.slots.lock();
            slots.retain(|_, slot| slot.strong_count() > 0);
            let slot = slots.get(id).and_then(Weak::upgrade).unwrap_or_default();
            slots.insert(id.into(), Arc::downgrade(&slot));
            slot
        };
        let slot = slot.lock_owned().await;
        let runner = match &*slot {
            Some((runner, _)) => runner.clone(),
            None => {
                let store = JobStore::open(self.folder.join(id), self.site.clone()).await?;
                Arc::new(Runner::new(store, self.site.clone(), env.clone(), self.stop.clone()))
            }
        };
        let job = &runner.store.get().job;
        let was_interrupted =
            slot.is_none() && job.status == JobStatus::Running && !job.job_id.is_empty();
        Ok(LockedJob { slot, runner, was_interrupted, env })
    }

    async fn submit(
        &self,
        job: LockedJob,
        submission: Option<FileSubmission>,
        choices: JobChoices,
    ) -> Result<Submitted, Error> {
        let known = job.runner.store.get();
        if job.slot.is_none() {
            let (id, cwd) =
                submission.as_ref().map_or((&known.job.job_id, &known.job.cwd), |submission| {
                    (&submission.job_id, &submission.cwd)
                });
            let commits = known.commit
                || choices
                    .commit
                    .or(submission.as_ref().and_then(|submission| submission.source.file.commit))
                    == Some(true);
            let is_apart = known.job.parallel.or(choices.parallel).is_some()
                || known.job.origin.is_some()
                || choices.worktree.as_ref().is_some_and(WorktreeChoice::is_wanted);
            self.check_room()?;
            if !is_apart {
                self.check_no_collision(id, cwd, commits).await?;
            }
        }
        job.runner.set_env(job.env.clone(), false);
        let submitted = submit(&job.runner, submission, choices).await?;
        self.start(job).await.map(|()| submitted)
    }

    fn check_room(&self) -> Result<(), Error> {
        if self.tasks.len() >= MAX_RUNNING {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{MAX_RUNNING} jobs are running; wait for one, or pause it"),
            ));
        }
        Ok(())
    }

    async fn check_no_collision(&self, id: &str, cwd: &Path, commits: bool) -> Result<(), Error> {
        let collides = |other: &Checkpoint| {
            other.job.job_id != id
                && other.job.is_live()
                && other.job.parallel.is_none()
                && (commits || other.commit)
                && root(&other.job.cwd) == root(cwd)
        };
        match self.all().await?.0.into_iter().find(collides) {
            Some(Checkpoint { job, .. }) => Err(Error::new(
                ErrorKind::Busy,
                format!(
                    "the job {} is working in this repository, and a commit would mix the changes of both; wait for it, or use --worktree",
                    job.job_id
                ),
            )),
            None => Ok(()),
        }
    }

    async fn start(
        &self,
        LockedJob { mut slot, runner, was_interrupted, .. }: LockedJob,
    ) -> Result<(), Error> {
        if slot.is_some() || !runner.store.get().job.is_live() {
            return Ok(());
        }
        if was_interrupted {
            runner.store.change(|checkpoint| checkpoint.job.spent.recoveries += 1).await?;
        }
        let ended = CancellationToken::new();
        let site = self.site.clone();
        let work = standstill::Work::begin(&format!("the job {}", runner.store.get().job.job_id));
        *slot = Some((runner.clone(), ended.clone()));
        let slot = OwnedMutexGuard::mutex(&slot).clone();
        self.tasks.spawn(async move {
            let _ended = ended.drop_guard();
            supervise(runner, &slot, &*site, work).await;
        });
        Ok(())
    }
}

/// It returns only while it holds the lock of the slot, so that no request finds a runner that will not go on.
async fn supervise(
    runner: Arc<Runner>,
    slot: &Mutex<Slot>,
    site: &dyn Site,
    work: standstill::Work,
) {
    let id = runner.store.get().job.job_id.clone();
    info!(job = id, "job started");
    loop {
        let crashed = |crash| Err(Error::new(ErrorKind::Internal, crash));
        let fault = task::spawn(work.clone().scope(drive(runner.clone())))
            .await
            .unwrap_or_else(crashed)
            .err();
        let mut slot = slot.lock().await;
        let checkpoint = runner.store.get();
        if fault.is_none() && !runner.stop.is_cancelled() && checkpoint.job.is_live() {
            continue;
        }
        *slot = None;
        drop(runner);
        if let Some(fault) = &fault {
            warn!(job = id, "{fault}");
        }
        if checkpoint.job.is_live() {
            site.announce(JobState {
                status: JobStatus::Interrupted,
                reason: fault.map(|fault| fault.message),
                ..checkpoint.state()
            });
        }
        return info!(job = id, status = ?checkpoint.job.status, "job stopped");
    }
}

async fn drive(runner: Arc<Runner>) -> Result<(), Error> {
    let Runner { store, stop, .. } = &*runner;
    while !stop.is_cancelled() {
        let job = &store.get().job;
        match (job.status, job.resume_at) {
            (JobStatus::Running, _) => {
                runner.step().await?;
                // A task that was finished just before a pause is still committed.
                let job = &store.get().job;
                let has_failed =
                    matches!(job.cause, Some(PauseCause::Error | PauseCause::Environment));
                if job.status != JobStatus::Running && job.current.is_some() && !has_failed {
                    runner.step().await?;
                }
            }
            (_, Some(at)) => {
                let is_due = rest(async {
                    tokio::select! {
                        () = tokio::time::sleep(Duration::from_millis(at.saturating_sub(now_ms()))) => true,
                        () = store.until(|checkpoint| checkpoint.job.resume_at != Some(at)) => false,
                        () = stop.cancelled() => false,
                    }
                });
                let resume = move |checkpoint: &mut Checkpoint| {
                    if checkpoint.job.resume_at == Some(at) {
                        checkpoint.set_status(JobStatus::Running, None);
                    }
                };
                if is_due.await {
                    store.change(resume).await?;
                }
            }
            (_, None) => break,
        }
    }
    Ok(())
}

/// One file is one job in each project.
fn id_of(file: &Path, cwd: &Path) -> String {
    let stem = slug(&file.file_stem().unwrap_or_default().to_string_lossy());
    format!("{stem}-{:08x}", (digest(file) ^ digest(root(cwd)).rotate_left(17)) as u32)
}
