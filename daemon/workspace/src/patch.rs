//! Changes as a unified diff in git's format.

use std::{collections::HashSet, fmt::Write, os::unix::ffi::OsStrExt, path::Path, time::Duration};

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
                let (before, after) = (only_files(part.before), only_files(part.after));
                if before != after {
                    sum.push(Change { before, after, ..part });
                }
            }
        }
        Ok(sum)
    }

    /// Of a [`Self::sum`]. The lines of a file are left out unless `may_show` its real path.
    pub fn patch(&self, sum: &[Change], may_show: impl Fn(&Path) -> bool) -> Result<Patch> {
        let mut patch = Patch::default();
        let root = &self.options.project.root;
        let hidden = sum.iter().filter(|change| !may_show(&root.join(&change.path)));
        let hidden: HashSet<_> = hidden.flat_map(Change::sides).map(|file| file.content).collect();
        for change in sum {
            // A secret stays one under another name.
            let is_shown = !change.sides().any(|file| hidden.contains(&file.content));
            let text = self.file_patch(change, is_shown)?;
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
        let (old_name, new_name) = (name("a", before), name("b", after));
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
                let (old, new) = (text_of(old), text_of(new));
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

/// In git's quoting, where the name needs any.
fn quoted(side: &str, path: &Path) -> String {
    let slash = if path.is_absolute() { "" } else { "/" };
    let is_plain = |name: &&str| !name.contains(|c: char| c.is_control() || "\"\\".contains(c));
    if let Some(name) = path.to_str().filter(is_plain) {
        return format!("{side}{slash}{name}");
    }
    let mut quoted = format!("\"{side}{slash}");
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => quoted.push(byte.into()),
            _ => quoted.push_str(&format!("\\{byte:03o}")),
        }
    }
    quoted + "\""
}
