//! One folder's checkpoints: a bare git repository that the user's own never hears of.
//!
//! A checkpoint is a tree with the workspace under `files/`, and a blob `skipped` that lists what
//! was passed over. Only files that changed since the last one are read, and no index is involved.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_protocol::{
    Error, ErrorKind, now_ms,
    socket::{append_privately, create_private_folder, digest},
};
use serde::Deserialize;

use super::{
    git::Git,
    walk::{self, Listing},
};

/// Names the format of everything below it.
const VERSION: &str = "v1";
const REFS: &str = "refs/checkpoints/";
/// The tree last saved, and then each of its files' stamps and paths. It is only a cache.
const MANIFEST: &str = "manifest";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", default)]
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
    pub(super) fn share(&self) -> Result<File, Error> {
        let lock = self.lock_file("working").map_err(failed)?;
        lock.lock_shared().map(|()| lock).map_err(failed)
    }

    /// Held while files are restored.
    pub fn exclude_others(&self) -> Result<File, Error> {
        let lock = self.lock_file("working").map_err(failed)?;
        let busy = "another session is working in this folder; wait for it, or abort it";
        lock.try_lock().map(|()| lock).map_err(|_| Error::new(ErrorKind::Busy, busy))
    }

    /// Saves the workspace as it is, and returns its tree.
    pub fn take(&self) -> Result<String, Error> {
        let Settings { max_files, max_total_bytes, .. } = self.settings;
        let too_large = |limit: String, key: &str| {
            let problem = format!(
                "{} has over {limit}; ignore more of it, or raise checkpoints.{key}",
                self.root.display()
            );
            Error::new(ErrorKind::Limit, problem)
        };
        // An unreadable root would look like an empty one, and restoring that deletes everything.
        fs::read_dir(&self.root).map_err(|error| {
            failed(io::Error::other(format!("{}: {error}", self.root.display())))
        })?;
        let _lock = self.lock().map_err(failed)?;
        let listing = walk::list(&self.root, &self.ours, &self.settings);
        let mut listing =
            listing.ok_or_else(|| too_large(format!("{max_files} files"), "maxFiles"))?;
        if listing.files.iter().map(|file| file.bytes).sum::<u64>() > max_total_bytes {
            return Err(too_large(format!("{max_total_bytes} bytes"), "maxTotalBytes"));
        }
        let manifest = fs::read(self.git.directory.join(MANIFEST)).unwrap_or_default();
        // The cache may name a tree that is gone, or the repository may not exist yet.
        let tree = parse(&manifest).and_then(|known| self.import(&mut listing, Some(known)).ok());
        let afresh = || {
            self.git
                .run(&["init", "--quiet", "--bare", "--template="])
                .and_then(|_| self.import(&mut listing, None))
        };
        let tree = tree.map_or_else(afresh, Ok).map_err(failed)?;
        self.remember(&tree, &listing).map(|()| tree).map_err(failed)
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

    fn import(&self, listing: &mut Listing, known: Option<Known>) -> io::Result<String> {
        let (base, mut stamps) =
            known.map_or((None, HashMap::new()), |(tree, stamps)| (Some(tree), stamps));
        let Listing { files, skipped } = listing;
        let mut changed: Vec<_> = files
            .iter_mut()
            .filter(|file| {
                stamps
                    .remove(&file.path[..])
                    .is_none_or(|known| Some(known) != file.stamp.map(Into::into))
            })
            .collect();
        let answer = self.git.feed(&["fast-import", "--quiet", "--done", "--force"], |input| {
            writeln!(
                input,
                "commit {REFS}{:015}\nmark :1\ncommitter agentd <> 0 +0000\ndata 0",
                now_ms()
            )?;
            base.iter().try_for_each(|tree| writeln!(input, "M 040000 {tree} \"\""))?;
            stamps.keys().try_for_each(|deleted| writeln!(input, "D {}", quoted(deleted)))?;
            for file in &mut changed {
                let Ok((mode, content)) = self.content(&file.path) else {
                    skipped.push(file.path.clone());
                    file.stamp = None;
                    writeln!(input, "D {}", quoted(&file.path))?;
                    continue;
                };
                writeln!(input, "M {mode} inline {}\ndata {}", quoted(&file.path), content.len())?;
                input.write_all(&content)?;
            }
            skipped.sort_unstable();
            let list = skipped.join(&0);
            writeln!(input, "M 100644 inline skipped\ndata {}", list.len())?;
            input.write_all(&list)?;
            writeln!(input, "\n\nls :1 \"\"\ndone")
        })?;
        let tree = String::from_utf8_lossy(&answer).split_whitespace().nth(2).map(String::from);
        tree.ok_or_else(|| io::Error::other("git fast-import named no tree"))
    }

    fn content(&self, path: &[u8]) -> io::Result<(&'static str, Vec<u8>)> {
        let path = self.root.join(OsStr::from_bytes(path));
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

    fn remember(&self, tree: &str, listing: &Listing) -> io::Result<()> {
        let mut manifest = tree.as_bytes().to_vec();
        for file in &listing.files {
            manifest.extend(file.stamp.map_or(0, u64::from).to_le_bytes());
            manifest.extend(&file.path);
            manifest.push(0);
        }
        // A manifest that a power cut shortened would keep deleted files in every later tree.
        manifest.extend((listing.files.len() as u64).to_le_bytes());
        fs::write(self.git.directory.join(MANIFEST), manifest)
    }
}

type Known<'a> = (&'a str, HashMap<&'a [u8], u64>);

fn parse(manifest: &[u8]) -> Option<Known<'_>> {
    let (tree, rest) = manifest.split_at_checked(40)?;
    let (mut rest, count) = rest.split_last_chunk()?;
    let mut stamps = HashMap::with_capacity(rest.len() / 32);
    while let Some((stamp, after)) = rest.split_first_chunk() {
        let end = after.iter().position(|&byte| byte == 0)?;
        stamps.insert(&after[..end], u64::from_le_bytes(*stamp));
        rest = &after[end + 1..];
    }
    (stamps.len() as u64 == u64::from_le_bytes(*count))
        .then_some((std::str::from_utf8(tree).ok()?, stamps))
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
