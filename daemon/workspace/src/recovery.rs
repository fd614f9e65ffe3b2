//! Ends the calls that nobody else will end: those of daemons that have died, and our own that
//! were dropped.

use std::{collections::BTreeSet, os::unix::fs::MetadataExt};

use crate::{
    Change, Content, Ledger, Result,
    attribution::CLOCK_SLACK,
    calls::{Call, Opening, State},
    disk,
    ledger::Books,
    store::Store,
};

/// How long after its daemon's last pulse a command may still have written the files that it names.
const LAST_WRITES_MICROS: i64 = 1_000_000;

impl Ledger {
    pub(crate) fn close_lost_calls(&self, Books { store, watch }: &mut Books) -> Result<()> {
        let open = store.calls(self.options.root_key(), i64::MAX)?;
        self.abandoned.lock().retain(|id| open.iter().any(|call| call.id == *id));
        for call in open {
            let last_pulse = match store.death_of(&call.holder) {
                Some(last_pulse) => last_pulse.max(call.started),
                None if self.abandoned.lock().contains(&call.id) => call.started,
                None => continue,
            };
            watch.observers.remove(&call.number);
            let State::Open(opening) = &call.state else { continue };
            let folders: BTreeSet<_> =
                opening.targets.iter().filter_map(|target| target.path.parent()).collect();
            for folder in folders {
                disk::remove_drafts(folder);
            }
            let mut changes = Vec::new();
            if opening.is_planned {
                for change in store.step(&call.id)?.changes {
                    self.finish_torn_write(store, &change);
                }
            } else {
                changes = self.changes_until(store, &call, opening, last_pulse)?;
            }
            store.end_call(call.number, &changes)?;
        }
        Ok(())
    }

    /// Anyone may have written since the last pulse.
    fn changes_until(
        &self,
        store: &Store,
        call: &Call,
        opening: &Opening,
        last_pulse: i64,
    ) -> Result<Vec<Change>> {
        let differences = self.differences_since(store, opening);
        let mut changes = self.own_changes(store, call, differences.unwrap_or_default())?;
        for change in &mut changes {
            let path = self.options.project.root.join(&change.path);
            let latest = match opening.names(&path) {
                // It has no time of its own, and to bring it back would cost nobody anything.
                true if change.after.is_none() => continue,
                true => last_pulse + LAST_WRITES_MICROS,
                false => last_pulse - CLOCK_SLACK,
            };
            change.is_unproven |= disk::changed_at(&path) > latest;
        }
        Ok(changes)
    }

    /// A file with hard links is written in place, so a crash can leave it with the start of its new
    /// content and the rest of its old.
    fn finish_torn_write(&self, store: &Store, change: &Change) -> Option<()> {
        let path = self.options.project.root.join(&change.path);
        let _lock = disk::lock(&path).ok()?;
        let file =
            path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1)?;
        let (Content::Saved(old), Content::Saved(new)) =
            (change.before?.content, change.after?.content)
        else {
            return None;
        };
        let old = store.get(old).ok()?;
        let new = store.get(new).ok()?;
        let present = disk::bytes_of(&path, &file, self.options.settings.max_file_bytes)?;
        let written = present.iter().zip(&new).take_while(|(is, wanted)| is == wanted).count();
        let is_torn =
            present != old && present[written..] == *old.get(written..).unwrap_or_default();
        if is_torn && disk::is_direct(&path) {
            disk::replace(&path, &file, &new).ok()?;
        }
        Some(())
    }
}
