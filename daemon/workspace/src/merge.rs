//! Makes a change to a file that others may have changed since: a three-way merge.

use agentd_protocol::encoding::is_binary;
use similar::{MergeResolution, TextMerge};

use crate::{Change, Content, File, Ledger, Result, Version, store::Store};

pub(crate) struct Merged {
    /// Where there is a clash, the change has had its way.
    pub version: Version,
    pub has_clash: bool,
}

impl Ledger {
    /// What the change makes of another version of its file. `None` if the two clash.
    pub fn merged(&self, change: &Change, onto: Version) -> Result<Option<Version>> {
        let merged = self.write(|books| merge(&books.store, change, onto))?;
        Ok((!merged.has_clash).then_some(merged.version))
    }
}

pub(crate) fn merge(store: &Store, change: &Change, present: Version) -> Result<Merged> {
    let clean = |version| Ok(Merged { version, has_clash: false });
    let clash = Ok(Merged { version: change.after, has_clash: true });
    let is_like = |other: Version| match (present, other) {
        (Some(present), Some(other)) => {
            present.content == other.content && present.is_link() == other.is_link()
        }
        (None, None) => true,
        _ => false,
    };
    let (Some(before), Some(after), Some(file)) = (change.before, change.after, present) else {
        return match (is_like(change.before), is_like(change.after)) {
            (true, _) => clean(change.after),
            (_, true) => clean(present),
            (false, false) => clash,
        };
    };
    // Each bit of the mode is a line of its own, so to speak.
    let changed_bits = before.mode ^ after.mode;
    let mode = file.mode & !changed_bits | after.mode & changed_bits;
    let owner = if before.owner == file.owner { after.owner } else { file.owner };
    let with = |content| Some(File { content, mode, owner });
    if ![before, after, file].into_iter().all(File::is_regular) {
        return match (is_like(change.before), is_like(change.after)) {
            (true, true) => clean(with(file.content)),
            (true, false) => clean(change.after),
            (false, true) => clean(present),
            (false, false) => clash,
        };
    }
    if file.content == before.content {
        return clean(with(after.content));
    }
    if file.content == after.content || before.content == after.content {
        return clean(with(file.content));
    }
    let (Content::Saved(base), Content::Saved(wanted), Content::Saved(others)) =
        (before.content, after.content, file.content)
    else {
        return clash;
    };
    let Some((bytes, has_clash)) =
        merge_lines(&store.get(base)?, &store.get(wanted)?, &store.get(others)?)
    else {
        return Ok(Merged { version: with(after.content), has_clash: true });
    };
    Ok(Merged { version: with(Content::Saved(store.put(&bytes)?.0)), has_clash })
}

/// Also says whether any lines clashed. `None` for what is not text.
fn merge_lines(base: &[u8], wanted: &[u8], others: &[u8]) -> Option<(Vec<u8>, bool)> {
    if [base, wanted, others].into_iter().any(is_binary) {
        return None;
    }
    let merge = TextMerge::configure().merge_lines(base, wanted, others);
    let mut bytes = Vec::new();
    for region in merge.regions() {
        if region.resolution() == MergeResolution::Theirs {
            bytes
                .extend(region.theirs_range().filter_map(|line| merge.theirs_line(line)).flatten());
        } else {
            bytes.extend(region.ours_range().filter_map(|line| merge.ours_line(line)).flatten());
        }
    }
    Some((bytes, merge.is_conflicted()))
}
