//! A job's files, which one process at a time may write. A change is on disk before anyone can see it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_platform::blocking;
use agentd_protocol::{
    Error, ErrorKind, JobStatus,
    disk::{self, append_privately, create_private_folder},
    json::to_value,
    now_ms,
    text::read_text,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::{Checkpoint, Site, checkpoint::VERSION, notes};

const PROGRESS: &str = "progress.json";
const NOTES: &str = "NOTES.md";
const SECTIONS: &str = "prompt.json";
const SCRATCH: &str = "scratch";
const LOCK: &str = "lock";
/// Whoever asks whether a job has an owner takes its lock for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub struct JobStore {
    files: Arc<JobFiles>,
    /// In a lane of a parallel job, the task whose open session is seen as the current one.
    lane: Option<String>,
}

struct JobFiles {
    folder: PathBuf,
    site: Arc<dyn Site>,
    checkpoint: watch::Sender<Arc<Checkpoint>>,
    /// The job's running time is counted up to this instant. Whoever writes a file holds this lock.
    counted_until: Mutex<Instant>,
    _lock: File,
}

pub(crate) type Sections = BTreeMap<String, String>;

impl JobStore {
    /// The files that another machine needs to go on with the job.
    pub const PORTABLE: [&str; 2] = [PROGRESS, NOTES];

    /// A job that is new has an empty id.
    pub async fn open(folder: PathBuf, site: Arc<dyn Site>) -> Result<Arc<Self>, Error> {
        blocking(move || {
            let lock = take_lock(&folder)?;
            let checkpoint = watch::Sender::new(Arc::new(load(&folder)?.unwrap_or_default()));
            let counted_until = Mutex::new(Instant::now());
            let files = JobFiles { folder, site, checkpoint, counted_until, _lock: lock };
            Ok(Arc::new(Self { files: Arc::new(files), lane: None }))
        })
        .await
    }

    pub(crate) fn lane(&self, task_id: &str) -> Arc<Self> {
        Arc::new(Self { files: self.files.clone(), lane: Some(task_id.into()) })
    }

    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.files.folder.join(SCRATCH)
    }

    pub fn get(&self) -> Arc<Checkpoint> {
        let mut checkpoint = self.files.checkpoint.borrow().clone();
        if let Some(task_id) = &self.lane {
            Arc::make_mut(&mut checkpoint).enter_lane(task_id);
        }
        checkpoint
    }

    /// Of the job as a whole, also in a lane.
    pub(crate) fn changes(&self) -> watch::Receiver<Arc<Checkpoint>> {
        self.files.checkpoint.subscribe()
    }

    pub(crate) async fn until(&self, holds: impl Fn(&Checkpoint) -> bool) {
        let _ = self.changes().wait_for(|checkpoint| holds(checkpoint)).await;
    }

    /// The change is made whole or not at all, even if this future is dropped.
    pub async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Checkpoint) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.try_change(|checkpoint| Ok(change(checkpoint))).await
    }

    pub(crate) async fn try_change<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Checkpoint) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.clone();
        blocking(move || {
            let mut counted_until = store.files.counted_until.lock();
            let mut new = Checkpoint::clone(&store.get());
            let now = Instant::now();
            if new.job.status == JobStatus::Running {
                new.job.spent.seconds += (now - *counted_until).as_secs_f64();
            }
            let outcome = change(&mut new)?;
            if let Some(task_id) = &store.lane {
                new.leave_lane(task_id);
            }
            (new.version, new.job.updated) = (VERSION, now_ms());
            store.write(PROGRESS, &format!("{:#}\n", to_value(&new)))?;
            *counted_until = now;
            let state = new.state();
            store.files.checkpoint.send_replace(Arc::new(new));
            store.files.site.announce(state);
            Ok(outcome)
        })
        .await
    }

    pub async fn notes(&self) -> Result<String, Error> {
        let folder = self.files.folder.clone();
        blocking(move || read_notes(&folder)).await
    }

    pub(crate) async fn change_notes(
        self: &Arc<Self>,
        change: impl FnOnce(&str) -> String + Send + 'static,
    ) -> Result<(), Error> {
        let store = self.clone();
        blocking(move || {
            let _writing = store.files.counted_until.lock();
            store.write(NOTES, &change(&read_notes(&store.files.folder)?))
        })
        .await
    }

    /// The system prompt that every session of the job gets.
    pub(crate) async fn sections(&self) -> Result<Option<Sections>, Error> {
        let path = self.files.folder.join(SECTIONS);
        blocking(move || {
            Ok(fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok()))
        })
        .await
    }

    pub(crate) async fn set_sections(self: &Arc<Self>, sections: Sections) -> Result<(), Error> {
        let store = self.clone();
        blocking(move || {
            let _writing = store.files.counted_until.lock();
            store.write(SECTIONS, &format!("{:#}\n", to_value(&sections)))
        })
        .await
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.files.folder.join(name);
        let replace = || {
            disk::replace(&path, disk::USUAL_MODE, text)?;
            File::open(&self.files.folder)?.sync_all()
        };
        replace().map_err(unwritable(&path))
    }
}

fn take_lock(folder: &Path) -> Result<File, Error> {
    let lock = create_private_folder(folder).and_then(|()| append_privately(&folder.join(LOCK)));
    let lock = lock.map_err(unwritable(folder))?;
    let started = Instant::now();
    while lock.try_lock().is_err() {
        if started.elapsed() > LOCK_PATIENCE {
            let problem =
                "another daemon, such as a --standalone one, is running this job; stop it there";
            return Err(Error::new(ErrorKind::Locked, problem));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(lock)
}

/// Reads a job's checkpoint without becoming its owner.
pub(crate) fn read_checkpoint(folder: &Path) -> Result<Option<Checkpoint>, Error> {
    let lock = File::open(folder.join(LOCK)).ok();
    let is_owned = lock.as_ref().is_some_and(|lock| lock.try_lock_shared().is_err());
    let mut found = load(folder)?;
    if let Some(checkpoint) =
        found.as_mut().filter(|found| found.job.status == JobStatus::Running && !is_owned)
    {
        checkpoint.job.status = JobStatus::Interrupted;
    }
    Ok(found)
}

pub(crate) fn read_notes(folder: &Path) -> Result<String, Error> {
    let path = folder.join(NOTES);
    match read_text(&path, notes::MAX_BYTES as u64) {
        Ok((text, _)) => Ok(text),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => {
            Err(Error::new(ErrorKind::Storage, format!("cannot read {}: {error}", path.display())))
        }
    }
}

fn load(folder: &Path) -> Result<Option<Checkpoint>, Error> {
    let path = folder.join(PROGRESS);
    let damaged = |problem: &dyn std::fmt::Display| {
        let next = "Repair it, or delete its folder to start the job over";
        Error::new(ErrorKind::Storage, format!("cannot read {}: {problem}. {next}", path.display()))
    };
    let text = match read_text(&path, u64::MAX) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| damaged(&error))?.0,
    };
    let value: Value = serde_json::from_str(&text).map_err(|error| damaged(&error))?;
    if value["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
        let problem =
            format!("{} is from a later release of agentd; update this one", path.display());
        return Err(Error::new(ErrorKind::Version, problem));
    }
    let lists_sessions = value.get("uncommitted").is_some();
    let has_warning_kinds = value.get("warningKinds").is_some();
    let mut checkpoint = Checkpoint::deserialize(value).map_err(|error| damaged(&error))?;
    if !lists_sessions {
        checkpoint.rebuild_uncommitted();
    }
    if !has_warning_kinds {
        checkpoint.rebuild_warning_kinds();
    }
    Ok(Some(checkpoint))
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::new(ErrorKind::Storage, format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warning::{Warning, WarningKind};

    const OLD_WARNINGS: [&str; 4] = [
        "the changes of the blocked task t1 are in `git stash list`",
        "the tracker is behind: GitHub: HTTP 502",
        "these have uncommitted changes that are not known to be a finished task's: a",
        "its commits now go on the branch main",
    ];

    fn stored_and_loaded(checkpoint: &Value) -> Checkpoint {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(PROGRESS), checkpoint.to_string()).unwrap();
        load(folder.path()).unwrap().unwrap()
    }

    #[test]
    fn warnings_that_were_stored_without_kinds_get_them_from_their_text() {
        let fixture = include_str!("../../../tests/fixtures/job-v1/progress.json");
        let mut old: Value = serde_json::from_str(fixture).unwrap();
        old["warnings"] = to_value(&OLD_WARNINGS);
        let mut checkpoint = stored_and_loaded(&old);

        let set_aside =
            |id: &str| checkpoint.latest_warning(&WarningKind::SetAside(id.into())).cloned();
        assert_eq!(["t1", "t"].map(set_aside), [Some(OLD_WARNINGS[0].into()), None]);
        checkpoint.withdraw_warnings(&WarningKind::TrackerBehind);
        checkpoint.withdraw_warnings(&WarningKind::LeftOut);
        assert_eq!(checkpoint.job.warnings, [OLD_WARNINGS[0], OLD_WARNINGS[3]]);
    }

    #[test]
    fn a_warning_keeps_its_kind_and_one_that_only_reads_alike_gets_none() {
        let mut checkpoint = Checkpoint::default();
        checkpoint.warn(Warning::tracker_behind("it is down"));
        checkpoint.warn(OLD_WARNINGS[1].to_owned());

        let mut checkpoint = stored_and_loaded(&to_value(&checkpoint));
        checkpoint.withdraw_warnings(&WarningKind::TrackerBehind);
        assert_eq!(checkpoint.job.warnings, [OLD_WARNINGS[1]]);
    }
}
