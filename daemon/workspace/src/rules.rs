//! Git's ignore rules, as they hold in one folder.

use std::{path::Path, sync::Arc};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) const IGNORE_FILE: &str = ".gitignore";
pub(crate) const EXCLUDE_FILE: &str = "info/exclude";

/// The rules of one ignore file, and those that it overrides.
pub(crate) struct Rules {
    own: Gitignore,
    outer: Option<Arc<Rules>>,
}

impl Rules {
    /// The user's global rules, for the project at `root`.
    pub fn global(root: &Path) -> Arc<Self> {
        Arc::new(Self { own: GitignoreBuilder::new(root).build_global().0, outer: None })
    }

    pub fn with_file(self: Arc<Self>, folder: &Path, file: &Path) -> Arc<Self> {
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

    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(Some(self), |rules| rules.outer.as_deref())
            .map(|rules| rules.own.matched(path, is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
