//! A checkout's files as a tree, and the way from one tree to another. Git runs in the sandbox here.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::blocking;
use agentd_protocol::ChangeKind;

use crate::{
    Result,
    git::{CommandTerms, Git, Toolkit, fields, listed, path_of},
    repository::{Difference, Repository},
};

pub(crate) struct Checkout {
    pub root: PathBuf,
    pub git: Git,
    pub git_for_hooks: Git,
    git_folder: PathBuf,
    toolkit: Toolkit,
}

/// Says of a changed path, and whether it is new, if it stays out of a snapshot. It may read files.
pub(crate) type LeavesOut = Arc<dyn Fn(&Path, bool) -> bool + Send + Sync>;

/// What a snapshot takes beyond the usual, which is every file but ignored ones, new secrets, caches
/// and other repositories.
#[derive(Default)]
pub(crate) struct Selection {
    /// All at or below these is taken.
    pub included: Vec<PathBuf>,
    /// These are taken even from a cache.
    pub written: BTreeSet<PathBuf>,
    pub leaves_out: Option<LeavesOut>,
}

pub(crate) struct Snapshot {
    pub tree: String,
    /// From the base.
    pub changes: Vec<Difference>,
    /// The files and folders that differ from the base, are not ignored, and are not in the tree as
    /// they are. A cache is named as a whole.
    pub left_out: BTreeSet<PathBuf>,
}

/// An index of our own, beside the checkout's. It goes when this is dropped.
struct SpareIndex {
    path: PathBuf,
    git: Git,
}

impl Checkout {
    /// With both folders named, git looks for no other repository, whatever has become of `.git`.
    pub async fn open(root: &Path, git_folder: &Path, toolkit: &Toolkit) -> Result<Self> {
        let terms_in = toolkit.terms_in.clone();
        let folder = root.to_owned();
        let CommandTerms { env, for_files, for_hooks } =
            blocking(move || terms_in(&folder)).await?;
        let git = Git::new(root, &env).with("GIT_DIR", git_folder).with("GIT_WORK_TREE", root);
        Ok(Self {
            root: root.into(),
            git: git.clone().confined(toolkit, for_files),
            git_for_hooks: git.confined(toolkit, for_hooks),
            git_folder: git_folder.into(),
            toolkit: toolkit.clone(),
        })
    }

    pub async fn head(&self) -> Result<String> {
        self.git.run(&["rev-parse", "--verify", "HEAD"]).text().await
    }

    /// The files as they are, whatever is staged or committed. The checkout's own index is not changed.
    pub async fn snapshot(
        &self,
        repository: &Repository,
        base: &str,
        selection: Selection,
    ) -> Result<Snapshot> {
        let included = &selection.included;
        let index = self.spare_index().await?;
        let git = &index.git;
        let mut paths = git.run(&["ls-files", "-z", "--modified"]).paths().await?;
        let mut others =
            git.run(&["ls-files", "-z", "--others", "--exclude-standard"]).paths().await?;
        if !included.is_empty() {
            let mut ignored = git.run(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]);
            for path in included {
                ignored = ignored.arg(path);
            }
            others.extend(ignored.paths().await?);
        }
        let filter = Filter {
            root: self.root.clone(),
            toolkit: self.toolkit.clone(),
            selection: Arc::new(selection),
        };
        let early = filter.clone();
        let (others, mut left_out) = blocking(move || Ok(early.sort_out(others))).await?;
        paths.extend(others);
        if !paths.is_empty() {
            let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git.run(&update).input(listed(paths)).done().await?;
        }
        let mut tree = git.run(&["write-tree"]).text().await?;

        // The agent may have staged or committed what is to stay out.
        let all = repository.differences(base, &tree).await?;
        let (changes, dropped) = blocking(move || Ok(filter.sort_out_changes(all))).await?;
        if !dropped.is_empty() {
            let (differences, named): (Vec<_>, Vec<_>) = dropped.into_iter().unzip();
            left_out.extend(named);
            unstage(git, &differences).await?;
            tree = git.run(&["write-tree"]).text().await?;
        }
        Ok(Snapshot { tree, changes, left_out })
    }

    /// Writes the files that differ between two trees, whatever is in their place, and leaves the
    /// second in the index. Doing it again after a crash finishes it.
    pub async fn change_files(&self, from: &str, to: &str) -> Result<()> {
        self.git.run(&["read-tree", "--reset", from]).done().await?;
        self.git.run(&["read-tree", "--reset", "-u", from, to]).done().await
    }

    /// The files that differ from the index and are not ignored, each with its [`stamp`].
    pub async fn dirty(&self) -> Result<Vec<(PathBuf, String)>> {
        let arguments = ["ls-files", "-z", "--modified", "--others", "--exclude-standard"];
        let mut paths = self.git.run(&arguments).paths().await?;
        let root = self.root.clone();
        let is_cache = self.toolkit.is_cache;
        blocking(move || {
            paths.retain(|path| cache_around(&root, path, is_cache).is_none());
            Ok(paths.into_iter().map(|path| (path.clone(), stamp(&root.join(path)))).collect())
        })
        .await
    }

    /// A copy of the index knows which files are unchanged, so that they need not be read.
    async fn spare_index(&self) -> Result<SpareIndex> {
        let path = self.git_folder.join(format!("agentd-index-{}", uuid::Uuid::new_v4().simple()));
        let index = SpareIndex { git: self.git.clone().with("GIT_INDEX_FILE", &path), path };
        let own = self.git_folder.join("index");
        if own.exists() {
            self.git.program("cp", &["-p", "--"]).arg(own).arg(&index.path).done().await?;
        } else {
            index.git.run(&["read-tree", "HEAD"]).done().await?;
        }
        self.clear_flags(&index.git).await?;
        Ok(index)
    }

    /// Git does not look at a file that is marked as unchanged, but a check does.
    async fn clear_flags(&self, git: &Git) -> Result<()> {
        let entries = git.run(&["ls-files", "-z", "-v"]).bytes().await?;
        let flagged =
            fields(&entries).filter(|entry| entry[0].is_ascii_lowercase() || entry[0] == b'S');
        let mut paths: Vec<_> = flagged.map(|entry| path_of(&entry[2..])).collect();
        if paths.is_empty() {
            return Ok(());
        }
        let sparse = git.run(&["config", "--bool", "core.sparseCheckout"]).answer().await?;
        if sparse.as_deref() == Some("true") {
            let root = self.root.clone();
            paths = blocking(move || {
                paths.retain(|path| root.join(path).symlink_metadata().is_ok());
                Ok(paths)
            })
            .await?;
        }
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            git.run(&["update-index", flag, "-z", "--stdin"]).input(listed(&paths)).done().await?;
        }
        Ok(())
    }
}

impl Drop for SpareIndex {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// What stays out of one snapshot.
#[derive(Clone)]
struct Filter {
    root: PathBuf,
    toolkit: Toolkit,
    selection: Arc<Selection>,
}

impl Filter {
    /// For untracked files: those to take, and what is left out.
    fn sort_out(&self, paths: Vec<PathBuf>) -> (Vec<PathBuf>, BTreeSet<PathBuf>) {
        let mut taken = Vec::new();
        let mut left_out = BTreeSet::new();
        for path in paths {
            // Git lists another repository by its folder, and could only record which commit that has.
            let is_repository = path.as_os_str().as_bytes().ends_with(b"/");
            match self.left_out_as(&path, true) {
                Some(named) => _ = left_out.insert(named),
                None if is_repository => _ = left_out.insert(path.components().collect()),
                None => taken.push(path),
            }
        }
        (taken, left_out)
    }

    fn sort_out_changes(
        &self,
        changes: Vec<Difference>,
    ) -> (Vec<Difference>, Vec<(Difference, PathBuf)>) {
        let mut taken = Vec::new();
        let mut dropped = Vec::new();
        let has_submodules = self.root.join(".gitmodules").exists();
        for difference in changes {
            let is_new = difference.change == ChangeKind::Added;
            match self.left_out_as(&difference.path, is_new) {
                Some(named) => dropped.push((difference, named)),
                None if is_new && difference.is_submodule() && !has_submodules => {
                    dropped.push((difference.clone(), difference.path));
                }
                None => taken.push(difference),
            }
        }
        (taken, dropped)
    }

    /// The path itself, or the cache that it lies in. `None` if it is taken.
    fn left_out_as(&self, path: &Path, is_new: bool) -> Option<PathBuf> {
        let Selection { included, written, leaves_out } = &*self.selection;
        if included.iter().any(|included| path.starts_with(included)) {
            return None;
        }
        if is_new
            && !written.contains(path)
            && let Some(cache) = cache_around(&self.root, path, self.toolkit.is_cache)
        {
            return Some(cache.into());
        }
        let is_new_secret = is_new && (self.toolkit.is_secret)(&self.root.join(path));
        let is_unwanted = leaves_out.as_ref().is_some_and(|leaves_out| leaves_out(path, is_new));
        if is_new_secret || is_unwanted { Some(path.into()) } else { None }
    }
}

/// Takes these changes back in the index alone.
pub(crate) async fn unstage(git: &Git, differences: &[Difference]) -> Result<()> {
    let mut entries = Vec::new();
    for Difference { path, old: (mode, object), .. } in differences {
        entries.extend(format!("{mode} {object}\t").bytes());
        entries.extend(listed([path]));
    }
    git.run(&["update-index", "-z", "--index-info"]).input(entries).done().await
}

/// The outermost cache or Python environment that a path from `root` is in, or is.
pub(crate) fn cache_around<'a>(
    root: &Path,
    path: &'a Path,
    is_cache: fn(&Path) -> bool,
) -> Option<&'a Path> {
    let is_made_again = |above: &&Path| {
        let real = root.join(above);
        !above.as_os_str().is_empty() && (is_cache(&real) || real.join("pyvenv.cfg").exists())
    };
    path.ancestors().filter(is_made_again).last()
}

/// Changes whenever the file does. It is empty where there is none.
pub(crate) fn stamp(path: &Path) -> String {
    let stamp =
        |file: fs::Metadata| format!("{}.{}:{}", file.mtime(), file.mtime_nsec(), file.len());
    path.symlink_metadata().map(stamp).unwrap_or_default()
}
