//! Runs the project's check before a run that changed files may end, and hands failures back.

mod detect;
mod survey;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use agentd_agent::{Effect, Hook, Output, Run, Settle, Stop, Tool, Verdict, admit, perform};
use agentd_protocol::{
    CheckResult, Content, EntryBody, Event, Message, Object, Outcome, ToolCall, Verification,
    json::to_value,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::survey::Survey;
use crate::{blocking, compaction::clip};

const VERSION: u32 = 1;
const CUSTOM_TYPE: &str = "agentd.verify";
/// The `callId` of a check's dialog and of its live output.
const CALL_ID: &str = "verify";
const MAX_REPAIRS: u32 = 3;
const MAX_SHOWN_BYTES: usize = 6000;

/// `verify.json`: the check that a run has to pass once it has changed files.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct VerifyFile {
    /// It runs in the folder that holds `.agentd`. Without it, the check is detected.
    pub command: Option<String>,
    /// 600000 unless given. A check that takes longer has failed.
    pub timeout_ms: Option<std::num::NonZeroU32>,
    /// With `false`, no check runs but by `/verify`.
    pub enabled: Option<bool>,
}

/// What a check needs. It holds for a whole run, so the model cannot change what `verify.json` says.
pub struct Checker {
    pub file: VerifyFile,
    /// The folder that the file's command runs in.
    pub folder: PathBuf,
    pub cwd: PathBuf,
    pub project: PathBuf,
    /// The daemon's own folders, should they lie in the project.
    pub ours: Vec<PathBuf>,
    pub shell: Box<dyn Tool>,
    /// Whether the session may run commands at all.
    pub has_shell: bool,
    /// What a detected command has to pass, as any call of the model's does.
    pub gate: Arc<dyn Hook>,
    /// What sees the output of any check.
    pub filters: Vec<Arc<dyn Hook>>,
}

pub struct Verify {
    checker: Arc<Checker>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The calls that may change files and have no result yet.
    open: Vec<(String, Effect, SystemTime)>,
    has_edited: bool,
    /// When the commands since the last check ran.
    commands: Vec<Range<SystemTime>>,
    /// From before the first of them, if the project had a check then.
    before: Option<Arc<Survey>>,
    /// The model has been given a failure, and the check has to run again whatever it does.
    is_repairing: bool,
    /// For the prompt that has this entry id.
    repairs: (Option<Arc<str>>, u32),
}

impl Checker {
    /// For `/verify`. A failure is put in the conversation, so that "fix that" means something.
    pub async fn on_demand(self: Arc<Self>, run: &Run) -> Result<(), Stop> {
        let verification = self.check(run).await?;
        match verification.result {
            CheckResult::Passed => Ok(()),
            CheckResult::Failed => {
                run.host.append(vec![report(&verification)]).await.map_err(Into::into)
            }
            CheckResult::NotRun => Err(Stop::failed(format!(
                "no check ran: {}",
                verification.detail.unwrap_or_default()
            ))),
        }
    }

    /// The command line, and whether the user wrote it. Reads files.
    pub fn command(&self) -> Option<(String, bool)> {
        let configured = self.file.command.clone().filter(|command| !command.trim().is_empty());
        let is_configured = configured.is_some();
        let (command, folder) = configured
            .map(|command| (command, self.folder.clone()))
            .or_else(|| detect::detect(&self.cwd, &self.project))?;
        Some((in_folder(&command, &folder, &self.cwd), is_configured))
    }

    /// Tells the frontends and the session, and makes the run's outcome say what came of it.
    async fn check(self: &Arc<Self>, run: &Run) -> Result<Verification, Stop> {
        let checker = self.clone();
        let found = blocking(move || Ok(checker.command())).await?;
        let (result, detail) = match &found {
            Some((command, is_configured)) => self.attempt(run, command, *is_configured).await?,
            None => (
                CheckResult::NotRun,
                Some("the project has none; name a `command` in .agentd/verify.json".into()),
            ),
        };
        let verification =
            Verification { result, command: found.map(|(command, _)| command), detail };
        let mut data = to_value(&verification);
        data["version"] = VERSION.into();
        run.host
            .append(vec![EntryBody::Custom { custom_type: CUSTOM_TYPE.into(), data: Some(data) }])
            .await?;
        run.host.emit(Event::VerifyEnd(verification.clone()));

        let mut tally = run.tally();
        tally.verified = result == CheckResult::Passed;
        // A check that no longer runs has not stopped failing.
        if result != CheckResult::NotRun {
            let failing = verification.command.as_ref().filter(|_| !tally.verified);
            tally.error = failing.map(|command| format!("the check `{command}` fails"));
            tally.outcome = if tally.verified { Outcome::Done } else { Outcome::Unverified };
        }
        Ok(verification)
    }

    async fn attempt(
        &self,
        run: &Run,
        command: &str,
        is_configured: bool,
    ) -> Result<(CheckResult, Option<String>), Stop> {
        let mut arguments = Object::from_iter([("command".into(), command.into())]);
        arguments.extend(
            self.file
                .timeout_ms
                .map(|ms| ("timeout".into(), (f64::from(ms.get()) / 1000.0).into())),
        );
        let mut call = ToolCall {
            id: CALL_ID.into(),
            name: self.shell.name().into(),
            arguments,
            ..ToolCall::default()
        };
        if !is_configured {
            if !self.has_shell {
                return Ok((CheckResult::NotRun, Some("the session has no `bash` tool".into())));
            }
            if let Err(refusal) = run
                .unless_aborted(admit(
                    run,
                    std::slice::from_ref(&self.gate),
                    &*self.shell,
                    &mut call,
                ))
                .await?
            {
                return Ok((CheckResult::NotRun, Some(refusal)));
            }
        }
        run.host.emit(Event::VerifyStart { command: command.into() });
        let output = perform(run, &self.filters, &*self.shell, &call).await;
        run.unless_aborted(async {}).await?;
        let content = Content::Blocks(output.content);
        let text = clip(content.text().trim(), MAX_SHOWN_BYTES).into_owned();
        Ok(match output.is_error {
            false => (CheckResult::Passed, None),
            // A program that is not installed says nothing about the code.
            true if !is_configured && text.ends_with("[Exit status 127]") => {
                (CheckResult::NotRun, Some(text))
            }
            true => (CheckResult::Failed, Some(text)),
        })
    }
}

impl Verify {
    pub fn new(checker: Arc<Checker>) -> Self {
        Self { checker, state: Mutex::default() }
    }

    /// Looks at the project only if it has a check, as that can take a while.
    async fn survey(&self) -> Option<Arc<Survey>> {
        let checker = self.checker.clone();
        blocking(move || {
            Ok(checker.command().map(|_| Arc::new(Survey::of(&checker.project, &checker.ours))))
        })
        .await
        .ok()?
    }

    /// Since the last check.
    async fn has_changed(&self) -> bool {
        let (has_edited, commands, before) = {
            let mut state = self.state.lock();
            (
                std::mem::take(&mut state.has_edited),
                std::mem::take(&mut state.commands),
                state.before.take(),
            )
        };
        if has_edited || commands.is_empty() {
            return has_edited;
        }
        // With no earlier survey, the commands have made the project.
        self.survey()
            .await
            .is_some_and(|now| before.is_none_or(|before| now.differs(&before, &commands)))
    }
}

#[async_trait]
impl Hook for Verify {
    async fn before_tool(&self, _: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let is_elsewhere =
            tool.file(&call.arguments).is_some_and(|file| !file.starts_with(&self.checker.project));
        let is_first_command = {
            let state = self.state.lock();
            !state.has_edited && state.before.is_none() && state.commands.is_empty()
        };
        if tool.effect() == Effect::Runs && is_first_command {
            self.state.lock().before = self.survey().await;
        }
        let mut state = self.state.lock();
        state.open.retain(|(id, ..)| *id != call.id);
        state
            .open
            .extend((!is_elsewhere).then(|| (call.id.clone(), tool.effect(), SystemTime::now())));
        Verdict::Allow
    }

    async fn after_tool(&self, _: &Run, call: &ToolCall, output: &mut Output) {
        let mut state = self.state.lock();
        let found = state.open.iter().position(|(id, ..)| *id == call.id);
        match found.map(|at| state.open.swap_remove(at)) {
            Some((_, Effect::Runs, started)) => state.commands.push(started..SystemTime::now()),
            Some((_, Effect::Writes, _)) => state.has_edited |= !output.is_error,
            Some((_, Effect::Reads | Effect::Asks, _)) | None => {}
        }
    }

    /// Once the repairs are used up, follow-ups are still answered. The outcome stays `unverified`
    /// unless a later check passes.
    async fn before_settle(&self, run: &Run) -> Result<Settle, Stop> {
        let has_changed = self.has_changed().await;
        if !(std::mem::take(&mut self.state.lock().is_repairing) || has_changed) {
            return Ok(Settle::Done);
        }
        run.tally().verified = false;
        let verification = self.checker.check(run).await?;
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
            state.is_repairing =
                verification.result == CheckResult::Failed && state.repairs.1 < MAX_REPAIRS;
            state.repairs.1 += u32::from(state.is_repairing);
            state.is_repairing
        };
        if goes_on {
            run.host.append(vec![report(&verification)]).await?;
        }
        Ok(if goes_on { Settle::Continue } else { Settle::Done })
    }

    /// A pass says nothing about what a run that was cut short did after it.
    async fn after_run(&self, run: &Run) {
        let state = self.state.lock();
        run.tally().verified &= !state.has_edited && state.commands.is_empty();
    }
}

fn report(Verification { command, detail, .. }: &Verification) -> EntryBody {
    let (command, output) =
        (command.as_deref().unwrap_or_default(), detail.as_deref().unwrap_or_default());
    crate::message(
        CUSTOM_TYPE,
        format!(
            "The project's check `{command}` failed:\n\n<output>\n{output}\n</output>\n\n\
         Fix the cause, and do not weaken the check. If it has nothing to do with your changes, say so."
        ),
    )
}

/// The folder is `cwd` or one above it, so the way there needs no quoting.
fn in_folder(command: &str, folder: &Path, cwd: &Path) -> String {
    match cwd.strip_prefix(folder).map_or(0, |below| below.iter().count()) {
        0 => command.into(),
        levels => format!("cd {}; {command}", vec![".."; levels].join("/")),
    }
}
