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
    Mentions,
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
            let path = self.root.join(&difference.path);
            let theirs = recorded.get(&*difference.path).map_or(&[][..], Vec::as_slice);
            let evidence = self.opening.evidence(&path);
            let mut is_unproven = evidence == Evidence::None
                || evidence < Evidence::Mentions
                    && theirs.iter().any(|(call, change)| self.is_disputed(call, change));
            let mut is_anothers = false;
            for call in others {
                let State::Open(opening) = &call.state else { continue };
                let rival = opening.evidence(&path);
                if rival == Evidence::None || changed_at(&path) + CLOCK_SLACK < call.started {
                    continue;
                }
                is_anothers |= rival > evidence;
                is_unproven |= rival == evidence && call.owner != self.owner;
            }
            if !is_anothers {
                own.extend(self.less(Change { is_unproven, ..difference }, theirs));
            }
        }
        own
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
        match self.claim {
            Claim::None => Evidence::None,
            Claim::Mentioned | Claim::All if mentions(&self.text, path) => Evidence::Mentions,
            Claim::Mentioned => Evidence::None,
            Claim::All => Evidence::CouldHave,
        }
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
