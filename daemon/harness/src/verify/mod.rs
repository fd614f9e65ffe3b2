//! Runs the project's check before a run that changed files may end, and hands failures back.

mod checker;
mod detect;
mod survey;

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use agentd_agent::{Effect, Hook, Output, Run, Settle, Stop, Tool, Verdict};
use agentd_protocol::{CheckResult, EntryBody, Message, ToolCall};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use self::{checker::report, survey::Survey};
pub use self::{
    checker::{Checker, VerifyFile},
    detect::Detector,
};
use crate::blocking;

const VERSION: u32 = 1;
const CUSTOM_TYPE: &str = "agentd.verify";
const MAX_REPAIRS: u32 = 3;
const LONGEST_COMMAND: Duration = Duration::from_hours(24);

pub struct Verify {
    checker: Arc<Checker>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The calls that may change files and have no result yet.
    open: HashMap<String, (Change, SystemTime)>,
    recent: Recent,
    /// Where the run has changed anything.
    folders: BTreeSet<PathBuf>,
    /// The check has to run whatever the model does, as it has failed or is owed from the last run.
    is_due: bool,
    /// For the prompt that has this entry id.
    repairs: (Option<Arc<str>>, u32),
}

/// Since the last check.
#[derive(Default)]
struct Recent {
    edited: Vec<PathBuf>,
    /// When commands ran.
    commands: Vec<Range<SystemTime>>,
    /// From before the first of them.
    before: Option<Survey>,
}

/// What a call does to the project.
enum Change {
    Certain(PathBuf),
    Possible,
    /// Possible, and also after the call has returned.
    Lasting,
}

impl Verify {
    pub fn new(checker: Arc<Checker>) -> Self {
        Self { checker, state: Mutex::default() }
    }

    /// The folders in which anything has changed since the last time.
    async fn take_changes(&self) -> Vec<PathBuf> {
        let (checker, Recent { edited, commands, before }) =
            (self.checker.clone(), std::mem::take(&mut self.state.lock().recent));
        if edited.is_empty() && commands.is_empty() {
            return Vec::new();
        }
        let look = move || {
            let Checker { detector: Detector { project, .. }, ours, .. } = &*checker;
            let mut folders = survey::folders_of(edited, project, ours);
            // With no earlier survey, the commands have made the project.
            let before = before.or_else(|| checker.command(&[]).map(|_| Survey::default()));
            folders.extend(
                before
                    .filter(|_| !commands.is_empty())
                    .into_iter()
                    .flat_map(|before| before.changes(project, ours, &commands)),
            );
            Ok(folders)
        };
        blocking(look).await.unwrap_or_default()
    }
}

#[async_trait]
impl Hook for Verify {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        let last = run
            .host
            .log()
            .await?
            .custom_data(CUSTOM_TYPE)
            .map_err(agentd_protocol::Error::from)?
            .pop()
            .unwrap_or_default();
        let folders = BTreeSet::deserialize(&last["unchecked"]).unwrap_or_default();
        *self.state.lock() = State { is_due: !folders.is_empty(), folders, ..State::default() };
        Ok(())
    }

    async fn before_tool(&self, _: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let (checker, file) = (self.checker.clone(), tool.file(&call.arguments));
        let change = match (tool.effect(), file.clone()) {
            (Effect::Writes, Some(file)) if file.starts_with(&checker.detector.project) => {
                Change::Certain(file)
            }
            (Effect::Reads | Effect::Asks, _) | (Effect::Writes, Some(_)) => return Verdict::Allow,
            (Effect::Writes | Effect::Runs | Effect::Delegates, _) => Change::Possible,
            (Effect::Starts, _) => Change::Lasting,
        };
        let is_first_command = {
            let Recent { before, commands, .. } = &self.state.lock().recent;
            file.is_none() && before.is_none() && commands.is_empty()
        };
        if is_first_command || file.is_some() {
            // Detecting the check now keeps the call from changing which it is.
            let look = move || {
                let has_check = checker
                    .command(&Vec::from_iter(
                        file.as_deref().and_then(Path::parent).map(Into::into),
                    ))
                    .is_some();
                let project = &checker.detector.project;
                // A folder that is no project may be huge.
                let is_worth_it = is_first_command && (has_check || project.join(".git").exists());
                Ok(is_worth_it.then(|| Survey::of(project, &checker.ours)))
            };
            if let Ok(survey @ Some(_)) = blocking(look).await {
                self.state.lock().recent.before = survey;
            }
        }
        self.state.lock().open.insert(call.id.clone(), (change, SystemTime::now()));
        Verdict::Allow
    }

    async fn after_tool(&self, _: &Run, call: &ToolCall, output: &mut Output) {
        let (State { open, recent, .. }, now) = (&mut *self.state.lock(), SystemTime::now());
        match open.remove(&call.id) {
            Some((Change::Certain(file), _)) => {
                recent.edited.extend((!output.is_error).then_some(file))
            }
            Some((Change::Possible, started)) => recent.commands.push(started..now),
            Some((Change::Lasting, started)) => {
                recent.commands.push(started..now + LONGEST_COMMAND)
            }
            None => {}
        }
    }

    /// Once the repairs are used up, follow-ups are still answered. The outcome stays `unverified`
    /// unless a later check passes.
    async fn before_settle(&self, run: &Run) -> Result<Settle, Stop> {
        let changed = self.take_changes().await;
        let folders = {
            let mut state = self.state.lock();
            if !std::mem::take(&mut state.is_due) && changed.is_empty() {
                return Ok(Settle::Done);
            }
            state.folders.extend(changed);
            Vec::from_iter(state.folders.clone())
        };
        run.tally().verified = false;
        let verification = self.checker.check(run, folders).await?;
        let context = run.host.context().await?;
        let prompt =
            context.messages.iter().rfind(|placed| matches!(*placed.message, Message::User(_)));
        let prompt = prompt.map(|placed| placed.entry_id.clone());
        drop(context);
        let goes_on = {
            let mut state = self.state.lock();
            // A compaction may have taken the prompt out of view.
            if prompt.is_some() && state.repairs.0 != prompt {
                state.repairs = (prompt, 0);
            }
            state.is_due =
                verification.result == CheckResult::Failed && state.repairs.1 < MAX_REPAIRS;
            state.repairs.1 += u32::from(state.is_due);
            state.is_due
        };
        if goes_on {
            run.host.append(vec![report(&verification)]).await?;
        }
        Ok(if goes_on { Settle::Continue } else { Settle::Done })
    }

    /// What a run that was cut short has left unchecked is checked by the next, unless the user
    /// aborted it: they may not want that work finished.
    async fn after_run(&self, run: &Run) {
        let is_settled = {
            let Recent { edited, commands, .. } = &self.state.lock().recent;
            edited.is_empty() && commands.is_empty()
        };
        run.tally().verified &= is_settled;
        let changed = if run.cancel.is_cancelled() { return } else { self.take_changes().await };
        let State { mut folders, is_due, .. } = std::mem::take(&mut *self.state.lock());
        if is_due || !changed.is_empty() {
            folders.extend(changed);
            let unchecked: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
            let data = json!({ "version": VERSION, "result": CheckResult::NotRun, "unchecked": unchecked });
            let _ = run
                .host
                .append(vec![EntryBody::Custom {
                    custom_type: CUSTOM_TYPE.into(),
                    data: Some(data),
                }])
                .await;
        }
    }
}
