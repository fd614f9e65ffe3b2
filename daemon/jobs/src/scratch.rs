//! A folder in the job's own, for what is handed to git and to the daemon as files.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind};

pub(crate) struct Scratch(pub PathBuf);

impl Scratch {
    /// What a crash left there is removed.
    pub async fn create(folder: PathBuf) -> Result<Self, Error> {
        blocking(move || {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir(&folder).map_err(failure("write", &folder))?;
            Ok(Self(folder))
        })
        .await
    }

    pub async fn write(&self, name: &str, content: Vec<u8>) -> Result<PathBuf, Error> {
        let path = self.0.join(name);
        blocking(move || {
            fs::write(&path, content).map_err(failure("write", &path))?;
            Ok(path)
        })
        .await
    }

    pub async fn remove(self) {
        let _ =
            blocking(move || fs::remove_dir_all(&self.0).map_err(failure("remove", &self.0))).await;
    }
}

pub(crate) async fn read(path: PathBuf) -> Result<Vec<u8>, Error> {
    blocking(move || fs::read(&path).map_err(failure("read", &path))).await
}

/// A list in which each path ends with a NUL.
pub(crate) fn joined<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    let mut list = Vec::new();
    for path in paths {
        list.extend(path.as_os_str().as_bytes());
        list.push(0);
    }
    list
}

pub(crate) fn paths_in(list: &[u8]) -> BTreeSet<PathBuf> {
    let paths = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

pub(crate) fn pairs_in(list: &[u8]) -> BTreeMap<PathBuf, PathBuf> {
    let paths: Vec<_> = list.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
    paths.as_chunks().0.iter().map(|[first, second]| (first.into(), second.into())).collect()
}

fn failure(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::new(ErrorKind::Storage, format!("cannot {verb} {}: {error}", path.display()))
    }
}
