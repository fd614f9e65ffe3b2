//! One round of checks over the work as it stands.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_agent::{Output, Run, Stop};
use agentd_checks::{
    EarlierCopy, FileKind, Invocation, Language, Passes, Plan, Planned, Work, failures, sources,
};
use agentd_platform::blocking;
use agentd_protocol::{
    BeforeRun, CheckKind, CheckResult, CheckRun, Content, Event, Level, Verification,
    text::{clip, name_some},
};
use parking_lot::Mutex;

use super::checker::{Checker, one_line};

const MAX_SHOWN_BYTES: usize = 6000;
const MAX_CHANGED: usize = 20;
const MAX_NEW_LINES: usize = 10;
/// On the copy a check may take three times as long as it just did, and at least this.
const LEAST_TIME_ON_COPY: Duration = Duration::from_secs(120);

/// What a run's rounds have found out, for the later ones.
#[derive(Default)]
pub(super) struct Findings {
    pub passes: Passes,
    /// `None` where it could not be found out.
    pub before: HashMap<Invocation, Option<Earlier>>,
}

/// What a check says without the work.
#[derive(Clone)]
pub(super) enum Earlier {
    Passed,
    Failed(String),
}

pub(super) struct Round<'a> {
    checker: &'a Arc<Checker>,
    run: &'a Run,
    work: Arc<Work>,
    findings: &'a Mutex<Findings>,
    /// The line to announce, until the first check starts.
    unannounced: Option<String>,
    /// Made for the first failure. The inner `None` says that this did not work.
    copy: Option<Option<EarlierCopy>>,
    /// Why the last check was not allowed.
    refusal: Option<String>,
    gaps: Vec<String>,
}

pub(super) struct Checked {
    pub plan: Plan,
    pub verification: Verification,
    /// Why it is not verified, or what passing leaves out.
    pub unchecked: Option<String>,
    /// For each check, the lines of its output that it does not print without the work.
    pub new_lines: Vec<Vec<String>>,
}

impl Checked {
    /// Whether every check that fails already did so, and in the same way, before the work.
    pub fn has_only_old_failures(&self) -> bool {
        let mut failed =
            self.verification.checks.iter().filter(|it| it.result == CheckResult::Failed);
        failed.all(|check| check.before == Some(BeforeRun::FailedAlike))
    }
}

impl<'a> Round<'a> {
    pub fn new(
        checker: &'a Arc<Checker>,
        run: &'a Run,
        work: Arc<Work>,
        findings: &'a Mutex<Findings>,
    ) -> Self {
        Self {
            checker,
            run,
            work,
            findings,
            unannounced: None,
            copy: None,
            refusal: None,
            gaps: Vec::new(),
        }
    }

    pub async fn check(mut self) -> Result<Checked, Stop> {
        let checker = self.checker.clone();
        let work = self.work.clone();
        let plan = blocking(move || Ok(checker.plan(&work))).await?;
        let commands: Vec<_> = plan.checks.iter().map(|it| self.checker.command(it)).collect();
        let line = one_line(&commands);
        self.unannounced.clone_from(&line);
        self.gaps.clone_from(&plan.gaps);
        let mut checks = Vec::<CheckRun>::new();
        let mut new_lines = Vec::new();
        let mut previous = None;
        for (planned, command) in plan.checks.iter().zip(commands) {
            let mut check = CheckRun {
                command,
                kind: planned.check.kind,
                result: CheckResult::NotRun,
                detail: None,
                before: None,
                reused: false,
                changed: Vec::new(),
            };
            // Whoever has said no to one check of a project is not asked about its next.
            if previous.replace((&planned.check.folder, planned.check.language))
                != Some((&planned.check.folder, planned.check.language))
            {
                self.refusal = None;
            }
            let builds_the_same = planned.check.language == Some(Language::Rust)
                && planned.check.kind == CheckKind::Tests;
            let mut news = Vec::new();
            if builds_the_same && checks.last().is_some_and(|it| it.result == CheckResult::Failed) {
                check.detail = Some("the code does not compile".into());
            } else if let Some(refusal) = &self.refusal {
                check.detail = Some(refusal.clone());
            } else {
                news = self.attempt(planned, &mut check).await?;
            }
            if check.result == CheckResult::Passed && !planned.altered.is_empty() {
                check.result = CheckResult::Failed;
                check.detail = Some(format!(
                    "It ended well, but that does not count: the check itself is no longer the same. \
                     This run changed {}.",
                    name_some(&planned.altered)
                ));
            }
            checks.push(check);
            new_lines.push(news);
        }
        if let Some(Some(copy)) = self.copy.take() {
            tokio::task::spawn_blocking(move || drop(copy)).await.unwrap_or_default();
        }
        if checks.is_empty() && self.gaps.is_empty() {
            self.gaps.push(self.why_none().into());
        }
        let unchecked =
            if self.gaps.is_empty() { plan.remark.clone() } else { Some(self.gaps.join("; ")) };
        let first = |result| checks.iter().find(|check| check.result == result);
        let (result, detail) = match (first(CheckResult::Failed), first(CheckResult::NotRun)) {
            (Some(failed), _) => (CheckResult::Failed, failed.detail.clone()),
            (None, Some(skipped)) => (CheckResult::NotRun, skipped.detail.clone()),
            (None, None) if self.gaps.is_empty() => (CheckResult::Passed, unchecked.clone()),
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
        let look = move || {
            let holds = passes.holds(&wanted, &checker.ledger, &checker.places.ours);
            Ok((holds, checker.ledger.mark().ok().flatten()))
        };
        let (holds, began) = blocking(look).await?;
        if holds {
            check.result = CheckResult::Passed;
            check.reused = true;
            return Ok(Vec::new());
        }
        self.findings.lock().passes.forget(&invocation);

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
        self.note_changes(check).await?;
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
        if !has_exited(&text) {
            return Ok(Vec::new());
        }
        let (before, news) = match self.earlier(planned, invocation, started.elapsed()).await? {
            None => return Ok(Vec::new()),
            Some(Earlier::Passed) => (BeforeRun::Passed, Vec::new()),
            Some(Earlier::Failed(earlier)) => match failures::new_complaints(&earlier, &text) {
                news if news.is_empty() => (BeforeRun::FailedAlike, news),
                news => (BeforeRun::FailedOtherwise, news),
            },
        };
        check.before = Some(before);
        Ok(news.into_iter().take(MAX_NEW_LINES).map(|line| clip(line, 300).into()).collect())
    }

    /// The user's own check may tidy. After a detected one has, the code is not what it has checked.
    async fn note_changes(&mut self, check: &mut CheckRun) -> Result<(), Stop> {
        let checker = self.checker.clone();
        let look = move || {
            let root = &checker.ledger.project().root;
            let changes = checker.changed.take_of_checks();
            let paths = changes.iter().map(|change| root.join(&change.path)).collect();
            let sources = sources(paths, &checker.ledger, &checker.places.ours);
            Ok(changes.into_iter().filter(|it| sources.contains(&root.join(&it.path))).collect())
        };
        let changes: Vec<_> = blocking(look).await?;
        let mut rewritten = Vec::new();
        for change in changes.iter().take(MAX_CHANGED) {
            let name = change.path.to_string_lossy().into_owned();
            let is_code = matches!(FileKind::of(&change.path), FileKind::Of(_) | FileKind::Foreign);
            if change.before.is_some() && is_code && !name.ends_with(".lock") {
                rewritten.push(name.clone());
            }
            check.changed.push(name);
        }
        if !rewritten.is_empty() && check.kind != CheckKind::Configured {
            self.gaps.push(format!("{} changed while a check ran", name_some(&rewritten)));
        }
        Ok(())
    }

    /// `took` is how long the check has just taken.
    async fn earlier(
        &mut self,
        planned: &Planned,
        invocation: Invocation,
        took: Duration,
    ) -> Result<Option<Earlier>, Stop> {
        if let Some(known) = self.findings.lock().before.get(&invocation) {
            return Ok(known.clone());
        }
        if self.copy.is_none() {
            self.copy = Some(self.make_copy().await?);
        }
        let mut earlier = None;
        if let Some(Some(copy)) = &self.copy
            && let Some(command) = copy.command(planned, &self.work)
        {
            let timeout = (took * 3).max(LEAST_TIME_ON_COPY).min(self.checker.timeout());
            earlier =
                self.checker.run_on_copy(self.run, &command, timeout).await?.and_then(|output| {
                    let text = text_of(&output).replace(
                        &*copy.root.to_string_lossy(),
                        &self.work.root().to_string_lossy(),
                    );
                    if !output.is_error {
                        return Some(Earlier::Passed);
                    }
                    (has_exited(&text) && output.blocked.is_none()).then_some(Earlier::Failed(text))
                });
        }
        self.findings.lock().before.insert(invocation, earlier.clone());
        Ok(earlier)
    }

    async fn make_copy(&self) -> Result<Option<EarlierCopy>, Stop> {
        let checker = self.checker.clone();
        let work = self.work.clone();
        let prepare = move || {
            Ok(EarlierCopy::prepare(&work, &checker.workspace.output_folder, &checker.places.temp))
        };
        let Some(copy) = blocking(prepare).await? else { return Ok(None) };
        self.run.notice(Level::Info, "a check fails; trying it without this run's changes".into());
        let made = self.checker.run_on_copy(self.run, &copy.making, LEAST_TIME_ON_COPY).await?;
        Ok(made.is_some_and(|output| !output.is_error).then_some(copy))
    }
}

pub(super) fn text_of(output: &Output) -> String {
    Content::Blocks(output.content.clone()).text().trim().into()
}

/// Whether a command that failed came to its own end, unlike one that timed out.
fn has_exited(output: &str) -> bool {
    output.lines().next_back().is_some_and(|last| last.starts_with("[Exit status "))
}
