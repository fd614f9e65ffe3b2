//! A new session from an old one: forks and clones. The old file is only read.

use std::{collections::HashMap, path::Path};

use agentd_protocol::{Entry, EntryBody, json::encode};
use serde_json::Value;

use crate::{Choices, Error, Header, Log, index::Slot, outline::Kind, store::Store};

pub enum Extent<'a> {
    EveryBranch,
    /// From the root to this entry, or with none, nothing.
    UpTo(Option<&'a str>),
}

impl Log {
    /// Entries keep their ids. The name stays behind, so that it goes on naming one session, and so
    /// do `custom` entries of the `private` types. The [`Choices`] are those that the source has now,
    /// wherever the copy ends. With no `folder` the copy has no file.
    pub fn copy(
        &self,
        extent: Extent,
        private: &[&str],
        mut header: Header,
        folder: Option<&Path>,
    ) -> Result<Self, Error> {
        let (slots, end): (Vec<Slot>, _) = match extent {
            Extent::EveryBranch => ((0..self.index.len()).collect(), self.index.leaf),
            Extent::UpTo(id) => {
                let end = id.map(|id| self.slot(id)).transpose()?;
                (self.index.ancestry(end).collect::<Vec<_>>().into_iter().rev().collect(), end)
            }
        };

        header.parent_session = self.path().is_absolute().then(|| self.path().into());
        let mut text = encode(&header) + "\n";

        // For each entry, itself or else the nearest ancestor that is copied.
        let mut stand_in = HashMap::<Slot, Option<Slot>>::new();
        let is_copied = self.copied(private);
        for &slot in &slots {
            let parent = self
                .index
                .parent(slot)
                .and_then(|parent| *stand_in.get(&parent).unwrap_or(&Some(parent)));
            stand_in.insert(slot, if is_copied[slot] { Some(slot) } else { parent });
            if is_copied[slot] {
                let mut entry = self.json(slot)?;
                entry["parentId"] = parent.map(|parent| self.index.id(parent)).into();
                self.keep_same_range(slot, &mut entry, &is_copied);
                text.extend([&encode(&entry), "\n"]);
            }
        }

        let mut labels: Vec<_> = self.labels()?.into_iter().collect();
        labels.retain(|(slot, _)| stand_in.get(slot) == Some(&Some(*slot)));
        labels.sort();
        let label = |(slot, label)| EntryBody::Label {
            target_id: self.index.id(slot).into(),
            label: Some(label),
        };
        let mut closing: Vec<_> = labels.into_iter().map(label).collect();
        let is_in_copy = |entry: &Entry| {
            self.index.find(&entry.id).is_some_and(|slot| stand_in.contains_key(&slot))
        };
        closing.extend(Choices::missing_in_copy(self, is_in_copy)?);
        // The last line is the leaf, so one is needed if the last entry copied is on another branch.
        let leaf = end.and_then(|end| stand_in[&end]);
        if closing.is_empty() && leaf != slots.iter().copied().rfind(|&slot| is_copied[slot]) {
            closing.push(EntryBody::SessionInfo { name: None });
        }
        let mut parent = leaf.map(|leaf| self.index.id(leaf).to_owned());
        for body in closing {
            let id = self.unused_id(&[]);
            let entry = Entry {
                parent_id: parent.replace(id.clone()),
                id,
                timestamp: crate::timestamp(),
                body,
            };
            text.extend([&encode(&entry), "\n"]);
        }
        match folder {
            Some(folder) => {
                Self::load(Store::replace(&folder.join(header.file_name()), text.as_bytes())?)
            }
            None => Self::parse(text),
        }
    }

    /// Labels are written anew at the end, because one may have been set from another branch.
    fn copied(&self, private: &[&str]) -> Vec<bool> {
        let kinds = (0..self.index.len()).map(|slot| self.index.node(slot).kind);
        let mut copied: Vec<_> =
            kinds.map(|kind| !matches!(kind, Kind::Label | Kind::SessionInfo)).collect();
        for custom_type in private {
            for &slot in self.index.customs(custom_type) {
                copied[slot] = false;
            }
        }
        copied
    }

    /// A compaction whose first kept entry is not copied starts at the next one that is.
    fn keep_same_range(&self, slot: Slot, entry: &mut Value, is_copied: &[bool]) {
        let first = entry["firstKeptEntryId"].as_str().and_then(|id| self.index.find(id));
        let Some(first) = first.filter(|&first| !is_copied[first]) else { return };
        let mut next = slot;
        for ancestor in self.index.ancestry(Some(slot)) {
            if ancestor == first {
                entry["firstKeptEntryId"] = self.index.id(next).into();
                return;
            }
            if is_copied[ancestor] {
                next = ancestor;
            }
        }
    }
}
