//! A session's steps and restores, and which steps are in the files.
//!
//! That is not told by the active branch, as the conversation can move without the files.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use agentd_agent::Log;
use agentd_protocol::{Entry, Error, ErrorKind, Moment, RestoreKind};
use agentd_workspace::{Change, Checkpoints, Ledger};

use super::records::{CheckpointRecord, MoveRecord, Record, RestoreRecord, StepRecord};

pub struct History {
    pub ledger: Arc<Ledger>,
    checkpoints: Checkpoints,
    /// In the order of the session file.
    pub(super) steps: Vec<KnownStep>,
    pub(super) restores: Vec<KnownRestore>,
}

#[derive(Default)]
pub struct InEffect {
    /// Oldest first.
    pub changes: Vec<Change>,
    /// How many steps the ledger no longer has.
    pub missing_steps: usize,
}

pub(super) struct KnownStep {
    pub record: StepRecord,
    /// The entry from which on it is part of a branch.
    pub entry_id: String,
    /// That entry's place in the file.
    pub number: usize,
    pub source: Source,
}

pub(super) struct KnownRestore {
    pub entry: Entry,
    pub number: usize,
    /// The place of the entry from which the session went on: its move's, or else its own.
    pub end: usize,
    pub kind: RestoreKind,
    pub source: Source,
    /// Whether each of these steps is in the files afterwards.
    pub outcome: HashMap<String, bool>,
    pub recovers: bool,
    /// False if it broke off, or could not write a file.
    pub is_complete: bool,
}

/// Where the changes are.
pub(super) enum Source {
    Step(String),
    /// Between two checkpoints.
    Trees(String, String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Applied,
    Reversed,
    /// Some of its files may be either way.
    Partly,
}

impl History {
    pub fn load(log: &Log, ledger: Arc<Ledger>) -> Result<Self, Error> {
        let checkpoints = Checkpoints::new(ledger.clone(), log.header().cwd.clone());
        let mut history = Self { ledger, checkpoints, steps: Vec::new(), restores: Vec::new() };
        for entry in log.custom_entries(StepRecord::TYPE)? {
            if let Some(record) = StepRecord::of(&entry) {
                history.add_step(log, entry.id, Source::Step(record.step.clone()), record);
            }
        }
        history.add_unrecorded_steps(log)?;
        let moves = log.custom_entries(MoveRecord::TYPE)?;
        let moves: HashMap<_, _> = moves
            .iter()
            .filter_map(|entry| Some((MoveRecord::of(entry)?, entry)))
            .filter(|(done, _)| done.files)
            .filter_map(|(done, entry)| Some((done.from.clone()?, (done, entry))))
            .collect();
        history.add_checkpoints(log, &moves)?;
        for entry in log.custom_entries(RestoreRecord::TYPE)? {
            let Some(record) = RestoreRecord::of(&entry) else { continue };
            let reversed = record.reversed.into_iter().map(|id| (id, false));
            let last = moves.get(&entry.id).map_or(&entry, |(_, arrival)| arrival);
            history.restores.push(KnownRestore {
                number: log.number_of(&entry.id).unwrap_or_default(),
                end: log.number_of(&last.id).unwrap_or_default(),
                kind: record.kind,
                recovers: record.recovers,
                source: Source::Step(record.step),
                outcome: reversed.chain(record.applied.into_iter().map(|id| (id, true))).collect(),
                is_complete: record.kind == RestoreKind::Recover
                    || moves.get(&entry.id).is_some_and(|(done, _)| !done.incomplete),
                entry,
            });
        }
        history.steps.sort_by_key(|step| step.number);
        history.restores.sort_by_key(|restore| restore.number);
        Ok(history)
    }

    /// What the session has changed and not taken back.
    pub fn in_effect(&self) -> Result<InEffect, Error> {
        self.still_known(&self.steps)
    }

    /// The part of that which the active branch has after the entry with this number.
    pub fn in_effect_since(&self, log: &Log, number: usize) -> Result<InEffect, Error> {
        self.still_known(self.up_to(log, log.leaf()).into_iter().filter(|it| it.number > number))
    }

    pub(super) fn still_known<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a KnownStep>,
    ) -> Result<InEffect, Error> {
        let standings = self.standings(usize::MAX);
        let mut known = InEffect::default();
        for step in steps.into_iter().filter(|step| standings[step.id()] != Standing::Reversed) {
            match self.read(&step.source) {
                Err(error) if error.is(ErrorKind::NotFound) => known.missing_steps += 1,
                changes => known.changes.extend(changes?),
            }
        }
        known.changes.sort_by_key(|change| change.order);
        Ok(known)
    }

    /// Of every step, just before the entry with this number. A later step is not in the files yet.
    pub(super) fn standings(&self, before: usize) -> HashMap<&str, Standing> {
        let first = |step: &KnownStep| {
            let is_applied = step.number < before && !step.record.elsewhere;
            if is_applied { Standing::Applied } else { Standing::Reversed }
        };
        let mut standings: HashMap<_, _> =
            self.steps.iter().map(|step| (step.id(), first(step))).collect();
        for restore in self.restores.iter().filter(|restore| restore.number < before) {
            for (id, &is_applied) in &restore.outcome {
                if let Some(standing) = standings.get_mut(&**id) {
                    *standing = match (restore.is_complete, is_applied) {
                        (false, _) => Standing::Partly,
                        (true, true) => Standing::Applied,
                        (true, false) => Standing::Reversed,
                    };
                }
            }
        }
        standings
    }

    /// The steps on the way to an entry.
    pub(super) fn up_to(&self, log: &Log, entry_id: Option<&str>) -> Vec<&KnownStep> {
        let is_on_path = log.is_on_path_to(entry_id);
        self.steps.iter().filter(|step| is_on_path(step.number)).collect()
    }

    /// In the order in which they were made.
    pub(super) fn changes<'a>(
        &self,
        steps: impl IntoIterator<Item = &'a KnownStep>,
    ) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for step in steps {
            changes.extend(self.read(&step.source)?);
        }
        changes.sort_by_key(|change| change.order);
        Ok(changes)
    }

    pub(super) fn read(&self, source: &Source) -> Result<Vec<Change>, Error> {
        Ok(match source {
            Source::Step(id) => self.ledger.step(id)?.changes,
            Source::Trees(from, to) => self.checkpoints.changes(from, to)?,
        })
    }

    fn add_step(&mut self, log: &Log, entry_id: String, source: Source, record: StepRecord) {
        if let Some(number) = log.number_of(&entry_id) {
            self.steps.push(KnownStep { record, entry_id, number, source });
        }
    }

    /// A crash may have come between a call and its entry. Such a step belongs to its reply.
    fn add_unrecorded_steps(&mut self, log: &Log) -> Result<(), Error> {
        let recorded: HashSet<_> = self.steps.iter().map(|step| step.id().to_owned()).collect();
        for (step, note) in self.ledger.notes(&log.header().id)? {
            if !recorded.contains(&step)
                && let Ok(record) = serde_json::from_str::<StepRecord>(&note)
                && let Some(reply_id) = record.reply_id.clone()
            {
                let source = Source::Step(step.clone());
                self.add_step(log, reply_id, source, StepRecord { step, ..record });
            }
        }
        Ok(())
    }

    /// What differs between a run's two checkpoints is its one step. A restore of those days put
    /// back the whole folder, and so just the steps of the branch that it went to.
    fn add_checkpoints(
        &mut self,
        log: &Log,
        moves: &HashMap<String, (MoveRecord, &Entry)>,
    ) -> Result<(), Error> {
        let entries = log.custom_entries(CheckpointRecord::TYPE)?;
        let by_id: HashMap<_, _> = entries
            .iter()
            .filter_map(|entry| Some((&*entry.id, CheckpointRecord::of(entry)?)))
            .collect();
        let previous = |id: &str| log.path_to(Some(id)).skip(1).find_map(|id| by_id.get(id));
        let at = |moment| {
            let all = entries.iter().filter_map(|entry| Some((entry, by_id.get(&*entry.id)?)));
            all.filter(move |(_, checkpoint)| checkpoint.moment == moment)
        };
        for (entry, after) in at(Moment::AfterRun) {
            if let Some(before) = previous(&entry.id)
                && before.moment == Moment::BeforeRun
                && before.tree != after.tree
            {
                let source = Source::Trees(before.tree.clone(), after.tree.clone());
                let record = StepRecord { step: entry.id.clone(), ..StepRecord::default() };
                self.add_step(log, entry.id.clone(), source, record);
            }
        }
        for (entry, before) in at(Moment::BeforeRestore) {
            let Some((done, arrival)) = moves.get(&entry.id) else { continue };
            let Some(after) = previous(&arrival.id) else { continue };
            let number = log.number_of(&entry.id).unwrap_or_default();
            let is_on_path = log.is_on_path_to(Some(&arrival.id));
            let standings = self.standings(number);
            let mut outcome = HashMap::new();
            for step in &self.steps {
                let is_applied = is_on_path(step.number);
                if is_applied != (standings[step.id()] == Standing::Applied) {
                    outcome.insert(step.id().to_owned(), is_applied);
                }
            }
            self.restores.push(KnownRestore {
                entry: entry.clone(),
                number,
                end: log.number_of(&arrival.id).unwrap_or_default(),
                kind: done.kind,
                recovers: done.kind == RestoreKind::Redo,
                source: Source::Trees(before.tree.clone(), after.tree.clone()),
                outcome,
                is_complete: true,
            });
        }
        Ok(())
    }
}

impl KnownStep {
    pub fn id(&self) -> &str {
        &self.record.step
    }
}
