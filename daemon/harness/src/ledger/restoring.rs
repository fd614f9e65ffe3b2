//! Moving the files: which changes a move, a revert or a recovery makes, and making them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Log;
use agentd_protocol::{
    ChangeKind, ChangedFile, Checkpoint, Entry, EntryBody, Error, ErrorKind, Hunk, Message,
    MovePreview, RestoreKind, Restored, text::clip, text::name_some,
};
use agentd_workspace::{Applied, Caller, Change, Ledger, Recording, Restore};

use super::{
    History, changed_files,
    history::{KnownRestore, KnownStep, Source, Standing},
    records::{Record, RestoreRecord, StepRecord, named},
};

/// How much of a rejected hunk the model is shown.
const MAX_QUOTED_BYTES: usize = 2000;

/// The changes to make, and the steps that they take out of the files and put into them.
pub struct FileMove {
    ledger: Arc<Ledger>,
    changes: Vec<Change>,
    reversed: Vec<String>,
    applied: Vec<String>,
    recovers: bool,
}

/// A restore that is in the ledger, and has written nothing yet.
pub struct Announced {
    ledger: Arc<Ledger>,
    restore: Restore,
    recording: Recording,
    pub record: RestoreRecord,
}

/// What a restore did, by the names that the ledger has for the files.
pub struct Outcome {
    pub(super) record: RestoreRecord,
    pub written: Vec<String>,
    pub deleted: Vec<String>,
    pub skipped: Vec<String>,
    unchanged: Vec<String>,
    forced: Vec<String>,
    pub has_failures: bool,
}

impl History {
    /// To the files of an entry. Those of a restore's entry are what it replaced.
    pub fn move_to(&self, log: &Log, entry_id: &str) -> Result<FileMove, Error> {
        if let Some(restore) = self.restore(entry_id) {
            return self.move_before(restore, true);
        }
        let wanted = self.up_to(log, Some(entry_id)).into_iter().map(KnownStep::id).collect();
        let is_on_path = log.is_on_path_to(Some(entry_id));
        self.move_towards(&wanted, |restore| is_on_path(restore.end), None)
    }

    /// Takes back the restore that has this entry.
    pub fn move_back(&self, entry_id: &str) -> Result<FileMove, Error> {
        match self.restore(entry_id) {
            // What it brought back may be someone else's, so only the session's steps are moved again.
            Some(restore) if restore.recovers && restore.is_complete => {
                self.move_before(restore, false)
            }
            Some(restore) => self.move_before(restore, true),
            None => Ok(self.making(Vec::new())),
        }
    }

    /// Takes back the steps of the active branch that come after an entry, and no others.
    pub fn take_back_since(&self, log: &Log, entry_id: Option<&str>) -> Result<FileMove, Error> {
        let standings = self.standings(usize::MAX);
        let mut steps = self.since(log, entry_id);
        steps.retain(|step| standings[step.id()] != Standing::Reversed);
        let reversed = steps.iter().map(|step| step.id().into()).collect();
        Ok(FileMove { reversed, ..self.making(backwards(self.changes(steps)?)) })
    }

    /// Puts in the steps on the way from the leaf to an entry below it, and moves no others.
    pub fn apply_up_to(&self, log: &Log, entry_id: &str) -> Result<FileMove, Error> {
        let is_earlier = log.is_on_path_to(log.leaf());
        let mut steps = self.up_to(log, Some(entry_id));
        steps.retain(|step| !is_earlier(step.number));
        let applied = steps.iter().map(|step| step.id().into()).collect();
        Ok(FileMove { applied, ..self.making(self.changes(steps)?) })
    }

    /// Makes the changes since the entry with this number again, in a folder that has lost them.
    /// They are steps already, so the session records nothing.
    pub fn make_again(&self, log: &Log, number: usize) -> Result<Outcome, Error> {
        let mut changes =
            self.still_known(self.steps.iter().filter(|it| it.number > number))?.changes;
        changes.retain(|change| change.path.is_relative() && !change.is_unproven);
        let files = self.making(self.ledger.sum(changes)?);
        Ok(files.announce(log.header().id.clone(), RestoreKind::Recover, true)?.apply())
    }

    /// Takes back one call. Only with `force` does that include what it cannot be shown to have done.
    pub fn revert(&self, log: &Log, entry: &Entry, force: bool) -> Result<FileMove, Error> {
        let refusal = |problem| Err(Error::new(ErrorKind::NotFound, problem));
        let standings = self.standings(usize::MAX);
        let is_in_files = |step: &KnownStep| standings[step.id()] != Standing::Reversed;
        let mut steps = self.steps_of(log, entry)?;
        if steps.is_empty() {
            return refusal(
                "that entry changed no files; name a tool call's result, as `session tree` shows them",
            );
        }
        steps.retain(|step| is_in_files(step));
        let is_revert = |step: &KnownStep| step.record.reverts.as_ref() == Some(&entry.id);
        let is_reverted = self.steps.iter().any(|step| is_revert(step) && is_in_files(step));
        if steps.is_empty() || is_reverted && !force {
            return refusal("that step has been taken back already");
        }
        let mut changes = backwards(self.changes(steps)?);
        for change in &mut changes {
            change.is_unproven &= !force;
        }
        Ok(self.making(changes))
    }

    /// Brings back what a restore replaced: all of it, or what is at or below `paths`.
    pub fn recover(&self, entry: &Entry, paths: &[PathBuf]) -> Result<FileMove, Error> {
        let missing = |what: String| {
            let problem = format!("{what}; `agentctl session replaced` lists what there is");
            Error::new(ErrorKind::NotFound, problem)
        };
        let restore = self.restore(&entry.id);
        let restore = restore.ok_or_else(|| missing(format!("{} is no restore", entry.id)))?;
        let mut changes = backwards(self.read(&restore.source)?);
        let root = &self.ledger.project().root;
        let is_below =
            |change: &Change, path: &Path| root.join(&change.path).starts_with(root.join(path));
        if let Some(path) = paths.iter().find(|path| !changes.iter().any(|c| is_below(c, path))) {
            return Err(missing(format!("that restore did not replace {}", path.display())));
        }
        let is_wanted =
            |change: &Change| paths.is_empty() || paths.iter().any(|path| is_below(change, path));
        if !changes.iter().all(is_wanted) {
            changes.retain(is_wanted);
            return Ok(self.making(changes));
        }
        let mut whole = self.making(changes);
        for (id, &was_applied) in &restore.outcome {
            let list = if was_applied { &mut whole.reversed } else { &mut whole.applied };
            list.push(id.clone());
        }
        // A revert is a step itself. Without it, what it took back is the session's work again.
        if let Source::Step(id) = &restore.source
            && self.steps.iter().any(|step| step.id() == id)
        {
            whole.reversed.push(id.clone());
        }
        Ok(whole)
    }

    pub(super) fn since(&self, log: &Log, entry_id: Option<&str>) -> Vec<&KnownStep> {
        let earlier: HashSet<_> =
            self.up_to(log, entry_id).into_iter().map(KnownStep::id).collect();
        let mut steps = self.up_to(log, log.leaf());
        steps.retain(|step| !earlier.contains(step.id()));
        steps
    }

    pub(crate) fn making(&self, changes: Vec<Change>) -> FileMove {
        FileMove::of(self.ledger.clone(), changes)
    }

    fn restore(&self, entry_id: &str) -> Option<&KnownRestore> {
        self.restores.iter().find(|restore| restore.entry.id == entry_id)
    }

    /// With `is_exact`, the restore's own changes are reversed if its steps are as it left them.
    fn move_before(&self, restore: &KnownRestore, is_exact: bool) -> Result<FileMove, Error> {
        let then = self.standings(restore.number);
        let wanted = then.iter().filter(|(_, standing)| **standing != Standing::Reversed);
        let now = self.standings(usize::MAX);
        let is_as_left = restore.outcome.iter().all(|(id, &is_applied)| {
            let opposite = if is_applied { Standing::Reversed } else { Standing::Applied };
            now.get(&**id) != Some(&opposite)
        });
        let exactly = if is_exact && is_as_left { Some(restore) } else { None };
        let wanted = wanted.map(|(id, _)| *id).collect();
        self.move_towards(&wanted, |other| other.number < restore.number, exactly)
    }

    /// `is_earlier` says whether a restore came before the point to go to. The steps of `undone`
    /// are moved by reversing what it did.
    fn move_towards(
        &self,
        wanted: &HashSet<&str>,
        is_earlier: impl Fn(&KnownRestore) -> bool,
        undone: Option<&KnownRestore>,
    ) -> Result<FileMove, Error> {
        let standings = self.standings(usize::MAX);
        let mut outward = Vec::new();
        let mut inward = Vec::new();
        for step in &self.steps {
            match (wanted.contains(step.id()), standings[step.id()]) {
                (true, Standing::Applied) | (false, Standing::Reversed) => {}
                // An earlier restore broke off, so the step was as partly there then as it is now.
                (_, Standing::Partly) if self.last_restore_of(step).is_some_and(&is_earlier) => {}
                (true, _) => inward.push(step),
                (false, _) => outward.push(step),
            }
        }
        let ids = |steps: &[&KnownStep]| steps.iter().map(|step| step.id().into()).collect();
        let reversed = ids(&outward);
        let applied = ids(&inward);
        let is_own =
            |step: &&KnownStep| undone.is_none_or(|done| !done.outcome.contains_key(step.id()));
        let mut changes = backwards(self.changes(outward.into_iter().filter(is_own))?);
        if let Some(restore) = undone {
            changes.extend(backwards(self.read(&restore.source)?));
        }
        changes.extend(self.changes(inward.into_iter().filter(is_own))?);
        Ok(FileMove { reversed, applied, recovers: undone.is_some(), ..self.making(changes) })
    }

    fn last_restore_of(&self, step: &KnownStep) -> Option<&KnownRestore> {
        self.restores.iter().rfind(|restore| restore.outcome.contains_key(step.id()))
    }

    /// Those of a tool's result, which for `subagent` are its subagents', or of a step's own entry.
    pub(super) fn steps_of(&self, log: &Log, entry: &Entry) -> Result<Vec<&KnownStep>, Error> {
        let Some(Message::ToolResult(result)) = entry.message() else {
            return Ok(self.steps.iter().filter(|step| step.entry_id == entry.id).collect());
        };
        let mut reply_id = None;
        for earlier in log.ancestry(Some(&entry.id)) {
            let earlier = earlier?;
            if let Some(Message::Assistant(_)) = earlier.message() {
                reply_id = Some(earlier.id);
                break;
            }
        }
        let subagents = result.details.as_ref().and_then(|details| details["subagents"].as_array());
        let is_its_own = |record: &StepRecord| match &record.subagent {
            Some(id) => subagents.into_iter().flatten().any(|child| child["sessionId"] == **id),
            None => record.call_id.as_ref() == Some(&result.tool_call_id),
        };
        let of_reply = self.steps.iter().filter(|step| step.record.reply_id == reply_id);
        Ok(of_reply.filter(|step| is_its_own(&step.record)).collect())
    }
}

impl FileMove {
    /// Of changes that are no steps of the session's.
    pub(super) fn of(ledger: Arc<Ledger>, changes: Vec<Change>) -> Self {
        Self { ledger, changes, reversed: Vec::new(), applied: Vec::new(), recovers: false }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.reversed.is_empty() && self.applied.is_empty()
    }

    /// Fails, as [`Self::announce`] would now, without storing anything.
    pub fn rehearse(&self, force: bool) -> Result<Restore, Error> {
        let restore = self.ledger.plan(self.changes.clone())?;
        if restore.clashes.is_empty() || force {
            return Ok(restore);
        }
        let files = names(&restore.clashes);
        let plain = format!(
            "nothing was changed, as someone else's changes clash with that in {}",
            name_some(&files)
        );
        let problem = format!("{plain}. --force goes ahead, and saves what it replaces");
        Err(Error::new(ErrorKind::Clash, problem).with("files", files).with("plain", plain))
    }

    /// What [`Self::announce`] would do now, with `force`.
    pub fn preview(&self) -> Result<MovePreview, Error> {
        let Restore { changes, clashes, skipped, .. } = self.rehearse(true)?;
        let mut preview = MovePreview {
            skipped: skipped.iter().map(with_reason).collect(),
            clashes: names(&clashes),
            ..MovePreview::default()
        };
        for ChangedFile { path, change } in changed_files(changes) {
            match change {
                ChangeKind::Added | ChangeKind::Modified => preview.written.push(path),
                ChangeKind::Deleted => preview.deleted.push(path),
            }
        }
        Ok(preview)
    }

    /// Merges with the files as they are, and stores the way back.
    pub fn announce(
        self,
        session_id: String,
        kind: RestoreKind,
        force: bool,
    ) -> Result<Announced, Error> {
        let mut restore = self.rehearse(force)?;
        let Self { ledger, reversed, applied, recovers, .. } = self;
        let caller = Caller { owner: session_id, ..Caller::default() };
        let (step, recording) = ledger.announce(&mut restore, &caller)?;
        let record = RestoreRecord {
            step,
            kind,
            reversed,
            applied,
            recovers,
            paths: named(&restore.changes),
        };
        Ok(Announced { ledger, restore, recording, record })
    }
}

impl Announced {
    /// Comes only once the record is in the session's file.
    pub fn apply(self) -> Outcome {
        let Applied { written, deleted, failed } = self.ledger.apply(&self.restore);
        if let Err(error) = self.recording.dismiss() {
            tracing::warn!("{error}");
        }
        let Restore { mut clashes, skipped, unchanged, .. } = self.restore;
        clashes.retain(|path| written.contains(path) || deleted.contains(path));
        Outcome {
            record: self.record,
            written: names(&written),
            deleted: names(&deleted),
            skipped: skipped.iter().chain(&failed).map(with_reason).collect(),
            unchanged: names(&unchanged),
            forced: names(&clashes),
            has_failures: !failed.is_empty(),
        }
    }
}

impl Outcome {
    pub fn into_restored(self, checkpoint: Checkpoint, saved_as: String) -> Restored {
        let Self { written, deleted, skipped, unchanged, forced, .. } = self;
        Restored { checkpoint, saved_as, written, deleted, skipped, unchanged, forced }
    }
}

/// A revert is a step of the branch, and the model is told of it.
pub fn revert_entries(reverted: &Entry, outcome: &Outcome) -> Vec<EntryBody> {
    let what = match reverted.message() {
        Some(Message::ToolResult(result)) => {
            format!("your `{}` call {}", result.tool_name, result.tool_call_id)
        }
        _ => "an earlier step".into(),
    };
    taken_back(&reverted.id, outcome, |files| {
        format!("The user has taken back what {what} changed in {files}. Later changes stay.")
    })
}

/// The same for a file or a hunk that was rejected in a review, by the restore with this entry.
pub fn reject_entries(restore_id: &str, hunk: Option<&Hunk>, outcome: &Outcome) -> Vec<EntryBody> {
    taken_back(restore_id, outcome, |files| match hunk {
        Some(hunk) => format!(
            "The user has rejected this change of yours to {files}, and taken it back:\n{}\nDo not make it again.",
            clip(&hunk.lines.join("\n"), MAX_QUOTED_BYTES)
        ),
        None => format!(
            "The user has rejected your changes to {files}, and taken them back. Do not make them again."
        ),
    })
}

/// What the model is told when the restore with this entry, if it was a revert, has been recovered.
pub fn recover_entries(restore: &Entry, outcome: &Outcome) -> Vec<EntryBody> {
    let files = [&outcome.written[..], &outcome.deleted].concat();
    let was_revert = RestoreRecord::of(restore).is_some_and(|it| it.kind == RestoreKind::Revert);
    if files.is_empty() || !was_revert {
        return Vec::new();
    }
    let text = format!("The user has put your changes to {} back after all.", name_some(&files));
    vec![crate::message("agentd.revert", text)]
}

fn taken_back(entry_id: &str, outcome: &Outcome, say: impl Fn(&str) -> String) -> Vec<EntryBody> {
    let restore = &outcome.record;
    let step = StepRecord {
        step: restore.step.clone(),
        reverts: Some(entry_id.into()),
        paths: restore.paths.clone(),
        ..StepRecord::default()
    };
    let mut entries = vec![step.entry()];
    let files = [&outcome.written[..], &outcome.deleted].concat();
    if !files.is_empty() {
        let text =
            format!("{} Read those files again before you rely on them.", say(&name_some(&files)));
        entries.push(crate::message("agentd.revert", text));
    }
    entries
}

fn backwards(changes: Vec<Change>) -> Vec<Change> {
    changes.into_iter().rev().map(Change::reversed).collect()
}

fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into()).collect()
}

fn with_reason((path, why): &(PathBuf, String)) -> String {
    format!("{}: {why}", path.display())
}
