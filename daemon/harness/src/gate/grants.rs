//! What the user has answered "always" to.
//!
//! A session's grants are entries of its file. A project's are files in our home, one each, so that
//! daemons need no lock and the user can delete one by hand. The sandbox keeps commands from both.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use agentd_agent::Log;
use agentd_protocol::{
    Approval, EntryBody, Error, ErrorKind, Extent, disk, json::to_value, socket::digest,
    text::read_text,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Stands for the tool in the grant that lets a file be destroyed unsaved.
pub(super) const DESTROY: &str = "destroy";
/// Stands for the tool in the grant that lets a command leave the sandbox.
pub(super) const OUTSIDE: &str = "outside";
/// Stands for the tool in the grant that lets `web_fetch` reach a private address.
pub(super) const PRIVATE: &str = "private";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What a call asks for: one command with these very arguments, one file, one host, or one tool.
#[derive(Clone, PartialEq)]
pub(super) struct Grant {
    pub tool: String,
    pub subject: String,
    pub wider: Option<Prefix>,
}

/// All commands that start alike, and that ask for no other reasons.
#[derive(Clone, PartialEq)]
pub(super) struct Prefix {
    pub words: String,
    /// The whole command that is being judged.
    pub command: String,
    pub reasons: Vec<String>,
}

/// A project's grants. Its worktrees share them.
#[derive(Clone)]
pub struct GrantStore {
    folder: PathBuf,
    project: PathBuf,
}

/// Those that hold now.
#[derive(Default)]
pub struct Grants(Vec<(Extent, Stored)>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    version: u32,
    tool: String,
    subject: String,
    /// With these, the subject is a prefix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reasons: Option<Vec<String>>,
}

impl Grant {
    pub fn exact(tool: &str, subject: &str) -> Self {
        Self { tool: tool.into(), subject: subject.into(), wider: None }
    }

    pub fn entry(&self) -> EntryBody {
        entry(to_value(&self.stored()))
    }

    fn stored(&self) -> Stored {
        Stored {
            version: VERSION,
            tool: self.tool.clone(),
            subject: self.subject.clone(),
            reasons: None,
        }
    }
}

impl GrantStore {
    pub fn new(home: &Path, project: &Path) -> Self {
        let folder = home.join("approvals").join(format!("{:016x}", digest(project)));
        Self { folder, project: project.into() }
    }

    /// The project's, and those of the session that has this log.
    pub fn load(&self, log: &Log) -> Result<Grants, Error> {
        let mut grants = Vec::new();
        for data in log.custom_data(Grants::ENTRY_TYPE)? {
            if let Some(id) = data["revokes"].as_str() {
                grants.retain(|(extent, stored): &(_, Stored)| stored.id(*extent) != id);
            }
            grants.extend(Stored::deserialize(data).ok().map(|stored| (Extent::Session, stored)));
        }
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let mut of_project: Vec<_> = files.filter_map(|path| self.read(&path)).collect();
        of_project.sort_by(|a, b| a.subject.cmp(&b.subject));
        grants.extend(of_project.into_iter().map(|stored| (Extent::Project, stored)));
        grants.retain(|(_, stored)| stored.version == VERSION);
        Ok(Grants(grants))
    }

    pub(super) fn add(&self, grant: &Grant) -> Result<(), Error> {
        let mut stored = grant.stored();
        if let Some(Prefix { words, reasons, .. }) = grant.wider.clone() {
            stored.subject = words;
            stored.reasons = Some(reasons);
        }
        let mut content = to_value(&stored);
        content["project"] = self.project.to_string_lossy().into();
        let path = self.path_of(&stored.id(Extent::Project));
        disk::create_private_folder(&self.folder)
            .and_then(|()| disk::replace(&path, disk::PRIVATE_MODE, &format!("{content:#}\n")))
            .map_err(|error| failure(&path, error))
    }

    /// Returns the entry that the session has to store, for one of its own.
    pub fn revoke(&self, approval: &Approval) -> Result<Option<EntryBody>, Error> {
        if approval.holds_for == Extent::Session {
            return Ok(Some(entry(json!({ "version": VERSION, "revokes": approval.id }))));
        }
        let path = self.path_of(&approval.id);
        fs::remove_file(&path).map(|()| None).map_err(|error| failure(&path, error))
    }

    /// One that is not under its own name could not be revoked, and so does not count.
    fn read(&self, path: &Path) -> Option<Stored> {
        let content: serde_json::Value =
            serde_json::from_str(&read_text(path, MAX_FILE_BYTES).ok()?.0).ok()?;
        let stored = Stored::deserialize(&content).ok()?;
        let is_ours = content["project"] == *self.project.to_string_lossy();
        (is_ours && path == self.path_of(&stored.id(Extent::Project))).then_some(stored)
    }

    fn path_of(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}

impl Grants {
    pub const ENTRY_TYPE: &str = "agentd.permission";

    pub fn list(&self) -> Vec<Approval> {
        let mut approvals = Vec::new();
        for (extent, stored) in &self.0 {
            let approval = Approval {
                id: stored.id(*extent),
                holds_for: *extent,
                tool: stored.tool.clone(),
                subject: stored.subject.clone(),
                is_prefix: stored.reasons.is_some(),
                reasons: stored.reasons.clone().unwrap_or_default(),
            };
            if !approvals.contains(&approval) {
                approvals.push(approval);
            }
        }
        approvals
    }

    pub(super) fn covering(&self, grant: &Grant) -> Option<Extent> {
        let covers = |stored: &Stored| match (&stored.reasons, &grant.wider) {
            (None, _) => stored.subject == grant.subject,
            (Some(granted), Some(Prefix { command, reasons, .. })) => {
                format!("{command} ").starts_with(&format!("{} ", stored.subject))
                    && reasons.iter().all(|reason| granted.contains(reason))
            }
            (Some(_), None) => false,
        };
        let found = self.0.iter().find(|(_, stored)| stored.tool == grant.tool && covers(stored));
        found.map(|(extent, _)| *extent)
    }
}

impl Stored {
    fn id(&self, extent: Extent) -> String {
        let content = format!("{} {}", to_value(&extent), to_value(self));
        format!("{:08x}", digest(content.as_ref()) >> 32)
    }
}

fn entry(data: serde_json::Value) -> EntryBody {
    EntryBody::Custom { custom_type: Grants::ENTRY_TYPE.into(), data: Some(data) }
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::new(ErrorKind::Storage, format!("cannot change {}: {error}", path.display()))
}
