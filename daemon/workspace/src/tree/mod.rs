//! Follows a project's files, and says what differs from one look to the next. It does not know who
//! changed them.
//!
//! A look covers the paths that the watcher names, or with no watcher the whole project. Both go
//! through the same comparison.

mod baseline;
mod differences;
mod entry;
mod index;
mod walk;

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    panic::resume_unwind,
    path::Path,
    thread,
};

use agentd_platform::Watcher;
use rustix::fs::FileType;

pub(crate) use self::{
    baseline::{Baseline, Saved},
    differences::Differences,
};
use self::{
    entry::{Entry, Found, Source},
    index::Index,
    walk::{Scope, Walk},
};
use crate::{
    Content, Error, Options, Project, Result,
    disk::stamp,
    rules::{EXCLUDE_FILE, IGNORE_FILE},
    store::Store,
};

/// A path from the root, with no slash at either end.
type Key = Box<[u8]>;

/// Where the files and the baseline disagree.
#[derive(Default)]
struct Survey {
    /// In order.
    unlike: Vec<Found>,
    gone: Vec<Key>,
}

pub(crate) struct Tree {
    pub baseline: Baseline,
    is_new: bool,
    watcher: Option<Watcher>,
    /// By folder. Empty until the first look.
    scopes: HashMap<Key, Scope>,
    /// The entries that are looked at whatever the watcher says.
    linked: BTreeSet<Key>,
    /// The root's inode and the stamp of git's exclude file, neither of which is watched.
    surroundings: (u64, u64),
}

impl Tree {
    /// With no `baseline`, the first look finds no differences.
    pub fn new(baseline: Option<Baseline>, is_watched: bool) -> Self {
        let watcher = if is_watched { Watcher::new() } else { None };
        Self {
            is_new: baseline.is_none(),
            baseline: baseline.unwrap_or_default(),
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
        let index_file = git.as_ref().and_then(|git| git.directory.join("index").metadata().ok());
        let index_stamp = index_file.as_ref().map_or(0, stamp);
        let suspects = self.suspects(&project);
        if std::mem::replace(&mut self.baseline.index_stamp, index_stamp) == index_stamp {
            let survey = self.survey(&project, options, &suspects)?;
            return self.update(store, options, survey, Vec::new());
        }

        // A repository that git cannot read is treated as a plain folder.
        let mut listing = Vec::new();
        let (survey, index) = thread::scope(|scope| {
            let git = git.as_ref();
            let listing = &mut listing;
            let reading = scope.spawn(move || {
                *listing = Index::list(git?).ok()?;
                let index = Index::parse(listing, &index_file?)?;
                Some((index.tracked(), index))
            });
            let survey = self.survey(&project, options, &suspects);
            (survey, reading.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let (tracked, index) = index.unwrap_or_default();
        self.baseline.set_tracked(tracked);
        let mut survey = survey?;
        let affected = self.affected_by(&index, &survey);
        if !affected.is_empty() {
            survey.amend(&affected, self.survey(&project, options, &affected)?);
        }
        let mut objects = Vec::new();
        if let (Some(git), Some(limit)) = (&git, options.content_limit()) {
            let staged = index.objects(git, &survey.unlike, limit).into_iter();
            objects.extend(staged.map(|staged| staged.map(|staged| staged.object)));
        }
        self.update(store, options, survey, objects)
    }

    /// Each path as of the last look, and whether it is left out. Such a folder stands for all in it.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.baseline
            .within(&[])
            .map(|(key, entry)| (as_path(key), entry.source == Source::LeftOut))
    }

    /// The size of the files that are followed.
    pub fn bytes(&self) -> u64 {
        self.baseline.within(&[]).map(|(_, entry)| entry.outside.size).sum()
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
                let widen = |key: Key| {
                    if as_path(&key).ends_with(IGNORE_FILE) { parent(&key).into() } else { key }
                };
                named.into_iter().map(widen).chain(self.linked.iter().cloned()).collect()
            }
            _ => BTreeSet::from([Key::default()]),
        }
    }

    /// The paths to look at again now that the index has changed: ignored ones that git tracks, and
    /// borrowed ones whose object git may now collect.
    fn affected_by(&mut self, index: &Index, survey: &Survey) -> BTreeSet<Key> {
        let mut affected = BTreeSet::new();
        let mut released = Vec::new();
        for (key, entry) in self.baseline.within(&[]) {
            match &entry.source {
                Source::LeftOut => _ = affected.insert(key.clone()),
                Source::Borrowed(object)
                    if index.get(key).is_none_or(|staged| *staged.object != **object) =>
                {
                    released.push((key.clone(), entry.clone()));
                }
                Source::Borrowed(_) | Source::Ours(_) => {}
            }
        }
        let left_out = survey.unlike.iter().filter(|(_, file)| file.is_none());
        affected.extend(left_out.map(|(key, _)| key.clone()));
        affected.retain(|key| self.baseline.tracked().contains(&fingerprint(key)));
        for (key, mut entry) in released {
            entry.outside.is_fresh = true;
            affected.insert(key.clone());
            self.baseline.set(key, Some(entry));
        }
        affected
    }

    fn survey(
        &mut self,
        project: &Project,
        options: &Options,
        suspects: &BTreeSet<Key>,
    ) -> Result<Survey> {
        let linked = self.linked.len();
        let survey = self.survey_within(project, options, suspects)?;
        // A new hard link raises no event for the file's other names, which may be anywhere.
        if self.linked.len() > linked && !suspects.contains(&Key::default()) {
            return self.survey_within(project, options, &BTreeSet::from([Key::default()]));
        }
        Ok(survey)
    }

    fn survey_within(
        &mut self,
        project: &Project,
        options: &Options,
        suspects: &BTreeSet<Key>,
    ) -> Result<Survey> {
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
                Scope { rules: project.outermost_rules(), is_ignored: false }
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
            listing.found.sort_by(|a, b| a.0.cmp(&b.0));

            let mut known = self.baseline.within(key).peekable();
            for (key, mut file) in listing.found {
                while let Some((missing, _)) = known.next_if(|(known, _)| **known < key) {
                    gone.push(missing.clone());
                }
                if listing.unreadable.contains(&key) {
                    file = None;
                }
                if file.as_ref().is_some_and(|file| file.outside.is_linked) {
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
        unlike.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Survey { unlike, gone })
    }

    /// `objects` has, for each unlike file, the one in the repository that it need not be copied for.
    fn update(
        &mut self,
        store: &Store,
        options: &Options,
        Survey { unlike, gone }: Survey,
        mut objects: Vec<Option<&str>>,
    ) -> Result<Differences> {
        let Options { project, settings, .. } = options;
        let limit = options.content_limit();
        objects.resize(unlike.len(), None);
        let to_copy = unlike.iter().zip(&objects).filter(|(_, object)| object.is_none());
        let files = to_copy.filter_map(|((_, file), _)| Some(file.as_ref()?.outside));
        let sizes = files.filter(|file| file.is(FileType::RegularFile)).map(|file| file.size);
        if sizes.filter(|&size| Some(size) <= limit).sum::<u64>() > settings.max_total_bytes {
            let over = format!("{} bytes to copy", settings.max_total_bytes);
            return Err(too_large(project, &over, "maxTotalBytes"));
        }

        let mut entries = Vec::with_capacity(unlike.len());
        for ((key, file), object) in unlike.into_iter().zip(objects) {
            let Some(outside) = file.map(|file| file.outside) else {
                entries.push((key, Entry::left_out()));
                continue;
            };
            let source = match object {
                Some(object) => Source::Borrowed(object.into()),
                None if outside.is(FileType::Directory) => Source::Ours(Content::Folder),
                None => {
                    let file = store.capture(&project.root.join(as_path(&key)), limit)?;
                    Source::Ours(file.map_or(Content::Unsaved(outside.stamp), |file| file.content))
                }
            };
            entries.push((key, Entry { source, outside }));
        }
        if std::mem::take(&mut self.is_new) {
            self.baseline.fill(entries.into_iter());
            return Ok(Differences::default());
        }

        let entries = entries.into_iter().map(|(key, entry)| (key, Some(entry)));
        let mut updates = Vec::new();
        for (key, after) in gone.into_iter().map(|key| (key, None)).chain(entries) {
            if !after.as_ref().is_some_and(|entry| entry.outside.is_linked) {
                self.linked.remove(&key);
            }
            if !after.as_ref().is_some_and(|entry| entry.outside.is(FileType::Directory)) {
                self.scopes.remove(&key);
            }
            let before = self.baseline.set(key.clone(), after.clone());
            updates.push((key, before, after));
        }
        if self.baseline.len() > settings.max_files {
            return Err(too_many_files(project, options));
        }
        Ok(Differences::of(updates))
    }
}

impl Survey {
    /// Takes a later survey's word for the paths at and below `again`, and for any more that it has.
    fn amend(&mut self, again: &BTreeSet<Key>, later: Self) {
        let is_outdated = |key: &Key| {
            again.contains(key)
                || above(key).any(|folder| again.contains(folder))
                || later.unlike.binary_search_by(|(other, _)| other.cmp(key)).is_ok()
        };
        self.unlike.retain(|(key, _)| !is_outdated(key));
        self.gone.retain(|key| !is_outdated(key));
        self.unlike.extend(later.unlike);
        self.unlike.sort_by(|a, b| a.0.cmp(&b.0));
        self.gone.extend(later.gone);
        self.gone.sort();
        self.gone.dedup();
    }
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
