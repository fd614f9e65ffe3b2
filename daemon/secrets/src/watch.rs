//! Learns the values in a project's and a user's secret files, and keeps up as those change.
//!
//! A value is never forgotten: one that was replaced or moved away may be printed all the same.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use agentd_protocol::{disk::is_settled, text::read_text};
use parking_lot::{Mutex, RwLock};

use crate::{
    files, shapes,
    values::{self, Kind, Learnt, Value},
};

const MAX_FOLDERS: usize = 10_000;
const MAX_FILES: usize = 1_000;
const MAX_FILE_BYTES: u64 = 256 * 1024;
const MAX_VALUES: usize = 4_000;
/// How many names in one text are looked up.
const MAX_MENTIONS: usize = 64;
/// They hold what was fetched or built, and are not searched.
const SKIPPED: [&str; 9] =
    [".git", "node_modules", "target", ".venv", "venv", "__pycache__", ".tox", ".next", ".cache"];
/// From the user's home, beside the keys in `.ssh`.
const IN_HOME: [&str; 18] = [
    ".env",
    ".aws/credentials",
    ".kube/config",
    ".config/gh/hosts.yml",
    ".config/gcloud/application_default_credentials.json",
    ".config/git/credentials",
    ".docker/config.json",
    ".vault-token",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".npmrc",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/auth.json",
];

type PathTest = dyn Fn(&Path) -> bool + Send + Sync;

/// Where to look. All paths are real ones.
pub struct Sources {
    pub cwd: PathBuf,
    pub project: PathBuf,
    /// For a worktree, the checkout that it came from.
    pub origin: Option<PathBuf>,
    pub home: Option<PathBuf>,
    pub agent_homes: Vec<PathBuf>,
    /// Whether the user has forbidden reading a file, which then counts as a secret one.
    pub is_denied: Option<Box<PathTest>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The files that are known, the folders that they are in, and the session's own.
    Near,
    Whole,
}

#[derive(Default)]
pub struct Watch {
    seen: Mutex<Seen>,
    values: RwLock<Arc<Vec<Value>>>,
}

#[derive(Default)]
struct Seen {
    folders: BTreeMap<PathBuf, Folder>,
    files: BTreeMap<PathBuf, (Kind, Option<Stamp>)>,
}

#[derive(Default)]
struct Folder {
    stamp: Option<Stamp>,
    subfolders: Vec<PathBuf>,
    has_secrets: bool,
}

/// The inode, the size and the time of the last change.
type Stamp = (u64, u64, SystemTime);

impl Watch {
    /// Reads what has changed. A file that one of `texts` names is read too, wherever it is.
    pub fn refresh(&self, sources: &Sources, depth: Depth, texts: &[&str]) {
        let mut seen = self.seen.lock();
        if seen.folders.is_empty() {
            seen.add_users_files(sources);
        }
        let telling = seen.folders.iter().filter(|(_, folder)| folder.has_secrets);
        let mut pending: VecDeque<_> = match depth {
            Depth::Near => telling.map(|(path, _)| path.clone()).collect(),
            Depth::Whole => VecDeque::new(),
        };
        for near in [&sources.project, &sources.cwd].into_iter().chain(&sources.origin) {
            if !pending.contains(near) {
                pending.push_back(near.clone());
            }
        }
        for _ in 0..MAX_FOLDERS {
            let Some(path) = pending.pop_front() else { break };
            let folder = seen.list(&path, sources);
            if depth == Depth::Whole {
                pending.extend(
                    folder.subfolders.iter().filter(|below| **below != sources.cwd).cloned(),
                );
            }
        }
        for text in texts {
            seen.add_mentioned(text, sources);
        }
        let learnt = seen.read_changed();
        self.learn(learnt);
    }

    pub(crate) fn values(&self) -> Arc<Vec<Value>> {
        self.values.read().clone()
    }

    pub(crate) fn learn(&self, learnt: Vec<Value>) {
        let mut values = self.values.write();
        for value in learnt {
            if values.len() < MAX_VALUES && !values.contains(&value) {
                Arc::make_mut(&mut values).push(value);
            }
        }
    }

    pub fn carry(&self) -> Learnt {
        Learnt(self.values.read().to_vec())
    }

    pub fn take_up(&self, learnt: Learnt) {
        self.learn(learnt.0);
    }
}

impl Seen {
    fn add_users_files(&mut self, sources: &Sources) {
        for home in &sources.agent_homes {
            for name in ["mcp.json", "mcp-auth.json"] {
                self.add(home.join(name), Kind::Mixed);
            }
        }
        let Some(home) = &sources.home else { return };
        let in_ssh = fs::read_dir(home.join(".ssh")).into_iter().flatten().flatten();
        let keys = in_ssh.map(|entry| entry.path()).filter(|path| files::is_secret(path, None, []));
        for path in IN_HOME.iter().map(|below| home.join(below)).chain(keys) {
            let kind = if path.ends_with(".env") { Kind::Private } else { Kind::Mixed };
            self.add(path, kind);
        }
    }

    /// Lists it again if it has changed.
    fn list(&mut self, path: &Path, sources: &Sources) -> &Folder {
        let stamp = stamp_of(path);
        if self.folders.get(path).is_none_or(|known| stamp.is_none() || known.stamp != stamp) {
            let mut folder = Folder { stamp, ..Folder::default() };
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if !SKIPPED.iter().any(|skipped| name == *skipped) {
                        folder.subfolders.push(entry.path());
                    }
                } else if let Some(kind) = kind_of(path, &name.to_string_lossy(), sources) {
                    folder.has_secrets = true;
                    self.add(entry.path(), kind);
                }
            }
            self.folders.insert(path.into(), folder);
        }
        &self.folders[path]
    }

    fn add_mentioned(&mut self, text: &str, sources: &Sources) {
        let is_in_path =
            |byte: u8| byte.is_ascii_alphanumeric() || b"._-/~".contains(&byte) || !byte.is_ascii();
        let words = shapes::runs(text.as_bytes(), is_in_path).map(|place| &text[place]);
        let mut named: Vec<_> = words
            .filter(|word| word.contains(".env") || word.contains("id_") || word.ends_with(".key"))
            .filter(|word| files::has_secret_name(word.rsplit('/').next().unwrap_or_default()))
            .collect();
        named.dedup();
        for word in named.into_iter().take(MAX_MENTIONS) {
            let path = sources
                .cwd
                .join(agentd_protocol::paths::expand_home_in(sources.home.as_deref(), word));
            if let Ok(real) = path.canonicalize() {
                self.add(real, Kind::Private);
            }
        }
    }

    fn add(&mut self, path: PathBuf, kind: Kind) {
        if self.files.len() < MAX_FILES {
            self.files.entry(path).or_insert((kind, None));
        }
    }

    fn read_changed(&mut self) -> Vec<Value> {
        let mut learnt = Vec::new();
        for (path, (kind, known)) in &mut self.files {
            let Some(found) = path.metadata().ok().filter(fs::Metadata::is_file) else { continue };
            let stamp = settled(&found);
            if stamp.is_some() && stamp == *known {
                continue;
            }
            *known = stamp;
            if let Ok((text, _)) = read_text(path, MAX_FILE_BYTES) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                learnt.extend(values::of_file(&name, &text, *kind));
            }
        }
        learnt
    }
}

fn kind_of(folder: &Path, name: &str, sources: &Sources) -> Option<Kind> {
    if files::has_secret_name(name) {
        return Some(Kind::Private);
    }
    let is_denied = sources.is_denied.as_ref().is_some_and(|is| is(&folder.join(name)));
    (is_denied || files::is_mixed(folder, name)).then_some(Kind::Mixed)
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    settled(&path.metadata().ok()?)
}

/// `None` for a file that has only just changed.
fn settled(found: &fs::Metadata) -> Option<Stamp> {
    let changed = SystemTime::UNIX_EPOCH
        + Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32);
    is_settled(changed).then(|| (found.ino(), found.len(), changed))
}
