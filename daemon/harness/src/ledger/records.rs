//! The session entries that refer to the ledger. Content stays in the ledger's store.

use std::path::Path;

use agentd_protocol::{Entry, EntryBody, Moment, RestoreKind, json::is_default, json::to_value};
use agentd_workspace::Change;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const VERSION: u32 = 1;
/// How many of its paths an entry names, for whoever reads the session file.
const MAX_NAMED: usize = 20;

/// The data of a `custom` entry of ours.
pub trait Record: Serialize + DeserializeOwned {
    const TYPE: &str;

    fn entry(&self) -> EntryBody {
        let mut data = serde_json::json!({ "version": VERSION });
        agentd_protocol::json::merge(&mut data, to_value(self));
        EntryBody::Custom { custom_type: Self::TYPE.into(), data: Some(data) }
    }

    fn of(entry: &Entry) -> Option<Self> {
        Self::deserialize(entry.custom_data(Self::TYPE)?).ok()
    }
}

/// A call that changed files.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StepRecord {
    /// Its id in the ledger.
    pub step: String,
    /// The entry of the reply that made the call, or that started its subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The session of the subagent that made it, itself or through its own subagents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// For the step that `session revert` makes: the entry that it takes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverts: Option<String>,
    /// An attempt made it in a copy of the files, so it is in the session's own only once a restore applies it.
    #[serde(skip_serializing_if = "is_default")]
    pub elsewhere: bool,
    pub paths: Vec<String>,
}

/// Is stored before a restore writes anything. Its step holds what it replaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct RestoreRecord {
    pub step: String,
    pub kind: RestoreKind,
    /// The steps that it takes out of the files.
    pub reversed: Vec<String>,
    /// The steps that it puts into them.
    pub applied: Vec<String>,
    /// It brings back what an earlier restore replaced, which may be someone else's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovers: bool,
    pub paths: Vec<String>,
}

/// Makes a move last: Pi's format has no pointer, only a last line.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveRecord {
    pub kind: RestoreKind,
    /// The leaf that was left. If `files` moved too, that is the restore's entry.
    pub from: Option<String>,
    pub files: bool,
    /// A file could not be written, so the restore's steps are only partly in the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete: bool,
}

/// Ends a run that took more than one prompt, and names its first.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRecord {
    pub prompt_id: String,
}

/// A file as the model last saw it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SeenRecord {
    pub path: String,
    /// The hash of its content in the ledger, or the stamp of one that is too large.
    pub content: String,
    /// The reply that had not seen it yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_reply: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partly: bool,
    /// The model has been told that the file has changed, and to read it again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warned: bool,
}

/// The whole folder at one moment, as version 0.1 saved it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CheckpointRecord {
    pub tree: String,
    pub moment: Moment,
}

impl Record for StepRecord {
    const TYPE: &str = "agentd.step";
}

impl Record for RestoreRecord {
    const TYPE: &str = "agentd.restore";
}

impl Record for MoveRecord {
    const TYPE: &str = "agentd.move";
}

impl Record for RunRecord {
    const TYPE: &str = "agentd.run";
}

impl Record for SeenRecord {
    const TYPE: &str = "agentd.seen";
}

impl Record for CheckpointRecord {
    const TYPE: &str = "agentd.checkpoint";

    /// The id goes on git's command line, so anything but a hash is no record.
    fn of(entry: &Entry) -> Option<Self> {
        let record = Self::deserialize(entry.custom_data(Self::TYPE)?).ok()?;
        let is_hash = record.tree.len() == 40 && record.tree.bytes().all(|b| b.is_ascii_hexdigit());
        is_hash.then_some(record)
    }
}

/// An entry of a session that worked in `copy`, as one of the session that works in `root`.
pub fn grafted(entry: Entry, copy: &Path, root: &Path) -> Entry {
    let body = if let Some(step) = StepRecord::of(&entry) {
        StepRecord { elsewhere: true, ..step }.entry()
    } else if let Some(seen) = SeenRecord::of(&entry)
        && let Ok(below) = Path::new(&seen.path).strip_prefix(copy)
    {
        SeenRecord { path: root.join(below).to_string_lossy().into(), ..seen }.entry()
    } else {
        return entry;
    };
    Entry { body, ..entry }
}

pub(super) fn named(changes: &[Change]) -> Vec<String> {
    let files = changes.iter().filter(|change| change.is_of_a_file());
    let mut paths: Vec<_> = files.map(|change| change.path.to_string_lossy().into()).collect();
    paths.dedup();
    paths.truncate(MAX_NAMED);
    paths
}
