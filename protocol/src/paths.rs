//! Paths that start with `~`, which stands for the user's home.

use std::path::{Path, PathBuf};

/// Puts this process's home in place of a leading `~`.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    expand_home_in(std::env::home_dir().as_deref(), path)
}

/// The same with another home, such as that of a session's environment. With none, `~` stays.
pub fn expand_home_in(home: Option<&Path>, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (home, path.strip_prefix("~")) {
        (Some(home), Ok(below)) => home.join(below),
        _ => path.to_owned(),
    }
}

/// The path as it is written with `~`, if it is in this process's home.
pub fn abbreviate_home(path: &Path) -> Option<PathBuf> {
    let below = path.strip_prefix(std::env::home_dir()?).ok()?;
    Some(Path::new("~").join(below))
}
