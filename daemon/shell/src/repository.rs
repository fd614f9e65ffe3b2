//! What a git command's meaning depends on, read from the repository's own files. Git is not run.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use agentd_protocol::{git_folders, text::read_text};

use crate::RecordedCheckouts;

pub(crate) const PUSH_TO_DEFAULT: &str = "pushes to the default branch";

/// With this format for submodules, git also enters the checkouts that only the history records.
pub(crate) const INNER_DIFFS: &str = "diff";

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SUBMODULES: usize = 256;
/// Settings that make a command which only reads run a program. `path` includes further settings.
const RUNNING: [&str; 9] =
    ["clean", "smudge", "process", "textconv", "command", "external", "program", "driver", "path"];
/// With these, reading may fetch, through whatever program the settings name.
const FETCHING: [&str; 2] = ["promisor", "partialclone"];
const TRANSPORTS: [&str; 6] =
    ["sshcommand", "uploadpack", "helper", "askpass", "gitproxy", "allow"];
/// `git status` and `git diff` run it, when they refresh the index.
const INDEX_HOOK: &str = "post-index-change";

pub struct Repository {
    root: PathBuf,
    /// The worktree's own folder, and the one that all worktrees share. Most often they are the same.
    own: PathBuf,
    shared: PathBuf,
    settings: OnceCell<Vec<(String, String)>>,
}

impl Repository {
    /// The one that git would find from a folder, which may be a bare one among a project's files.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|root| {
            let is_bare = || {
                root.join("HEAD").is_file()
                    && (root.join("refs").is_dir() || root.join("commondir").exists())
            };
            match git_folders::own(root) {
                Some(own) => Some(Self::new(root, own)),
                None if is_bare() => Some(Self::new(root, root.into())),
                None => None,
            }
        })
    }

    fn new(root: &Path, own: PathBuf) -> Self {
        let shared = git_folders::shared(&own);
        Self { root: root.into(), own, shared, settings: OnceCell::new() }
    }

    /// These, and all in them that git looks into for their status, be they submodules or only added.
    /// `None` if they cannot all be listed.
    pub(crate) fn with_inner(outer: Vec<Self>, recorded: RecordedCheckouts) -> Option<Vec<Self>> {
        let mut pending = outer;
        let mut all = Vec::new();
        while let Some(repository) = pending.pop() {
            let moved = repository.values_of("worktree").map(|path| repository.own.join(path));
            let trees = moved.chain([repository.root.clone()]).flat_map(fs::canonicalize);
            for tree in BTreeSet::from_iter(trees) {
                for root in recorded(&repository.own, &tree)? {
                    if let Some(own) = git_folders::own(&root) {
                        pending.push(Self::new(&root, own));
                    }
                }
            }
            all.push(repository);
            if all.len() > MAX_SUBMODULES {
                return None;
            }
        }
        Some(all)
    }

    /// The files and folders that say what git runs, whether or not they exist.
    pub fn configuration(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for folder in self.folders() {
            paths.extend(
                ["config", "config.worktree", "commondir", "hooks"].map(|it| folder.join(it)),
            );
        }
        paths.extend(self.hook_folders());
        paths.extend(self.values_of("path").map(|included| self.shared.join(included)));
        paths
    }

    pub fn settings_file(&self) -> PathBuf {
        self.shared.join("config")
    }

    pub(crate) fn has_file_monitor(&self) -> bool {
        self.values_of("fsmonitor").next().is_some()
    }

    /// Whether a command that only reads might run another program than a file monitor.
    pub(crate) fn names_a_program(&self) -> bool {
        let has = |names: &[&str]| {
            names.iter().flat_map(|name| self.values_of(name)).any(|it| !is_large_file_filter(it))
        };
        let mut hooks =
            self.folders().into_iter().map(|it| it.join("hooks")).chain(self.hook_folders());
        has(&RUNNING)
            || self.values_of("submodule").any(|format| format == INNER_DIFFS)
            || has(&FETCHING) && has(&TRANSPORTS)
            || hooks.any(|folder| folder.join(INDEX_HOOK).exists())
    }

    pub(crate) fn has_remote(&self, name: &str) -> bool {
        read(&self.settings_file())
            .is_some_and(|text| text.contains(&format!("[remote \"{name}\"]")))
    }

    pub(crate) fn branch(&self) -> Option<String> {
        let head = read(&self.own.join("HEAD"))?;
        Some(head.trim().strip_prefix("ref: refs/heads/")?.into())
    }

    /// Of any remote. Where none says which it is, the usual names count.
    pub(crate) fn is_default_branch(&self, branch: &str) -> bool {
        let remotes = subfolders(&self.shared.join("refs/remotes"));
        let heads = remotes.filter_map(|remote| {
            let head = read(&remote.join("HEAD"))?;
            Some(head.trim().strip_prefix("ref: refs/remotes/")?.split_once('/')?.1.to_owned())
        });
        is_usual_default(branch) || heads.into_iter().any(|head| head == branch)
    }

    /// Its own, its worktrees' and its submodules'.
    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.shared.clone()];
        folders.extend(subfolders(&self.shared.join("worktrees")));
        if !folders.contains(&self.own) {
            folders.push(self.own.clone());
        }
        // A submodule's name may have slashes in it.
        let mut pending = vec![self.shared.join("modules")];
        for _ in 0..MAX_SUBMODULES {
            let Some(folder) = pending.pop() else { break };
            if folder.join("HEAD").is_file() {
                pending.push(folder.join("modules"));
                folders.push(folder);
            } else {
                pending.extend(subfolders(&folder));
            }
        }
        folders
    }

    fn hook_folders(&self) -> Vec<PathBuf> {
        self.values_of("hookspath").map(|path| self.root.join(path)).collect()
    }

    fn values_of(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let settings = self.settings.get_or_init(|| self.read_settings());
        settings.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    /// Each name in lower case, with its value. Sections are ignored, so none can hide a name.
    fn read_settings(&self) -> Vec<(String, String)> {
        let files = self
            .folders()
            .into_iter()
            .flat_map(|it| [it.join("config"), it.join("config.worktree")]);
        let text: String = files.filter_map(|file| read(&file)).map(|text| text + "\n").collect();
        let mut settings = Vec::new();
        for line in text.lines() {
            // A setting may follow its section's header on the same line.
            let after_headers = line.match_indices(']').map(|(at, _)| &line[at + 1..]);
            for setting in after_headers.chain([line]) {
                let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
                settings.push((name.trim().to_lowercase(), value.trim().trim_matches('"').into()));
            }
        }
        settings
    }
}

pub(crate) fn is_usual_default(branch: &str) -> bool {
    matches!(branch, "main" | "master" | "trunk")
}

/// Git LFS is the user's own program.
fn is_large_file_filter(value: &str) -> bool {
    matches!(value, "git-lfs clean -- %f" | "git-lfs smudge -- %f" | "git-lfs filter-process")
}

fn read(path: &Path) -> Option<String> {
    read_text(path, MAX_FILE_BYTES).ok().map(|(text, _)| text)
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir())
}
