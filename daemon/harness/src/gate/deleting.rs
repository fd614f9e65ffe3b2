//! What a command that only deletes would take away, beside caches and what its own line makes.

use std::path::{Path, PathBuf};

use agentd_shell::{Step, Target};

use super::footprint::without_following;
use crate::permissions::{
    Places,
    caches::has_cache_name,
    places::{MAX_MATCHES, matches},
};

/// After one of these, anything may be under a new name.
const MOVING: [&str; 4] = ["mv", "ln", "rsync", "rename"];

/// Real paths, or `None` if they cannot be told. `earlier` are the steps of the line ahead of it.
pub(super) fn at_stake(
    step: &Step,
    earlier: &[Step],
    places: &Places,
    is_disposable: &dyn Fn(&Path) -> bool,
) -> Option<Vec<PathBuf>> {
    let targets: Vec<_> = step.targets.iter().filter(|target| target.is_deep).collect();
    if !step.only_deletes || targets.is_empty() || earlier.iter().any(moves) {
        return None;
    }
    let mut paths = Vec::new();
    for target in targets {
        paths.extend(named_by(target, places)?);
    }
    let is_new = |path: &PathBuf| {
        let mut named =
            earlier.iter().flat_map(|step| &step.touches).filter_map(|it| it.path.as_ref());
        path.symlink_metadata().is_err()
            && named.any(|named| without_following(named).starts_with(path))
    };
    paths.retain(|path| !is_disposable(path) && !is_new(path));
    Some(paths)
}

fn named_by(target: &Target, places: &Places) -> Option<Vec<PathBuf>> {
    let real = without_following(&target.path);
    if !target.is_glob || has_cache_name(&real) && places.is_cache(&real) {
        return Some(vec![real]);
    }
    // A final slash follows links, and `**` is followed only into the usual folders.
    let is_loose = target.path.as_os_str().as_encoded_bytes().ends_with(b"/")
        || target.path.iter().any(|name| name == "**");
    let found = matches(&target.path);
    let is_known = !is_loose && (1..MAX_MATCHES).contains(&found.len());
    is_known.then(|| found.iter().map(|path| without_following(path)).collect())
}

fn moves(step: &Step) -> bool {
    step.words.iter().take(2).any(|word| word.known().is_some_and(|name| MOVING.contains(&name)))
}
