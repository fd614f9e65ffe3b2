//! What is known of one worktree. Its record outlives its folder, so that the folder can be made again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use agentd_platform::blocking;
use agentd_protocol::{
    Error, ErrorKind,
    disk::{PRIVATE_MODE, replace},
    json::{is_default, to_value},
    text::read_text,
};
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    locks::{Access, Lock},
    unwritable,
};

pub(crate) const VERSION: u32 = 1;
pub(crate) const PORTS: u16 = 20;
/// No more of a file is searched for conflict markers or for secrets.
pub(crate) const MAX_SEARCHED_BYTES: u64 = 64 << 20;
/// Beside a repository's worktrees, whose names never start with a dot.
pub(crate) const RECORDS: &str = ".records";
/// A lock that was just dropped may linger in a process that is being started.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Worktree {
    pub folder: PathBuf,
    pub(crate) record: Record,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub version: u32,
    pub name: String,
    pub branch: String,
    /// The root of the checkout whose configuration it has.
    pub origin: PathBuf,
    /// The git folder that all checkouts of the repository share.
    pub repository: PathBuf,
    /// Its own git folder, within that.
    pub git_folder: PathBuf,
    /// `None` for a copy of a checkout with a detached `HEAD`.
    pub target: Option<String>,
    /// The commit of the target that its files were last brought to.
    pub base: String,
    /// If its work is not what differs from the target's commits, the commit that it differs from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// `start` holds the user's uncommitted changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_carried: bool,
    /// It is a copy that agentd has made for one task of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_temporary: bool,
    pub state: State,
    pub first_port: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The files of all the sessions that have worked in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<PathBuf>,
    /// Unix milliseconds. What its sessions did until then is on its branch, or in `merged`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved_at: u64,
    /// A commit with the files as a landing has left them, while its branch may lack those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<String>,
    /// The lines that open and close the conflicts which landings have put into its files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<String>,
    /// Unix milliseconds. Ignored files that are no newer were copied or made by the set-up.
    pub ready_at: u64,
    /// Whether anything but the set-up has run in its folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_been_used: bool,
    /// Whether the set-up command has passed, once it has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_set_up: Option<bool>,
    /// What the set-up and checks have written, with each file's stamp. It stays out of commits
    /// until it changes again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_products: BTreeMap<String, String>,
    /// The files and folders in no commit that the last landing's set-up and check made by themselves.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub made_again: BTreeSet<String>,
    /// When that check ended, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked_at: u64,
    /// Those of the commits that a landing has squashed, until it lands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<Conflicts>,
    /// Set while its files are being changed to another tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moving: Option<Move>,
    /// Set from when it counts as removed until its folder and its refs are gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removal: Option<Removal>,
    /// It is stored before the target moves, so only the target says whether that happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landing: Option<PastLanding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// The commit that was last pushed for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pushed: Option<String>,
    /// Someone else deleted its folder, and the session's changes have yet to be made again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_deleted: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum State {
    /// Its folder is being made, and holds nobody's work.
    #[default]
    Creating,
    Present,
    /// Its folder is gone or going, and its work is on its branch.
    Saved,
    /// The same for one that had no work, and has no branch.
    Removed,
}

/// The latest session to work in a worktree.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub session_id: String,
    pub file: PathBuf,
}

/// What a landing has left for the agent to resolve.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Conflicts {
    pub files: Vec<String>,
    /// As `update-index --index-info` takes them.
    pub stages: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Move {
    /// Trees.
    pub from: String,
    pub to: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Removal {
    /// Its branch is deleted only while it is at this commit, as after a crash it may become someone else's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch_tip: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PastLanding {
    pub commit: String,
    pub previous: String,
}

impl Worktree {
    /// `None` if no worktree has had that folder.
    pub(crate) fn load(folder: &Path) -> Result<Option<Self>> {
        let path = beside(folder, RECORDS).with_added_extension("json");
        let damaged = |problem: &dyn std::fmt::Display| {
            let problem = format!(
                "cannot read {}: {problem}. The worktree's files are in {}",
                path.display(),
                folder.display()
            );
            Error::new(ErrorKind::Storage, problem)
        };
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| damaged(&error))?,
        };
        let value: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if value["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            let problem =
                format!("{} is from a later release of agentd; update this one", path.display());
            return Err(Error::new(ErrorKind::Version, problem));
        }
        let record = Record::deserialize(value).map_err(|error| damaged(&error))?;
        Ok(Some(Self { folder: folder.into(), record }))
    }

    pub fn name(&self) -> &str {
        &self.record.name
    }

    pub fn branch(&self) -> &str {
        &self.record.branch
    }

    pub fn target(&self) -> Option<&str> {
        self.record.target.as_deref()
    }

    pub fn origin(&self) -> &Path {
        &self.record.origin
    }

    pub fn repository(&self) -> &Path {
        &self.record.repository
    }

    pub fn owner(&self) -> Option<&Owner> {
        self.record.owner.as_ref()
    }

    /// Unix milliseconds. A folder that is made again has what its sessions did until then.
    pub fn saved_at(&self) -> u64 {
        self.record.saved_at
    }

    pub fn is_temporary(&self) -> bool {
        self.record.is_temporary
    }

    pub fn is_set_up(&self) -> bool {
        self.record.is_set_up == Some(true)
    }

    /// Those of the files that have the markers of a landing's conflict. It reads them.
    pub fn with_markers(&self, mut files: Vec<String>) -> Vec<String> {
        let marks = &self.record.marks;
        files.retain(|file| {
            !marks.is_empty()
                && read_text(&self.folder.join(file), MAX_SEARCHED_BYTES)
                    .is_ok_and(|(text, _)| marks.iter().any(|mark| text.contains(mark)))
        });
        files
    }

    pub fn has_failed_set_up(&self) -> bool {
        self.record.is_set_up == Some(false)
    }

    /// Whether agentd has removed its folder.
    pub fn is_removed(&self) -> bool {
        matches!(self.record.state, State::Saved | State::Removed)
    }

    /// The same place in the checkout that it came from.
    pub fn in_origin(&self, path: &Path) -> PathBuf {
        rebased(path, &self.folder, self.origin())
    }

    /// The other way round.
    pub fn within(&self, path: &Path) -> PathBuf {
        rebased(path, self.origin(), &self.folder)
    }

    /// A file for other features to keep with the worktree. It goes when the worktree's work lands.
    pub fn touched_file(&self) -> PathBuf {
        beside(&self.folder, crate::TOUCHED)
    }

    pub fn last_used(&self) -> SystemTime {
        let time = self.lock_path("use").metadata().and_then(|file| file.modified());
        time.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// For a run. It keeps landings and removals out, and not other runs.
    pub async fn share(&self) -> Result<Lock> {
        Lock::take(&self.lock_path("use"), Access::Shared).await
    }

    pub fn try_share(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.lock_path("use"), Access::Shared)
    }

    /// `None` while a run or a landing uses it.
    pub fn try_take(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.lock_path("use"), Access::Sole)
    }

    /// For a landing or a removal.
    pub async fn take(&self) -> Result<Lock> {
        let path = self.lock_path("use");
        tokio::time::timeout(LOCK_PATIENCE, Lock::take(&path, Access::Sole)).await.map_err(
            |_| {
                let problem = format!(
                    "a session is working in the worktree {}; wait for it, or abort it",
                    self.name()
                );
                Error::new(ErrorKind::Busy, problem)
            },
        )?
    }

    /// For whoever makes it ready, as two runs may begin in it at once.
    pub async fn take_for_preparing(&self) -> Result<Lock> {
        Lock::take(&self.lock_path("preparing"), Access::Sole).await
    }

    /// The turn to move a branch of its repository. `None` while another landing has it.
    pub fn try_take_turn(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.folder.with_file_name(".landing"), Access::Sole)
    }

    pub async fn take_turn(&self) -> Result<Lock> {
        Lock::take(&self.folder.with_file_name(".landing"), Access::Sole).await
    }

    /// For a git command that goes through the repository's worktrees. Git fails if it meets one that
    /// another command has only half added.
    pub(crate) async fn take_gits_list(&self) -> Result<Lock> {
        Lock::take(&self.folder.with_file_name(".list"), Access::Sole).await
    }

    /// For whoever has waited for a lock.
    pub async fn reload(&mut self) -> Result<()> {
        let folder = self.folder.clone();
        if let Some(current) = blocking(move || Self::load(&folder)).await? {
            *self = current;
        }
        Ok(())
    }

    pub async fn set_owner(&mut self, owner: Owner) -> Result<()> {
        if self.owner() == Some(&owner) {
            return Ok(());
        }
        self.change(|record| {
            if !record.sessions.contains(&owner.file) {
                record.sessions.push(owner.file.clone());
            }
            record.owner = Some(owner);
        })
        .await
    }

    /// Changes the record as it is on disk, whoever has written it last.
    pub(crate) async fn change(
        &mut self,
        change: impl FnOnce(&mut Record) + Send + 'static,
    ) -> Result<()> {
        let known = self.clone();
        *self = blocking(move || {
            let _writing = Lock::take_briefly(&known.lock_path("record"))?;
            let mut current = Self::load(&known.folder)?.unwrap_or(known);
            change(&mut current.record);
            current.save()?;
            Ok(current)
        })
        .await?;
        Ok(())
    }

    pub(crate) fn save(&self) -> Result<()> {
        let path = self.record_path();
        let text = format!("{:#}\n", to_value(&self.record));
        replace(&path, PRIVATE_MODE, &text).map_err(unwritable(&path))
    }

    /// For one that nothing refers to.
    pub(crate) fn forget(&self) {
        let _ = fs::remove_file(self.record_path());
        for kind in ["use", "preparing", "record"] {
            let _ = fs::remove_file(self.lock_path(kind));
        }
    }

    /// Where its files that no commit holds are kept.
    pub(crate) fn kept_folder(&self) -> PathBuf {
        beside(&self.folder, ".kept")
    }

    /// Where its folder goes to be deleted, so that no half of it is ever in place.
    pub(crate) fn doomed_folder(&self) -> PathBuf {
        beside(&self.folder, ".deleting")
    }

    /// The same for its git folder, which may be on another disk.
    pub(crate) fn doomed_git_folder(&self) -> PathBuf {
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        self.repository().join(format!("agentd-deleting-{name}"))
    }

    /// Where files wait while a check runs without them.
    pub(crate) fn aside_folder(&self) -> PathBuf {
        beside(&self.folder, ".aside")
    }

    /// A ref that keeps a commit of its own from being collected.
    pub(crate) fn own_ref(&self, purpose: &str) -> String {
        let name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        format!("refs/agentd-saved/{name}/{purpose}")
    }

    pub(crate) fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.record.branch)
    }

    fn record_path(&self) -> PathBuf {
        beside(&self.folder, RECORDS).with_added_extension("json")
    }

    fn lock_path(&self, kind: &str) -> PathBuf {
        beside(&self.folder, ".locks").with_added_extension(kind)
    }
}

/// `REPOSITORY/PLACE/NAME` for `REPOSITORY/NAME`.
fn beside(folder: &Path, place: &str) -> PathBuf {
    folder.with_file_name(place).join(folder.file_name().unwrap_or_default())
}

fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(below) => to.iter().chain(below).collect(),
        Err(_) => path.into(),
    }
}
