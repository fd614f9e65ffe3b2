//! One folder's checkpoints: a bare git repository that the user's own never hears of.
//!
//! A checkpoint is a tree with the workspace under `files/`, and blobs that list the `skipped`
//! and the `private` paths. Only files that changed since the last one are read, and no index is involved.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_protocol::{
    Error, ErrorKind, now_ms,
    socket::{append_privately, create_private_folder, digest},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    git::Git,
    manifest::{self, Known},
    walk::{self, Listing, as_path},
};

/// Names the format of everything below it.
const VERSION: &str = "v1";
const REFS: &str = "refs/checkpoints/";
/// Only a cache.
const MANIFEST: &str = "manifest";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Checkpoints")]
pub struct Settings {
    pub enabled: bool,
    pub(super) max_file_bytes: u64,
    pub(super) max_files: usize,
    max_total_bytes: u64,
    keep_days: u32,
    keep_count: usize,
}

pub struct Store {
    pub(super) root: PathBuf,
    pub(super) git: Git,
    /// The daemon's own files, should they lie in the workspace.
    ours: Vec<PathBuf>,
    settings: Settings,
}

impl Store {
    pub fn new(
        home: &Path,
        root: PathBuf,
        session_file: &Path,
        path: Option<String>,
        settings: Settings,
    ) -> Self {
        let directory =
            home.join("checkpoints").join(VERSION).join(format!("{:016x}", digest(&root)));
        let ours =
            [home, session_file].map(|ours| ours.canonicalize().unwrap_or(ours.into())).into();
        Self { root, git: Git { directory, path }, ours, settings }
    }

    /// Held while a run may change files. It waits for a restore to end.
    pub fn share(&self) -> Result<File, Error> {
        let lock = self.lock_file("working").map_err(failed)?;
        lock.lock_shared().map(|()| lock).map_err(failed)
    }

    /// Held while files are restored.
    pub fn exclude_others(&self) -> Result<File, Error> {
        let lock = self.lock_file("working").map_err(failed)?;
        let busy =
            "a session or a shell command is working in this folder; wait for it, or abort it";
        lock.try_lock().map(|()| lock).map_err(|_| Error::new(ErrorKind::Busy, busy))
    }

    /// Saves the workspace as it is, and returns its tree.
    pub fn take(&self) -> Result<String, Error> {
        self.save(&format!("{REFS}{:015}", now_ms()))
    }

    /// The same for a mere look, which must not push real checkpoints out of the store.
    pub fn glance(&self) -> Result<String, Error> {
        self.save("refs/glance")
    }

    /// `None` if the folder has too many files.
    pub(super) fn list(&self) -> Option<Listing> {
        walk::list(&self.root, &self.ours, &self.settings)
    }

    fn save(&self, name: &str) -> Result<String, Error> {
        let Settings { max_files, max_total_bytes, .. } = self.settings;
        let too_large = |limit: String, key: &str| {
            let problem = format!(
                "{} has over {limit}; ignore more of it, or raise checkpoints.{key}",
                self.root.display()
            );
            Error::new(ErrorKind::Limit, problem)
        };
        if std::env::home_dir().is_some_and(|home| home.starts_with(&self.root)) {
            let problem = "a whole home folder is not saved, as every other program writes there too; work in a project's folder";
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        // An unreadable root would look like an empty one, and restoring that deletes everything.
        fs::read_dir(&self.root).map_err(|error| {
            failed(io::Error::other(format!("{}: {error}", self.root.display())))
        })?;
        let _lock = self.lock().map_err(failed)?;
        let listing = self.list();
        let mut listing =
            listing.ok_or_else(|| too_large(format!("{max_files} files"), "maxFiles"))?;
        if listing.bytes > max_total_bytes {
            return Err(too_large(format!("{max_total_bytes} bytes"), "maxTotalBytes"));
        }
        let manifest = fs::read(self.git.directory.join(MANIFEST)).unwrap_or_default();
        // The cache may name a tree that is gone, or the repository may not exist yet.
        let tree =
            Known::parse(&manifest).and_then(|known| self.import(name, &mut listing, known).ok());
        let afresh = || {
            self.git
                .run(&["init", "--quiet", "--bare", "--template="])
                .and_then(|_| self.import(name, &mut listing, Known::default()))
        };
        let tree = tree.map_or_else(afresh, Ok).map_err(failed)?;
        let manifest = manifest::encode(&tree, &listing.folders);
        fs::write(self.git.directory.join(MANIFEST), manifest).map(|()| tree).map_err(failed)
    }

    /// Once a day: drops this folder's old checkpoints, and the stores of folders long unused.
    pub(super) fn collect(&self) -> io::Result<()> {
        let age = |path: PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let stamp = self.git.directory.join("collected");
        match age(stamp.clone()) {
            Some(age) if age < DAY => return Ok(()),
            None => return fs::write(stamp, ""),
            Some(_) => fs::write(stamp, "\n")?,
        }
        let lifetime = DAY * self.settings.keep_days;
        let stores =
            fs::read_dir(self.git.directory.parent().unwrap_or(&self.git.directory))?.flatten();
        for store in stores
            .map(|store| store.path())
            .filter(|store| *store != self.git.directory && store.is_dir())
        {
            if age(store.join(MANIFEST)).is_some_and(|age| age > lifetime) {
                fs::remove_dir_all(store)?;
            }
        }
        let _lock = self.lock()?;
        let refs =
            self.git.run(&["for-each-ref", "--sort=-refname", "--format=%(refname)", REFS])?;
        let oldest_kept =
            format!("{REFS}{:015}", now_ms().saturating_sub(lifetime.as_millis() as u64));
        let refs = String::from_utf8_lossy(&refs);
        let mut old = refs.lines().enumerate().filter(|&(newer, name)| {
            newer >= self.settings.keep_count || name < oldest_kept.as_str()
        });
        self.git.feed(&["update-ref", "--stdin"], |input| {
            old.try_for_each(|(_, name)| writeln!(input, "delete {name}"))
        })?;
        self.git.run(&["gc", "--quiet", "--prune=now"]).map(drop)
    }

    pub(super) fn lock(&self) -> io::Result<File> {
        let lock = self.lock_file("lock")?;
        lock.lock().map(|()| lock)
    }

    fn lock_file(&self, extension: &str) -> io::Result<File> {
        create_private_folder(&self.git.directory)?;
        append_privately(&self.git.directory.join(format!("agentd.{extension}")))
    }

    fn import(&self, name: &str, listing: &mut Listing, known: Known) -> io::Result<String> {
        let Listing { folders, skipped, private, .. } = listing;
        let (base, changes) = (known.tree, known.changes(folders));
        let answer = self.git.feed(&["fast-import", "--quiet", "--done", "--force"], |input| {
            writeln!(input, "commit {name}\nmark :1\ncommitter agentd <> 0 +0000\ndata 0")?;
            base.iter().try_for_each(|tree| writeln!(input, "M 040000 {tree} \"\""))?;
            changes.deleted.iter().try_for_each(|path| writeln!(input, "D {}", quoted(path)))?;
            for path in changes.changed {
                if let Ok((mode, content)) = self.content(as_path(&path)) {
                    writeln!(input, "M {mode} inline {}\ndata {}", quoted(&path), content.len())?;
                    input.write_all(&content)?;
                } else {
                    writeln!(input, "D {}", quoted(&path))?;
                    folders.iter_mut().for_each(|folder| folder.doubt(&path));
                    skipped.push(path);
                }
            }
            for (blob, paths) in [("skipped", skipped), ("private", private)] {
                paths.sort_unstable();
                let list = paths.join(&0);
                writeln!(input, "M 100644 inline {blob}\ndata {}", list.len())?;
                input.write_all(&list)?;
            }
            writeln!(input, "\n\nls :1 \"\"\ndone")
        })?;
        let tree = String::from_utf8_lossy(&answer).split_whitespace().nth(2).map(String::from);
        tree.ok_or_else(|| io::Error::other("git fast-import named no tree"))
    }

    /// A file's mode as git names it, and its bytes.
    pub(super) fn content(&self, path: &Path) -> io::Result<(&'static str, Vec<u8>)> {
        let path = self.root.join(path);
        let (metadata, mut content) = (path.symlink_metadata()?, Vec::new());
        if metadata.is_symlink() {
            return Ok(("120000", fs::read_link(path)?.into_os_string().into_vec()));
        }
        if !metadata.is_file()
            || File::open(path)?
                .take(self.settings.max_file_bytes.saturating_add(1))
                .read_to_end(&mut content)? as u64
                > self.settings.max_file_bytes
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok((if metadata.mode() & 0o100 == 0 { "100644" } else { "100755" }, content))
    }
}

/// The path in a checkpoint's tree, in the quoting that carries any byte.
fn quoted(path: &[u8]) -> String {
    let mut quoted = String::from("\"files/");
    for &byte in path {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => quoted.push(byte.into()),
            _ => quoted.push_str(&format!("\\{byte:03o}")),
        }
    }
    quoted + "\""
}

pub(super) fn failed(error: io::Error) -> Error {
    Error::new(ErrorKind::Failed, format!("the checkpoint store failed: {error}"))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            max_file_bytes: 10 << 20,
            max_files: 200_000,
            max_total_bytes: 2 << 30,
            keep_days: 30,
            keep_count: 2000,
        }
    }
}
