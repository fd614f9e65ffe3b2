//! A change to a text file as hunks, and where a line of one version is in another.

use std::time::Duration;

use agentd_protocol::{
    Hunk,
    encoding::{decode, is_binary},
};
use similar::{Algorithm, DiffOp, DiffTag, TextDiff};

use crate::{Change, Content, File, Ledger, Result, Version};

const CONTEXT_LINES: usize = 3;
/// After this, a diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// The two sides of a change, and the groups of operations that lead from one to the other.
struct Compared {
    old: Vec<u8>,
    new: Vec<u8>,
    groups: Vec<Vec<DiffOp>>,
}

impl Ledger {
    /// A file's bytes, which are none where there is no file. `None` for what is not saved text.
    pub fn text_bytes(&self, version: Version) -> Result<Option<Vec<u8>>> {
        match version {
            None => Ok(Some(Vec::new())),
            Some(file @ File { content: Content::Saved(hash), .. }) if file.is_regular() => {
                Ok(Some(self.content(hash)?).filter(|bytes| !is_binary(bytes)))
            }
            Some(_) => Ok(None),
        }
    }

    pub fn hunks(&self, change: &Change) -> Result<Vec<Hunk>> {
        Ok(self.compare(change)?.map(|compared| compared.hunks()).unwrap_or_default())
    }

    /// The change that takes one hunk back. `None` if there is no hunk with that id.
    pub fn without_hunk(&self, change: &Change, id: &str) -> Result<Option<Change>> {
        let Some(compared) = self.compare(change)? else { return Ok(None) };
        let Some(at) = compared.hunks().iter().position(|hunk| hunk.id == id) else {
            return Ok(None);
        };
        let (Some(_), Some(after)) = (change.before, change.after) else {
            return Ok(Some(change.clone().reversed()));
        };
        let old = lines(&compared.old);
        let mut wanted = lines(&compared.new);
        for operation in compared.groups[at].iter().rev() {
            wanted.splice(operation.new_range(), old[operation.old_range()].iter().copied());
        }
        let content = Content::Saved(self.save(&wanted.concat())?);
        Ok(Some(Change::new(change.path.clone(), change.after, Some(File { content, ..after }))))
    }

    fn compare(&self, change: &Change) -> Result<Option<Compared>> {
        let sides = self.text_bytes(change.before)?.zip(self.text_bytes(change.after)?);
        let Some((old, new)) = sides else { return Ok(None) };
        let groups = TextDiff::configure()
            .timeout(PATIENCE)
            .diff_slices(&lines(&old), &lines(&new))
            .grouped_ops(CONTEXT_LINES);
        Ok(Some(Compared { old, new, groups }))
    }
}

impl Compared {
    fn hunks(&self) -> Vec<Hunk> {
        let old = decode(&self.old);
        let new = decode(&self.new);
        let old: Vec<_> = old.lines().collect();
        let new: Vec<_> = new.lines().collect();
        let mut hunks = Vec::<Hunk>::new();
        for group in &self.groups {
            let mut shown = Vec::new();
            for operation in group {
                let before = old.get(operation.old_range()).unwrap_or_default();
                if operation.tag() == DiffTag::Equal {
                    shown.extend(before.iter().map(|line| format!(" {line}")));
                } else {
                    let after = new.get(operation.new_range()).unwrap_or_default();
                    shown.extend(before.iter().map(|line| format!("-{line}")));
                    shown.extend(after.iter().map(|line| format!("+{line}")));
                }
            }
            // The same lines may be changed in two places, but never from the same place.
            let old_start = group[0].old_range().start + 1;
            let digest = blake3::hash(format!("{old_start}\n{}", shown.join("\n")).as_bytes());
            hunks.push(Hunk {
                id: digest.to_hex()[..8].into(),
                old_start,
                new_start: group[0].new_range().start + 1,
                lines: shown,
            });
        }
        hunks
    }
}

/// Where a line of `then` is in `now`, both counted from 0. `None` if it was changed or removed.
/// Indentation does not count.
pub fn follow_line(then: &str, line: usize, now: &str) -> Option<usize> {
    let then: Vec<_> = then.lines().map(str::trim).collect();
    let now: Vec<_> = now.lines().map(str::trim).collect();
    let diff = TextDiff::configure()
        .algorithm(Algorithm::Patience)
        .timeout(PATIENCE)
        .diff_slices(&then, &now);
    let operation = diff.ops().iter().find(|it| it.old_range().contains(&line))?;
    if operation.tag() == DiffTag::Equal {
        return Some(operation.new_range().start + line - operation.old_range().start);
    }
    // A line that was moved shows as one that was removed and one that was added.
    let added =
        diff.ops().iter().filter(|it| it.tag() != DiffTag::Equal).flat_map(DiffOp::new_range);
    let twins: Vec<_> = added.filter(|&at| now[at] == then[line]).collect();
    let was_alone = then.iter().filter(|other| **other == then[line]).count() == 1;
    if was_alone && twins.len() == 1 { Some(twins[0]) } else { None }
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}
