//! Lists what is in and below a path, and also what it passes over: a file that stops being ignored
//! is not new. It reads no file but the ignore rules.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io,
    num::NonZero,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use agentd_platform::{Watcher, stored_otherwise};

use super::{
    Key, as_path, child,
    entry::{Found, Sighted},
    fingerprint,
};
use crate::{
    Options,
    disk::{DRAFT_PREFIX, holds_content},
    rules::{EXCLUDE_FILE, IGNORE_FILE, Rules},
};

const MAX_THREADS: usize = 4;

pub(super) struct Walk<'a> {
    pub options: &'a Options,
    /// The fingerprints of the paths that git tracks, and of their folders.
    pub tracked: &'a HashSet<u64>,
    pub watcher: Option<&'a Watcher>,
    pub count: AtomicUsize,
}

/// What holds for the things in one folder.
#[derive(Clone)]
pub(super) struct Scope {
    pub rules: Arc<Rules>,
    /// Then only what git tracks is covered.
    pub is_ignored: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    pub found: Vec<Found>,
    pub scopes: Vec<(Key, Scope)>,
    /// The folders that are still to be read, with the scope of the folder above.
    unread: Vec<(Key, Scope)>,
    pub unreadable: Vec<Key>,
}

impl Walk<'_> {
    /// `outer` is the scope of the folder that `key` is in. The root's key is empty. As in a
    /// listing, nothing is found under a name that is stored in another case.
    pub fn list(&self, key: &[u8], outer: &Scope) -> Listing {
        let mut all = Listing::default();
        let path = self.options.project.root.join(as_path(key));
        if key.is_empty() {
            all.unread.push((Key::default(), outer.clone()));
        } else if stored_otherwise(&path).is_none() {
            self.note(key.into(), &path, path.symlink_metadata(), outer, &mut all);
        }
        while !all.unread.is_empty() && !self.is_over_limit() {
            for part in self.read_level(&std::mem::take(&mut all.unread)) {
                all.found.extend(part.found);
                all.scopes.extend(part.scopes);
                all.unread.extend(part.unread);
                all.unreadable.extend(part.unreadable);
            }
        }
        all
    }

    pub fn is_over_limit(&self) -> bool {
        self.count.load(Relaxed) > self.options.settings.max_files
    }

    fn read_level(&self, level: &[(Key, Scope)]) -> Vec<Listing> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut part = Listing::default();
            while let Some((key, outer)) = level.get(next.fetch_add(1, Relaxed)) {
                match self.read(key, outer, &mut part) {
                    Err(error) if !is_absent(&error) => part.unreadable.push(key.clone()),
                    _ => {}
                }
            }
            part
        };
        if level.len() == 1 {
            return vec![work()];
        }
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut parts = vec![work()];
            for helper in helpers {
                parts.push(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            parts
        })
    }

    fn read(&self, key: &Key, outer: &Scope, listing: &mut Listing) -> io::Result<()> {
        let folder = self.options.project.root.join(as_path(key));
        if let Some(watcher) = self.watcher {
            watcher.add_folder(key, &folder);
        }
        let mut children = Vec::new();
        for found in fs::read_dir(&folder)?.take_while(|_| !self.is_over_limit()) {
            let found = found?;
            children.push((found.file_name(), found));
            self.count.fetch_add(1, Relaxed);
        }
        let has = |name: &str| children.iter().any(|(own, _)| own == name);
        let mut scope = outer.clone();
        if !key.is_empty() && has(".git") {
            scope.rules = scope.rules.with_file(&folder, &folder.join(".git").join(EXCLUDE_FILE));
        }
        if has(IGNORE_FILE) {
            scope.rules = scope.rules.with_file(&folder, &folder.join(IGNORE_FILE));
        }
        let mut path = folder;
        for (name, found) in &children {
            path.push(name);
            self.note(child(key, name.as_bytes()), &path, found.metadata(), &scope, listing);
            path.pop();
        }
        listing.scopes.push((key.clone(), scope));
        Ok(())
    }

    fn note(
        &self,
        key: Key,
        path: &Path,
        file: io::Result<Metadata>,
        scope: &Scope,
        listing: &mut Listing,
    ) {
        let file = match file {
            Ok(file) => file,
            Err(error) if is_absent(&error) => return,
            Err(_) => return listing.found.push((key, None)),
        };
        let name = key.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_never_covered = !holds_content(&file)
            || name.eq_ignore_ascii_case(b".git")
            || name.starts_with(DRAFT_PREFIX.as_bytes())
            || (self.options.is_our_name)(name)
            || self.options.ours.iter().any(|ours| ours.as_os_str() == path.as_os_str());
        let is_ignored = scope.is_ignored || scope.rules.ignore(path, file.is_dir());
        let is_left_out =
            is_never_covered || is_ignored && !self.tracked.contains(&fingerprint(&key));
        if let Some(watcher) = self.watcher {
            // A file of rules may ignore itself.
            let has_rules = file.is_file() && name == IGNORE_FILE.as_bytes();
            watcher.add_entry(&key, path, &file, !is_left_out || has_rules);
        }
        if is_left_out {
            return listing.found.push((key, None));
        }
        if file.is_dir() {
            listing.unread.push((key.clone(), Scope { rules: scope.rules.clone(), is_ignored }));
        }
        listing.found.push((key, Some(Sighted::of(&file))));
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
