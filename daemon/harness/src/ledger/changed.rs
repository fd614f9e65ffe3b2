//! What a run and its subagents have changed, for the hooks that act on that.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
};

use agentd_protocol::{Error, carried::Carried};
use agentd_workspace::{Change, Content};
use parking_lot::Mutex;

#[derive(Default)]
pub struct ChangedFiles {
    /// That of the run which this one is a subagent of.
    parent: Option<Arc<Self>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    changes: Vec<Change>,
    /// What the last change to each path has left there.
    latest: BTreeMap<PathBuf, Option<Content>>,
    /// How many calls may have changed more than the ledger saw. Checks are not among them.
    blind_calls: usize,
    of_checks: Vec<Change>,
    /// Those of the run before, if a crash left it with no receipt.
    unreported: Vec<Change>,
}

impl ChangedFiles {
    pub fn below(parent: Option<Arc<Self>>) -> Self {
        Self { parent, state: Mutex::default() }
    }

    /// The changes to files, oldest first. Those of checks are not among them.
    pub fn all(&self) -> Vec<Change> {
        let mut changes = self.state.lock().changes.clone();
        changes.sort_by_key(|change| change.order);
        changes
    }

    /// The same, after those that no receipt has named yet.
    pub fn for_receipt(&self) -> Vec<Change> {
        let unreported = self.state.lock().unreported.clone();
        [unreported, self.all()].concat()
    }

    pub fn set_unreported(&self, changes: Vec<Change>) {
        self.state.lock().unreported = changes.into_iter().filter(Change::is_of_a_file).collect();
    }

    /// The same whenever the changed files hold the same.
    pub fn digest(&self) -> u64 {
        let mut digest = DefaultHasher::new();
        self.state.lock().latest.hash(&mut digest);
        digest.finish()
    }

    pub fn blind_calls(&self) -> usize {
        self.state.lock().blind_calls
    }

    /// What has changed while checks ran, since the last time.
    pub fn take_of_checks(&self) -> Vec<Change> {
        std::mem::take(&mut self.state.lock().of_checks)
    }

    pub(super) fn carry(&self, carried: &mut Carried) {
        let state = self.state.lock();
        carried.put("changes", &(&state.changes, state.blind_calls));
        carried.put("unreportedChanges", &state.unreported);
    }

    pub(super) fn resume(&self, carried: &Carried) -> Result<(), Error> {
        let (changes, blind_calls): (Vec<Change>, usize) = carried.get("changes")?;
        self.add(&changes);
        self.set_unreported(carried.get("unreportedChanges")?);
        self.state.lock().blind_calls = blind_calls;
        Ok(())
    }

    pub(super) fn add(&self, changes: &[Change]) {
        if let Some(parent) = &self.parent {
            parent.add(changes);
        }
        let mut state = self.state.lock();
        for change in changes.iter().filter(|change| change.is_of_a_file()) {
            state.latest.insert(change.path.clone(), change.after.map(|file| file.content));
            state.changes.push(change.clone());
        }
    }

    pub(super) fn add_of_check(&self, changes: Vec<Change>) {
        self.state.lock().of_checks.extend(changes.into_iter().filter(Change::is_of_a_file));
    }

    pub(super) fn lose_sight(&self) {
        if let Some(parent) = &self.parent {
            parent.lose_sight();
        }
        self.state.lock().blind_calls += 1;
    }
}
