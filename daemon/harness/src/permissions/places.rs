//! Where a session may write without asking.

use std::{
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use agentd_platform::system_temporary_folders;
use agentd_protocol::{paths::fold_path, text::wildcard};

pub(crate) const OUTSIDE: &str = "is outside the project";
/// What in a project holds configuration for agents.
const CONFIGURATION: [&str; 5] = [".agentd", ".pi", ".agents", ".claude", ".mcp.json"];
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/zero", "/dev/fd"];
/// How many files one pattern is followed to.
pub(crate) const MAX_MATCHES: usize = 2000;

/// All of them are real paths.
#[derive(Clone)]
pub struct Places {
    pub cwd: PathBuf,
    pub project: PathBuf,
    /// If the project is a worktree of ours, the checkout that it came from.
    pub origin: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// The commands' `TMPDIR`.
    pub temp: PathBuf,
    /// The daemon's homes.
    pub ours: Vec<PathBuf>,
    /// When the session began.
    pub since: SystemTime,
}

/// The repository that a folder is in, or else that folder. A home that is kept in git is no project.
pub fn project_of<'a>(cwd: &'a Path, home: Option<&Path>) -> &'a Path {
    let mut below_home =
        cwd.ancestors().take_while(|&folder| Some(folder) != home && folder.parent().is_some());
    below_home.find(|folder| folder.join(".git").exists()).unwrap_or(cwd)
}

impl Places {
    pub fn is_secret(&self, path: &Path) -> bool {
        agentd_secrets::files::is_secret(
            path,
            self.home.as_deref(),
            self.ours.iter().map(|it| &**it),
        )
    }

    /// The same place in the worktree for one in its origin, and the other way round. A rule that
    /// restricts one restricts both.
    pub(crate) fn twin(&self, path: &Path) -> Option<PathBuf> {
        let origin = self.origin.as_ref()?;
        let (below, other) = match path.strip_prefix(&self.project) {
            Ok(below) => (below, origin),
            Err(_) => (path.strip_prefix(origin).ok()?, &self.project),
        };
        Some(other.iter().chain(below).collect())
    }

    pub(crate) fn is_device(path: &Path) -> bool {
        DEVICES.iter().any(|device| path.starts_with(device)) && !climbs(path)
    }

    pub(crate) fn is_our_configuration(&self, path: &Path) -> bool {
        // A project may well lie inside such a folder, as a skill that is being written does.
        let within = path.strip_prefix(&self.project).unwrap_or(path);
        let is_ours = |home: &PathBuf| {
            path.starts_with(home)
                && !(self.project.starts_with(home) && self.project != *home && within != path)
        };
        self.ours.iter().any(is_ours)
            || fold_path(within).iter().any(|name| CONFIGURATION.iter().any(|ours| name == *ours))
    }

    /// Why writing there needs approval, if it does. `is_opened` says that the sandbox allows it.
    pub(crate) fn objection(
        &self,
        named: &Path,
        real: &Path,
        is_opened: bool,
    ) -> Option<&'static str> {
        let in_home = self.home.as_ref().and_then(|home| real.strip_prefix(home).ok());
        let is_dotfile = in_home.is_some_and(|below| {
            below.as_os_str().as_encoded_bytes().starts_with(b".")
                || cfg!(target_os = "macos") && below.starts_with("Library")
        });
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(&self.project));
        if fold_path(real).iter().any(|name| name == ".git") && !real.ends_with(".git/info/exclude")
        {
            return Some("is git's own, and holds the history or says what git runs");
        }
        match real.starts_with(&self.project) {
            true if holds_home && is_dotfile => Some("is configuration of your account"),
            true => None,
            false if is_opened && (in_home.is_some() || !self.is_temporary(real)) => None,
            false if in_home.is_none() && self.is_scratch(named, real) => None,
            false => Some(OUTSIDE),
        }
    }

    pub(crate) fn temporary_folders(&self) -> impl Iterator<Item = &Path> {
        [&self.temp].into_iter().chain(system_temporary_folders()).map(PathBuf::as_path)
    }

    fn is_temporary(&self, real: &Path) -> bool {
        self.temporary_folders().any(|folder| real.starts_with(folder))
    }

    /// The temporary folder is shared, so the folders that were there before are other people's work.
    fn is_scratch(&self, named: &Path, real: &Path) -> bool {
        let is_others = |top: PathBuf| {
            top.symlink_metadata().is_ok_and(|top| {
                top.is_dir() && top.created().map_or(true, |born| born < self.since)
            })
        };
        let mut temps =
            self.temporary_folders().filter_map(|temp| Some((temp, real.strip_prefix(temp).ok()?)));
        !climbs(named)
            && temps.any(|(temp, below)| {
                below.iter().next().is_none_or(|top| !is_others(temp.join(top)))
            })
    }
}

/// The files that a shell's pattern may stand for, and perhaps more.
pub(crate) fn matches(pattern: &Path) -> Vec<PathBuf> {
    pattern.iter().fold(vec![PathBuf::new()], |found, part| {
        let part = part.to_string_lossy();
        if part == "**" {
            return with_subfolders(found);
        }
        let Some(start) = part.find(['*', '?', '[', '(']) else {
            return found.into_iter().map(|folder| folder.join(&*part)).collect();
        };
        let loose = match part.rfind([']', ')']) {
            Some(end) if end > start => {
                format!("{}*{}", part[..start].trim_end_matches(['@', '!', '+']), &part[end + 1..])
            }
            _ => part.to_string(),
        };
        let loose = loose.replace('?', "*");
        let fits = |name: &str| {
            wildcard(&loose, name) && (!name.starts_with('.') || part.starts_with('.'))
        };
        let children =
            found.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        children
            .filter(|child| fits(&child.file_name().to_string_lossy()))
            .map(|child| child.path())
            .take(MAX_MATCHES)
            .collect()
    })
}

/// The nearest first.
fn with_subfolders(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    for at in 0..MAX_MATCHES {
        let Some(children) =
            folders.get(at).map(|folder| folder.read_dir().into_iter().flatten().flatten())
        else {
            break;
        };
        let is_plain = |name: &std::ffi::OsStr| {
            !name.as_encoded_bytes().starts_with(b".") && name != "node_modules"
        };
        let children = children.filter(|child| {
            child.file_type().is_ok_and(|kind| kind.is_dir()) && is_plain(&child.file_name())
        });
        folders.extend(
            children.map(|child| child.path()).take(MAX_MATCHES.saturating_sub(folders.len())),
        );
    }
    folders
}

fn climbs(path: &Path) -> bool {
    path.components().any(|part| part == Component::ParentDir)
}
