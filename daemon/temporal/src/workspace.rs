//! A worker's folder for one job. It is a cache: it saves a clone, and what a build has made.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use agentd_platform::blocking;
use agentd_protocol::disk::{append_privately, create_private_folder};
use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use crate::git::Git;

/// How long an earlier attempt on this machine gets to push and leave.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const KEPT_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
const LOCK: &str = "lock";
/// Work folders that are already on workers' disks have it under this name.
const STORE_FOLDER: &str = "desk";

pub struct Workspace {
    folder: PathBuf,
    /// A bare clone. Only this one talks to the remote, as sessions can write to the other's configuration.
    pub mirror: Git,
    pub checkout: Git,
    /// The folder of the job's store, out of the sessions' reach.
    pub store: PathBuf,
    _lock: File,
}

impl Workspace {
    pub async fn open(work_dir: &Path, job_id: &str) -> Result<Self> {
        let folder = work_dir.join(job_id);
        let unusable = || format!("cannot use {}; see --work-dir", folder.display());
        let lock = lock(&folder).await.with_context(unusable)?;
        let others = work_dir.to_owned();
        blocking(move || {
            remove_unused(&others);
            Ok(())
        })
        .await?;
        let mirror = Git(folder.join("mirror.git"));
        let checkout = Git(folder.join("checkout"));
        let store = folder.join(STORE_FOLDER);
        remove(&store).await?;
        [&mirror.0, &checkout.0, &store]
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .with_context(unusable)?;
        // A worker that was killed may have left these.
        for entry in [mirror.0.clone(), mirror.0.join("refs")]
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
        {
            if entry.path().extension().is_some_and(|end| end == "lock") {
                remove(&entry.path()).await?;
            }
        }
        mirror.run(&["init", "--quiet", "--bare"]).await?;
        Ok(Self { folder, mirror, checkout, store, _lock: lock })
    }

    /// Gives the checkout a new `.git` at `commit`, and leaves its files alone. Whatever a session
    /// has done to the old one is then gone: its commits, its configuration and its hooks. Only
    /// ignored files that it has added by force stay added.
    pub async fn reset_git(&self, branch: &str, commit: &str) -> Result<()> {
        let git = &self.checkout;
        let inner = self.checkout.0.join(".git");
        let index = inner.join("index");
        let old_index = self.folder.join("index");
        let has_index = index.symlink_metadata().is_ok_and(|about| about.is_file())
            && fs::rename(&index, &old_index).is_ok();
        remove(&inner).await?;
        git.run(&["init", "--quiet", "--initial-branch", branch]).await?;
        let mut forced = Vec::new();
        if has_index {
            fs::rename(old_index, &index)?;
            let ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
            forced = git.pipe(&ignored, &[]).await.unwrap_or_default();
            fs::remove_file(index)?;
        }
        let objects = self.mirror.0.join("objects");
        fs::write(inner.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        if git.run(&["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"]).await.is_err()
        {
            git.run(&["config", "user.name", "agentd"]).await?;
            git.run(&["config", "user.email", "agentd@localhost"]).await?;
        }
        let mirror = self.mirror.0.to_string_lossy();
        git.run(&["fetch", "--quiet", "--no-write-fetch-head", &mirror, "refs/tags/*:refs/tags/*"])
            .await?;
        git.run(&["reset", "--quiet", "--refresh", commit, "--"]).await?;
        let _ = git.pipe(&["update-index", "--add", "--remove", "-z", "--stdin"], &forced).await;
        Ok(())
    }

    /// Makes the files those of `HEAD`. Ignored ones stay.
    pub async fn discard_changes(&self) -> Result<()> {
        self.checkout.run(&["reset", "--quiet", "--hard"]).await?;
        self.checkout.run(&["clean", "--quiet", "-ffd"]).await.map(drop)
    }

    /// Stages what it can: a repository inside this one may have no commit.
    pub async fn stage(&self) {
        let _ = self.checkout.run(&["add", "--all", "--ignore-errors"]).await;
    }

    /// Deletes the folder, unless it has work that never reached the remote.
    pub async fn discard(self) {
        if self.mirror.run(&["for-each-ref", "refs/kept-*"]).await.is_ok_and(|kept| kept.is_empty())
        {
            let _ = remove(&self.folder).await;
        }
    }
}

async fn lock(folder: &Path) -> Result<File> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    while Instant::now() < deadline {
        create_private_folder(folder)?;
        let file = append_privately(&folder.join(LOCK))?;
        if file.try_lock().is_ok() {
            file.set_modified(SystemTime::now())?;
            return Ok(file);
        }
        sleep(Duration::from_millis(100)).await;
    }
    bail!("another worker on this machine holds it")
}

/// A job may end on another worker, which cannot tell this one.
fn remove_unused(work_dir: &Path) {
    for folder in fs::read_dir(work_dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(lock) = File::open(folder.join(LOCK)) else { continue };
        let age = lock
            .metadata()
            .and_then(|about| about.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age > Some(KEPT_UNUSED) && folder.join("mirror.git").is_dir() && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

pub async fn remove(path: &Path) -> Result<()> {
    let owned = path.to_owned();
    let remove = move || match owned.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(about) if about.is_dir() => fs::remove_dir_all(owned),
        _ => fs::remove_file(owned),
    };
    let removed = blocking(move || Ok(remove())).await?;
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
