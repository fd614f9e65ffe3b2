//! What the model last saw of each file, so that `write` replaces nothing that is newer.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{FileUse, Log};
use agentd_protocol::{EntryBody, Error};
use agentd_tools::Sight;
use agentd_workspace::{Content, Hash, Ledger};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::records::{Record, SeenRecord};
use crate::gate::Judge;

/// For one run. Calls on one file never overlap, but for reads.
pub struct Sightings {
    ledger: Arc<Ledger>,
    /// It knows which files are secret. Merely reading one leaves no copy of it.
    judge: Arc<Judge>,
    pub(super) files: Mutex<HashMap<PathBuf, Known>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Known {
    /// What the model had seen when it made the current reply, and what that reply has written.
    seen: Option<SeenRecord>,
    /// The reply that `seen` is for.
    reply_id: Option<String>,
    /// What was there when a call last looked.
    present: Option<String>,
}

impl Sightings {
    pub fn new(ledger: Arc<Ledger>, judge: Arc<Judge>) -> Self {
        Self { ledger, judge, files: Mutex::default() }
    }

    /// For `write`, which asks while it holds the file's lock.
    pub fn sight(&self, path: &Path) -> Sight {
        let present = self.look(path);
        let Some(seen) = self.files.lock().get(path).and_then(|known| known.seen.clone()) else {
            return Sight::Never;
        };
        match present {
            Some(present) if present != seen.content => {
                let then =
                    Hash::from_hex(&seen.content).and_then(|hash| self.ledger.content(hash).ok());
                Sight::Outdated(then)
            }
            Some(_) if !seen.partly => Sight::Whole,
            _ => Sight::Partly,
        }
    }

    /// Before a call on the file.
    pub(super) fn recall(
        &self,
        log: &Log,
        path: &Path,
        reply_id: &Option<String>,
    ) -> Result<(), Error> {
        if self.files.lock().get(path).is_some_and(|known| known.reply_id == *reply_id) {
            return Ok(());
        }
        let mut seen = None;
        for entry in log.customs_on_branch(SeenRecord::TYPE) {
            seen = SeenRecord::of(&entry?).filter(|record| {
                record.path == path.to_string_lossy() && record.after_reply != *reply_id
            });
            if seen.is_some() {
                break;
            }
        }
        let known = Known { seen, reply_id: reply_id.clone(), present: None };
        self.files.lock().insert(path.into(), known);
        Ok(())
    }

    /// Saves the file as a call is about to find it.
    pub(super) fn look(&self, path: &Path) -> Option<String> {
        let saves = !self.judge.places.is_secret(path);
        let present = self.ledger.look_at(path, saves).ok().flatten().and_then(name_of);
        self.files.lock().entry(path.into()).or_default().present.clone_from(&present);
        present
    }

    /// After a call on the file. Returns the entry to store, if the model now knows more.
    pub(super) fn note(&self, path: &Path, used: &FileUse) -> Option<EntryBody> {
        let (seen, reply_id, present) = {
            let files = self.files.lock();
            let known = files.get(path)?;
            (known.seen.clone(), known.reply_id.clone(), known.present.clone())
        };
        let record = |content: String, partly: bool| SeenRecord {
            path: path.to_string_lossy().into(),
            content,
            after_reply: reply_id.clone(),
            partly,
            warned: false,
        };
        let new = match (used, &seen) {
            // One page says nothing about a change on another.
            (FileUse::Shown { is_whole: false }, Some(seen)) if !seen.warned => return None,
            (FileUse::Shown { is_whole }, _) => record(present?, !is_whole),
            (FileUse::Refused { is_difference_shown: true }, Some(seen)) => {
                record(present?, seen.partly)
            }
            (FileUse::Removed { .. }, _) => return None,
            (FileUse::Refused { .. }, _) => SeenRecord { warned: true, ..seen.clone()? },
            (FileUse::Written { is_whole, .. }, _) => {
                if !is_whole
                    && seen.as_ref().is_some_and(|seen| Some(&seen.content) != present.as_ref())
                {
                    return None;
                }
                let partly = !is_whole && seen.as_ref().is_none_or(|seen| seen.partly);
                let written =
                    SeenRecord { after_reply: None, ..record(self.written(path, used)?, partly) };
                self.files.lock().get_mut(path)?.seen = Some(written.clone());
                written
            }
        };
        let is_news = seen
            .is_none_or(|seen| SeenRecord { after_reply: new.after_reply.clone(), ..seen } != new);
        is_news.then(|| new.entry())
    }

    /// The disk may have a later writer's content by now.
    fn written(&self, path: &Path, used: &FileUse) -> Option<String> {
        match used {
            FileUse::Written { change: Some(change), .. }
                if change.after.len() as u64 <= self.ledger.settings().max_file_bytes =>
            {
                self.ledger.save(&change.after).ok().map(Hash::to_hex)
            }
            _ => self.look(path),
        }
    }
}

pub(super) fn name_of(content: Content) -> Option<String> {
    match content {
        Content::Saved(hash) => Some(hash.to_hex()),
        Content::Unsaved(stamp) => Some(stamp.to_string()),
        Content::Folder => None,
    }
}
