//! One run of the project's check.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{ActiveTools, Hook, Run, Stop, Tool, admit, perform};
use agentd_platform::blocking;
use agentd_protocol::{
    CheckResult, Content, EntryBody, Event, Object, Outcome, ToolCall, Verification,
    json::to_value, text::clip,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CUSTOM_TYPE, Detector, VERSION};
use crate::gate::CHECK_CALL_ID;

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
    pub detector: Detector,
    /// Whether the project has a `verify.json` that may not be loaded.
    pub is_untrusted: bool,
    /// The daemon's own folders, should they lie in the project.
    pub ours: Vec<PathBuf>,
    pub shell: Arc<dyn Tool>,
    /// Without `bash` among them, the session may run no command that was only detected.
    pub tools: ActiveTools,
    /// What a detected command has to pass, as any call of the model's does.
    pub gate: Arc<dyn Hook>,
    /// What sees any check run, and its output.
    pub filters: Vec<Arc<dyn Hook>>,
    /// The same for a detected command, with the hooks that stop it if the user restricts the session
    /// while it waits.
    pub guarded_filters: Vec<Arc<dyn Hook>>,
}

impl Checker {
    /// For `/verify`. A failure is put in the conversation, so that "fix that" means something.
    pub async fn on_demand(self: Arc<Self>, run: &Run) -> Result<(), Stop> {
        let verification = self.check(run, Vec::new()).await?;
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

    /// The command line for changes in these folders, and whether the user wrote it. Reads files.
    pub fn command(&self, changed: &[PathBuf]) -> Option<(String, bool)> {
        match self.file.command.as_ref().filter(|command| !command.trim().is_empty()) {
            Some(command) => Some((self.detector.in_folder(command, &self.folder), true)),
            None => self.detector.command(changed).map(|command| (command, false)),
        }
    }

    /// Tells the frontends and the session, and makes the run's outcome say what came of it.
    pub(super) async fn check(
        self: &Arc<Self>,
        run: &Run,
        changed: Vec<PathBuf>,
    ) -> Result<Verification, Stop> {
        let checker = self.clone();
        let found = blocking(move || Ok(checker.command(&changed))).await?;
        let (result, detail) = match &found {
            Some((command, is_configured)) => self.attempt(run, command, *is_configured).await?,
            None if self.is_untrusted => (
                CheckResult::NotRun,
                Some("the project's verify.json needs trust; run `agentctl trust`".into()),
            ),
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
            let failing = if tally.verified { None } else { verification.command.as_ref() };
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
            id: CHECK_CALL_ID.into(),
            name: self.shell.name().into(),
            arguments,
            ..ToolCall::default()
        };
        if !is_configured {
            if !self.tools.has("bash") {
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
        let filters = if is_configured { &self.filters } else { &self.guarded_filters };
        let output = match perform(run, filters, &*self.shell, &call).await {
            Ok(output) => output,
            Err(refusal) => return Ok((CheckResult::NotRun, Some(refusal))),
        };
        run.host.append(output.entries).await?;
        run.unless_aborted(async {}).await?;
        let content = Content::Blocks(output.content);
        let text = clip(content.text().trim(), MAX_SHOWN_BYTES).into_owned();
        let missing = if is_configured { None } else { self.detector.missing_program(&text) };
        // Neither says anything about the code. A check that the user wrote has to pass all the same.
        if let (Some(cause), false) = (output.blocked, is_configured) {
            return Ok((CheckResult::NotRun, Some(format!("the sandbox did not let it {cause}"))));
        }
        Ok(match (output.is_error, missing) {
            (false, _) => (CheckResult::Passed, None),
            (true, Some(program)) => {
                (CheckResult::NotRun, Some(format!("`{program}` is not installed")))
            }
            (true, None) => (CheckResult::Failed, Some(text)),
        })
    }
}

pub(super) fn report(Verification { command, detail, .. }: &Verification) -> EntryBody {
    let command = command.as_deref().unwrap_or_default();
    let output = detail.as_deref().unwrap_or_default();
    crate::message(
        CUSTOM_TYPE,
        format!(
            "The project's check `{command}` failed:\n\n<output>\n{output}\n</output>\n\n\
         Fix the cause, and do not weaken the check. If it has nothing to do with your changes, say so."
        ),
    )
}
