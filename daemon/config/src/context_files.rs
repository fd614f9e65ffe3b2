//! Finds the files whose text goes into the system prompt.

use std::path::{Path, PathBuf};

use agentd_harness::ContextFile;
use agentd_protocol::{Finding, FindingStatus, Resource, Topic, paths::expand_home};

use crate::{Config, OVERRIDES, text::without_comments};

/// A folder contributes the first of these that it has.
const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];

impl Config {
    /// The home's `AGENTS.md`, one from each folder from the root down to `cwd`, and the profile's
    /// files. None of the former needs trust.
    pub fn context_files(&mut self, cwd: &Path) -> Vec<ContextFile> {
        if !self.looks_for(Resource::ContextFiles) {
            return Vec::new();
        }
        // A worktree inside its main checkout has its own copy of the same file.
        let cwd = self.in_origin(cwd);
        let has_file = |folder: &&Path| NAMES.iter().any(|name| folder.join(name).is_file());
        let hidden: Vec<_> = cwd.ancestors().filter(has_file).filter_map(main_checkout).collect();
        let folders: Vec<_> =
            cwd.ancestors().filter(|&folder| !hidden.iter().any(|main| main == folder)).collect();
        let in_homes: Vec<_> =
            self.homes.all().flat_map(|home| NAMES.map(|name| home.join(name))).collect();
        let mut paths = Vec::from_iter(self.first_of(in_homes));
        for folder in folders.into_iter().rev() {
            let path = self.first_of(NAMES.map(|name| self.own_copy(folder.join(name))));
            paths
                .extend(path.filter(|path| self.may_follow(path.parent().unwrap_or(folder), path)));
        }
        paths.extend(self.profile_files());
        let mut seen = Vec::new();
        paths.retain(|path| {
            seen.push(path.canonicalize().ok());
            !seen[..seen.len() - 1].contains(&seen[seen.len() - 1])
        });
        paths.into_iter().filter_map(|path| self.context_file(path)).collect()
    }

    /// A function that reads the `AGENTS.md` of another folder of the project, under the same rules.
    pub fn subfolder_reader(
        &self,
        cwd: &Path,
    ) -> impl Fn(&Path) -> Option<ContextFile> + Send + Sync + use<> {
        let is_wanted = self.looks_for(Resource::ContextFiles);
        let homes = self.homes.clone();
        let trust = self.trust;
        let cwd = cwd.to_owned();
        move |folder| {
            let path = NAMES.map(|name| folder.join(name)).into_iter().find(|path| path.is_file());
            let path = path.filter(|_| is_wanted)?;
            let mut config = Self::load(&homes, Some(&cwd), trust);
            if config.may_follow(folder, &path) { config.context_file(path) } else { None }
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

    /// In a worktree, its copy of a file of the checkout. It has none of a file that is not committed.
    fn own_copy(&self, path: PathBuf) -> PathBuf {
        let copy = self.worktree.as_ref().map(|worktree| worktree.within(&path));
        copy.filter(|copy| copy.symlink_metadata().is_ok()).unwrap_or(path)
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

    /// A link in a repository that was just cloned could otherwise send any file to the provider.
    fn may_follow(&mut self, folder: &Path, path: &Path) -> bool {
        let project =
            folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
        let stays = path.canonicalize().map_or(true, |real| real.starts_with(project));
        let may = stays || self.is_trusted(folder);
        if !may {
            let problem = "left out, as it links out of a project that is untrusted. Run `agentctl trust`, or give --trust";
            self.note(FindingStatus::Warning, Topic::Instructions, path, problem);
        }
        may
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

    fn context_file(&mut self, path: PathBuf) -> Option<ContextFile> {
        let text = without_comments(&self.markdown(Topic::Instructions, &path)?);
        let (status, what) = if text.is_empty() {
            (FindingStatus::Skipped, "empty")
        } else {
            (FindingStatus::Ok, "loaded")
        };
        self.note(status, Topic::Instructions, &path, what);
        (!text.is_empty()).then_some(ContextFile { path, text })
    }
}

/// A linked worktree's git folder is `CHECKOUT/.git/worktrees/NAME`.
fn main_checkout(folder: &Path) -> Option<PathBuf> {
    let git_folder = agentd_protocol::git_folders::own(folder)?.canonicalize().ok()?;
    let worktrees = git_folder.parent().filter(|parent| parent.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.into())
}
