//! What it takes to lay the project out as it would be without some changes.
//!
//! The copying is left to the caller, who can have it done with no more rights than a command has.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{Change, Error, Ledger, Result, handover::write_list, ledger::Books};

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;

pub struct Listing {
    /// A file with the paths to copy from the project, each ended by a NUL.
    pub unchanged: PathBuf,
    /// A tree to lay over those, with the changed files as they were.
    pub earlier: PathBuf,
    /// What the ledger does not follow, such as ignored folders, from the project's root.
    pub left_out: Vec<PathBuf>,
}

impl Ledger {
    /// Writes into `folder`. `changes` has one change for each path.
    pub fn list_without(&self, changes: &[Change], folder: &Path) -> Result<Listing> {
        let too_large = || Error::Limit("the project is too large to copy".into());
        let mut unchanged = BTreeSet::new();
        let mut left_out = Vec::new();
        self.write(|Books { store, watch }| {
            let blindness = watch.look(store, &self.options)?;
            let tree = watch.tree.as_ref().filter(|_| blindness.is_none());
            let Some(tree) = tree.filter(|tree| tree.bytes() <= MAX_BYTES) else { return Ok(()) };
            for (path, is_left_out) in tree.paths() {
                if is_left_out {
                    left_out.push(path.to_owned());
                } else {
                    unchanged.insert(path.to_owned());
                }
            }
            Ok(())
        })?;
        if unchanged.is_empty() || unchanged.len() > MAX_FILES {
            return Err(too_large());
        }
        let listing = Listing {
            unchanged: folder.join("unchanged"),
            earlier: folder.join("earlier"),
            left_out,
        };
        fs::create_dir(&listing.earlier)?;
        for change in changes.iter().filter(|change| change.path.is_relative()) {
            unchanged.remove(&change.path);
            let file = change.before.filter(|file| !file.is_folder());
            if !self.put(&listing.earlier, &change.path, file)? {
                return Err(Error::Gone);
            }
        }
        // With a leading dot, no name can be taken for an option.
        let named: Vec<_> = unchanged.iter().map(|path| Path::new(".").join(path)).collect();
        write_list(&listing.unchanged, &named)?;
        Ok(listing)
    }
}
