//! Checks a session's work where no model is waiting: on the user's word, or for a landing.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use agentd_agent::{Run, Stop};
use agentd_checks::Work;
use agentd_platform::blocking;
use agentd_protocol::{CheckResult, Verification};
use parking_lot::Mutex;

use super::{checker::Checker, report, round::Round};
use crate::ledger::{History, Record};

pub struct CheckedFiles {
    pub verification: Verification,
    /// What has failed, in words for the model.
    pub failures: String,
    /// Whether every check that fails does so in the same way without the session's changes.
    pub has_only_old_failures: bool,
}

/// For `/verify`. A failure is put in the conversation, so that "fix that" means something.
pub async fn check_project(checker: Arc<Checker>, run: &Run) -> Result<(), Stop> {
    let work = Arc::new(Work::none(checker.ledger.clone()));
    let checked = Round::new(&checker, run, work, &Mutex::default()).check().await?;
    report::publish(run, &checked).await?;
    let verification = &checked.verification;
    if verification.result == CheckResult::Failed {
        run.host.append(vec![report::hand_back(&checked)]).await?;
    } else if verification.checks.iter().all(|check| check.result == CheckResult::NotRun) {
        let why = verification.detail.as_deref().unwrap_or_default();
        return Err(Stop::failed(format!("no check ran: {why}")));
    }
    Ok(())
}

/// Runs the checks for these files, which are named from the project's root. What the session has
/// changed since its work last passed is held to the checks from before that.
pub async fn check_files(
    checker: &Arc<Checker>,
    run: &Run,
    files: Vec<PathBuf>,
) -> Result<CheckedFiles, Stop> {
    let log = run.host.log().await?;
    let planner = checker.clone();
    let work = blocking(move || {
        let Checker { ledger, places, .. } = &*planner;
        let mut changes = Vec::new();
        if ledger.is_kept() {
            let mut settled = 0;
            for entry in log.customs_on_branch(Verification::TYPE) {
                let entry = entry?;
                if Verification::of(&entry).is_some_and(|it| it.result == CheckResult::Passed) {
                    settled = log.number_of(&entry.id).unwrap_or_default();
                    break;
                }
            }
            changes = History::load(&log, ledger.clone())?.in_effect_since(&log, settled)?.changes;
        }
        let mut more: BTreeSet<_> = files.iter().map(|it| ledger.project().root.join(it)).collect();
        let mut work = Work::of(ledger.clone(), changes, &places.ours);
        work.changes.retain(|path, _| more.remove(path));
        Ok(Arc::new(Work { more, ..work }))
    })
    .await?;
    let checked = Round::new(checker, run, work, &Mutex::default()).check().await?;
    report::publish(run, &checked).await?;
    Ok(CheckedFiles {
        failures: report::failures(&checked),
        has_only_old_failures: checked.has_only_old_failures(),
        verification: checked.verification,
    })
}
