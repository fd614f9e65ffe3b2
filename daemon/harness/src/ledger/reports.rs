//! What a session has changed, and what its restores have replaced, for people to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use agentd_agent::Log;
use agentd_protocol::{
    ChangeKind, ChangedFile, Changes, Checkpoint, Entry, Error, ErrorKind, Message, Moment,
    PastRestore,
};
use agentd_workspace::{Change, Patch, Version, net};

use super::{
    History,
    history::InEffect,
    records::{CheckpointRecord, Record, RestoreRecord},
    routes,
};

impl History {
    /// The session's own changes that are in the files, or those of its last run.
    pub fn report(
        &self,
        log: &Log,
        is_last_run: bool,
        is_secret: impl Fn(&Path) -> bool,
    ) -> Result<Changes, Error> {
        let InEffect { changes, missing_steps } =
            if is_last_run { self.of_last_run(log)? } else { self.in_effect()? };
        // An earlier run may have copied a secret.
        let earlier = if is_last_run { self.in_effect()?.changes } else { Vec::new() };
        let secret = self.secrets(&[&earlier[..], &changes].concat(), is_secret);
        let (unproven, proven): (Vec<_>, _) =
            changes.into_iter().partition(|change| change.is_unproven);
        let sum = self.ledger.sum(proven)?;
        let Patch { text, is_cut } = self.ledger.patch(&sum, &secret)?;
        Ok(Changes {
            root: self.ledger.project().root.clone(),
            files: changed_files(sum),
            unproven: changed_files(unproven),
            patch: text,
            truncated: is_cut,
            missing_steps,
        })
    }

    /// How the files that the session has ever changed differ between two entries, or one and now.
    pub fn compare(
        &self,
        log: &Log,
        from: &str,
        to: Option<&str>,
        is_secret: impl Fn(&Path) -> bool,
    ) -> Result<Patch, Error> {
        let mut all = Vec::new();
        for step in &self.steps {
            match self.read(&step.source) {
                Err(error) if error.is(ErrorKind::NotFound) => {}
                changes => all.extend(changes?),
            }
        }
        let mut first = BTreeMap::new();
        for change in &all {
            first.entry(change.path.clone()).or_insert(change.before);
        }
        let at = |entry_id: &str| -> Result<BTreeMap<_, Version>, Error> {
            let mut files = first.clone();
            let changes = self.changes(self.up_to(log, Some(entry_id)))?;
            files.extend(changes.into_iter().map(|change| (change.path, change.after)));
            Ok(files)
        };
        let later = to.map(at).transpose()?;
        let mut changes = Vec::new();
        for (path, before) in at(from)? {
            let after = match &later {
                Some(later) => later[&path],
                None => self.ledger.present(&path)?,
            };
            changes.push(Change::new(path, before, after));
        }
        Ok(self.ledger.patch(&self.ledger.sum(changes)?, &self.secrets(&all, is_secret))?)
    }

    /// The restores that changed files and are still in the ledger, the latest first.
    pub fn restores(&self) -> Result<Vec<PastRestore>, Error> {
        let mut all = Vec::new();
        for restore in self.restores.iter().rev() {
            let files = match self.read(&restore.source) {
                Err(error) if error.is(ErrorKind::NotFound) => continue,
                changes => changed_files(changes?),
            };
            if !files.is_empty() {
                let entry_id = restore.entry.id.clone();
                let timestamp = restore.entry.timestamp.clone();
                all.push(PastRestore { entry_id, timestamp, kind: restore.kind, files });
            }
        }
        Ok(all)
    }

    /// The files among `changes` that may hold secrets. `is_secret` is given real paths.
    pub fn secrets(
        &self,
        changes: &[Change],
        is_secret: impl Fn(&Path) -> bool,
    ) -> BTreeSet<PathBuf> {
        let root = &self.ledger.project().root;
        agentd_workspace::secrets(changes, |path| is_secret(&root.join(path)))
    }

    fn of_last_run(&self, log: &Log) -> Result<InEffect, Error> {
        let Some(prompt) = routes::last_prompt(log)? else { return Ok(InEffect::default()) };
        self.still_known(self.since(log, Some(&prompt.id)))
    }
}

/// An entry as the point that files are moved to, or compared at.
pub fn point_of(log: &Log, entry: &Entry) -> Result<Checkpoint, Error> {
    let moment = match (CheckpointRecord::of(entry), entry.message()) {
        (Some(checkpoint), _) => checkpoint.moment,
        (None, Some(Message::User(_))) => Moment::BeforeRun,
        (None, _) if RestoreRecord::of(entry).is_some() => Moment::BeforeRestore,
        (None, _) => Moment::AfterRun,
    };
    let mut exact = true;
    for earlier in log.ancestry(entry.parent_id.as_deref()) {
        let earlier = earlier?;
        if let Some(checkpoint) = CheckpointRecord::of(&earlier) {
            exact = checkpoint.moment != Moment::BeforeRun || CheckpointRecord::of(entry).is_some();
            break;
        }
        if let Some(Message::User(_)) = earlier.message() {
            break;
        }
    }
    Ok(Checkpoint { entry_id: entry.id.clone(), timestamp: entry.timestamp.clone(), moment, exact })
}

/// Each file once, and no folders.
pub fn changed_files(changes: Vec<Change>) -> Vec<ChangedFile> {
    let is_file = |change: Option<Version>| change.flatten().is_some_and(|file| !file.is_folder());
    let mut files = Vec::new();
    for (path, chain) in net(changes) {
        let was = is_file(chain.first().map(|change| change.before));
        let change = match (was, is_file(chain.last().map(|change| change.after))) {
            (true, true) => ChangeKind::Modified,
            (false, true) => ChangeKind::Added,
            (true, false) => ChangeKind::Deleted,
            (false, false) => continue,
        };
        files.push(ChangedFile { path: path.to_string_lossy().into(), change });
    }
    files
}
