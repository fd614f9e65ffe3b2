//! Follows a project's files, and says what differs from one look to the next. It does not know who
//! changed them.
//!
//! A look covers the paths that the watcher names, or with no watcher the whole project. Both go
//! through the same comparison.

mod baseline;
mod index;
mod rules;
mod walk;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    fs::Metadata,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

pub(crate) use self::{
    baseline::{Baseline, Saved},
    rules::Rules,
};
use self::{
    baseline::{Entry, Source},
    index::Index,
    rules::{EXCLUDE_FILE, IGNORE_FILE},
    walk::{Found, Scope, Walk},
    watch::Watcher,
};
use crate::{
    Change, Content, Error, File, Options, Project, Result, Version,
    disk::stamp,
    git::{Git, Objects},
    store::{Store, now},
};

/// Up to this many files and bytes, copying is quicker than asking git whether it has them.
const COPIED_ANYWAY: (usize, u64) = (200, 4 << 20);

/// A path from the root, with no slash at either end.
type Key = Box<[u8]>;

/// For each path that differs, what it was and what it is.
#[derive(Default)]
pub(crate) struct Differences(BTreeMap<Key, (Option<Entry>, Option<Entry>)>);

pub(crate) struct Tree {
    pub baseline: Baseline,
    watcher: Option<Watcher>,
    /// By folder. Empty until the first look.
    scopes: HashMap<Key, Scope>,
    /// The entries that are looked at whatever the watcher says.
    linked: BTreeSet<Key>,
    /// The root's inode and the stamp of git's exclude file, neither of which is watched.
    surroundings: (u64, u64),
}

impl Tree {
    pub fn new(baseline: Baseline, is_watched: bool) -> Self {
        let watcher = if is_watched { Watcher::new() } else { None };
        Self {
            baseline,
            watcher,
            scopes: HashMap::new(),
            linked: BTreeSet::new(),
            surroundings: (0, 0),
        }
    }

    /// Brings the baseline up to date. After an error the tree is of no further use.
    pub fn look(&mut self, store: &Store, options: &Options) -> Result<Differences> {
        // A repository may have been made or removed since the ledger was opened.
        let project = Project::at(&options.project.root);
        let git = options.git(&project);
        let mut suspects = self.suspects(&project);
        let index = self.follow_index(git.as_ref(), &mut suspects);
        let linked = self.linked.len();
        let (mut unlike, mut gone) = self.survey(&project, options, &suspects)?;
        // A new hard link raises no event for the file's other names, which may be anywhere.
        if self.linked.len() > linked && !suspects.contains(&Key::default()) {
            (unlike, gone) = self.survey(&project, options, &BTreeSet::from([Key::default()]))?;
        }

        let clean = borrowable(git.as_ref().zip(index.as_ref()), &unlike, options);
        let limit = options.content_limit();
        let to_copy = unlike.iter().filter(|(key, _)| !clean.contains(&key[..]));
        let sizes = to_copy.filter_map(|(_, file)| file.as_ref()).filter(|file| file.is_file());
        let bytes: u64 = sizes.map(Metadata::size).filter(|&size| Some(size) <= limit).sum();
        if bytes > options.settings.max_total_bytes {
            let over = format!("{} bytes to copy", options.settings.max_total_bytes);
            return Err(too_large(&project, &over, "maxTotalBytes"));
        }

        let mut updates: Vec<_> = gone.into_iter().map(|key| (key, None)).collect();
        for (key, file) in &unlike {
            let Some(file) = file else {
                updates.push((key.clone(), Some(Entry::left_out())));
                continue;
            };
            let is_fresh = is_fresh(file);
            let source = match index.as_ref().and_then(|index| index.object(key)) {
                Some(object) if clean.contains(&key[..]) => Source::Borrowed(object.into()),
                _ => {
                    let path = project.root.join(as_path(key));
                    Source::Ours(store.capture_content(&path, file, limit)?)
                }
            };
            updates.push((key.clone(), Some(Entry::of(file, source, is_fresh))));
        }
        let differences = self.update(updates);
        if self.baseline.len() > options.settings.max_files {
            return Err(too_many_files(&project, options));
        }
        Ok(differences)
    }

    /// Copies every file that is only borrowed, for a command that may remove the repository.
    pub fn stop_borrowing(&mut self, store: &Store, options: &Options) -> Result<()> {
        let is_borrowed = |(_, entry): &(&Key, &Entry)| matches!(entry.source, Source::Borrowed(_));
        let borrowed = self.baseline.within(&[]).filter(is_borrowed);
        let borrowed: Vec<_> = borrowed.map(|(key, entry)| (key.clone(), entry.clone())).collect();
        for (key, entry) in borrowed {
            let path = options.project.root.join(as_path(&key));
            if let Some(file) = store.capture(&path, options.content_limit())? {
                self.baseline.set(key, Some(Entry { source: Source::Ours(file.content), ..entry }));
            }
        }
        Ok(())
    }

    /// The paths at and below which something may have changed.
    fn suspects(&mut self, project: &Project) -> BTreeSet<Key> {
        let exclude_file = project.common_folder.as_ref().map(|common| common.join(EXCLUDE_FILE));
        let surroundings = (
            project.root.metadata().map_or(0, |root| root.ino()),
            exclude_file.and_then(|path| path.metadata().ok()).map_or(0, |file| stamp(&file)),
        );
        let is_same_place = std::mem::replace(&mut self.surroundings, surroundings) == surroundings;
        // Watches are shared with the user's other programs, so a partial set is given back.
        self.watcher.take_if(|watcher| !watcher.is_whole());
        let named = self.watcher.as_mut().and_then(Watcher::changed);
        match named {
            Some(named) if is_same_place && !self.scopes.is_empty() => {
                let widen = |key: Key| match as_path(&key).ends_with(IGNORE_FILE) {
                    true => parent(&key).into(),
                    false => key,
                };
                named.into_iter().map(widen).chain(self.linked.iter().cloned()).collect()
            }
            _ => BTreeSet::from([Key::default()]),
        }
    }

    /// Reads the index if it has changed, and suspects the paths for which that makes a difference.
    /// A repository that git cannot read is treated as a plain folder.
    fn follow_index(&mut self, git: Option<&Git>, suspects: &mut BTreeSet<Key>) -> Option<Index> {
        let file = git.and_then(|git| git.directory.join("index").metadata().ok());
        let index_stamp = file.as_ref().map_or(0, stamp);
        if std::mem::replace(&mut self.baseline.index_stamp, index_stamp) == index_stamp {
            return None;
        }
        let read = git.zip(file).and_then(|(git, file)| Index::read(git, &file).ok());
        let index = read.unwrap_or_default();
        let mut tracked = HashSet::new();
        for path in index.paths() {
            let mut key = &path[..];
            while !key.is_empty() && tracked.insert(fingerprint(key)) {
                key = parent(key);
            }
        }
        let mut released = Vec::new();
        for (key, entry) in self.baseline.within(&[]) {
            match &entry.source {
                Source::LeftOut if tracked.contains(&fingerprint(key)) => {
                    suspects.insert(key.clone());
                }
                // Git may now collect that object.
                Source::Borrowed(object) if index.object(key) != Some(object) => {
                    released.push((key.clone(), Entry { is_fresh: true, ..entry.clone() }));
                }
                Source::LeftOut | Source::Borrowed(_) | Source::Ours(_) => {}
            }
        }
        for (key, entry) in released {
            suspects.insert(key.clone());
            self.baseline.set(key, Some(entry));
        }
        self.baseline.set_tracked(tracked);
        Some(index)
    }

    /// What does not look as the baseline has it, and what has gone.
    fn survey(
        &mut self,
        project: &Project,
        options: &Options,
        suspects: &BTreeSet<Key>,
    ) -> Result<(Vec<Found>, Vec<Key>)> {
        let walk = Walk {
            options,
            tracked: self.baseline.tracked(),
            watcher: self.watcher.as_ref(),
            count: 0.into(),
        };
        let mut unlike = Vec::new();
        let mut gone = Vec::new();
        for key in suspects {
            if above(key).any(|folder| suspects.contains(folder)) {
                continue;
            }
            let outer = if key.is_empty() {
                Scope { rules: Rules::above(project), is_ignored: false }
            } else if let Some(scope) = self.scopes.get(parent(key)) {
                scope.clone()
            } else {
                continue;
            };
            let mut listing = walk.list(key, &outer);
            if walk.is_over_limit() {
                return Err(too_many_files(project, options));
            }
            if listing.unreadable.iter().any(|key| key.is_empty()) {
                let problem = format!("{} cannot be read", project.root.display());
                return Err(io::Error::other(problem).into());
            }
            listing.found.sort_unstable_by(|a, b| a.0.cmp(&b.0));

            let mut known = self.baseline.within(key).peekable();
            for (key, mut file) in listing.found {
                while let Some((missing, _)) = known.next_if(|(known, _)| **known < key) {
                    gone.push(missing.clone());
                }
                if listing.unreadable.contains(&key) {
                    file = None;
                }
                if file.as_ref().is_some_and(is_linked) {
                    self.linked.insert(key.clone());
                }
                let entry = known.next_if(|(known, _)| **known == key);
                if !entry.is_some_and(|(_, entry)| entry.matches(file.as_ref())) {
                    unlike.push((key, file));
                }
            }
            gone.extend(known.map(|(missing, _)| missing.clone()));
            self.scopes.extend(listing.scopes);
        }
        Ok((unlike, gone))
    }

    /// Nothing is known of what is left out, so coming into view or leaving it is no difference.
    fn update(&mut self, updates: Vec<(Key, Option<Entry>)>) -> Differences {
        let is_left_out =
            |entry: Option<&Entry>| entry.is_some_and(|e| e.source == Source::LeftOut);
        let mut out_of_view = HashSet::new();
        let mut differences = BTreeMap::new();
        for (key, after) in updates {
            if !after.as_ref().is_some_and(|entry| entry.is_linked) {
                self.linked.remove(&key);
            }
            if !after.as_ref().is_some_and(|entry| entry.source == Source::Ours(Content::Folder)) {
                self.scopes.remove(&key);
            }
            let before = self.baseline.set(key.clone(), after.clone());
            if is_left_out(before.as_ref()) || is_left_out(after.as_ref()) {
                out_of_view.insert(key);
            } else if !before.as_ref().zip(after.as_ref()).is_some_and(|(a, b)| a.is_same_as(b)) {
                differences.insert(key, (before, after));
            }
        }
        if !out_of_view.is_empty() {
            differences.retain(|key, _| !above(key).any(|folder| out_of_view.contains(folder)));
        }
        Differences(differences)
    }
}

impl Differences {
    /// Adds those of a later look.
    pub fn extend(&mut self, later: &Self) {
        for (key, pair) in &later.0 {
            self.0.entry(key.clone()).or_insert_with(|| pair.clone()).1 = pair.1.clone();
        }
    }

    /// Copies what was borrowed, so that no change depends on the user's repository. Paths that
    /// are `known` already are passed over.
    pub fn into_changes(
        self,
        store: &Store,
        options: &Options,
        is_known: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Change>> {
        let git = options.git(&Project::at(&options.project.root));
        let mut objects: Option<Objects> = None;
        let mut version = |entry: Option<Entry>| -> Result<Version> {
            let Some(entry) = entry else { return Ok(None) };
            let content = match &entry.source {
                Source::Ours(content) => *content,
                Source::LeftOut => Content::Unsaved(entry.stamp),
                Source::Borrowed(object) => {
                    if objects.is_none() {
                        objects = git.as_ref().and_then(|git| git.objects().ok());
                    }
                    let bytes = objects.as_mut().and_then(|objects| objects.read(object).ok()?);
                    match bytes.and_then(|bytes| as_checked_out(bytes, entry.size)) {
                        Some(bytes) => Content::Saved(store.put(&bytes)?.0),
                        None => Content::Unsaved(entry.stamp),
                    }
                }
            };
            Ok(Some(File { content, mode: entry.mode, owner: Some(entry.owner) }))
        };
        let mut changes = Vec::new();
        for (key, (before, after)) in self.0 {
            let path = PathBuf::from(as_path(&key));
            if !is_known(&path) {
                changes.push(Change::new(path, version(before)?, version(after)?));
            }
        }
        Ok(changes)
    }
}

impl Entry {
    fn of(file: &Metadata, source: Source, is_fresh: bool) -> Self {
        Self {
            source,
            stamp: stamp(file),
            is_fresh,
            is_linked: is_linked(file),
            mode: file.mode(),
            owner: (file.uid(), file.gid()),
            size: file.size(),
        }
    }

    fn left_out() -> Self {
        let source = Source::LeftOut;
        Self {
            source,
            stamp: 0,
            is_fresh: false,
            is_linked: false,
            mode: 0,
            owner: (0, 0),
            size: 0,
        }
    }

    fn matches(&self, file: Option<&Metadata>) -> bool {
        match file {
            None => self.source == Source::LeftOut,
            Some(file) if file.is_dir() => {
                self.mode == file.mode() && self.owner == (file.uid(), file.gid())
            }
            Some(file) => !self.is_fresh && self.mode == file.mode() && self.stamp == stamp(file),
        }
    }

    /// Whether a second look found the file untouched.
    fn is_same_as(&self, later: &Self) -> bool {
        let is_comparable =
            matches!((&self.source, &later.source), (Source::Ours(_), Source::Ours(_)));
        self.stamp == later.stamp
            && self.mode == later.mode
            && (!is_comparable || self.source == later.source)
    }
}

/// The files among `unlike` whose bytes git has.
fn borrowable<'a>(
    repository: Option<(&Git, &Index)>,
    unlike: &'a [Found],
    options: &Options,
) -> HashSet<&'a [u8]> {
    let (Some((git, index)), Some(limit)) = (repository, options.content_limit()) else {
        return HashSet::new();
    };
    let mut clean = Vec::new();
    let mut bytes = 0;
    for (key, file) in unlike {
        if let Some(file) = file
            && file.size() <= limit
            && index.is_clean(key, file)
        {
            clean.push(&key[..]);
            bytes += file.size();
        }
    }
    if clean.len() <= COPIED_ANYWAY.0 && bytes <= COPIED_ANYWAY.1 {
        return HashSet::new();
    }
    index.unconverted(git, &clean).unwrap_or_default()
}

/// An object as the file of this size that it stood for. A setting that has since been changed may
/// have given that file CRLF.
fn as_checked_out(object: Vec<u8>, size: u64) -> Option<Vec<u8>> {
    if object.len() as u64 == size {
        return Some(object);
    }
    let converted = object.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    (converted.len() as u64 == size).then_some(converted)
}

/// A file system's clock moves in steps: of milliseconds, or on old ones of two seconds.
fn is_fresh(file: &Metadata) -> bool {
    let step = if file.ctime_nsec() == 0 { 2_000_000 } else { 20_000 };
    file.ctime() * 1_000_000 + file.ctime_nsec() / 1000 + step >= now()
}

fn is_linked(file: &Metadata) -> bool {
    file.is_file() && file.nlink() > 1
}

fn too_many_files(project: &Project, options: &Options) -> Error {
    too_large(project, &format!("{} files", options.settings.max_files), "maxFiles")
}

fn too_large(project: &Project, limit: &str, key: &str) -> Error {
    let root = project.root.display();
    Error::Limit(format!("{root} has over {limit}; ignore more of it, or raise checkpoints.{key}"))
}

fn as_path(key: &[u8]) -> &Path {
    OsStr::from_bytes(key).as_ref()
}

fn child(folder: &[u8], name: &[u8]) -> Key {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat().into() }
}

fn parent(key: &[u8]) -> &[u8] {
    &key[..key.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

/// The folders that a key is in, the root last.
fn above(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(key), |key| (!key.is_empty()).then(|| parent(key))).skip(1)
}

fn fingerprint(key: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key)
}
