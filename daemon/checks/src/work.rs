//! The changes that are to be checked, and the project's files as they were without them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::text::{decode, read_text};
use agentd_workspace::{Change, Content, Ledger, overall};

/// They are no source, whether or not an ignore file says so.
pub const GENERATED: [&str; 7] =
    [".git", "node_modules", "__pycache__", ".venv", ".ruff_cache", ".pytest_cache", ".mypy_cache"];
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Git is asked about each ignored file, up to this many.
const MAX_ASKED: usize = 20;

pub struct Work {
    pub ledger: Arc<Ledger>,
    /// One for each source file, by its real path.
    pub changes: BTreeMap<PathBuf, Change>,
    /// Real paths of which it is only known that they, or something in them, changed.
    pub more: BTreeSet<PathBuf>,
    /// Files that were read before the run could change them, for when the ledger keeps no content.
    pub read_early: BTreeMap<PathBuf, String>,
}

/// The project's files at one moment.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    Before(&'a Work),
    Now,
}

impl Work {
    pub fn none(ledger: Arc<Ledger>) -> Self {
        Self {
            ledger,
            changes: BTreeMap::new(),
            more: BTreeSet::new(),
            read_early: BTreeMap::new(),
        }
    }

    /// Keeps the changes to sources. `ours` are the daemon's own folders.
    pub fn of(ledger: Arc<Ledger>, changes: Vec<Change>, ours: &[PathBuf]) -> Self {
        let root = &ledger.project().root;
        let mut changes: BTreeMap<_, _> =
            overall(changes).into_iter().map(|change| (root.join(&change.path), change)).collect();
        let sources = sources(changes.keys().cloned().collect(), &ledger, ours);
        changes.retain(|path, _| sources.contains(path));
        Self { changes, ..Self::none(ledger) }
    }

    pub fn root(&self) -> &Path {
        &self.ledger.project().root
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes.keys().chain(&self.more)
    }

    pub fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }

    /// For a message.
    pub fn name(&self, path: &Path) -> String {
        self.ledger.project().name_of(path).to_string_lossy().into()
    }

    /// Whether a file was there before, with content that nobody has kept.
    pub fn is_lost(&self, path: &Path) -> bool {
        let before = self.changes.get(path).and_then(|change| change.before);
        before.is_some_and(|file| !file.is_saved()) && !self.read_early.contains_key(path)
    }

    fn text_before(&self, path: &Path) -> Option<String> {
        if let Some(change) = self.changes.get(path) {
            let file = change.before?;
            if let Content::Saved(hash) = file.content
                && file.is_regular()
            {
                return self.ledger.content(hash).ok().map(|bytes| decode(&bytes));
            }
        }
        self.read_early.get(path).cloned().or_else(|| Files::Now.text(path))
    }
}

impl Files<'_> {
    pub fn has(self, path: &Path) -> bool {
        match self {
            Self::Before(work) if let Some(change) = work.changes.get(path) => {
                change.before.is_some_and(|file| !file.is_folder())
            }
            Self::Before(_) | Self::Now => path.is_file(),
        }
    }

    pub fn text(self, path: &Path) -> Option<String> {
        match self {
            Self::Before(work) => work.text_before(path),
            Self::Now => read_text(path, MAX_FILE_BYTES).ok().map(|(text, _)| text),
        }
    }

    /// Those that were there then, and are changed or gone now.
    pub fn replaced(self) -> Vec<PathBuf> {
        let Self::Before(work) = self else { return Vec::new() };
        work.changes.keys().filter(|path| self.has(path)).cloned().collect()
    }
}

/// Those of the real paths that are in the project, and neither generated, `ours`, nor ignored and untracked.
pub fn sources(
    mut files: BTreeSet<PathBuf>,
    ledger: &Ledger,
    ours: &[PathBuf],
) -> BTreeSet<PathBuf> {
    let project = ledger.project();
    let is_built = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default();
        GENERATED.iter().any(|generated| name == *generated)
            || name == "target"
                && (folder.parent() == Some(&project.root) || folder.join("CACHEDIR.TAG").exists())
            || ours.iter().any(|ours| ours == folder)
    };
    files.retain(|file| {
        let mut within = file.ancestors().take_while(|above| *above != project.root);
        file.starts_with(&project.root) && !within.any(is_built)
    });
    let mut sources = BTreeSet::from_iter(project.unignored(files.iter().cloned()));
    let ignored = files.difference(&sources).take(MAX_ASKED);
    let tracked: Vec<_> = ignored.filter(|file| ledger.has_tracked(file)).cloned().collect();
    sources.extend(tracked);
    sources
}
