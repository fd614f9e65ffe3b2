//! Finds the step that broke a check, by running it on copies of the project as of earlier steps.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::{Run, Stop};
use agentd_checks::{EarlierCopy, Planned, Work, failures};
use agentd_platform::blocking;
use agentd_protocol::{Culprit, Level};
use agentd_workspace::{Change, Ledger};

use super::checker::{Checker, one_line, text_of};
use crate::ledger::{CallChanges, changed_files};

const MAX_SHOWN_BYTES: usize = 6000;

struct Bisection<'a> {
    checker: &'a Arc<Checker>,
    run: &'a Run,
    calls: Arc<[CallChanges]>,
    /// All of the calls' changes.
    work: Arc<Work>,
    checks: Vec<Planned>,
}

/// `calls` are in the order in which they changed the files.
pub async fn bisect(
    checker: &Arc<Checker>,
    run: &Run,
    calls: Vec<CallChanges>,
) -> Result<Culprit, Stop> {
    let bisection = Bisection::new(checker, run, calls).await?;
    let steps = bisection.calls.len();
    let commands: Vec<_> = bisection.checks.iter().map(|check| checker.command(check)).collect();
    let Some(check) = one_line(&commands) else {
        return Err(Stop::failed("the project has no check; name one with --check"));
    };
    for command in &commands {
        checker.admit(run, command).await?.map_err(Stop::failed)?;
    }
    let Some(mut output) = bisection.failure_after(steps).await? else {
        return Err(Stop::failed(format!(
            "`{check}` passes after the last step, so no step broke it"
        )));
    };
    if let Some(output) = bisection.failure_after(0).await? {
        return Err(Stop::failed(format!(
            "`{check}` also fails without the session's changes, so no step broke it. \
             Name a narrower one with --check. It says:\n{output}"
        )));
    }
    let mut good = 0;
    let mut bad = steps;
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        match bisection.failure_after(middle).await? {
            Some(failure) => {
                bad = middle;
                output = failure;
            }
            None => good = middle,
        }
    }
    let call = &bisection.calls[bad - 1];
    Ok(Culprit {
        entry_id: call.entry_id.clone(),
        call: call.description.clone(),
        files: changed_files(call.changes.clone()),
        step: bad,
        steps,
        check,
        output,
    })
}

impl<'a> Bisection<'a> {
    async fn new(
        checker: &'a Arc<Checker>,
        run: &'a Run,
        calls: Vec<CallChanges>,
    ) -> Result<Self, Stop> {
        if calls.is_empty() {
            return Err(Stop::failed(
                "the session has changed no files, so it has no steps to try",
            ));
        }
        let changes = calls.iter().flat_map(|call| call.changes.clone()).collect();
        let planner = checker.clone();
        let (work, plan) = blocking(move || {
            let work = Work::of(planner.ledger.clone(), changes, &planner.places.ours);
            let plan = planner.plan(&work);
            Ok((work, plan))
        })
        .await?;
        Ok(Self { checker, run, calls: calls.into(), work: work.into(), checks: plan.checks })
    }

    /// What the first failing check says with only this many steps made. `None` if all pass.
    async fn failure_after(&self, steps: usize) -> Result<Option<String>, Stop> {
        let checker = self.checker.clone();
        let calls = self.calls.clone();
        let copy = blocking(move || {
            let changes = without(&checker.ledger, &calls[steps..])?;
            let Checker { ledger, workspace, places, .. } = &*checker;
            Ok(EarlierCopy::without(ledger, &changes, &workspace.output_folder, &places.temp)?)
        })
        .await?;
        let failure = self.failure_on(&copy).await;
        tokio::task::spawn_blocking(move || drop(copy)).await.unwrap_or_default();
        let verdict = if matches!(failure, Ok(None)) { "passes" } else { "fails" };
        if failure.is_ok() {
            let all = self.calls.len();
            self.run
                .notice(Level::Info, format!("after step {steps} of {all} the check {verdict}"));
        }
        failure
    }

    async fn failure_on(&self, copy: &EarlierCopy) -> Result<Option<String>, Stop> {
        let Self { checker, run, work, .. } = self;
        let unavailable =
            || Stop::failed("the session has no `bash` tool; name a check with --check");
        let made = checker.run_on_copy(run, &copy.making, checker.timeout()).await?;
        let made = made.ok_or_else(unavailable)?;
        if made.is_error {
            return Err(Stop::failed(format!("the project cannot be copied: {}", text_of(&made))));
        }
        for check in &self.checks {
            let command = copy.command(check, work).ok_or_else(|| {
                Stop::failed(
                    "that check installs packages or names the project's own folder, so it would \
                     not stay within a copy; name another with --check",
                )
            })?;
            let output = checker.run_on_copy(run, &command, checker.timeout()).await?;
            let output = output.ok_or_else(unavailable)?;
            if output.is_error {
                let text = text_of(&output)
                    .replace(&*copy.root.to_string_lossy(), &work.root().to_string_lossy());
                return Ok(Some(failures::excerpt(&text, MAX_SHOWN_BYTES)));
            }
        }
        Ok(None)
    }
}

/// For each file that these calls changed: from how it would be without them to how it is. What
/// others have changed in it stays, unless that is in the same lines.
fn without(ledger: &Ledger, calls: &[CallChanges]) -> Result<Vec<Change>, agentd_workspace::Error> {
    let mut later: Vec<_> = calls.iter().flat_map(|call| &call.changes).collect();
    later.retain(|change| change.path.is_relative() && change.is_of_a_file() && change.is_saved());
    later.sort_by_key(|change| change.order);
    let mut files = BTreeMap::<PathBuf, Change>::new();
    for change in later.into_iter().rev() {
        let mut file = match files.remove(&change.path) {
            Some(file) => file,
            None => {
                let present = ledger.present(&change.path)?;
                Change::new(change.path.clone(), present, present)
            }
        };
        file.before =
            ledger.merged(&change.clone().reversed(), file.before)?.unwrap_or(change.before);
        files.insert(change.path.clone(), file);
    }
    Ok(files.into_values().collect())
}
