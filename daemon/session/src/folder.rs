//! Where session files are kept, and how one is found among them.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use crate::{Error, Header, Log};

/// Leaves room for the dashes within the 255 bytes of a file name.
const MAX_FOLDER_NAME: usize = 250;

/// Beside the sessions that it comes from, so that deleting is a rename that cannot half fail.
const TRASH: &str = ".trash";

/// Where to search for sessions.
#[derive(Clone, PartialEq)]
pub struct Roots {
    /// One folder for all sessions, which the user chose. New sessions go there.
    pub flat: Option<PathBuf>,
    /// `sessions` folders with a subfolder for each project. Otherwise they go in the first.
    pub by_project: Vec<PathBuf>,
    /// Search the trash instead.
    pub trash: bool,
}

pub struct Stored {
    /// Unix nanoseconds.
    pub modified: u128,
    pub path: PathBuf,
}

impl Roots {
    pub fn folder_for(&self, cwd: &Path) -> PathBuf {
        self.flat.clone().unwrap_or_else(|| self.by_project[0].join(folder_name(cwd)))
    }

    /// The session files that may belong to `cwd`, or all of them, the latest first. Folder names
    /// are lossy, so only a file's header says whose it is.
    pub fn files(&self, cwd: Option<&Path>) -> Vec<Stored> {
        let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let roots = self.by_project.iter();
        let mut folders: Vec<_> = match cwd {
            Some(cwd) => roots.map(|root| root.join(folder_name(cwd))).collect(),
            None => roots.cloned().flat_map(children).map(|child| child.path()).collect(),
        };
        folders.extend(self.flat.clone().filter(|flat| !folders.contains(flat)));
        let folders =
            folders.into_iter().map(|folder| if self.trash { folder.join(TRASH) } else { folder });
        let mut files: Vec<Stored> = (folders.flat_map(children).map(|child| child.path()))
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
            .filter_map(|path| {
                let modified = path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH);
                Some(Stored { modified: modified.map_or(0, |since| since.as_nanos()), path })
            })
            .collect();
        files.sort_unstable_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
        files
    }

    /// The files that may have entries from `start` on, those in the trash too.
    pub fn written_since(&self, start: jiff::Timestamp) -> impl Iterator<Item = PathBuf> + use<> {
        // A file's time comes from a coarser clock than an entry's.
        let earliest = start.as_nanosecond() - 2_000_000_000;
        let files = [false, true].map(|trash| Self { trash, ..self.clone() }.files(None));
        files
            .into_iter()
            .flatten()
            .filter(move |file| file.modified as i128 >= earliest)
            .map(|file| file.path)
    }

    /// The file with exactly this id. Only headers are read.
    pub fn by_id(&self, id: &str) -> Result<PathBuf, Error> {
        let mut files = self.files(None);
        let usual_name = format!("_{id}.jsonl");
        files.sort_by_key(|file| !file.path.to_string_lossy().ends_with(&usual_name));
        let found = files.into_iter().find(|f| Header::of_file(&f.path).is_ok_and(|h| h.id == id));
        found.map(|file| file.path).ok_or_else(|| no_match(id))
    }

    /// The file that an id, the start of an id or a name stands for.
    pub fn resolve(&self, wanted: &str) -> Result<PathBuf, Error> {
        let mut matches = Vec::new();
        let files = self.files(None);
        if !wanted.is_empty() {
            for Stored { path, .. } in &files {
                match Header::of_file(path) {
                    Ok(header) if header.id == wanted => return Ok(path.clone()),
                    Ok(header) if header.id.starts_with(wanted) => matches.push((header.id, path)),
                    _ => {}
                }
            }
        }
        if matches.is_empty() {
            matches.extend(files.iter().filter_map(|Stored { path, .. }| {
                let log = Log::peek(path).ok().filter(|log| log.name() == Some(wanted))?;
                Some((log.header().id.clone(), path))
            }));
        }
        match &matches[..] {
            [] => Err(no_match(wanted)),
            [(_, path)] => Ok(path.into()),
            [(first, _), (second, _), ..] => Err(Error::NotFound(format!(
                "{wanted:?} matches {} sessions, such as {first} and {second}; give a whole id",
                matches.len()
            ))),
        }
    }
}

/// Moves a session file to the trash, and returns where it is now.
pub fn trash(path: &Path) -> Result<PathBuf, Error> {
    relocate(path, &path.with_file_name(TRASH))
}

/// Undoes [`trash`].
pub fn untrash(path: &Path) -> Result<PathBuf, Error> {
    let folder = path.parent().filter(|folder| folder.ends_with(TRASH)).and_then(Path::parent);
    relocate(
        path,
        folder.ok_or_else(|| Error::NotFound(format!("{} is not in the trash", path.display())))?,
    )
}

/// Whether a file has the name that sessions are given: `2026-12-25T11-20-19-663Z_ID.jsonl`.
pub fn is_session_name(name: &[u8]) -> bool {
    name.ends_with(b".jsonl") && name.get(10) == Some(&b'T') && name.get(23..25) == Some(b"Z_")
}

fn relocate(path: &Path, folder: &Path) -> Result<PathBuf, Error> {
    let to = folder.join(path.file_name().unwrap_or_default());
    if to.exists() {
        return Err(Error::NotFound(format!("{} is in the way; move it first", to.display())));
    }
    let moved =
        agentd_protocol::disk::create_private_folder(folder).and_then(|()| fs::rename(path, &to));
    moved.map(|()| to).map_err(Error::io("move", path))
}

fn folder_name(cwd: &Path) -> String {
    let path = cwd.to_string_lossy();
    let name = path.strip_prefix('/').unwrap_or(&path).replace(['/', '\\', ':'], "-");
    format!("--{}--", &name[..name.floor_char_boundary(MAX_FOLDER_NAME)])
}

fn no_match(wanted: &str) -> Error {
    let wanted: String = wanted.chars().take(200).collect();
    Error::NotFound(format!(
        "no session matches {wanted:?}; `agentctl session list --all` shows them"
    ))
}
