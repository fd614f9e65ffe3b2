//! One working tree's ledger, as all of a daemon's sessions in it share it.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::Metadata,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    Content, Error, Hash, Options, Project, Result, Settings, Step, Version, disk,
    git::Git,
    store::Store,
    timeline::Timeline,
    tree::{Baseline, Differences, Tree},
};

/// How many ledgers that no session uses keep their watches and their memory.
const MAX_IDLE: usize = 8;
/// How long a project that was too large is not looked at again.
const REFUSAL_LASTS: Duration = Duration::from_secs(60);

/// The ledgers of a daemon, the last used last.
#[derive(Default)]
pub struct Ledgers(Mutex<Vec<Arc<Ledger>>>);

pub struct Ledger {
    pub(crate) options: Options,
    /// Opened on first use.
    books: Mutex<Option<Books>>,
    /// The ids of the calls that were dropped before their end.
    pub(crate) abandoned: Mutex<Vec<String>>,
}

/// What changes under the ledger's lock.
pub(crate) struct Books {
    pub store: Store,
    pub watch: Watch,
}

/// The project's tree, and the calls that wait to hear what differs in it.
#[derive(Default)]
pub(crate) struct Watch {
    pub tree: Option<Tree>,
    /// By the call's number. Whoever is missing here at its end has lost sight of the project.
    pub observers: HashMap<i64, Differences>,
    pub timeline: Timeline,
    refusal: Option<(Instant, String)>,
}

impl Ledgers {
    pub fn get(&self, options: Options) -> Arc<Ledger> {
        let mut all = self.0.lock();
        let ledger = match all.iter().position(|ledger| ledger.options.is_like(&options)) {
            Some(at) => all.remove(at),
            None => {
                Arc::new(Ledger { options, books: Mutex::new(None), abandoned: Mutex::default() })
            }
        };
        let is_idle = |ledger: &Arc<Ledger>| Arc::strong_count(ledger) == 1;
        if all.iter().filter(|ledger| is_idle(ledger)).count() >= MAX_IDLE
            && let Some(oldest) = all.iter().position(is_idle)
        {
            all.remove(oldest);
        }
        all.push(ledger.clone());
        ledger
    }
}

impl Ledger {
    pub fn project(&self) -> &Project {
        &self.options.project
    }

    pub fn settings(&self) -> &Settings {
        &self.options.settings
    }

    pub fn is_kept(&self) -> bool {
        self.options.is_kept
    }

    /// Whether git tracks a file at or below a real path, which may be a pattern.
    pub fn has_tracked(&self, path: &Path) -> bool {
        let name = self.project().name_of(path);
        let name = name.to_string_lossy();
        let is_pattern = name.contains(['*', '?']);
        if !is_pattern && !path.exists() {
            return false;
        }
        let git = self.options.git(self.project());
        let magic = if is_pattern { "glob" } else { "literal" };
        let wanted = [format!(":({magic}){name}"), format!(":({magic}){name}/**")];
        git.and_then(|git| git.run(&["ls-files", "--", &wanted[0], &wanted[1]], &[]).ok())
            .is_some_and(|listed| !listed.is_empty())
    }

    /// The real paths of the files that git tracks in the project.
    pub fn tracked(&self) -> Vec<PathBuf> {
        let git = self.options.git(self.project());
        let listed = git.and_then(|git| git.run(&["ls-files", "-z"], &[]).ok()).unwrap_or_default();
        let names = listed.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| self.project().root.join(OsStr::from_bytes(name))).collect()
    }

    /// Has git's index take note of the files that are unchanged. A failure only leaves it as it was.
    pub fn refresh_index(&self) {
        if let Some(git) = self.options.git(self.project()) {
            let _ = git.refresh_index();
        }
    }

    /// The checkouts that the index of any repository records in its work tree.
    pub fn recorded_checkouts(&self, git_folder: &Path, tree: &Path) -> Result<Vec<PathBuf>> {
        let env = self.options.env.clone();
        let git = Git { directory: git_folder.into(), work_tree: Some(tree.into()), env };
        Ok(git.recorded_checkouts()?.iter().map(|name| tree.join(name)).collect())
    }

    pub fn step(&self, id: &str) -> Result<Step> {
        self.read(|store| store.step(id))
    }

    /// The ids and notes of an owner's steps, among them those that a crash cut short.
    pub fn notes(&self, owner: &str) -> Result<Vec<(String, String)>> {
        if !Store::exists(&self.options.store_folder()) {
            return Ok(Vec::new());
        }
        self.write(|books| {
            self.close_lost_calls(books)?;
            books.store.notes(owner)
        })
    }

    pub fn content(&self, hash: Hash) -> Result<Vec<u8>> {
        self.read(|store| store.get(hash))
    }

    pub fn save(&self, bytes: &[u8]) -> Result<Hash> {
        self.write(|books| Ok(books.store.put(bytes)?.0))
    }

    /// Names what a file holds now, so that it can be compared later, and with `saves` keeps it too.
    pub fn look_at(&self, path: &Path, saves: bool) -> Result<Option<Content>> {
        let Some(file) = path.metadata().ok().filter(Metadata::is_file) else { return Ok(None) };
        let Some(bytes) = disk::bytes_of(path, &file, self.options.settings.max_file_bytes) else {
            return Ok(Some(Content::Unsaved(disk::stamp(&file))));
        };
        let hash =
            if saves { self.save(&bytes) } else { self.read(|store| Ok(store.hash(&bytes))) };
        Ok(Some(Content::Saved(hash?)))
    }

    /// What is at a path of the ledger's now.
    pub fn present(&self, path: &Path) -> Result<Version> {
        self.write(|books| self.present_in(&books.store, path))
    }

    /// Makes all that is recorded survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.read(Store::sync)
    }

    pub(crate) fn present_in(&self, store: &Store, path: &Path) -> Result<Version> {
        let path = self.options.project.root.join(path);
        if !disk::is_direct(&path) {
            return Ok(None);
        }
        store.capture(&path, self.options.content_limit())
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        self.with_books(|books| work(&books.store))
    }

    /// In one transaction, during which no call of any daemon starts or ends.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&mut Books) -> Result<T>) -> Result<T> {
        self.with_books(|books| {
            books.store.db.execute_batch("BEGIN IMMEDIATE")?;
            let done = work(books).and_then(|done| {
                books.store.db.execute_batch("COMMIT")?;
                Ok(done)
            });
            if done.is_err() {
                let _ = books.store.db.execute_batch("ROLLBACK");
                // The tree may name content that has just been rolled back.
                books.watch = Watch::default();
            }
            done
        })
    }

    fn with_books<T>(&self, work: impl FnOnce(&mut Books) -> Result<T>) -> Result<T> {
        self.with_open_books(work).map_err(|error| match error {
            Error::Database(source) => Error::Store { folder: self.options.store_folder(), source },
            error => error,
        })
    }

    fn with_open_books<T>(&self, work: impl FnOnce(&mut Books) -> Result<T>) -> Result<T> {
        let mut books = self.books.lock();
        let books = match books.take() {
            Some(open) if !open.store.is_lost() => books.insert(open),
            _ => {
                let store = if self.options.is_kept {
                    Store::open(&self.options.store_folder())?
                } else {
                    Store::temporary()?
                };
                books.insert(Books { store, watch: Watch::default() })
            }
        };
        work(books)
    }
}

impl Watch {
    /// Tells every observer what differs. Returns why the project cannot be followed, if so.
    pub fn look(&mut self, store: &Store, options: &Options) -> Result<Option<String>> {
        if let Some((when, why)) = &self.refusal
            && when.elapsed() < REFUSAL_LASTS
        {
            return Ok(Some(why.clone()));
        }
        if options
            .env
            .get("HOME")
            .is_some_and(|home| Path::new(home).starts_with(&options.project.root))
        {
            let why = "a whole home folder is not followed, as every other program writes there \
                       too; work in a project's folder";
            return Ok(Some(why.into()));
        }
        let mut tree = self.tree.take().unwrap_or_else(|| {
            self.timeline = Timeline::default();
            // A stored baseline only saves work.
            let stored = Baseline::latest(store, options.root_key()).ok().flatten();
            Tree::new(stored, true)
        });
        match tree.look(store, options) {
            Ok(differences) => {
                for observer in self.observers.values_mut() {
                    observer.extend(&differences);
                }
                self.timeline.note(differences.paths());
                // Only what a stored baseline names is safe from being collected.
                tree.baseline.save(store, options)?;
                self.tree = Some(tree);
                Ok(None)
            }
            Err(Error::Limit(why)) => {
                self.observers.clear();
                self.refusal = Some((Instant::now(), why.clone()));
                Ok(Some(why))
            }
            Err(error) => Err(error),
        }
    }
}
