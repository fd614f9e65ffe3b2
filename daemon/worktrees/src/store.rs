//! Where a home keeps its worktrees: `worktrees/REPOSITORY/NAME`. It reads files, and runs no git.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
};

use agentd_platform::resolve;
use agentd_protocol::{Error, ErrorKind, disk::create_private_folder, git_folders, socket::digest};

use crate::{
    Result, TOUCHED,
    locks::Lock,
    record::{PORTS, RECORDS, Record, State, Worktree},
    unwritable,
};

const FOLDER: &str = "worktrees";
/// The ranges end below the ports that Linux hands out by itself.
const FIRST_PORT: u16 = 20_000;
const MAX_WORKTREES: u16 = 500;

#[derive(Clone)]
pub struct Worktrees {
    home: PathBuf,
}

impl Worktrees {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into() }
    }

    /// The worktree that a real path lies in, whether or not its folder is there.
    pub fn around(&self, path: &Path) -> Option<Worktree> {
        self.try_around(path).ok().flatten()
    }

    /// As [`Self::around`], but a record that cannot be read is an error.
    pub fn try_around(&self, path: &Path) -> Result<Option<Worktree>> {
        // Most paths are told from their names alone.
        if !path.iter().any(|name| name == FOLDER) {
            return Ok(None);
        }
        let root = self.root();
        match path.ancestors().find(|folder| folder.ancestors().nth(2) == Some(&root)) {
            Some(folder) => Worktree::load(folder),
            None => Ok(None),
        }
    }

    /// A path in a worktree as the same place in the checkout that it came from. Any other stays.
    pub fn in_origin(&self, path: &Path) -> PathBuf {
        self.around(path).map_or(path.into(), |worktree| worktree.in_origin(path))
    }

    /// Those of the repository that `cwd` is in, or else all, the last used first. Also says what is
    /// wrong with each record that cannot be read.
    pub fn all(&self, cwd: Option<&Path>) -> (Vec<Worktree>, Vec<String>) {
        let repositories = match cwd {
            Some(cwd) => Vec::from_iter(self.folder_around(cwd)),
            None => children(&self.root()),
        };
        let mut all = Vec::new();
        let mut problems = Vec::new();
        for repository in repositories {
            for record in children(&repository.join(RECORDS)) {
                if record.extension().is_some_and(|extension| extension == "json") {
                    match Worktree::load(&repository.join(record.file_stem().unwrap_or_default())) {
                        Ok(found) => all.extend(found),
                        Err(error) => problems.push(error.message),
                    }
                }
            }
        }
        all.sort_by_cached_key(|worktree| std::cmp::Reverse(worktree.last_used()));
        (all, problems)
    }

    /// The one with this name or branch in the repository of `cwd`. One whose folder is there comes first.
    pub fn named(&self, cwd: &Path, name: &str) -> Option<Worktree> {
        let mut all = self.all(Some(cwd)).0;
        all.retain(|worktree| worktree.name() == name || worktree.branch() == name);
        all.into_iter().min_by_key(Worktree::is_removed)
    }

    /// The folder with each [`Worktree::touched_file`] of the repository that `cwd` is in.
    pub fn touched_folder(&self, cwd: &Path) -> Option<PathBuf> {
        Some(self.folder_around(cwd)?.join(TOUCHED))
    }

    /// Stores the record of a new worktree, with a folder and ports that no other has. The lock
    /// keeps it from being taken for one that a crash left half made.
    pub(crate) fn add(&self, mut record: Record) -> Result<(Worktree, Lock)> {
        let repository = self.folder_of(&record.repository);
        create_private_folder(&repository.join(RECORDS)).map_err(unwritable(&repository))?;
        let _adding = self.lock()?;
        let mut live = self.all(None).0;
        live.retain(|other| !other.is_removed());
        let is_namesake = |other: &Worktree| {
            other.repository() == record.repository && other.branch() == record.branch
        };
        if live.iter().any(is_namesake) {
            return Err(name_in_use(&record.name));
        }
        record.first_port = free_ports(&live)?;
        let name = record.name.replace('/', "-");
        let mut folder = repository.join(&name);
        for number in 2.. {
            if !folder.exists() && matches!(Worktree::load(&folder), Ok(None)) {
                break;
            }
            folder = repository.join(format!("{name}-{number}"));
        }
        let worktree = Worktree { folder, record };
        let lock = worktree.try_share()?.ok_or_else(|| name_in_use(worktree.name()))?;
        lock.touch();
        worktree.save()?;
        Ok((worktree, lock))
    }

    /// Marks a worktree as being made again. Its ports may have gone to another meanwhile.
    pub(crate) fn bring_back(&self, mut worktree: Worktree) -> Result<Worktree> {
        let _adding = self.lock()?;
        let mut live = self.all(None).0;
        live.retain(|other| !other.is_removed() && other.folder != worktree.folder);
        if live.iter().any(|other| other.record.first_port == worktree.record.first_port) {
            worktree.record.first_port = free_ports(&live)?;
        }
        worktree.record.state = State::Creating;
        worktree.save()?;
        Ok(worktree)
    }

    fn lock(&self) -> Result<Lock> {
        Lock::take_briefly(&self.root().join(".lock"))
    }

    fn root(&self) -> PathBuf {
        resolve(&self.home.join(FOLDER))
    }

    fn folder_around(&self, cwd: &Path) -> Option<PathBuf> {
        if let Some(worktree) = self.around(cwd) {
            return worktree.folder.parent().map(Into::into);
        }
        let own = cwd.ancestors().find_map(git_folders::own)?;
        Some(self.folder_of(&resolve(&git_folders::shared(&own))))
    }

    fn folder_of(&self, repository: &Path) -> PathBuf {
        let name = repository.iter().rfind(|name| *name != ".git").unwrap_or_default();
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let name: String = name.to_string_lossy().chars().map(plain).take(32).collect();
        self.root().join(format!("{}-{:08x}", name.trim_matches('-'), digest(repository) as u32))
    }
}

pub(crate) fn name_in_use(name: &str) -> Error {
    let problem = format!(
        "there is a worktree or a branch agentd/{name} already; choose another name, or go on \
         with its session. `agentctl worktrees` lists them"
    );
    Error::new(ErrorKind::Busy, problem)
}

/// The first port of a range that no worktree has, and on which nothing listens.
fn free_ports(live: &[Worktree]) -> Result<u16> {
    let is_free = |first: &u16| {
        live.iter().all(|other| other.record.first_port != *first)
            && (*first..first + PORTS).all(|port| !is_taken(port))
    };
    (0..MAX_WORKTREES).map(|number| FIRST_PORT + number * PORTS).find(is_free).ok_or_else(|| {
        let problem = format!(
            "a home has at most {MAX_WORKTREES} worktrees; `agentctl worktrees remove` saves and removes one"
        );
        Error::new(ErrorKind::Limit, problem)
    })
}

fn is_taken(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
