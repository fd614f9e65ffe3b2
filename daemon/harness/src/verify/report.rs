//! Tells the session, its frontends and the model what has come of a round of checks.

use agentd_agent::{Run, Stop};
use agentd_protocol::{
    BeforeRun, CheckResult, CheckRun, EntryBody, Event, Outcome, Verification, text::name_some,
};

use super::round::Checked;
use crate::ledger::Record;

impl Record for Verification {
    const TYPE: &str = "agentd.verify";
}

/// Also makes the run's outcome and its receipt say so.
pub(super) async fn publish(run: &Run, checked: &Checked) -> Result<(), Stop> {
    let Checked { verification, unchecked, .. } = checked;
    run.host.append(vec![verification.entry()]).await?;
    run.host.emit(Event::VerifyEnd(verification.clone()));

    let mut tally = run.tally();
    tally.verified = verification.result == CheckResult::Passed;
    let first = |result| verification.checks.iter().find(|check| check.result == result);
    if let Some(CheckRun { command, .. }) = first(CheckResult::Failed) {
        let age = if checked.has_only_old_failures() {
            ", and already does so without this run's changes"
        } else {
            ""
        };
        tally.outcome = Outcome::Unverified;
        tally.error = Some(format!("the check `{command}` fails{age}"));
    } else if first(CheckResult::NotRun).is_none() && !verification.checks.is_empty() {
        // A check that no longer runs has not stopped failing.
        tally.outcome = Outcome::Done;
        tally.error = None;
    }
    let receipt = tally.receipt.get_or_insert_default();
    receipt.unchecked.clone_from(unchecked);
    receipt.checks.clone_from(&verification.checks);
    for check in receipt.checks.iter_mut().filter(|check| check.result == CheckResult::Failed) {
        check.detail = None;
    }
    Ok(())
}

/// For work that is no longer there.
pub(super) fn withdraw(run: &Run) {
    let mut tally = run.tally();
    tally.outcome = Outcome::Done;
    tally.error = None;
    tally.verified = false;
    if let Some(receipt) = &mut tally.receipt {
        receipt.checks.clear();
        receipt.unchecked = None;
    }
}

/// The failures, and what the model is to do about them.
pub(super) fn hand_back(checked: &Checked) -> EntryBody {
    let advice = "Fix the cause without weakening the check, and then give your whole answer again. \
                  If it is not for you to fix, change nothing and say why in a sentence.";
    crate::message(Verification::TYPE, failures(checked) + advice)
}

pub(super) fn failures(checked: &Checked) -> String {
    let mut text = String::new();
    let checks =
        checked.verification.checks.iter().zip(&checked.new_lines).zip(&checked.plan.checks);
    for ((CheckRun { command, result, detail, before, .. }, new_lines), planned) in checks {
        if *result != CheckResult::Failed {
            continue;
        }
        let output = detail.as_deref().unwrap_or_default();
        text.push_str(&format!(
            "The project's check `{command}` failed:\n\n<output>\n{output}\n</output>\n"
        ));
        if !planned.kept_scripts.is_empty() {
            let names = name_some(&Vec::from_iter(planned.kept_scripts.iter().cloned()));
            text.push_str(&format!(
                "You changed the script {names}, so it ran as it was before.\n"
            ));
        }
        match before {
            None => {}
            Some(BeforeRun::Passed) => text.push_str("It passes without your changes.\n"),
            Some(BeforeRun::FailedAlike) => text.push_str(
                "It already fails in this way without your changes, so it was there before or is someone else's. \
                 Mend it only if that is part of the request.\n",
            ),
            Some(BeforeRun::FailedOtherwise) => text.push_str(&format!(
                "It fails on a copy without your changes too, but these lines are new:\n{}\n",
                new_lines.join("\n")
            )),
        }
        text.push('\n');
    }
    text
}
