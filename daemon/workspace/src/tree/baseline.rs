//! The project's files as they were at the last look. It is stored too, so that the next daemon
//! need not read them again, and can tell what a command did that a crash cut short.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Bound,
};

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{
    Key,
    entry::{Entry, Source},
};
use crate::{
    Content, Hash, Options, Result,
    store::{Store, now},
};

/// With more edits than this, the whole baseline is stored anew.
const MAX_EDITS: usize = 1000;

/// A baseline in the store: a large part that seldom changes, and the edits since.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saved {
    bulk: Hash,
    edits: Hash,
    index_stamp: u64,
}

#[derive(Default)]
pub(crate) struct Baseline {
    entries: BTreeMap<Key, Entry>,
    /// The fingerprints of the paths that git tracks, and of their folders.
    tracked: HashSet<u64>,
    /// The stamp of the index that `tracked` is from.
    pub(super) index_stamp: u64,
    bulk: Option<Hash>,
    edits: BTreeMap<Key, Option<Entry>>,
    saved_edits: Option<Hash>,
    /// What our row in the store says.
    saved: Option<Saved>,
}

impl Baseline {
    pub fn load(store: &Store, saved: Saved) -> Result<Self> {
        let (entries, tracked): (Vec<(Key, Entry)>, Vec<u64>) = store.get_value(saved.bulk)?;
        let mut baseline = Self {
            entries: BTreeMap::from_iter(entries),
            tracked: HashSet::from_iter(tracked),
            index_stamp: saved.index_stamp,
            bulk: Some(saved.bulk),
            ..Self::default()
        };
        for (key, entry) in store.get_value::<Vec<(Key, Option<Entry>)>>(saved.edits)? {
            baseline.set(key, entry);
        }
        Ok(baseline)
    }

    /// The last that any daemon stored for this root.
    pub fn latest(store: &Store, root: &[u8]) -> Result<Option<Self>> {
        let query = "SELECT saved FROM baselines WHERE root = ? ORDER BY used DESC LIMIT 1";
        let saved: Option<Vec<u8>> =
            store.db.query_row(query, [root], |row| row.get(0)).optional()?;
        saved.map(|saved| Self::load(store, postcard::from_bytes(&saved)?)).transpose()
    }

    /// `None` if the ledger is not kept.
    pub fn save(&mut self, store: &Store, options: &Options) -> Result<Option<Saved>> {
        if !options.is_kept {
            return Ok(None);
        }
        let bulk = match self.bulk {
            Some(bulk) => bulk,
            None => {
                let mut tracked = Vec::from_iter(&self.tracked);
                tracked.sort_unstable();
                self.edits.clear();
                self.saved_edits = None;
                *self.bulk.insert(store.put_value(&(&self.entries, tracked))?)
            }
        };
        let edits = match self.saved_edits {
            Some(edits) => edits,
            None => *self.saved_edits.insert(store.put_value(&self.edits)?),
        };
        let saved = Saved { bulk, edits, index_stamp: self.index_stamp };
        if self.saved.replace(saved) == Some(saved) {
            return Ok(Some(saved));
        }
        store.db.prepare_cached("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?)")?.execute(
            params![store.holder(), options.root_key(), now(), postcard::to_stdvec(&saved)?],
        )?;
        Ok(Some(saved))
    }

    /// Keeps a stored baseline and its files from being collected.
    pub fn keep(store: &Store, saved: Saved) -> Result<()> {
        store.keep(saved.bulk)?;
        store.keep(saved.edits)?;
        for entry in Self::load(store, saved)?.entries.values() {
            if let Source::Ours(Content::Saved(hash)) = entry.source {
                store.keep(hash)?;
            }
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The entry at `key` and all below it, in order.
    pub(super) fn within(&self, key: &[u8]) -> impl Iterator<Item = (&Key, &Entry)> + use<'_> {
        let below = if key.is_empty() {
            self.entries.range::<Key, _>(..)
        } else {
            // The byte after a slash is a zero.
            let first = Key::from([key, b"/"].concat());
            let past = Key::from([key, b"0"].concat());
            self.entries.range((Bound::Included(first), Bound::Excluded(past)))
        };
        self.entries.get_key_value(key).into_iter().chain(below)
    }

    /// For the first look, which has every entry, in order.
    pub(super) fn fill(&mut self, entries: impl Iterator<Item = (Key, Entry)>) {
        self.entries = entries.collect();
        self.bulk = None;
    }

    /// Returns what was there.
    pub(super) fn set(&mut self, key: Key, entry: Option<Entry>) -> Option<Entry> {
        if self.edits.len() >= MAX_EDITS {
            self.bulk = None;
        }
        if self.bulk.is_some() {
            self.edits.insert(key.clone(), entry.clone());
            self.saved_edits = None;
        }
        match entry {
            Some(entry) => self.entries.insert(key, entry),
            None => self.entries.remove(&key),
        }
    }

    pub(super) fn tracked(&self) -> &HashSet<u64> {
        &self.tracked
    }

    pub(super) fn set_tracked(&mut self, tracked: HashSet<u64>) {
        if tracked != self.tracked {
            self.tracked = tracked;
            self.bulk = None;
        }
    }
}
