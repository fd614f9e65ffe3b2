//! Which of the differences across a call are its own, given what else ran. Touches no disk.

use std::{collections::HashMap, path::Path};

use crate::{
    Change, Claim,
    calls::{Call, Opening, State},
};

/// A file's time comes from a coarser clock than ours. In microseconds.
pub(crate) const CLOCK_SLACK: i64 = 10_000;

/// The call whose changes are looked for.
pub(crate) struct Claimant<'a> {
    pub root: &'a Path,
    pub number: i64,
    pub owner: &'a str,
    pub opening: &'a Opening,
}

/// How much a call's own words say that it changes a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    None,
    CouldHave,
    Targets,
}

impl Claimant<'_> {
    /// `others` are the calls that ended meanwhile, in that order, and those that are still open.
    /// `changed_at` tells when a path last changed.
    pub fn own(
        &self,
        differences: Vec<Change>,
        others: &[Call],
        changed_at: impl Fn(&Path) -> i64,
    ) -> Vec<Change> {
        let mut recorded = HashMap::<&Path, Vec<(&Call, &Change)>>::new();
        for call in others {
            if let State::Ended(changes) = &call.state {
                for change in changes {
                    recorded.entry(&change.path).or_default().push((call, change));
                }
            }
        }
        let mut own = Vec::new();
        for difference in differences {
            let theirs = recorded.get(&*difference.path).map_or(&[][..], Vec::as_slice);
            if let Some(whole) = self.beside_open_calls(difference, theirs, others, &changed_at) {
                own.extend(self.less(whole, theirs));
            }
        }
        own
    }

    /// As much of a difference as no call that still runs has a better claim to.
    fn beside_open_calls(
        &self,
        mut difference: Change,
        theirs: &[(&Call, &Change)],
        others: &[Call],
        changed_at: impl Fn(&Path) -> i64,
    ) -> Option<Change> {
        let path = self.root.join(&difference.path);
        let evidence = self.opening.evidence(&path);
        let is_disputed = theirs.iter().any(|(call, change)| self.is_disputed(call, change));
        let is_still_written =
            self.opening.targets.iter().any(|target| target.outlives_call && target.covers(&path));
        difference.is_unproven = evidence == Evidence::None
            || evidence == Evidence::CouldHave && is_disputed
            || is_still_written;
        // The latest first, so that the difference ends where the earliest of them began.
        for call in others.iter().rev() {
            let State::Open(opening) = &call.state else { continue };
            let rival = opening.evidence(&path);
            if rival == Evidence::None || changed_at(&path) + CLOCK_SLACK < call.started {
                continue;
            }
            if rival == evidence {
                difference.is_unproven |= call.owner != self.owner;
            } else if rival > evidence {
                let saved = opening.saved.iter().find(|saved| saved.path == difference.path);
                if call.number < self.number {
                    return None;
                }
                difference.after = saved?.before;
            }
        }
        Some(difference)
    }

    /// Whether another owner has recorded the change, and could not prove it.
    fn is_disputed(&self, call: &Call, change: &Change) -> bool {
        change.is_unproven && call.owner != self.owner
    }

    /// The parts of a difference before, between and after the changes that others have recorded.
    fn less(&self, whole: Change, theirs: &[(&Call, &Change)]) -> Vec<Change> {
        let mut parts = Vec::new();
        let mut rest = Change { order: self.number, ..whole };
        for (call, change) in theirs {
            if self.is_disputed(call, change) {
                continue;
            }
            // What an earlier call did before this one began is not in the difference at all.
            if call.number > self.number {
                parts.push(Change { after: change.before, ..rest.clone() });
            }
            rest.before = change.after;
            rest.order = rest.order.max(change.order + 1);
        }
        parts.push(rest);
        parts.retain(|part| part.before != part.after);
        parts
    }
}

impl Opening {
    pub fn evidence(&self, path: &Path) -> Evidence {
        let is_folder_above = |target: &crate::Target| target.path.starts_with(path);
        if self.targets.iter().any(|target| target.covers(path) || is_folder_above(target)) {
            return Evidence::Targets;
        }
        match &self.claim {
            Claim::All => Evidence::CouldHave,
            Claim::Only(paths) if paths.contains(&*path.to_string_lossy()) => Evidence::CouldHave,
            Claim::Only(_) | Claim::None => Evidence::None,
        }
    }

    pub fn names(&self, path: &Path) -> bool {
        self.evidence(path) == Evidence::Targets || mentions(&self.text, path)
    }
}

/// Whether the text has the file's name as a word of its own.
fn mentions(text: &str, path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
    let is_part_of_a_name = |next: char| next.is_alphanumeric() || "._-".contains(next);
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(is_part_of_a_name)
            && !text[at + name.len()..].starts_with(is_part_of_a_name)
    })
}
