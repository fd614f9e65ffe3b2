//! Runs the project's check before a run that changed files may end, and hands failures back.

mod checker;
mod detect;
mod sources;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::{Effect, Finish, Hook, Run, Stop, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{CheckResult, EntryBody, Message, ToolCall};
use agentd_workspace::Project;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use self::checker::report;
use crate::ledger::{ChangedFiles, Recent};

pub use self::{
    checker::{Checker, VerifyFile},
    detect::Detector,
};

const VERSION: u32 = 1;
const CUSTOM_TYPE: &str = "agentd.verify";
const MAX_REPAIRS: u32 = 3;

pub struct Verify {
    checker: Arc<Checker>,
    project: Project,
    changed: Arc<ChangedFiles>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_run_a_command: bool,
    /// Where the run has changed anything.
    folders: BTreeSet<PathBuf>,
    /// The check has to run whatever the model does, as it has failed or is owed from the last run.
    is_due: bool,
    /// For the prompt that has this entry id.
    repairs: (Option<Arc<str>>, u32),
}

impl Verify {
    pub fn new(checker: Arc<Checker>, project: Project, changed: Arc<ChangedFiles>) -> Self {
        Self { checker, project, changed, state: Mutex::default() }
    }

    /// The folders in which anything has changed since the last time.
    async fn take_changes(&self) -> BTreeSet<PathBuf> {
        let Recent { files, is_partial } = self.changed.take();
        if files.is_empty() && !is_partial {
            return BTreeSet::new();
        }
        let (checker, project) = (self.checker.clone(), self.project.clone());
        let look = move || {
            let mut folders = sources::folders_of(files, &project, &checker.ours);
            if is_partial && checker.command(&[]).is_some() {
                folders.insert(checker.detector.cwd.clone());
            }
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

    /// Detecting the check now keeps the call from changing which it is.
    async fn before_tool(&self, _: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let files = tool.files(&call.arguments);
        let is_news = match tool.effect() {
            Effect::Reads | Effect::Asks => false,
            _ if files.is_empty() => {
                !std::mem::replace(&mut self.state.lock().has_run_a_command, true)
            }
            _ => files.iter().any(|file| file.starts_with(&self.checker.detector.project)),
        };
        if is_news {
            let checker = self.checker.clone();
            let folders: Vec<_> =
                files.iter().filter_map(|file| file.parent()).map(Path::to_path_buf).collect();
            let _ = blocking(move || Ok(checker.command(&folders))).await;
        }
        Verdict::Allow
    }

    /// Once the repairs are used up, follow-ups are still answered. The outcome stays `unverified`
    /// unless a later check passes.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let changed = self.take_changes().await;
        let folders = {
            let mut state = self.state.lock();
            if !std::mem::take(&mut state.is_due) && changed.is_empty() {
                return Ok(Finish::Done);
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
        Ok(if goes_on { Finish::Continue } else { Finish::Done })
    }

    /// What a run that was cut short has left unchecked is checked by the next, unless the user
    /// aborted it: they may not want that work finished.
    async fn after_run(&self, run: &Run) {
        let changed = self.take_changes().await;
        run.tally().verified &= changed.is_empty();
        if run.cancel.is_cancelled() {
            return;
        }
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
