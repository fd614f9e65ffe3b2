//! Joins a session's tree where lines of its file were deleted or damaged. The joins exist only in
//! the index: the file is never rewritten.

use std::{collections::HashMap, sync::Arc};

use agentd_protocol::{EntryBody, Object, json::encode, text::counted};

use crate::{
    Error, Log,
    index::{Damage, Orphan, Slot},
    outline::Kind,
};

/// How much of a damaged line is searched for its ids, which come first.
const SALVAGED_BYTES: u32 = 1024;
/// The `custom` entry whose `from` is the leaf that a move left.
const MOVE_TYPE: &str = "agentd.move";

impl Log {
    /// Gives each orphan a parent, and each compaction that lost its first kept entry another.
    /// Returns what to tell the user, if anything was missing.
    pub(crate) fn bridge_gaps(&mut self, damage: &Damage) -> Result<Option<String>, Error> {
        let Some(first) = damage.orphans.first() else { return Ok(None) };
        let salvaged = self.salvaged_parents(damage)?;
        let mut first_mentions = self.leaves_left()?;
        for Orphan { slot, parent_id } in &damage.orphans {
            let mention = first_mentions.entry(parent_id.to_string()).or_insert(*slot);
            *mention = (*mention).min(*slot);
        }

        let index = Arc::make_mut(&mut self.index);
        let is_reordered = (0..index.len()).any(|slot| index.parent(slot) > Some(slot));
        for Orphan { slot, parent_id } in &damage.orphans {
            let named = std::iter::successors(Some(&**parent_id), |&id| {
                salvaged.get(id).map(String::as_str)
            });
            let ancestor = named.take(salvaged.len() + 1).find_map(|id| index.find(id));
            // An entry is written straight after its parent, and straight before the first that
            // names it, unless the session moved in between.
            let mut parent = ancestor.or(first_mentions[&**parent_id].checked_sub(1));
            let could_loop = is_reordered || parent >= Some(*slot);
            if could_loop && index.ancestry(parent).any(|above| above == *slot) {
                parent = None;
            }
            index.bridge(*slot, parent);
        }
        self.mend_compactions(&damage.orphans)?;

        Ok(Some(format!(
            "lines of {} were deleted or damaged in {}, the first before entry {}; the \
             history on both sides was joined, and only those lines are lost",
            self.path().display(),
            counted(damage.orphans.len(), "place"),
            self.index.id(first.slot),
        )))
    }

    /// An entry's line, with the ids of missing entries replaced by those that stand in for them.
    pub(crate) fn bridged_line(&self, slot: Slot) -> Result<String, Error> {
        let line = self.line(slot)?;
        let first_kept = self.index.first_kept.get(&slot);
        if !self.index.node(slot).is_bridged && first_kept.is_none() {
            return Ok(line);
        }
        let Ok(mut entry) = serde_json::from_str::<Object>(&line) else { return Ok(line) };
        entry.insert("parentId".into(), self.index.parent_id(slot).into());
        if let Some(&first) = first_kept {
            entry.insert("firstKeptEntryId".into(), self.index.id(first).into());
        }
        Ok(encode(&entry))
    }

    /// The parent's id by the entry's, for the damaged lines that still show both.
    fn salvaged_parents(&self, damage: &Damage) -> Result<HashMap<String, String>, Error> {
        let mut parents = HashMap::new();
        for &(offset, length) in &damage.lines {
            let start = self.store.read(offset, length.min(SALVAGED_BYTES))?;
            let start = String::from_utf8_lossy(&start);
            if let (Some(id), Some(parent_id)) = (member(&start, "id"), member(&start, "parentId"))
            {
                parents.insert(id.to_owned(), parent_id.to_owned());
            }
        }
        Ok(parents)
    }

    /// For the id of each leaf that the session moved away from, the first entry that says so.
    fn leaves_left(&self) -> Result<HashMap<String, Slot>, Error> {
        let moves = self.index.customs(MOVE_TYPE).iter().copied();
        let mut left = HashMap::new();
        for slot in self.index.all(Kind::Message).chain(moves) {
            let leaf = match self.entry(slot)?.body {
                EntryBody::BranchSummary { from_id, .. } => Some(from_id),
                EntryBody::Custom { data: Some(data), .. } => data["from"].as_str().map(Into::into),
                _ => None,
            };
            if let Some(leaf) = leaf {
                let mention = left.entry(leaf).or_insert(slot);
                *mention = slot.min(*mention);
            }
        }
        Ok(left)
    }

    /// A compaction whose first kept entry is missing keeps what follows the gap.
    fn mend_compactions(&mut self, orphans: &[Orphan]) -> Result<(), Error> {
        let lost_parents: HashMap<Slot, &str> =
            orphans.iter().map(|orphan| (orphan.slot, &*orphan.parent_id)).collect();
        for slot in self.index.all(Kind::Compaction).collect::<Vec<_>>() {
            if let EntryBody::Compaction { first_kept_entry_id: id, .. } = self.entry(slot)?.body
                && self.index.find(&id).is_none()
                && let Some(first) = self.after_gap(slot, &id, &lost_parents)
            {
                Arc::make_mut(&mut self.index).first_kept.insert(slot, first);
            }
        }
        Ok(())
    }

    /// The entry on the way to a compaction that followed the missing one. If that is gone too,
    /// any gap may be the place: the earliest since the compaction before loses nothing that was kept.
    fn after_gap(
        &self,
        compaction: Slot,
        missing_id: &str,
        lost_parents: &HashMap<Slot, &str>,
    ) -> Option<Slot> {
        let mut found = None;
        let mut is_summarised = false;
        for slot in self.index.ancestry(Some(compaction)) {
            is_summarised |= slot != compaction && self.index.node(slot).kind == Kind::Compaction;
            match lost_parents.get(&slot) {
                Some(&id) if id == missing_id => return Some(slot),
                Some(_) if found.is_none() || !is_summarised => found = Some(slot),
                _ => {}
            }
        }
        found
    }
}

/// The first string member of this name in what is left of a line of JSON.
fn member<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("\"{name}\":\""))?;
    Some(rest.split_once('"')?.0)
}
