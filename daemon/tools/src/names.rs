//! Finding a file whose name only looks like the one that the model typed. A macOS screenshot has a
//! narrow space in its name, and an accent may be one character or two.

use std::{
    fs,
    path::{Path, PathBuf},
};

use agentd_protocol::{
    Object,
    text::{name_some, plain_character},
};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{Workspace, arguments};

/// Of one folder.
const MAX_ENTRIES: usize = 100_000;
/// Of the paths that are followed at once.
const MAX_CANDIDATES: usize = 20;

impl Workspace {
    /// Puts the real spelling into `path`, if no file has the given one. This is part of `prepare`,
    /// so that the gate and the ledger see the file that is opened.
    pub(crate) fn respell(&self, mut arguments: Object) -> Result<Object, String> {
        let given = self.named_path(&arguments);
        if given.symlink_metadata().is_ok() {
            return Ok(arguments);
        }
        let shown = |path: &PathBuf| shown(path, &self.cwd);
        match &lookalikes(&given)[..] {
            [] => {}
            [only] => drop(arguments.insert("path".into(), shown(only).into())),
            several => {
                let names: Vec<_> = several.iter().map(|path| spelt_out(&shown(path))).collect();
                return Err(format!(
                    "path: no file has exactly that name, and several look like it: {}. \
                     Give one of them.",
                    name_some(&names)
                ));
            }
        }
        Ok(arguments)
    }
}

/// For a file that is to be changed and is missing. That is left to the model, as the name may be meant
/// for a file that another call is about to make.
pub(crate) fn suggestion(path: &Path, cwd: &Path) -> String {
    if path.symlink_metadata().is_ok() {
        return String::new();
    }
    let names: Vec<_> = lookalikes(path).iter().map(|path| spelt_out(&shown(path, cwd))).collect();
    if names.is_empty() { String::new() } else { format!(" It looks like {}.", name_some(&names)) }
}

fn shown(path: &Path, cwd: &Path) -> String {
    path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().into()
}

/// For a path that the model would mistype in a command.
pub(crate) fn note(prepared: &Object) -> Option<String> {
    let path = arguments::text(prepared, "path");
    let is_plain =
        is_nfc(path) && path.chars().all(|character| plain_character(character) == character);
    (!is_plain).then(|| format!("[The exact path is {}.]", spelt_out(path)))
}

fn lookalikes(path: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for name in path {
        let mut next = Vec::new();
        for folder in found {
            let exact = folder.join(name);
            if exact.symlink_metadata().is_ok() {
                next.push(exact);
            } else if let Some(name) = name.to_str() {
                next.extend(lookalikes_in(&folder, name));
            }
        }
        next.sort();
        next.truncate(MAX_CANDIDATES);
        found = next;
    }
    found
}

fn lookalikes_in(folder: &Path, name: &str) -> Vec<PathBuf> {
    if name.is_ascii() && !name.contains([' ', '\'', '"', '-']) {
        return Vec::new();
    }
    let look = |name: &str| name.nfc().map(plain_character).collect::<String>();
    let wanted = look(name);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(|name| look(name) == wanted))
        .map(|entry| entry.path())
        .collect()
}

/// As a JSON string in ASCII, which the model can copy into a call.
fn spelt_out(path: &str) -> String {
    let mut spelt = String::new();
    for unit in serde_json::Value::from(path).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => spelt.push(byte.into()),
            _ => spelt.push_str(&format!("\\u{unit:04x}")),
        }
    }
    spelt
}
