//! Projects that lie in ours or around it, such as a submodule. Their sessions write to some of
//! our files, and record that under another root.

use std::{collections::BTreeSet, os::unix::ffi::OsStrExt, path::Path};

use crate::{Change, Options, Project, attribution::Evidence, calls::State, store::Store};

/// Marks the changes that a call of such a project, since this time, has or may have made.
pub(crate) fn doubt(options: &Options, since: i64, changes: &mut [&mut Change]) {
    let own_root = &options.project.root;
    let paths: Vec<_> = changes.iter().map(|change| own_root.join(&change.path)).collect();
    let mut roots: BTreeSet<&Path> =
        paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    roots.remove(&**own_root);
    for root in roots {
        let folder = options.stores().join(Project::at(root).store_name());
        if !Store::exists(&folder) {
            continue;
        }
        // A store that cannot be read has no calls that could go on.
        let Ok(store) = Store::open(&folder) else { continue };
        for call in store.calls(root.as_os_str().as_bytes(), since).unwrap_or_default() {
            let changed: BTreeSet<_> = match &call.state {
                State::Ended(theirs) => {
                    theirs.iter().map(|change| root.join(&change.path)).collect()
                }
                State::Open(_) if store.death_of(&call.holder).is_some() => continue,
                State::Open(opening) => {
                    let within = paths.iter().filter(|path| path.starts_with(root));
                    within
                        .filter(|path| opening.evidence(path) != Evidence::None)
                        .cloned()
                        .collect()
                }
            };
            for (change, path) in changes.iter_mut().zip(&paths) {
                change.is_unproven |= changed.contains(path);
            }
        }
    }
}
