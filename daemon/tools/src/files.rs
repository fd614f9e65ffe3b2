//! Finding the real file behind a model's path, and replacing it without harm.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use agentd_platform::resolve;
use agentd_protocol::{Object, paths::expand_home_in};
use agentd_workspace::disk;

use crate::{Workspace, arguments};

impl Workspace {
    /// The real path of a call's `path` argument, which need not exist yet.
    pub(crate) fn real_path(&self, arguments: &Object) -> PathBuf {
        resolve(&self.named_path(arguments))
    }

    /// The same with any links and `..` still in it.
    pub(crate) fn named_path(&self, arguments: &Object) -> PathBuf {
        let given = arguments::text(arguments, "path");
        // Models copy the `@` of a mention, but `@types/` is a real folder too.
        let is_literal =
            || Path::new(given).iter().next().is_some_and(|first| self.cwd.join(first).exists());
        let given = match given.strip_prefix('@') {
            Some(mentioned) if !is_literal() => mentioned,
            _ => given,
        };
        self.cwd.join(expand_home_in(self.env.get("HOME").map(Path::new), given))
    }
}

/// Opens a regular file. A pipe or a device might never end.
pub(crate) fn open(path: &Path) -> Result<File, String> {
    ensure_regular(&fs::metadata(path).map_err(describe)?)?;
    File::open(path).map_err(describe)
}

/// Keeps two sessions, of any daemons, from changing one file at the same instant.
pub(crate) fn lock(path: &Path) -> Result<Option<File>, String> {
    disk::lock(path).map_err(describe)
}

/// Gives a real path new content, whole or not at all where the file allows that.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<(), String> {
    let folder = path.parent().unwrap_or(path);
    let Ok(old) = fs::metadata(path) else {
        fs::create_dir_all(folder).map_err(describe)?;
        let mut file = File::create_new(path).map_err(describe)?;
        return file
            .write_all(content)
            .inspect_err(|_| drop(fs::remove_file(path)))
            .map_err(describe);
    };
    ensure_regular(&old)?;
    // A rename would ignore that the file is read-only.
    File::options().write(true).open(path).map_err(describe)?;
    disk::replace(path, &old, content).map_err(describe)
}

pub(crate) fn describe(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file. Check the path, or list its folder.".into(),
        _ => error.to_string(),
    }
}

fn ensure_regular(metadata: &fs::Metadata) -> Result<(), String> {
    match (metadata.is_file(), metadata.is_dir()) {
        (true, _) => Ok(()),
        (_, true) => Err("this is a folder. List it with `ls` in bash.".into()),
        _ => Err("this is not a regular file.".into()),
    }
}
