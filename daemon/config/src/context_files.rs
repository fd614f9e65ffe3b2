//! Finds the files whose text goes into the system prompt.

use std::path::{Path, PathBuf};

use agentd_harness::ContextFile;
use agentd_protocol::{Finding, FindingStatus, Resource, Topic, paths::expand_home};

use crate::{Config, OVERRIDES, imports::Gathered};

/// A folder contributes the first of these that it has.
const NAMES: [&str; 6] =
    ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD", ".claude/CLAUDE.md"];
/// One person's own instructions, which come on top of those.
const PERSONAL: &str = "CLAUDE.local.md";

impl Config {
    /// The user's own files, those of each folder from the root down to `cwd`, and the profile's,
    /// each with its imports. Only the last need trust.
    pub fn context_files(&mut self, cwd: &Path) -> Vec<ContextFile> {
        if !self.looks_for(Resource::ContextFiles) {
            return Vec::new();
        }
        let mut gathered = Gathered::default();
        for path in self.users_files() {
            self.gather(path, None, &mut gathered);
        }
        // A worktree inside its main checkout has its own copy of the same file.
        let cwd = self.in_origin(cwd);
        let has_file = |folder: &&Path| NAMES.iter().any(|name| folder.join(name).is_file());
        let hidden: Vec<_> = cwd.ancestors().filter(has_file).filter_map(main_checkout).collect();
        let folders: Vec<_> =
            cwd.ancestors().filter(|&folder| !hidden.iter().any(|main| main == folder)).collect();
        for folder in folders.into_iter().rev() {
            self.gather_folder(folder, &mut gathered);
        }
        for path in self.profile_files() {
            self.gather(path, None, &mut gathered);
        }
        gathered.files
    }

    /// A function that reads the files of another folder of the project, under the same rules.
    pub fn subfolder_reader(
        &self,
        cwd: &Path,
    ) -> impl Fn(&Path) -> Vec<ContextFile> + Send + Sync + use<> {
        let is_wanted = self.looks_for(Resource::ContextFiles);
        let homes = self.homes.clone();
        let trust = self.trust;
        let cwd = cwd.to_owned();
        move |folder| {
            let mut gathered = Gathered::default();
            if is_wanted && NAMES.iter().chain([&PERSONAL]).any(|name| folder.join(name).is_file())
            {
                Self::load(&homes, Some(&cwd), trust).gather_folder(folder, &mut gathered);
            }
            gathered.files
        }
    }

    /// `SYSTEM.md` or `APPEND_SYSTEM.md`. A project's hides the home's.
    pub fn system_file(&mut self, name: &str, instead: Option<&str>) -> Option<ContextFile> {
        if let Some(text) = instead {
            return Some(ContextFile { path: OVERRIDES.into(), text: text.into() });
        }
        let path = self.first_of(self.folders().iter().map(|folder| folder.join(name)))?;
        self.context_file(path)
    }

    /// Codex's, Claude Code's, and then ours or else Pi's.
    fn users_files(&mut self) -> Vec<PathBuf> {
        let homes = self.homes.clone();
        let mut paths = Vec::new();
        for theirs in homes.codex.iter().chain(&homes.claude) {
            paths.extend(self.first_of(NAMES.map(|name| theirs.join(name))));
        }
        paths.extend(self.first_of(homes.all().flat_map(|home| NAMES.map(|name| home.join(name)))));
        paths
    }

    fn gather_folder(&mut self, folder: &Path, into: &mut Gathered) {
        // The `.claude` there is the user's, and is read only if their other folders are.
        let is_home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).as_deref()
            == Some(folder);
        let names = if is_home { &NAMES[..NAMES.len() - 1] } else { &NAMES };
        let shared: Vec<_> = names.iter().map(|name| self.own_copy(folder.join(name))).collect();
        let personal = self.own_copy(folder.join(PERSONAL));
        for path in [self.first_of(shared), self.first_of([personal])].into_iter().flatten() {
            self.gather(path, Some(folder), into);
        }
    }

    /// A profile without its context would be another agent, so a missing file stops the run.
    fn profile_files(&mut self) -> Vec<PathBuf> {
        let Some((name, profile)) = self.profile.clone() else { return Vec::new() };
        let source =
            self.layers.iter().rfind(|layer| layer.value["profiles"][&name]["context"].is_array());
        let Some(source) = source.map(|layer| layer.path.clone()) else { return Vec::new() };
        let found = profile.context.iter().filter_map(|listed| {
            let path = source.parent()?.join(expand_home(listed));
            let missing = |error| format!("the profile {name} needs {}: {error}", path.display());
            let fault = |error| {
                Finding::new(FindingStatus::Error, Topic::Profile, missing(error)).at(&source)
            };
            path.canonicalize().map_err(|error| self.fail(fault(error))).ok()
        });
        found.collect()
    }

    /// The first that exists shadows the others.
    fn first_of(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        let mut found =
            paths.into_iter().filter(|path| path.symlink_metadata().is_ok() && !path.is_dir());
        let first = found.next()?;
        for other in found.filter(|other| other.canonicalize().ok() != first.canonicalize().ok()) {
            self.note(
                FindingStatus::Skipped,
                Topic::Instructions,
                &other,
                format!("shadowed by {}", first.display()),
            );
        }
        Some(first)
    }
}

/// A linked worktree's git folder is `CHECKOUT/.git/worktrees/NAME`.
fn main_checkout(folder: &Path) -> Option<PathBuf> {
    let git_folder = agentd_protocol::git_folders::own(folder)?.canonicalize().ok()?;
    let worktrees = git_folder.parent().filter(|parent| parent.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.into())
}
