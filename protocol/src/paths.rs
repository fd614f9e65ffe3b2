//! Paths that start with `~`, which stands for the user's home, and names that differ only in case.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;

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

/// One form for all the names that a Mac's usual volume takes for the same: in any case, composed or
/// not, and with `ſ` for `s` or `ﬁ` for `fi`. It is in lower case.
pub fn fold_name(name: &str) -> Cow<'_, str> {
    if !name.is_ascii() {
        // HFS+ passes over these, which have no width.
        let is_ignored = |letter: &char| matches!(letter, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        let letters = name.nfd().filter(|letter| !is_ignored(letter)).flat_map(char::to_lowercase);
        return letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).nfd().collect();
    }
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return name.to_ascii_lowercase().into();
    }
    name.into()
}

/// The same for each name of a path.
pub fn fold_path(path: &Path) -> PathBuf {
    fold_name(&path.to_string_lossy()).into_owned().into()
}
