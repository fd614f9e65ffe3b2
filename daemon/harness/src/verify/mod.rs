//! Runs the project's checks before a run that changed files may end, and hands failures back.

mod bisect;
mod checker;
mod earlier;
mod models_check;
mod outside_runs;
mod owed;
mod report;
mod round;
mod run_work;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use agentd_agent::{Carried, Effect, Finish, Hook, Output, Run, Stop, Tool, Verdict};
use agentd_checks::Work;
use agentd_protocol::{CheckResult, Outcome, ToolCall, standstill::redoable};
use agentd_tools::arguments;
use agentd_workspace::Change;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::{
    bisect::bisect,
    checker::{Checker, FixedCheck, VerifyFile},
    outside_runs::{CheckedFiles, check_files, check_project},
};
use self::{
    models_check::ModelsCheck,
    round::{Findings, Round},
    run_work::RunWork,
};

/// How often failures go back to the model for one prompt, if it changes files each time.
const MAX_REPAIRS: u32 = 3;

pub struct Verify {
    checker: Arc<Checker>,
    work: RunWork,
    /// The answer is to be JSON, so no remark can be added to it.
    expects_json: bool,
    state: Mutex<State>,
    findings: Mutex<Findings>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    /// By the call's id.
    #[serde(skip)]
    checking: HashMap<String, ModelsCheck>,
    /// The work as the last round found it.
    checked: Option<Version>,
    /// Since the last round. It may have mended what the ledger does not follow, as by an install.
    has_run_a_command: bool,
    /// The entry of the prompt that the next three are for.
    prompt_id: Option<Arc<str>>,
    repairs: u32,
    /// Whether the last failures that went back had one that the run had caused.
    has_told_of_new_failure: bool,
    /// What the model had answered when a failure went back to it.
    answer: Option<String>,
}

/// Tells whether the work has changed.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    /// Each with nothing but its path and what is there.
    files: Vec<Change>,
    blind_calls: usize,
}

impl Verify {
    pub fn new(checker: Arc<Checker>, expects_json: bool) -> Self {
        let work = RunWork::new(checker.clone());
        Self { checker, work, expects_json, state: Mutex::default(), findings: Mutex::default() }
    }

    fn version_of(&self, work: &Work) -> Version {
        let after =
            |(path, change): (&PathBuf, &Change)| Change::new(path.clone(), None, change.after);
        let files = work.changes.iter().map(after).collect();
        Version { files, blind_calls: self.checker.changed.blind_calls() }
    }

    /// Counts a repair. Says whether it is still allowed.
    async fn may_repair(&self, run: &Run, is_old: bool) -> Result<bool, Stop> {
        let prompt_id = crate::latest_prompt(&*run.host.context().await?);
        let mut state = self.state.lock();
        // A compaction may have taken the prompt out of view.
        if prompt_id.is_some() && state.prompt_id != prompt_id {
            state.prompt_id = prompt_id;
            state.repairs = 0;
            state.has_told_of_new_failure = false;
        }
        // Its changes were for the new failure, so it has chosen to leave the old one.
        if is_old && state.has_told_of_new_failure {
            return Ok(false);
        }
        state.has_told_of_new_failure = !is_old;
        state.repairs += 1;
        Ok(state.repairs <= MAX_REPAIRS)
    }

    /// A model that leaves a failure alone only remarks on it, and its answer is the reply before.
    async fn restore_answer(&self, run: &Run, answer: String) -> Result<(), Stop> {
        let prompt_id = crate::latest_prompt(&*run.host.context().await?);
        let is_same_prompt = prompt_id.is_none() || self.state.lock().prompt_id == prompt_id;
        let mut tally = run.tally();
        if is_same_prompt && !self.expects_json && !tally.text.contains(answer.trim()) {
            tally.text.insert_str(0, &format!("{}\n\n", answer.trim_end()));
        }
        Ok(())
    }
}

#[async_trait]
impl Hook for Verify {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        Ok(self.work.take_over_debts(run).await?)
    }

    async fn before_execute(&self, _: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        if matches!(tool.effect(), Effect::Reads | Effect::Asks) {
            return Verdict::Allow;
        }
        self.work.read_manifests(&tool.files(&call.arguments)).await;
        if tool.effect() != Effect::Writes {
            self.state.lock().has_run_a_command = true;
        }
        let line = arguments::text(&call.arguments, "command");
        if tool.effect() == Effect::Runs
            && let Some(check) = ModelsCheck::begin(line, &self.checker, &self.work).await
        {
            self.state.lock().checking.insert(call.id.clone(), check);
        }
        Verdict::Allow
    }

    async fn after_denial(&self, call: &ToolCall) {
        self.state.lock().checking.remove(&call.id);
    }

    async fn after_tool(&self, _: &Run, call: &ToolCall, output: &mut Output) {
        if let Some(check) = self.state.lock().checking.remove(&call.id) {
            check.end(output, &mut self.findings.lock());
        }
    }

    /// Once the repairs are used up, follow-ups are still answered. The outcome stays `unverified`
    /// unless a later round passes.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let work = self.work.now().await?;
        let version = self.version_of(&work);
        let has_changed = self.state.lock().checked.as_ref() != Some(&version);
        let has_run_a_command = self.state.lock().has_run_a_command;
        let answer = self.state.lock().answer.take();
        if !has_changed && let Some(answer) = answer {
            self.restore_answer(run, answer).await?;
        }
        let may_be_mended = has_run_a_command && run.tally().outcome == Outcome::Unverified;
        if work.is_empty() {
            // The model has taken all of its work back.
            if self.state.lock().checked.take().is_some() {
                report::withdraw(run);
            }
            return Ok(Finish::Done);
        }
        if !has_changed && !may_be_mended {
            return Ok(Finish::Done);
        }

        run.tally().verified = false;
        let checked =
            redoable(Round::new(&self.checker, run, work, &self.findings).check()).await?;
        self.state.lock().has_run_a_command = false;
        report::publish(run, &checked).await?;
        self.state.lock().checked = Some(version);
        let has_failed = checked.verification.result == CheckResult::Failed;
        if !has_failed
            || !has_changed
            || !self.may_repair(run, checked.has_only_old_failures()).await?
        {
            return Ok(Finish::Done);
        }
        let answer = run.tally().text.clone();
        self.state.lock().answer = Some(answer);
        run.host.append(vec![report::hand_back(&checked)]).await?;
        Ok(Finish::Continue)
    }

    /// What a run that was cut short has left unchecked is checked by the next, unless the user
    /// aborted it: they may not want that work finished.
    async fn after_run(&self, run: &Run) {
        let Some(work) = self.work.now().await.ok().filter(|work| !work.is_empty()) else { return };
        let is_checked = self.state.lock().checked == Some(self.version_of(&work));
        let is_in_repair = self.state.lock().answer.is_some();
        let changed_tests = self.checker.changed_tests(work).await;

        let mut tally = run.tally();
        tally.verified &= is_checked;
        let receipt = tally.receipt.get_or_insert_default();
        receipt.changed_tests = changed_tests;
        receipt.check_owed = (!is_checked || is_in_repair) && !run.cancel.is_cancelled();
        if !is_checked {
            let next = if receipt.check_owed { "; the session's next run does it" } else { "" };
            receipt.checks.clear();
            receipt.unchecked =
                Some(format!("the run ended before its changes were checked{next}"));
        }
    }

    /// What has passed is left behind, as nobody follows the files during the restart.
    fn carry(&self, state: &mut Carried) {
        state.put("verification", &*self.state.lock());
        self.work.carry(state);
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("verification")?;
        Ok(self.work.resume(state)?)
    }
}
