//! Which of the files that the model has seen have since been changed by someone else.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Log;
use agentd_protocol::{
    Error,
    text::{name_some, one_name},
};
use agentd_workspace::{Change, Ledger};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    ChangedFiles, History,
    records::{Record, SeenRecord},
    sightings::name_of,
};
use crate::note::Note;

/// How many of the latest sightings are followed.
const MAX_FOLLOWED: usize = 200;

/// For one run.
pub struct OthersChanges {
    ledger: Arc<Ledger>,
    changed: Arc<ChangedFiles>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The entry of the latest sighting that `files` has.
    latest: Option<String>,
    files: BTreeMap<PathBuf, Followed>,
}

struct Followed {
    /// As the model has seen it.
    content: String,
    /// What `stat` said when it was last compared. The inner `None` is a missing file.
    stamp: Option<Option<[i64; 3]>>,
    /// How many sightings ago.
    age: usize,
}

impl OthersChanges {
    pub fn new(ledger: Arc<Ledger>, changed: Arc<ChangedFiles>) -> Self {
        Self { ledger, changed, state: Mutex::default() }
    }

    /// `told` is what earlier notes were about. It blocks.
    pub(crate) fn note(&self, log: &Log, told: &[Value]) -> Result<Option<Note>, Error> {
        // With no steps, the session's own commands could not be told from others.
        if !self.ledger.is_kept() {
            return Ok(None);
        }
        let mut state = self.state.lock();
        state.catch_up(log)?;
        let mut differing = Vec::new();
        for (path, followed) in &mut state.files {
            let stamp =
                path.metadata().ok().map(|it| [it.ctime(), it.ctime_nsec(), it.size() as i64]);
            if followed.stamp.replace(stamp) == Some(stamp) {
                continue;
            }
            let Ok(present) = self.ledger.look_at(path, false) else { continue };
            let present = present.and_then(name_of).unwrap_or_default();
            let name = self.ledger.project().name_of(path);
            let is_told =
                told.iter().any(|about| about["changed"][&*name.to_string_lossy()] == present);
            if present != followed.content && !is_told {
                differing.push((name, present));
            }
        }
        if !differing.is_empty() {
            let own = self.changed.all();
            differing.retain(|(name, present)| !is_left_by(&own, name, present));
        }
        if !differing.is_empty() {
            let history = History::load(log, self.ledger.clone()).and_then(|it| it.in_effect());
            let own = history.unwrap_or_default().changes;
            differing.retain(|(name, present)| !is_left_by(&own, name, present));
        }
        if differing.is_empty() {
            return Ok(None);
        }
        let mut names = Vec::new();
        let mut about = json!({});
        for (name, present) in differing {
            let name = name.to_string_lossy();
            names.push(format!(
                "{}{}",
                one_name(&name),
                if present.is_empty() { " (deleted)" } else { "" }
            ));
            about["changed"][&*name] = present.into();
        }
        let text = format!(
            "Someone else has changed these files since you saw them: {}. \
             Read them again before you rely on them, and keep those changes.",
            name_some(&names)
        );
        Ok(Some(Note { text, about }))
    }
}

impl State {
    fn catch_up(&mut self, log: &Log) -> Result<(), Error> {
        let mut news = Vec::new();
        for entry in log.customs_on_branch(SeenRecord::TYPE).take(MAX_FOLLOWED) {
            let entry = entry?;
            if Some(&entry.id) == self.latest.as_ref() {
                break;
            }
            news.push(entry);
        }
        for followed in self.files.values_mut() {
            followed.age += news.len();
        }
        self.files.retain(|_, followed| followed.age < MAX_FOLLOWED);
        for (age, entry) in news.into_iter().enumerate().rev() {
            if let Some(SeenRecord { path, content, .. }) = SeenRecord::of(&entry) {
                self.files.insert(path.into(), Followed { content, stamp: None, age });
            }
            self.latest = Some(entry.id);
        }
        Ok(())
    }
}

/// Whether the last of these changes to the file has left it with that content.
fn is_left_by(changes: &[Change], name: &Path, content: &str) -> bool {
    let last = changes.iter().rfind(|change| change.path == name);
    last.is_some_and(|it| {
        it.after.and_then(|file| name_of(file.content)).unwrap_or_default() == content
    })
}
