//! Which folder a ledger covers, and which store it uses.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{git_folders, socket::digest};

use crate::rules::{EXCLUDE_FILE, IGNORE_FILE, Rules};

#[derive(Clone, PartialEq)]
pub struct Project {
    pub root: PathBuf,
    /// Has the index of this working tree.
    pub(crate) git_folder: Option<PathBuf>,
    /// Has what all working trees of the repository share.
    pub(crate) common_folder: Option<PathBuf>,
}

impl Project {
    /// `top` is the repository that `cwd` is in, or else `cwd`. A repository that ignores `cwd`, as
    /// one for dotfiles does, is not its project.
    pub fn of(cwd: &Path, top: &Path) -> Self {
        let whole = Self::at(top);
        let is_ignored = cwd != top && whole.rules_within(cwd, &mut HashMap::new()).is_none();
        if is_ignored { Self::at(cwd) } else { whole }
    }

    /// For a worktree whose folder is gone. `repository` is the git folder that it shared.
    pub fn of_absent(root: &Path, repository: &Path) -> Self {
        Self { root: root.into(), git_folder: None, common_folder: Some(repository.into()) }
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.git_folder.is_none() && self.common_folder.is_some()
    }

    pub(crate) fn at(root: &Path) -> Self {
        // The store is named after the checkout, wherever a link called `.git` leads.
        let real = |folder: PathBuf| {
            if folder == root.join(".git") { Some(folder) } else { folder.canonicalize().ok() }
        };
        let git_folder = git_folders::own(root).and_then(real);
        let common_folder =
            git_folder.as_ref().map(|own| real(git_folders::shared(own)).unwrap_or(own.clone()));
        Self { root: root.into(), git_folder, common_folder }
    }

    /// The same for all working trees of a repository, and before and after `git init`.
    pub(crate) fn store_name(&self) -> String {
        let main = match &self.common_folder {
            Some(common) if common.ends_with(".git") => common.parent().unwrap_or(common),
            Some(common) => common,
            None => &self.root,
        };
        format!("{:016x}", digest(main))
    }

    /// Those of these files that are in the project, and that no rule ignores.
    pub fn unignored(&self, files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let mut known = HashMap::new();
        let is_unignored = |file: &PathBuf| {
            let rules = file.parent().and_then(|folder| self.rules_within(folder, &mut known));
            rules.is_some_and(|rules| !rules.ignore(file, false))
        };
        files.filter(is_unignored).collect()
    }

    /// A real path as the ledger names it.
    pub fn name_of(&self, real: &Path) -> PathBuf {
        real.strip_prefix(&self.root).unwrap_or(real).into()
    }

    /// The user's global ignore rules, and the repository's own that are not committed.
    pub(crate) fn outermost_rules(&self) -> Arc<Rules> {
        let global = Rules::global(&self.root);
        match &self.common_folder {
            Some(common) => global.with_file(&self.root, &common.join(EXCLUDE_FILE)),
            None => global,
        }
    }

    /// The rules for what is in a folder, unless the folder itself is ignored or outside the project.
    /// `known` has the answers so far.
    fn rules_within(
        &self,
        folder: &Path,
        known: &mut HashMap<PathBuf, Option<Arc<Rules>>>,
    ) -> Option<Arc<Rules>> {
        if let Some(rules) = known.get(folder) {
            return rules.clone();
        }
        let outer = if folder == self.root {
            Some(self.outermost_rules())
        } else {
            self.rules_within(folder.parent()?, known).filter(|outer| !outer.ignore(folder, true))
        };
        let rules = outer.map(|outer| outer.with_file(folder, &folder.join(IGNORE_FILE)));
        known.insert(folder.into(), rules.clone());
        rules
    }
}
