//! Changes as a unified diff in git's format.

use std::{
    collections::BTreeSet,
    fmt::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use agentd_protocol::encoding::{decode, is_binary};
use similar::TextDiff;

use crate::{Change, Content, File, Ledger, Result, Version, net};

const MAX_PATCH_BYTES: usize = 4 << 20;
/// After this, a file's diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Patch {
    pub text: String,
    /// Whether files were left out for its length.
    pub is_cut: bool,
}

impl Ledger {
    /// The sum of changes to files, without what others changed between them. A path has more than
    /// one change only where the two cannot be told apart.
    pub fn sum(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let mut sum = Vec::new();
        for (_, chain) in net(changes) {
            let mut parts = Vec::<Change>::new();
            for change in chain {
                if let Some(last) = parts.last_mut()
                    && let Some(before) = self.merged(&last.clone().reversed(), change.before)?
                {
                    *last = Change { before, ..change };
                } else {
                    parts.push(change);
                }
            }
            let only_files = |version: Version| version.filter(|file| !file.is_folder());
            for part in parts {
                let before = only_files(part.before);
                let after = only_files(part.after);
                if before != after {
                    sum.push(Change { before, after, ..part });
                }
            }
        }
        Ok(sum)
    }

    /// Of a [`Self::sum`]. The lines of the `secret` files are left out.
    pub fn patch(&self, sum: &[Change], secret: &BTreeSet<PathBuf>) -> Result<Patch> {
        let mut patch = Patch::default();
        for change in sum {
            let text = self.file_patch(change, !secret.contains(&change.path))?;
            if patch.text.len() + text.len() > MAX_PATCH_BYTES {
                patch.is_cut = true;
            } else {
                patch.text.push_str(&text);
            }
        }
        Ok(patch)
    }

    fn file_patch(&self, change: &Change, is_shown: bool) -> Result<String> {
        let Change { path, before, after, .. } = change;
        let path = &from_root(&self.options.project.root, path);
        let mut text = format!("diff --git {} {}\n", quoted("a", path), quoted("b", path));
        let _ = match (before.map(git_mode), after.map(git_mode)) {
            (None, Some(mode)) => writeln!(text, "new file mode {mode}"),
            (Some(mode), None) => writeln!(text, "deleted file mode {mode}"),
            (Some(old), Some(new)) if old != new => {
                writeln!(text, "old mode {old}\nnew mode {new}")
            }
            _ if before.map(|file| file.content) == after.map(|file| file.content) => {
                return Ok(String::new());
            }
            _ => Ok(()),
        };
        let name = |side, version: &Version| match version {
            Some(_) => quoted(side, path),
            None => "/dev/null".into(),
        };
        let old_name = name("a", before);
        let new_name = name("b", after);
        let bytes = |version: &Version| match version.map(|file| file.content) {
            Some(Content::Saved(hash)) => self.content(hash).map(Some),
            Some(Content::Unsaved(_)) => Ok(None),
            Some(Content::Folder) | None => Ok(Some(Vec::new())),
        };
        let _ = match bytes(before)?.zip(bytes(after)?) {
            None => writeln!(text, "Files {old_name} and {new_name} differ, and were not saved"),
            Some((old, new)) if old == new => Ok(()),
            Some(_) if !is_shown => {
                writeln!(text, "Files {old_name} and {new_name} differ, and may hold secrets")
            }
            Some((old, new)) if is_binary(&old) || is_binary(&new) => {
                writeln!(text, "Binary files {old_name} and {new_name} differ")
            }
            Some((old, new)) => {
                let old = text_of(old);
                let new = text_of(new);
                let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
                write!(text, "{}", lines.unified_diff().header(&old_name, &new_name))
            }
        };
        Ok(text)
    }
}

/// UTF-8 keeps its byte-order mark, so that the patch applies.
fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|other| decode(other.as_bytes()))
}

fn git_mode(file: File) -> &'static str {
    match (file.is_link(), file.mode & 0o100 != 0) {
        (true, _) => "120000",
        (_, true) => "100755",
        _ => "100644",
    }
}

/// A file outside the project is named by way of `..`, so that no patch is applied to the wrong one.
fn from_root(root: &Path, path: &Path) -> PathBuf {
    if path.is_relative() {
        return path.into();
    }
    let shared = root.iter().zip(path).take_while(|(ours, its)| ours == its).count();
    root.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

/// In git's quoting, where the name needs any.
fn quoted(side: &str, path: &Path) -> String {
    let is_plain = |name: &&str| !name.contains(|c: char| c.is_control() || "\"\\".contains(c));
    if let Some(name) = path.to_str().filter(is_plain) {
        return format!("{side}/{name}");
    }
    let mut quoted = format!("\"{side}/");
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => quoted.push(byte.into()),
            _ => quoted.push_str(&format!("\\{byte:03o}")),
        }
    }
    quoted + "\""
}
