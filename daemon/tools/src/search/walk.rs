//! Walks a tree on several threads, and keeps one page of what is found, in the order of the paths.

use std::{
    collections::BTreeMap,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use ignore::{DirEntry, WalkBuilder, WalkState, overrides::OverrideBuilder};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Workspace, files,
    output::{PATIENCE, page, too_slow},
};

const MAX_THREADS: usize = 8;

pub(super) struct Search {
    pub workspace: Arc<Workspace>,
    pub root: PathBuf,
    pub offset: usize,
    pub limit: usize,
    pub cancel: CancellationToken,
}

/// In one file.
#[derive(Default)]
pub(super) struct Found {
    /// The first of them.
    pub lines: Vec<String>,
    pub total: usize,
}

#[derive(Default)]
struct Kept {
    files: BTreeMap<PathBuf, Vec<String>>,
    held: usize,
    total: usize,
}

impl Found {
    pub fn line(line: String) -> Self {
        Self { lines: vec![line], total: 1 }
    }
}

impl Search {
    /// How many lines it takes to fill the page.
    pub fn needed(&self) -> usize {
        self.offset + self.limit
    }

    /// Each thread gets a `visitor` of its own, which is given an entry and the path to show for it.
    pub fn walk<V>(
        &self,
        glob: Option<&str>,
        is_shallow: bool,
        visitor: impl Fn() -> V,
    ) -> Result<String, String>
    where
        V: FnMut(&DirEntry, &str) -> Option<Found> + Send,
    {
        let Self { root, workspace, cancel, .. } = self;
        root.metadata()
            .map_err(|error| format!("{}: {}", self.shown(root), files::describe(error)))?;
        // It may count from the folder that is searched, or spell out the way there.
        let way = [root.to_string_lossy(), self.shown(root)].map(|way| format!("{way}/"));
        let glob = glob.map(|glob| {
            way.iter()
                .find_map(|way| Some(&glob[glob.starts_with(way).then_some(way.len() - 1)?..]))
                .unwrap_or(glob)
        });
        let mut wanted = OverrideBuilder::new(root);
        let added =
            glob.map(|glob| wanted.add(glob.trim_start_matches("./")).map(drop)).transpose();
        let wanted = added.and_then(|_| wanted.build()).map_err(|error| error.to_string())?;

        let mut walk = WalkBuilder::new(root);
        walk.threads(std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS));
        walk.hidden(false).current_dir(&workspace.cwd).max_depth(is_shallow.then_some(1));
        // In a repository, the ignore files above its root have no say.
        walk.require_git(root.ancestors().any(|folder| folder.join(".git").exists()));
        // As an override of the walk's, the glob would bring ignored files back.
        walk.filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            entry.file_name() != ".git" && !wanted.matched(entry.path(), is_folder).is_ignore()
        });

        let kept = Mutex::new(Kept::default());
        let deadline = Instant::now() + PATIENCE;
        walk.build_parallel().run(|| {
            let mut visit = visitor();
            let kept = &kept;
            Box::new(move |entry| {
                if let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0 || !root.is_dir())
                    && let Some(found) = visit(&entry, &self.shown(entry.path()))
                {
                    kept.lock().add(entry.into_path(), found, self.needed());
                }
                if cancel.is_cancelled() || Instant::now() > deadline {
                    WalkState::Quit
                } else {
                    WalkState::Continue
                }
            })
        });
        match kept.into_inner() {
            _ if cancel.is_cancelled() => Err("The run was aborted.".into()),
            _ if Instant::now() > deadline => Err(too_slow()),
            Kept { total: 0, .. } => Ok("Nothing was found.\n".into()),
            Kept { files, total, .. } => Ok(page(
                files.values().flatten().map(String::as_str),
                self.offset,
                self.limit,
                total,
            )),
        }
    }

    fn shown<'a>(&self, path: &'a Path) -> std::borrow::Cow<'a, str> {
        path.strip_prefix(&self.workspace.cwd).unwrap_or(path).to_string_lossy()
    }
}

impl Kept {
    fn add(&mut self, path: PathBuf, Found { lines, total }: Found, needed: usize) {
        (self.held, self.total) = (self.held + lines.len(), self.total + total);
        self.files.insert(path, lines);
        while let Some(last) = self.files.last_entry()
            && self.held - last.get().len() >= needed
        {
            self.held -= last.remove().len();
        }
    }
}
