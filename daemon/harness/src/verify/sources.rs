//! Which changed files call for a check.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use agentd_workspace::Project;

/// They are no source, whether or not an ignore file says so.
const GENERATED: [&str; 7] =
    [".git", "node_modules", "__pycache__", ".venv", ".ruff_cache", ".pytest_cache", ".mypy_cache"];

/// The folders of those files that are in the project, and neither ignored, generated nor `ours`.
pub(super) fn folders_of(
    files: BTreeSet<PathBuf>,
    project: &Project,
    ours: &[PathBuf],
) -> BTreeSet<PathBuf> {
    let is_built = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default();
        GENERATED.iter().any(|generated| name == *generated)
            || name == "target"
                && (folder.parent() == Some(&project.root) || folder.join("CACHEDIR.TAG").exists())
            || ours.iter().any(|ours| ours == folder)
    };
    let is_source =
        |file: &PathBuf| !file.ancestors().take_while(|above| *above != project.root).any(is_built);
    let sources = project.unignored(files.into_iter().filter(is_source));
    sources.iter().filter_map(|file| file.parent().map(Into::into)).collect()
}
