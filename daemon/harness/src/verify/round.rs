//! One round of checks over the work as it stands.

use std::{collections::HashMap, sync::Arc, time::Instant};

use agentd_agent::{Run, Stop};
use agentd_checks::{
    FileKind, Invocation, Language, Passes, Plan, Planned, Work, failures, sources,
};
use agentd_platform::blocking;
use agentd_protocol::{
    BeforeRun, CheckKind, CheckResult, CheckRun, Event, Level, Verification,
    text::{clip, name_some},
};
use agentd_workspace::Mark;
use parking_lot::Mutex;

use super::{
    checker::{Checker, one_line, text_of},
    earlier::{Comparison, Earlier},
};
use crate::ledger::{Record, StepRecord};

const MAX_SHOWN_BYTES: usize = 6000;
const MAX_CHANGED: usize = 20;
const MAX_NEW_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 300;

/// What a run's rounds have found out, for the later ones.
#[derive(Default)]
pub(super) struct Findings {
    pub passes: Passes,
    /// `None` where it could not be found out.
    pub before: HashMap<Invocation, Option<Earlier>>,
}

pub(super) struct Round<'a> {
    checker: &'a Arc<Checker>,
    run: &'a Run,
    work: Arc<Work>,
    findings: &'a Mutex<Findings>,
    comparison: Comparison<'a>,
    /// The line to announce, until the first check starts.
    unannounced: Option<String>,
    /// Why the last check was not allowed.
    refusal: Option<String>,
}

pub(super) struct Checked {
    pub plan: Plan,
    pub verification: Verification,
    /// Why it is not verified, or what passing leaves out.
    pub unchecked: Option<String>,
    /// For each check, the lines of its output that it does not print without the work.
    pub new_lines: Vec<Vec<String>>,
}

/// One check's part in a round.
struct Attempt {
    check: CheckRun,
    new_lines: Vec<String>,
}

impl Checked {
    /// Whether every check that fails does so in the same way without the work.
    pub fn has_only_old_failures(&self) -> bool {
        !self.verification.checks.iter().any(CheckRun::may_be_the_runs_failure)
    }
}

impl<'a> Round<'a> {
    pub fn new(
        checker: &'a Arc<Checker>,
        run: &'a Run,
        work: Arc<Work>,
        findings: &'a Mutex<Findings>,
    ) -> Self {
        let comparison = Comparison::new(checker, run, work.clone());
        Self { checker, run, work, findings, comparison, unannounced: None, refusal: None }
    }

    pub async fn check(mut self) -> Result<Checked, Stop> {
        let checker = self.checker.clone();
        let work = self.work.clone();
        let plan = blocking(move || Ok(checker.plan(&work))).await?;
        let line = one_line(&Vec::from_iter(plan.checks.iter().map(|it| self.checker.command(it))));
        self.unannounced.clone_from(&line);
        let mut gaps = plan.gaps.clone();
        let (mut attempts, overtaken) = self.attempt_all(&plan).await?;
        // A formatter, a person or another agent has changed code, so what passed is not what is there.
        if !overtaken.is_empty() {
            let (mut again, overtaken) = self.attempt_all(&plan).await?;
            for (first, second) in attempts.into_iter().zip(&mut again) {
                second.check.reused &= first.check.reused;
                if second.check.changed.is_empty() {
                    second.check.changed = first.check.changed;
                }
            }
            attempts = again;
            if !overtaken.is_empty() {
                gaps.push(format!("{} kept changing while the checks ran", name_some(&overtaken)));
            }
        }
        self.comparison.close().await;

        let (checks, new_lines): (Vec<_>, _) =
            attempts.into_iter().map(|it| (it.check, it.new_lines)).unzip();
        if checks.is_empty() && gaps.is_empty() {
            gaps.push(self.why_none().into());
        }
        let unchecked = if gaps.is_empty() { plan.remark.clone() } else { Some(gaps.join("; ")) };
        let first = |result| checks.iter().find(|check| check.result == result);
        let (result, detail) = match (first(CheckResult::Failed), first(CheckResult::NotRun)) {
            (Some(failed), _) => (CheckResult::Failed, failed.detail.clone()),
            (None, Some(skipped)) => (CheckResult::NotRun, skipped.detail.clone()),
            (None, None) if gaps.is_empty() => (CheckResult::Passed, unchecked.clone()),
            (None, None) => (CheckResult::NotRun, unchecked.clone()),
        };
        let verification = Verification { result, command: line, detail, checks };
        Ok(Checked { plan, verification, unchecked, new_lines })
    }

    fn why_none(&self) -> &'static str {
        if self.checker.is_untrusted {
            "the project's verify.json needs trust; run `agentctl trust`"
        } else {
            "the project has none; name a `command` in .agentd/verify.json"
        }
    }

    /// If all pass, it also names the source files that have changed since the first began.
    async fn attempt_all(&mut self, plan: &Plan) -> Result<(Vec<Attempt>, Vec<String>), Stop> {
        let began = if plan.checks.is_empty() { None } else { self.mark().await? };
        let mut attempts = Vec::<Attempt>::new();
        let mut previous = None;
        for planned in &plan.checks {
            let mut check = CheckRun {
                command: self.checker.command(planned),
                kind: planned.check.kind,
                result: CheckResult::NotRun,
                detail: None,
                before: None,
                reused: false,
                earlier_scripts: !planned.kept_scripts.is_empty(),
                changed: Vec::new(),
            };
            // Whoever has said no to one check of a project is not asked about its next.
            let project = (&planned.check.folder, planned.check.language);
            if previous.replace(project) != Some(project) {
                self.refusal = None;
            }
            let follows_failure =
                attempts.last().is_some_and(|it| it.check.result == CheckResult::Failed);
            let mut new_lines = Vec::new();
            if follows_failure
                && project.1 == Some(Language::Rust)
                && check.kind == CheckKind::Tests
            {
                check.detail = Some("the code does not compile".into());
            } else if let Some(refusal) = &self.refusal {
                check.detail = Some(refusal.clone());
            } else {
                new_lines = self.attempt(planned, &mut check).await?;
            }
            if check.result == CheckResult::Passed && !planned.altered.is_empty() {
                check.result = CheckResult::Failed;
                check.detail = Some(format!(
                    "It ended well, but that does not count: the check itself is no longer the same. \
                     This run changed {}.",
                    name_some(&planned.altered)
                ));
            }
            attempts.push(Attempt { check, new_lines });
        }
        let began =
            began.filter(|_| attempts.iter().all(|it| it.check.result == CheckResult::Passed));
        let Some(began) = began else { return Ok((attempts, Vec::new())) };
        Ok((attempts, self.code_changed_since(began).await?))
    }

    /// Returns the new lines of a failure.
    async fn attempt(
        &mut self,
        planned: &Planned,
        check: &mut CheckRun,
    ) -> Result<Vec<String>, Stop> {
        let invocation = Invocation::of(planned);
        let passes = self.findings.lock().passes.clone();
        let checker = self.checker.clone();
        let wanted = planned.clone();
        if blocking(move || Ok(passes.holds(&wanted, &checker.ledger, &checker.places.ours)))
            .await?
        {
            check.result = CheckResult::Passed;
            check.reused = true;
            return Ok(Vec::new());
        }
        self.findings.lock().passes.forget(&invocation);

        let began = self.mark().await?;
        let started = Instant::now();
        let announce = || {
            if let Some(command) = self.unannounced.take() {
                self.run.host.emit(Event::VerifyStart { command });
            }
        };
        let output = match self.checker.run_check(self.run, &check.command, announce).await? {
            Ok(output) => output,
            Err(refusal) => {
                check.detail = Some(refusal.clone());
                self.refusal = Some(refusal);
                return Ok(Vec::new());
            }
        };
        check.changed = self.changes_of_check().await?;
        let text = text_of(&output);
        // Neither says anything about the code. A check that the user wrote has to pass all the same.
        if check.kind != CheckKind::Configured {
            let blocked = output.blocked.map(|cause| format!("the sandbox did not let it {cause}"));
            check.detail = blocked.or_else(|| failures::obstacle(&planned.spelt_out, &text));
            if check.detail.is_some() {
                return Ok(Vec::new());
            }
        }
        if !output.is_error {
            check.result = CheckResult::Passed;
            if let Some(began) = began {
                self.findings.lock().passes.add(invocation, began);
            }
            return Ok(Vec::new());
        }
        check.result = CheckResult::Failed;
        check.detail = Some(failures::excerpt(&text, MAX_SHOWN_BYTES));
        // One that timed out would only do so again.
        if failures::exit_status(&text).is_none() {
            return Ok(Vec::new());
        }
        let known = self.findings.lock().before.get(&invocation).cloned();
        let earlier = match known {
            Some(earlier) => earlier,
            None => self.comparison.run(planned, started.elapsed()).await?,
        };
        self.findings.lock().before.insert(invocation, earlier.clone());
        let mut new_lines = Vec::new();
        check.before = earlier.map(|earlier| match earlier {
            Earlier::Passed => BeforeRun::Passed,
            Earlier::Failed(earlier) => {
                new_lines = failures::new_complaints(&earlier, &text);
                if new_lines.is_empty() {
                    BeforeRun::FailedAlike
                } else {
                    BeforeRun::FailedOtherwise
                }
            }
        });
        let shown = new_lines.into_iter().take(MAX_NEW_LINES);
        Ok(shown.map(|line| clip(line, MAX_LINE_BYTES).into()).collect())
    }

    async fn mark(&self) -> Result<Option<Mark>, Stop> {
        let ledger = self.checker.ledger.clone();
        Ok(blocking(move || Ok(ledger.mark().ok().flatten())).await?)
    }

    async fn code_changed_since(&self, began: Mark) -> Result<Vec<String>, Stop> {
        let checker = self.checker.clone();
        let look = move || {
            let mut changed =
                checker.ledger.changed_since(began).ok().flatten().unwrap_or_default();
            changed.retain(|path| FileKind::is_code(path) && !path.is_dir());
            Ok(sources(changed.into_iter().collect(), &checker.ledger, &checker.places.ours))
        };
        Ok(blocking(look).await?.iter().map(|path| self.work.name(path)).collect())
    }

    /// What the ledger has recorded of the check that has just ended. The user is told the way back.
    async fn changes_of_check(&self) -> Result<Vec<String>, Stop> {
        let checker = self.checker.clone();
        let look = move || {
            let root = &checker.ledger.project().root;
            let changes = checker.changed.take_of_checks();
            let replaces =
                changes.iter().filter(|it| it.before.is_some()).map(|it| root.join(&it.path));
            let replaced: Vec<_> = replaces.collect();
            let paths = changes.iter().map(|change| root.join(&change.path)).collect();
            let changed = sources(paths, &checker.ledger, &checker.places.ours);
            Ok((replaced.iter().any(|path| changed.contains(path)), changed))
        };
        let (has_replaced, changed) = blocking(look).await?;
        let names: Vec<_> =
            changed.iter().take(MAX_CHANGED).map(|path| self.work.name(path)).collect();
        if has_replaced {
            let log = self.run.host.log().await?;
            if self.checker.ledger.is_kept()
                && let Some(Ok(step)) = log.customs_on_branch(StepRecord::TYPE).next()
            {
                let way_back =
                    format!("agentctl session revert {} {} --force", log.header().id, step.id);
                let files = name_some(&names);
                self.run.notice(
                    Level::Warning,
                    format!("{files} changed while a check ran; `{way_back}` takes that back"),
                );
            }
        }
        Ok(names)
    }
}
