//! Git's ignore rules, as they hold in one folder.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::Project;

pub(super) const IGNORE_FILE: &str = ".gitignore";
pub(super) const EXCLUDE_FILE: &str = "info/exclude";

/// The rules of one ignore file, and those that it overrides.
pub(crate) struct Rules {
    own: Gitignore,
    outer: Option<Arc<Rules>>,
}

impl Rules {
    /// The user's global rules, and the repository's own that are not committed.
    pub(super) fn above(project: &Project) -> Arc<Self> {
        let own = GitignoreBuilder::new(&project.root).build_global().0;
        let global = Arc::new(Self { own, outer: None });
        match &project.common_folder {
            Some(common) => global.with_file(&project.root, &common.join(EXCLUDE_FILE)),
            None => global,
        }
    }

    /// The rules for what is in a folder, unless the folder itself is ignored or outside the project.
    /// `known` has the answers so far.
    pub(crate) fn within(
        project: &Project,
        folder: &Path,
        known: &mut HashMap<PathBuf, Option<Arc<Self>>>,
    ) -> Option<Arc<Self>> {
        if let Some(rules) = known.get(folder) {
            return rules.clone();
        }
        let outer = match folder == project.root {
            true => Some(Self::above(project)),
            false => Self::within(project, folder.parent()?, known)
                .filter(|outer| !outer.ignore(folder, true)),
        };
        let rules = outer.map(|outer| outer.with_file(folder, &folder.join(IGNORE_FILE)));
        known.insert(folder.into(), rules.clone());
        rules
    }

    pub(super) fn with_file(self: Arc<Self>, folder: &Path, file: &Path) -> Arc<Self> {
        if !file.is_file() {
            return self;
        }
        let mut builder = GitignoreBuilder::new(folder);
        // As in git, a line that is no pattern does not void the others.
        builder.add(file);
        match builder.build() {
            Ok(own) => Arc::new(Self { own, outer: Some(self) }),
            Err(_) => self,
        }
    }

    pub(crate) fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(Some(self), |rules| rules.outer.as_deref())
            .map(|rules| rules.own.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
