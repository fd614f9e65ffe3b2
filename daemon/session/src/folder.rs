//! Where session files are kept, and how one is found among them.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use crate::{Error, Header, Log};

/// Leaves room for the dashes within the 255 bytes of a file name.
const MAX_FOLDER_NAME: usize = 250;

/// The `sessions` folders to search. New sessions go in the first.
#[derive(Clone)]
pub struct Roots(pub Vec<PathBuf>);

pub struct Stored {
    /// Unix nanoseconds.
    pub modified: u128,
    pub path: PathBuf,
}

impl Roots {
    pub fn folder_for(&self, cwd: &Path) -> PathBuf {
        self.0[0].join(folder_name(cwd))
    }

    /// The session files that may belong to `cwd`, or all of them, the latest first. Folder names
    /// are lossy, so only a file's header says whose it is.
    pub fn files(&self, cwd: Option<&Path>) -> Vec<Stored> {
        let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = self.0.iter().flat_map(|root| match cwd {
            Some(cwd) => vec![root.join(folder_name(cwd))],
            None => children(root.clone()).map(|child| child.path()).collect(),
        });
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

    /// The file with exactly this id. Only headers are read.
    pub fn by_id(&self, id: &str) -> Result<PathBuf, Error> {
        let mut files = self.files(None);
        let usual_name = format!("_{id}.jsonl");
        files.sort_by_key(|file| !file.path.to_string_lossy().ends_with(&usual_name));
        let found = files.into_iter().find(|f| Header::of_file(&f.path).is_ok_and(|h| h.id == id));
        found.map(|file| file.path).ok_or_else(|| no_match(id))
    }

    /// The file that a path, an id, the start of an id or a name stands for.
    pub fn resolve(&self, wanted: &str) -> Result<PathBuf, Error> {
        if Path::new(wanted).is_absolute() {
            return Ok(wanted.into());
        }
        let mut matches = Vec::new();
        let files = self.files(None);
        for Stored { path, .. } in files.iter().filter(|_| !wanted.is_empty()) {
            match Header::of_file(path) {
                Ok(header) if header.id == wanted => return Ok(path.clone()),
                Ok(header) if header.id.starts_with(wanted) => matches.push((header.id, path)),
                _ => {}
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
